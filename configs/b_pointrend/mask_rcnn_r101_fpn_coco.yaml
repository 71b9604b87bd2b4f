_BASE_: mask_rcnn_r50_fpn_coco.yaml
MODEL:
  WEIGHTS: detectron2://ImageNetPretrained/MSRA/R-101.pkl
  RESNETS: {DEPTH: 101}
