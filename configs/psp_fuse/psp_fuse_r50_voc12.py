_base_ = [
    "../_base_/models/psp_fuse_r50.py",
    "../_base_/datasets/voc12.py",
    "../_base_/schedules/sgd_80k.py",
    "../_base_/runtime.py",
]

model = dict(decode_head=dict(num_classes=21), auxiliary_head=dict(num_classes=21))
