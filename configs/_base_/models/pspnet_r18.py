# A PSPNet for CPUs: a frozen ResNet-18 at stride 16, a narrow head, and no auxiliary head.
custom_imports = dict(imports=["maskwright.projects.psp_fuse"])

norm_cfg = dict(type="SyncBN")
model = dict(
    type="EncoderDecoder",
    data_preprocessor=dict(
        type="SegDataPreProcessor",
        bgr_to_rgb=True,
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        size=(512, 512),
    ),
    backbone=dict(
        type="ResNet",
        depth=18,
        strides=(1, 2, 2, 1),
        dilations=(1, 1, 1, 2),
        contract_dilation=True,
        frozen_stages=4,
        norm_cfg=norm_cfg,
        init_cfg=dict(type="Pretrained", checkpoint="timm://resnet18.a1_in1k"),
    ),
    decode_head=dict(
        type="SmallBatchPSPHead",
        in_index=3,
        in_channels=512,
        channels=64,
        num_classes=150,
        norm_cfg=norm_cfg,
    ),
    test_cfg=dict(mode="whole"),
)
