# The baseline: the paper's fine-tuning on plain PSPNet, with no CRF.
_base_ = [
    "../_base_/models/pspnet_r50.py",
    "../_base_/datasets/priors.py",
    "../_base_/schedules/priors_90.py",
    "../_base_/runtime.py",
]

model = dict(
    data_preprocessor=dict(size=None, size_divisor=8),
    backbone=dict(norm_eval=True),
    decode_head=dict(num_classes=2, norm_eval=True),
    auxiliary_head=None,
)
default_hooks = dict(logger=dict(interval=10))
