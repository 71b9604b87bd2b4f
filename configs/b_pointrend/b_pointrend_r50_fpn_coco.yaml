# PointRend with the grow-and-shrink rule. MODEL.B_POINTREND holds the rule's settings.
_BASE_: pointrend_r50_fpn_coco.yaml
MODEL:
  META_ARCHITECTURE: BPointRendRCNN
  ROI_MASK_HEAD: {NAME: BPointRendMaskHead}
