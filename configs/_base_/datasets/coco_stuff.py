# COCO-Stuff 164k (Caesar et al.), 171 classes. Labels are named <photo>_labelTrainIds.png.
_base_ = ["common.py"]

data_root = "data/coco_stuff164k"
train_dataloader = dict(
    dataset=dict(
        type="COCOStuffDataset",
        data_root=data_root,
        data_prefix=dict(img_path="images/train2017", seg_map_path="annotations/train2017"),
    )
)
val_dataloader = dict(
    dataset=dict(
        type="COCOStuffDataset",
        data_root=data_root,
        data_prefix=dict(img_path="images/val2017", seg_map_path="annotations/val2017"),
    )
)
test_dataloader = val_dataloader
