# PSPNet-50 (Zhao et al. 2017) at stride 8, from ImageNet weights with the plain 7×7 stem.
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
        depth=50,
        strides=(1, 2, 1, 1),
        dilations=(1, 1, 2, 4),
        contract_dilation=True,
        norm_cfg=norm_cfg,
        init_cfg=dict(type="Pretrained", checkpoint="timm://resnet50.a1_in1k"),
    ),
    decode_head=dict(
        type="SmallBatchPSPHead",
        in_index=3,
        in_channels=2048,
        channels=512,
        num_classes=150,
        norm_cfg=norm_cfg,
    ),
    auxiliary_head=dict(
        type="FCNHead",
        in_index=2,
        in_channels=1024,
        channels=256,
        num_convs=1,
        concat_input=False,
        num_classes=150,
        norm_cfg=norm_cfg,
        loss_decode=dict(type="CrossEntropyLoss", loss_weight=0.4),
    ),
    test_cfg=dict(mode="whole"),
)
