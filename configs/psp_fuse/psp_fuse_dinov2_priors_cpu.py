# The recipe on frozen DINOv2, which stands in for the paper's pretraining on ADE20K.
_base_ = ["pspnet_dinov2_priors_cpu.py"]
custom_imports = dict(imports=["maskwright.projects.psp_fuse", "maskwright.projects.dense_crf"])

model = dict(
    type="WithCRF",
    backbone=dict(type="DINOv2WithStem", stem_weights="timm://resnet18.a1_in1k"),
    decode_head=dict(type="PSPFuseHead", stem_channels=64, fusion_channels=32),
    crf=dict(type="MeanFieldCRF", bilateral_weight=10, colour_sigma=8),
)
tta_model = dict(type="CRFTTAModel")
