# PASCAL VOC 2012 (Everingham et al.), 21 classes.
_base_ = ["common.py"]

data_root = "data/VOCdevkit/VOC2012"
voc = dict(
    type="PascalVOCDataset",
    data_root=data_root,
    data_prefix=dict(img_path="JPEGImages", seg_map_path="SegmentationClass"),
)
train_dataloader = dict(dataset=dict(voc, ann_file="ImageSets/Segmentation/train.txt"))
val_dataloader = dict(dataset=dict(voc, ann_file="ImageSets/Segmentation/val.txt"))
test_dataloader = val_dataloader
del voc
