# PSPNet-Fuse on the ImageNet weights' own stem: 64 + 512 = 576 channels into 256.
_base_ = ["pspnet_r50.py"]

model = dict(
    backbone=dict(type="ResNetWithStem"),
    decode_head=dict(type="PSPFuseHead", stem_channels=64, fusion_channels=256),
)
