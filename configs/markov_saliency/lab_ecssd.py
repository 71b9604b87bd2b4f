# The method as published, on ECSSD (Shi et al. 2016). It needs no checkpoint and no weights.
_base_ = ["../_base_/runtime.py"]
custom_imports = dict(imports=["maskwright.projects.markov_saliency"])

model = dict(type="MarkovSaliency", features="lab")

data_root = "data/ecssd"
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadSaliencyMask"),
    dict(type="PackSegInputs"),
]
test_dataloader = dict(
    batch_size=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="SaliencyDataset",
        data_root=data_root,
        data_prefix=dict(img_path="images", seg_map_path="masks"),
        test_mode=True,
        pipeline=test_pipeline,
    ),
)
test_evaluator = dict(type="SaliencyMetric")
test_cfg = dict(type="TestLoop")
