# The fine-tuning of Liao, Miao, Chu and Zhang (2019).
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="SGD", lr=1e-4, momentum=0.9))
param_scheduler = [dict(type="PolyLR", power=0.9, by_epoch=False)]
train_cfg = dict(type="IterBasedTrainLoop", max_iters=90)
