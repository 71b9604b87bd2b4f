# A narrow PSPNet head on frozen DINOv2, which stands in for pretraining on ADE20K.
custom_imports = dict(imports=["maskwright.projects.psp_fuse"])

model = dict(
    type="EncoderDecoder",
    data_preprocessor=dict(type="SegDataPreProcessor", bgr_to_rgb=True, size_divisor=1),
    backbone=dict(type="FrozenDINOv2"),
    decode_head=dict(
        type="SmallBatchPSPHead", in_index=0, in_channels=768, channels=32, num_classes=2
    ),
    test_cfg=dict(mode="whole"),
)
