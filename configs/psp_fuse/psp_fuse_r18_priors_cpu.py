# The recipe, tuned for a CPU and for a start from ImageNet weights.
_base_ = ["pspnet_r18_priors_cpu.py"]
custom_imports = dict(imports=["maskwright.projects.psp_fuse", "maskwright.projects.dense_crf"])

model = dict(
    type="WithCRF",
    backbone=dict(type="ResNetWithStem"),
    decode_head=dict(type="PSPFuseHead", stem_channels=64, fusion_channels=32),
    crf=dict(type="MeanFieldCRF", background=0.4, bilateral_weight=10, colour_sigma=8),
)
tta_model = dict(type="CRFTTAModel")
