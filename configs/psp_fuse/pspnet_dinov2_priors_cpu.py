# The baseline of psp_fuse_dinov2_priors_cpu.py: no fusion and no CRF.
_base_ = [
    "../_base_/models/pspnet_dinov2.py",
    "../_base_/datasets/priors.py",
    "../_base_/schedules/adamw_cpu.py",
    "../_base_/runtime.py",
]

# The statistics of one crop would not suit a whole photo.
model = dict(decode_head=dict(norm_eval=True, dropout_ratio=0))

train_pipeline = [
    dict(type="RandomResize", scale=(700, 700), ratio_range=(0.6, 1.2), keep_ratio=True),
    dict(type="RandomRotate", prob=0.7, degree=180),
    dict(type="RandomCrop", crop_size=(224, 224), cat_max_ratio=0.9),
    dict(type="RandomClutter"),
    dict(type="RandomFlip", prob=0.5),
    dict(type="RandomLighting"),
    dict(type="PackSegInputs"),
]
test_pipeline = [
    dict(type="Resize", scale=(700, 700), keep_ratio=True, interpolation="area"),
    dict(type="PackSegInputs"),
]
train_dataloader = dict(batch_size=1, dataset=dict(pipeline=train_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
train_cfg = dict(max_iters=200)
