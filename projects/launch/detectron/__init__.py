"""Train, test and run Detectron2 configs, on GPUs or CPUs, in one process or several."""

import argparse
import json
import logging
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode
from detectron2.data import DatasetCatalog
from detectron2.engine import default_setup
from detectron2.evaluation import DatasetEvaluators
from detectron2.utils import comm

from maskwright.errors import InputError
from maskwright.models.devices import checked_device
from maskwright.objects import Category

from ..checkpoints import needs_checkpoint
from ..classes import check_count, same_classes
from . import imagenet
from .checkpointer import fetch, saved_classes, trained_model
from .config import load_config, set_class_count
from .data import MY_DATA, check_data, classes_of, coco_entry, register_coco_files
from .painter import Painter
from .predictor import Predictor
from .processes import start
from .trainer import Trainer

# iopath's telemetry has nowhere to go, and says so with a traceback at the first file it opens.
logging.getLogger("iopath.common.file_io").addFilter(
    lambda log: "telemetry" not in log.getMessage()
)
warnings.filterwarnings("ignore", "torch.meshgrid: in an upcoming release")  # in its anchors


def train(args: argparse.Namespace) -> None:
    """Train as the command line asks."""
    cfg = _configure(args, args.opts)
    if args.data:
        # The config's own test sets have other classes. Those of DATASETS.COCO_FILES stay.
        own = [entry[0] for entry in cfg.DATASETS.COCO_FILES if entry[0] != MY_DATA]
        cfg.DATASETS.TRAIN = (MY_DATA,)
        cfg.DATASETS.TEST = tuple(name for name in cfg.DATASETS.TEST if name in own)
        set_class_count(cfg, len(classes_of(MY_DATA)))
    cfg.SOLVER.AMP.ENABLED |= args.amp
    processes = int(os.getenv("WORLD_SIZE", args.num_gpus * args.num_machines)) or 1
    if cfg.SOLVER.IMS_PER_BATCH == 1:
        cfg.SOLVER.IMS_PER_BATCH = processes  # no batch is smaller than one photo for each
    if cfg.SOLVER.IMS_PER_BATCH % processes and not cfg.SOLVER.REFERENCE_WORLD_SIZE:
        raise InputError(f"SOLVER.IMS_PER_BATCH: give a multiple of the {processes} processes")
    if not cfg.DATASETS.TRAIN:
        raise InputError(f"{args.config}: has nothing to train on. Give --data")
    check_data(cfg, cfg.DATASETS.TRAIN, cfg.DATASETS.TEST)
    resuming = args.resume and Path(cfg.OUTPUT_DIR, "last_checkpoint").exists()
    if cfg.MODEL.WEIGHTS and not resuming and not cfg.MODEL.WEIGHTS.startswith(imagenet.PREFIX):
        fetch(cfg.MODEL.WEIGHTS)  # fail before the model is built
    start(_train, cfg, args)


def test(args: argparse.Namespace) -> dict[str, Any] | None:
    """Test as the command line asks. One process, or torchrun's first, returns the scores."""
    checkpoint, pairs = args.checkpoint, args.opts
    if len(pairs) % 2 and checkpoint.isupper():  # what looked like a checkpoint is the first key
        checkpoint, pairs = None, [checkpoint, *pairs]
    if args.tta:
        raise InputError("--tta tests MMSegmentation only. Leave it out")
    cfg = _configure(args, pairs)
    cfg.OUTPUT_DIR = args.out or cfg.OUTPUT_DIR
    cfg.MODEL.WEIGHTS = weights = checkpoint or cfg.MODEL.WEIGHTS
    if not weights or weights.startswith((imagenet.PREFIX, "detectron2://ImageNetPretrained")):
        raise needs_checkpoint(args.config)
    if args.data:
        cfg.DATASETS.TEST = (MY_DATA,)
    if not cfg.DATASETS.TEST:
        raise InputError(f"{args.config}: has nothing to test on. Give --data")
    if learnt := [category.name for category in saved_classes(weights)]:
        set_class_count(cfg, len(learnt))
        given = [category.name for category in classes_of(cfg.DATASETS.TEST[0])]
        same_classes(weights, learnt, given)
    check_data(cfg, (), cfg.DATASETS.TEST)
    return start(_test, cfg, args)


def load(
    config: str | Path, checkpoint: str | Path, device: str | None, options: Sequence[str]
) -> Predictor:
    """Load a trained model. Its classes are the checkpoint's, or else those of its data set."""
    cfg = _read(config, [], options, device)
    cfg.MODEL.WEIGHTS = str(checkpoint)
    classes = saved_classes(cfg.MODEL.WEIGHTS)
    if classes:
        set_class_count(cfg, len(classes))
    elif cfg.DATASETS.TRAIN:
        register_coco_files([entry for entry in cfg.DATASETS.COCO_FILES if Path(entry[1]).exists()])
        if (name := cfg.DATASETS.TRAIN[0]) in DatasetCatalog:
            classes = classes_of(name)
    if len(classes) != (count := cfg.MODEL.ROI_HEADS.NUM_CLASSES):
        classes = [Category.numbered(number) for number in range(1, count + 1)]
    check_count(checkpoint, count)
    return Predictor(cfg, classes)


def _read(
    config: str | Path, pairs: list[str], options: Sequence[str], device: str | None
) -> CfgNode:
    settings = [part for option in options for part in option.split("=", 1)]
    if len(pairs) % 2 or len(settings) != 2 * len(options):
        raise InputError(f"{' '.join(pairs + settings)}: a key has no value. Write KEY VALUE")
    cfg = load_config(config, pairs + settings)
    cfg.MODEL.DEVICE = device or cfg.MODEL.DEVICE
    checked_device(cfg.MODEL.DEVICE)
    return cfg


def _configure(args: argparse.Namespace, pairs: list[str]) -> CfgNode:
    cfg = _read(args.config, pairs, args.cfg_options, args.device)
    if cfg.OUTPUT_DIR == "./output":  # Detectron2's default, which all configs would share
        cfg.OUTPUT_DIR = f"work_dirs/{Path(args.config).stem}"
    cfg.OUTPUT_DIR = args.work_dir or cfg.OUTPUT_DIR
    if args.launcher not in ("none", "pytorch"):
        raise InputError(
            f"--launcher {args.launcher}: not Detectron2's. Use torchrun or --num-gpus"
        )
    if args.data:
        others = [entry for entry in cfg.DATASETS.COCO_FILES if entry[0] != MY_DATA]
        cfg.DATASETS.COCO_FILES = [*others, coco_entry(args.data, args.photos)]
    elif args.photos:
        raise InputError(f"--photos {args.photos}: they belong to a COCO file. Add --data")
    register_coco_files(cfg.DATASETS.COCO_FILES)
    return cfg


def _train(cfg: CfgNode, args: argparse.Namespace) -> None:
    default_setup(cfg, args)
    trainer = Trainer(cfg)
    trainer.resume_or_load(resume=args.resume)
    trainer.train()


def _test(cfg: CfgNode, args: argparse.Namespace) -> dict[str, Any]:
    default_setup(cfg, args)
    model, names, evaluators = trained_model(cfg), cfg.DATASETS.TEST, []
    for name in names:
        parts = [Trainer.build_evaluator(cfg, name)]
        if args.show_dir:
            folder = Path(args.show_dir, name if len(names) > 1 else "")
            parts.append(Painter(name, folder, cfg.TEST.CONFIDENT_SCORE))
        evaluators.append(DatasetEvaluators(parts))
    results = Trainer.test(cfg, model, evaluators)
    if comm.is_main_process():
        Path(cfg.OUTPUT_DIR, "scores.json").write_text(json.dumps(results, indent=1))
    return results
