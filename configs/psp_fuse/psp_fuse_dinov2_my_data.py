# PSPNet-Fuse for a few dozen photos of your own. It trains in minutes on a CPU.
# Give it --data OUT/voc. The export's classes become its classes.
_base_ = [
    "../_base_/models/pspnet_dinov2.py",
    "../_base_/datasets/my_data.py",
    "../_base_/schedules/adamw_cpu.py",
    "../_base_/runtime.py",
]
custom_imports = dict(imports=["maskwright.projects.psp_fuse", "maskwright.projects.dense_crf"])

model = dict(
    type="WithCRF",
    data_preprocessor=dict(size=(224, 224), size_divisor=None),
    backbone=dict(type="DINOv2WithStem", stem_weights="timm://resnet18.a1_in1k"),
    decode_head=dict(
        type="PSPFuseHead",
        channels=64,
        stem_channels=64,
        fusion_channels=48,
        num_classes=None,  # tools/train.py counts the data's classes
    ),
    crf=dict(type="MeanFieldCRF"),
)
tta_model = dict(type="CRFTTAModel")
default_hooks = dict(checkpoint=dict(interval=100))
