# A small PSPNet-Fuse that trains in minutes on a CPU.
_base_ = [
    "../_base_/models/pspnet_r18.py",
    "../_base_/datasets/voc12_small.py",
    "../_base_/schedules/adamw_cpu.py",
    "../_base_/runtime.py",
]

model = dict(
    data_preprocessor=dict(size=(224, 224)),
    backbone=dict(type="ResNetWithStem"),
    decode_head=dict(
        type="PSPFuseHead", channels=128, stem_channels=64, fusion_channels=64, num_classes=21
    ),
)
optim_wrapper = dict(type="CPUAmpOptimWrapper")
default_hooks = dict(checkpoint=dict(interval=100))
