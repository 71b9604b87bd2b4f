# Learn the CRF's weights and label compatibility, from the parameters of mf_dinov2_voc12.py.
# The segmentor stays as it is: give its checkpoint as load_from.
_base_ = ["mf_dinov2_voc12.py"]

model = dict(crf=dict(type="LearnedCRF", num_classes=21))
optim_wrapper = dict(
    optimizer=dict(lr=3e-3, weight_decay=0),
    paramwise_cfg=dict(custom_keys={"crf.layer.weights": dict(lr_mult=10)}),
)
train_cfg = dict(max_iters=50)
