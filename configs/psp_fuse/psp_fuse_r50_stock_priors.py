# The recipe on ResNetV1c. Start it from a checkpoint of MMSegmentation's own PSPNet-50.
_base_ = ["psp_fuse_r50_priors.py"]

model = dict(backbone=dict(deep_stem=True))
