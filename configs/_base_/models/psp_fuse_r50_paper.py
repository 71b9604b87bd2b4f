# PSPNet-Fuse at the paper's sizes: 128 + 512 = 640 channels into 256. The stem, and the two
# convolutions that read it, start at random, as the ImageNet weights have a narrower one.
_base_ = ["psp_fuse_r50.py"]

model = dict(backbone=dict(deep_stem=True, stem_channels=128), decode_head=dict(stem_channels=128))
