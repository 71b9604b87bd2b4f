# ADE20K (Zhou et al.), 150 classes.
_base_ = ["common.py"]

data_root = "data/ade/ADEChallengeData2016"
train_dataloader = dict(
    dataset=dict(
        type="ADE20KDataset",
        data_root=data_root,
        data_prefix=dict(img_path="images/training", seg_map_path="annotations/training"),
    )
)
val_dataloader = dict(
    dataset=dict(
        type="ADE20KDataset",
        data_root=data_root,
        data_prefix=dict(img_path="images/validation", seg_map_path="annotations/validation"),
    )
)
test_dataloader = val_dataloader
