# The baseline: Detectron2's own PointRend head (Kirillov et al. 2020).
_BASE_: mask_rcnn_r50_fpn_coco.yaml
INPUT:
  MASK_FORMAT: bitmask  # the point loss reads the truth at single points
MODEL:
  ROI_BOX_HEAD: {TRAIN_ON_PRED_BOXES: true}
  ROI_MASK_HEAD:
    NAME: PointRendMaskHead
    POINT_HEAD_ON: true
    POOLER_TYPE: ""  # the head samples its own features
