# A light head on frozen DINOv2: a coarse segmentor that trains in minutes on a CPU.
_base_ = [
    "../_base_/datasets/voc12_small.py",
    "../_base_/schedules/adamw_cpu.py",
    "../_base_/runtime.py",
]
custom_imports = dict(imports=["maskwright.projects.dense_crf"])

model = dict(
    type="EncoderDecoder",
    data_preprocessor=dict(type="SegDataPreProcessor", bgr_to_rgb=True, size=(224, 224)),
    backbone=dict(type="FrozenDINOv2", blocks=(8, 11)),
    decode_head=dict(
        type="FCNHead",
        in_channels=768,
        channels=256,
        num_convs=1,
        kernel_size=1,
        concat_input=False,
        num_classes=21,
    ),
    test_cfg=dict(mode="whole"),
)
default_hooks = dict(checkpoint=dict(interval=100))
