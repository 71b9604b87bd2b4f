# The same detector with Detectron2's own PointRend head.
_BASE_: mask_rcnn_r18_fpn_my_data.yaml
MODEL:
  ROI_MASK_HEAD:
    NAME: PointRendMaskHead
    POINT_HEAD_ON: true
    POOLER_TYPE: ""  # the head samples its own features
    FC_DIM: 256
    CLS_AGNOSTIC_MASK: false  # PointRend's coarse mask always has a channel per class
  POINT_HEAD: {FC_DIM: 64, CLS_AGNOSTIC_MASK: true}
