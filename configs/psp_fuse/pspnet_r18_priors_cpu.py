# The baseline of psp_fuse_r18_priors_cpu.py: no fusion and no CRF.
_base_ = [
    "../_base_/models/pspnet_r18.py",
    "../_base_/datasets/priors.py",
    "../_base_/schedules/adamw_cpu.py",
    "../_base_/runtime.py",
]

model = dict(
    data_preprocessor=dict(size=None, size_divisor=16),
    decode_head=dict(num_classes=2, norm_eval=True),
)

train_pipeline = [
    dict(type="RandomResize", scale=(512, 512), ratio_range=(0.6, 1.2), keep_ratio=True),
    dict(type="RandomRotate", prob=0.5, degree=30),
    dict(type="RandomCrop", crop_size=(256, 256), cat_max_ratio=0.95),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PhotoMetricDistortion", brightness_delta=20, hue_delta=4),
    dict(type="PackSegInputs"),
]
train_dataloader = dict(batch_size=1, dataset=dict(pipeline=train_pipeline))
optim_wrapper = dict(type="CPUAmpOptimWrapper", optimizer=dict(lr=1e-3))
train_cfg = dict(max_iters=150)
