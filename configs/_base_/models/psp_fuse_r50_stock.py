# PSPNet-Fuse on ResNetV1c's stem (576 channels). MMSegmentation's PSPNet-50 checkpoints fill all
# but decode_head.fusion. Without one the stem starts at random, as the ImageNet weights lack it.
_base_ = ["psp_fuse_r50.py"]

model = dict(backbone=dict(deep_stem=True))
