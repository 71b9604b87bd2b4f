"""The config keys that this project adds to Detectron2's."""

from detectron2.config import CfgNode
from detectron2.projects.point_rend import add_pointrend_config

from maskwright.boundary import RuleParams

from ..launch.detectron.config import add_launcher_config


def add_b_pointrend_config(cfg: CfgNode) -> None:
    """Add PointRend's keys, B-PointRend's and the launcher's to `cfg`."""
    if "CUSTOM_IMPORTS" not in cfg:
        add_launcher_config(cfg)
    add_pointrend_config(cfg)
    cfg.MODEL.B_POINTREND = CfgNode()
    # The rule's first t, on the scale of 8-bit colours, and its factor. 0 switches the rule off.
    cfg.MODEL.B_POINTREND.THRESHOLD = RuleParams.threshold
    cfg.MODEL.B_POINTREND.DECAY = RuleParams.decay
    # At most this share of the hard training points comes from the rule.
    cfg.MODEL.B_POINTREND.TRAIN_POINT_SHARE = 0.5
    cfg.TEST.EVALUATOR = f"{__package__}.evaluation.PaperEvaluator"
