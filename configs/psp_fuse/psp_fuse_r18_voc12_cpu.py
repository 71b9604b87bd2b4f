# A small PSPNet-Fuse that trains in minutes on a CPU.
_base_ = [
    "../_base_/models/pspnet_r18.py",
    "../_base_/datasets/voc12_small.py",
    "../_base_/schedules/adamw_cpu.py",
    "../_base_/runtime.py",
]

model = dict(
    data_preprocessor=dict(size=(160, 160)),
    backbone=dict(type="ResNetWithStem", strides=(1, 2, 2, 2), dilations=(1, 1, 1, 1)),
    decode_head=dict(
        type="PSPFuseHead",
        stem_channels=64,
        fusion_channels=48,
        dropout_ratio=0,
        num_classes=21,
    ),
)

# Small photos in larger batches: a head that starts at random must meet every class often.
train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="RandomResize", scale=(320, 320), ratio_range=(0.65, 1.1), keep_ratio=True),
    dict(type="RandomCrop", crop_size=(160, 160), cat_max_ratio=0.75),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackSegInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(320, 320), keep_ratio=True),
    dict(type="LoadAnnotations"),
    dict(type="PackSegInputs"),
]
train_dataloader = dict(batch_size=8, dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = val_dataloader
optim_wrapper = dict(type="CPUAmpOptimWrapper", optimizer=dict(lr=4e-3))
train_cfg = dict(max_iters=800)
default_hooks = dict(checkpoint=dict(interval=100))
