# The recipe at the paper's sizes. Start it from a checkpoint of psp_fuse_r50_paper_ade20k.py.
_base_ = ["psp_fuse_r50_priors.py"]

model = dict(backbone=dict(deep_stem=True, stem_channels=128), decode_head=dict(stem_channels=128))
