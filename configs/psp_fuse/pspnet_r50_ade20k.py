_base_ = [
    "../_base_/models/pspnet_r50.py",
    "../_base_/datasets/ade20k.py",
    "../_base_/schedules/sgd_80k.py",
    "../_base_/runtime.py",
]
