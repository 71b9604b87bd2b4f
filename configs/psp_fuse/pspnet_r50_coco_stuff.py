_base_ = [
    "../_base_/models/pspnet_r50.py",
    "../_base_/datasets/coco_stuff.py",
    "../_base_/schedules/sgd_80k.py",
    "../_base_/runtime.py",
]

model = dict(decode_head=dict(num_classes=171), auxiliary_head=dict(num_classes=171))
