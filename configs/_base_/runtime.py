default_scope = "mmseg"
env_cfg = dict(dist_cfg=dict(backend="nccl"))  # tools/ takes gloo where there is no GPU
randomness = dict(seed=0)

log_level = "INFO"
log_processor = dict(by_epoch=False)
visualizer = dict(
    type="SegLocalVisualizer", name="visualizer", vis_backends=[dict(type="LocalVisBackend")]
)
default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50, log_metric_by_epoch=False),
    # The oldest is deleted before the newest is written, so keeping one would not survive a kill.
    checkpoint=dict(type="CheckpointHook", by_epoch=False, interval=2000, max_keep_ckpts=3),
    visualization=dict(type="SegVisualizationHook"),
)

tta_model = dict(type="SegTTAModel")
load_from = None
resume = False
