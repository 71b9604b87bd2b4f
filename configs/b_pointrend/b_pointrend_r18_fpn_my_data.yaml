# The same detector with PointRend's head and the grow-and-shrink rule.
_BASE_: pointrend_r18_fpn_my_data.yaml
MODEL:
  META_ARCHITECTURE: BPointRendRCNN
  ROI_MASK_HEAD: {NAME: BPointRendMaskHead}
