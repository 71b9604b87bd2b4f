"""Read a Detectron2 config, with the keys of the launcher and of the config's plugins."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

import yaml
from detectron2.config import CfgNode, get_cfg

from maskwright.errors import InputError
from maskwright.models.devices import default_device

from ... import DETECTRON2_PLUGINS

_BAD_CONFIG = AssertionError, ImportError, KeyError, OSError, TypeError, ValueError, yaml.YAMLError


def add_launcher_config(cfg: CfgNode) -> None:
    """Add the keys that the launcher reads."""
    # Modules that register parts. A module's `add_config(cfg)`, if it has one, adds its keys.
    cfg.CUSTOM_IMPORTS = list(DETECTRON2_PLUGINS)
    # Further data sets in COCO's format, each as [name, annotation file, photo folder].
    cfg.DATASETS.COCO_FILES = []
    # So many training photos stay in memory, shrunk to the largest size that training uses.
    cfg.INPUT.CACHED_PHOTOS = 0
    cfg.SOLVER.OPTIMIZER = "SGD"  # or AdamW
    # Detections of this score or more are predicted, painted, and counted for precision and recall.
    cfg.TEST.CONFIDENT_SCORE = 0.5
    # The dotted name of a class to call as (dataset name, output folder, confident score).
    cfg.TEST.EVALUATOR = ""  # Detectron2's COCOEvaluator


def load_config(path: str | Path, options: Sequence[str] = ()) -> CfgNode:
    """Read a YAML config, then `KEY VALUE` pairs. Without a GPU, the device is the CPU."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such config file; give the path of one, as in configs/")
    cfg = get_cfg()
    add_launcher_config(cfg)
    cfg.MODEL.DEVICE = default_device()
    try:
        written = CfgNode.load_yaml_with_base(str(path), allow_unsafe=False)
        for plugin in import_plugins(written.get("CUSTOM_IMPORTS", cfg.CUSTOM_IMPORTS)):
            if hasattr(plugin, "add_config"):
                plugin.add_config(cfg)
        cfg.merge_from_file(str(path), allow_unsafe=False)
        # yacs refuses a whole number for a key whose default has a decimal point.
        cfg.merge_from_list(_as_floats(cfg, list(options)))
    except _BAD_CONFIG as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path}: {cause}; mend the config or its KEY VALUE pairs") from error
    set_class_count(cfg, cfg.MODEL.ROI_HEADS.NUM_CLASSES)
    return cfg


def import_plugins(names: Sequence[str]) -> list[ModuleType]:
    """Import the modules of `CUSTOM_IMPORTS`, which registers their parts."""
    return [import_module(name) for name in names]


def set_class_count(cfg: CfgNode, count: int) -> None:
    """Set the number of classes, which Detectron2's PointRend wants twice."""
    cfg.MODEL.ROI_HEADS.NUM_CLASSES = count
    if "POINT_HEAD" in cfg.MODEL:
        cfg.MODEL.POINT_HEAD.NUM_CLASSES = count


def _as_floats(cfg: CfgNode, options: list[str]) -> list[str]:
    for at in range(1, len(options), 2):
        default = cfg
        for part in options[at - 1].split("."):
            default = default.get(part) if isinstance(default, CfgNode) else None
        if isinstance(default, float):
            options[at] = str(float(options[at]))
    return options
