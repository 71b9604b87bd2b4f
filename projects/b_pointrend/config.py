"""The config keys that this project adds to Detectron2's."""

from collections.abc import Sequence
from pathlib import Path

import torch
import yaml
from detectron2.config import CfgNode, get_cfg
from detectron2.projects.point_rend import add_pointrend_config

from maskwright.boundary import RuleParams
from maskwright.errors import InputError


def add_b_pointrend_config(cfg: CfgNode) -> None:
    """Add PointRend's keys and B-PointRend's to `cfg`."""
    add_pointrend_config(cfg)
    cfg.MODEL.B_POINTREND = CfgNode()
    # The rule's first t, on the scale of 8-bit colours, and its factor. 0 switches the rule off.
    cfg.MODEL.B_POINTREND.THRESHOLD = RuleParams.threshold
    cfg.MODEL.B_POINTREND.DECAY = RuleParams.decay
    # At most this share of the hard training points comes from the rule.
    cfg.MODEL.B_POINTREND.TRAIN_POINT_SHARE = 0.5
    # Further data sets in COCO's format, each as [name, annotation file, photo folder].
    cfg.DATASETS.COCO_FILES = []
    # Precision and recall count the detections of this score or more.
    cfg.TEST.CONFIDENT_SCORE = 0.5


def load_config(path: str | Path, options: Sequence[str] = ()) -> CfgNode:
    """Read a YAML config, then `KEY VALUE` pairs. Without a GPU, the device is the CPU."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such config file; see configs/b_pointrend/ for ours")
    cfg = get_cfg()
    add_b_pointrend_config(cfg)
    if not torch.cuda.is_available():
        cfg.MODEL.DEVICE = "cpu"
    try:
        cfg.merge_from_file(str(path), allow_unsafe=False)
        # yacs refuses a whole number for a key whose default has a decimal point.
        cfg.merge_from_list(_as_floats(cfg, list(options)))
    except (AssertionError, KeyError, OSError, TypeError, ValueError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: {cause}; mend the config or its KEY VALUE pairs") from error
    # PointRend wants the class count twice.
    cfg.MODEL.POINT_HEAD.NUM_CLASSES = cfg.MODEL.ROI_HEADS.NUM_CLASSES
    return cfg


def _as_floats(cfg: CfgNode, options: list[str]) -> list[str]:
    for at in range(1, len(options), 2):
        default = cfg
        for part in options[at - 1].split("."):
            default = default.get(part) if isinstance(default, CfgNode) else None
        if isinstance(default, float):
            options[at] = str(float(options[at]))
    return options
