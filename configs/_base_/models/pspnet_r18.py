# A PSPNet for CPUs: a frozen ResNet-18 at stride 16, and a narrow head.
_base_ = ["pspnet_r50.py"]

model = dict(
    backbone=dict(
        depth=18,
        strides=(1, 2, 2, 1),
        dilations=(1, 1, 1, 2),
        frozen_stages=4,
        init_cfg=dict(checkpoint="timm://resnet18.a1_in1k"),
    ),
    decode_head=dict(in_channels=512, channels=64),
    auxiliary_head=None,
)
