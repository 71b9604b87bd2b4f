# The paper's whole recipe: 90 steps on the priors, the fusion head, and the dense CRF.
_base_ = ["pspnet_r50_priors.py"]
custom_imports = dict(imports=["maskwright.projects.psp_fuse", "maskwright.projects.dense_crf"])

model = dict(
    type="WithCRF",
    backbone=dict(type="ResNetWithStem"),
    decode_head=dict(type="PSPFuseHead", stem_channels=64, fusion_channels=256),
    crf=dict(type="MeanFieldCRF"),
)
tta_model = dict(type="CRFTTAModel")
