# The baseline of psp_fuse_r18_priors_cpu.py: no fusion and no CRF.
_base_ = [
    "../_base_/models/pspnet_r18.py",
    "../_base_/datasets/priors.py",
    "../_base_/schedules/adamw_cpu.py",
    "../_base_/runtime.py",
]

# Two stages of the ResNet are enough to tell one object from its scene, and keep its edges.
model = dict(
    data_preprocessor=dict(size=None, size_divisor=8),
    backbone=dict(
        num_stages=2,
        strides=(1, 2),
        dilations=(1, 1),
        out_indices=(1,),
        frozen_stages=-1,
        norm_eval=True,
    ),
    decode_head=dict(in_index=0, in_channels=128, channels=32, num_classes=2),
)

train_pipeline = [
    dict(type="RandomResize", scale=(512, 512), ratio_range=(0.6, 1.2), keep_ratio=True),
    dict(type="RandomRotate", prob=0.7, degree=180),
    dict(type="RandomCrop", crop_size=(160, 160), cat_max_ratio=0.9),
    dict(type="RandomClutter"),
    dict(type="RandomFlip", prob=0.5),
    dict(type="RandomLighting"),
    dict(type="PackSegInputs"),
]
train_dataloader = dict(batch_size=2, dataset=dict(pipeline=train_pipeline))
optim_wrapper = dict(
    type="CPUAmpOptimWrapper",
    optimizer=dict(lr=1e-3),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.3))),
)
