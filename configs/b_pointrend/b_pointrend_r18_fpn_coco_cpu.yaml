# Small enough to train on a CPU in minutes: a frozen ResNet-18, narrow heads and small photos.
# It shows that a set-up works. It does not make a useful detector.
_BASE_: b_pointrend_r50_fpn_coco.yaml
SEED: 0
DATALOADER: {NUM_WORKERS: 0, FILTER_EMPTY_ANNOTATIONS: false}
INPUT:
  FORMAT: RGB
  MIN_SIZE_TRAIN: [256]
  MAX_SIZE_TRAIN: 384
  MIN_SIZE_TEST: 256
  MAX_SIZE_TEST: 384
SOLVER:
  BASE_LR: 0.01
  IMS_PER_BATCH: 2
  MAX_ITER: 300
  STEPS: [250]
  WARMUP_ITERS: 20
  CHECKPOINT_PERIOD: 100
  CLIP_GRADIENTS: {ENABLED: true, CLIP_TYPE: norm, CLIP_VALUE: 5.0}
TEST: {DETECTIONS_PER_IMAGE: 20}
MODEL:
  WEIGHTS: timm://resnet18.a1_in1k
  PIXEL_MEAN: [123.675, 116.28, 103.53]
  PIXEL_STD: [58.395, 57.12, 57.375]
  BACKBONE: {FREEZE_AT: 5}
  RESNETS: {DEPTH: 18, RES2_OUT_CHANNELS: 64, STRIDE_IN_1X1: false}
  FPN: {OUT_CHANNELS: 32}
  ANCHOR_GENERATOR: {SIZES: [[16], [32], [64], [128], [256]]}
  RPN:
    PRE_NMS_TOPK_TRAIN: 200
    POST_NMS_TOPK_TRAIN: 100
    PRE_NMS_TOPK_TEST: 200
    POST_NMS_TOPK_TEST: 100
  ROI_HEADS: {BATCH_SIZE_PER_IMAGE: 64}
  # An untrained box head's boxes would miss the objects whose masks are to be learned.
  ROI_BOX_HEAD: {FC_DIM: 128, TRAIN_ON_PRED_BOXES: false}
  ROI_MASK_HEAD: {CONV_DIM: 32, FC_DIM: 128}
  POINT_HEAD: {FC_DIM: 32, CLS_AGNOSTIC_MASK: true}  # all classes teach one output
