# The instances of PASCAL VOC 2012's segmentation task: about 65 passes over its 1,464 photos.
_BASE_: b_pointrend_r50_fpn_coco.yaml
DATASETS:
  TRAIN: [voc_2012_instances_train]
  TEST: [voc_2012_instances_val]
MODEL:
  ROI_HEADS: {NUM_CLASSES: 20}
  POINT_HEAD: {NUM_CLASSES: 20}
SOLVER:
  MAX_ITER: 6000
  STEPS: [4000, 5400]
  WARMUP_ITERS: 500
