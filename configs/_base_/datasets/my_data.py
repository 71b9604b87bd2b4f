# The folder that `--format voc` wrote. Give it as --data OUT/voc.
_base_ = ["voc12.py"]

train_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="LoadAnnotations"),
    dict(type="RandomResize", scale=(560, 560), ratio_range=(0.6, 1.2), keep_ratio=True),
    dict(type="RandomCrop", crop_size=(224, 224), cat_max_ratio=0.9),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PhotoMetricDistortion", hue_delta=4),  # colour may be what tells the classes apart
    dict(type="PackSegInputs"),
]
test_pipeline = [
    dict(type="LoadImageFromFile"),
    dict(type="Resize", scale=(560, 560), keep_ratio=True, interpolation="area"),
    dict(type="LoadAnnotations"),
    dict(type="PackSegInputs"),
]
tta_pipeline = [
    test_pipeline[0],
    dict(
        type="TestTimeAug",
        transforms=[
            test_pipeline[1:2],
            [dict(type="RandomFlip", prob=p) for p in (0.0, 1.0)],
            test_pipeline[2:3],
            test_pipeline[3:],
        ],
    ),
]

data_root = "out/voc"
export = dict(type="ExportedVOCDataset", data_root=data_root)
train_dataloader = dict(batch_size=2, num_workers=0, dataset=dict(export, pipeline=train_pipeline))
val_dataloader = dict(num_workers=0, dataset=dict(export, pipeline=test_pipeline))
test_dataloader = val_dataloader
del export
