# One photo set: images/ holds the photos, priors/ the masks to learn from, masks/ those to test on.
data_root = "data/photo_set"

train_pipeline = test_pipeline = [
    dict(type="Resize", scale=(512, 512), keep_ratio=True, interpolation="area"),
    dict(type="PackSegInputs"),
]
tta_pipeline = [
    dict(
        type="TestTimeAug",
        transforms=[
            test_pipeline[:1],
            [dict(type="RandomFlip", prob=p) for p in (0.0, 1.0)],
            test_pipeline[1:],
        ],
    )
]

train_dataloader = dict(
    batch_size=1,
    sampler=dict(type="InfiniteSampler", shuffle=True),
    dataset=dict(
        type="PhotoSetDataset",
        data_root=data_root,
        data_prefix=dict(img_path="images", seg_map_path="priors"),
        pipeline=train_pipeline,
    ),
)
test_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="PhotoSetDataset",
        data_root=data_root,
        data_prefix=dict(img_path="images", seg_map_path="masks"),
        test_mode=True,
        pipeline=test_pipeline,
    ),
)
test_evaluator = dict(type="IoUMetric", iou_metrics=["mIoU", "mFscore"])
test_cfg = dict(type="TestLoop")
