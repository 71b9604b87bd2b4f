"""Train and test Detectron2 configs, on GPUs or CPUs, in one process or several."""

import argparse
import json
import os
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from detectron2.checkpoint import DetectionCheckpointer
from detectron2.config import CfgNode
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.engine import DefaultTrainer, default_setup, defaults, launch
from detectron2.utils import comm
from detectron2.utils.file_io import PathManager
from torch import distributed

from maskwright.errors import InputError

from ..b_pointrend import imagenet, load_config
from ..b_pointrend.datasets import register_coco_files
from ..b_pointrend.evaluation import PaperEvaluator
from .checkpoints import load_checkpoint, weights_only

Job = Callable[[CfgNode, argparse.Namespace], Any]


class SafeCheckpointer(DetectionCheckpointer):
    """Load weights only, also from timm's ResNets, and remember what a file lacked."""

    lacking: Sequence[str] = ()

    def load(self, path: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        if path.startswith(imagenet.PREFIX):
            weights = imagenet.resnet_weights(path.removeprefix(imagenet.PREFIX))
            if self._load_model({"model": weights}).incorrect_shapes:
                raise InputError(f"{path}: not this config's ResNet. Match MODEL.RESNETS.DEPTH")
            return {}
        with weights_only():
            return super().load(path and _fetch(path), *args, **kwargs)

    def _load_file(self, filename: str) -> dict[str, Any]:
        data = load_checkpoint(filename)
        if not isinstance(data, dict):
            raise InputError(f"{filename}: holds no named weights. Give a Detectron2 checkpoint")
        if "model" in data:
            return data
        if not filename.endswith(".pkl"):
            return {"model": data}
        # The zoo's ImageNet backbones keep Caffe2's layer names, which Detectron2 translates.
        blobs = data.get("blobs", data)
        weights = {name: blob for name, blob in blobs.items() if not name.endswith("_momentum")}
        return {"model": weights, "__author__": "Caffe2", "matching_heuristics": True}

    def _load_model(self, checkpoint: dict[str, Any]) -> Any:
        misfits = super()._load_model(checkpoint)
        self.lacking = misfits.missing_keys
        return misfits


def _fetch(path: str) -> str:
    """Return a checkpoint's local path, after downloading it if it is an address."""
    if "://" not in path:
        if not Path(path).is_file():
            load_checkpoint(path)  # raises, with the remedy
        return path
    try:
        return PathManager.get_local_path(path)
    except (OSError, AssertionError, ValueError) as error:
        address = path.replace("detectron2://", "https://dl.fbaipublicfiles.com/detectron2/")
        raise InputError(
            f"{path}: cannot be downloaded. Save {address} anywhere and pass MODEL.WEIGHTS FILE"
        ) from error


class Trainer(DefaultTrainer):
    """Detectron2's trainer, which here also spreads over CPU processes."""

    def __init__(self, cfg: CfgNode) -> None:
        wrap = defaults.create_ddp_model
        if cfg.MODEL.DEVICE == "cpu":
            wrap = partial(wrap, device_ids=None)
        with (
            patch.multiple(defaults, create_ddp_model=wrap, DetectionCheckpointer=SafeCheckpointer),
            patch.object(np, "int", int, create=True),  # Detectron2 0.6 predates NumPy 1.24
        ):
            super().__init__(cfg)

    @classmethod
    def build_evaluator(cls, cfg: CfgNode, dataset_name: str) -> PaperEvaluator:
        folder = os.path.join(cfg.OUTPUT_DIR, "inference", dataset_name)
        return PaperEvaluator(dataset_name, folder, cfg.TEST.CONFIDENT_SCORE)


def _configure(args: argparse.Namespace, pairs: list[str]) -> CfgNode:
    settings = [part for option in args.cfg_options for part in option.split("=", 1)]
    if len(pairs) % 2 or len(settings) != 2 * len(args.cfg_options):
        raise InputError(f"{' '.join(pairs + settings)}: a key has no value. Write KEY VALUE")
    cfg = load_config(args.config, pairs + settings)
    if cfg.OUTPUT_DIR == "./output":  # Detectron2's default, which all configs would share
        cfg.OUTPUT_DIR = f"work_dirs/{Path(args.config).stem}"
    cfg.OUTPUT_DIR = args.work_dir or cfg.OUTPUT_DIR
    if cfg.MODEL.DEVICE != "cpu" and not torch.cuda.is_available():
        raise InputError(f"MODEL.DEVICE {cfg.MODEL.DEVICE}: there is no GPU. Pass MODEL.DEVICE cpu")
    if args.launcher not in ("none", "pytorch"):
        raise InputError(
            f"--launcher {args.launcher}: not Detectron2's. Use torchrun or --num-gpus"
        )
    register_coco_files(cfg.DATASETS.COCO_FILES)
    return cfg


def _check_data(cfg: CfgNode, names: Sequence[str]) -> None:
    for name in names:
        if name not in DatasetCatalog:
            raise InputError(f"{name}: no such data set. Name its files in DATASETS.COCO_FILES")
        known = MetadataCatalog.get(name)
        for path in filter(None, (known.get("json_file"), known.get("image_root"))):
            if not os.path.exists(path):
                raise InputError(
                    f"{path}: not found. Put {name} there (see projects/b_pointrend/README.md), or "
                    "set DETECTRON2_DATASETS to the folder that holds coco/ and VOCdevkit/"
                )
        if not known.get("thing_classes"):
            try:
                DatasetCatalog.get(name)  # reading a COCO file fills in its classes
            except (AssertionError, KeyError, TypeError, ValueError) as error:
                raise InputError(
                    f"{known.get('json_file', name)}: not readable ({error!r}). "
                    "Give COCO annotations, with images, annotations and categories"
                ) from None
        if (count := len(known.thing_classes)) != cfg.MODEL.ROI_HEADS.NUM_CLASSES:
            raise InputError(
                f"{name}: has {count} classes, and the model {cfg.MODEL.ROI_HEADS.NUM_CLASSES}. "
                f"Pass MODEL.ROI_HEADS.NUM_CLASSES {count}"
            )


def _start(job: Job, cfg: CfgNode, args: argparse.Namespace) -> Any:
    """Run `job` in every process that the command line asks for."""
    if args.launcher == "pytorch":
        places = (int(os.environ[key]) for key in ("RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"))
        return _in_group(job, cfg, args, "env://", *places)
    if args.num_gpus * args.num_machines <= 1:
        return _run(job, cfg, args)
    if cfg.MODEL.DEVICE != "cpu":
        where = (args.num_gpus, args.num_machines, args.machine_rank, args.dist_url)
        return launch(_run, *where, args=(job, cfg, args))
    if args.num_machines > 1:
        raise InputError("--num-machines needs GPUs. Start CPU machines with torchrun")
    with tempfile.TemporaryDirectory() as folder:
        meeting = Path(folder, "group").as_uri()
        return torch.multiprocessing.spawn(_cpu_process, (job, cfg, args, meeting), args.num_gpus)


def _cpu_process(rank: int, job: Job, cfg: CfgNode, args: argparse.Namespace, url: str) -> None:
    torch.set_num_threads(max(1, torch.get_num_threads() // args.num_gpus))
    _in_group(job, cfg, args, url, rank, args.num_gpus, args.num_gpus)


def _in_group(
    job: Job, cfg: CfgNode, args: argparse.Namespace, url: str, rank: int, world: int, local: int
) -> Any:
    on_gpu = cfg.MODEL.DEVICE != "cpu"
    if on_gpu:
        torch.cuda.set_device(rank % local)
    distributed.init_process_group("nccl" if on_gpu else "gloo", url, world_size=world, rank=rank)
    machines = [distributed.new_group(range(at, at + local)) for at in range(0, world, local)]
    comm._LOCAL_PROCESS_GROUP = machines[rank // local]
    result = _run(job, cfg, args)
    comm.synchronize()
    distributed.destroy_process_group()
    return result


def _run(job: Job, cfg: CfgNode, args: argparse.Namespace) -> Any:
    register_coco_files(cfg.DATASETS.COCO_FILES)  # again, for a spawned process
    cfg.freeze()
    return job(cfg, args)


def _train(cfg: CfgNode, args: argparse.Namespace) -> None:
    default_setup(cfg, args)
    trainer = Trainer(cfg)
    trainer.resume_or_load(resume=args.resume)
    trainer.train()


def _test(cfg: CfgNode, args: argparse.Namespace) -> dict[str, Any]:
    default_setup(cfg, args)
    model = Trainer.build_model(cfg)
    checkpointer = SafeCheckpointer(model)
    checkpointer.load(cfg.MODEL.WEIGHTS)
    if lacking := checkpointer.lacking:
        raise InputError(
            f"{cfg.MODEL.WEIGHTS}: lacks {len(lacking)} of this model's weights, such as "
            f"{lacking[0]}. Give a checkpoint that was trained with this config"
        )
    results = Trainer.test(cfg, model)
    if comm.is_main_process():
        Path(cfg.OUTPUT_DIR, "scores.json").write_text(json.dumps(results, indent=1))
    return results


def train(args: argparse.Namespace) -> None:
    """Train as the command line asks."""
    cfg = _configure(args, args.opts)
    cfg.SOLVER.AMP.ENABLED |= args.amp
    if cfg.SOLVER.AMP.ENABLED and cfg.MODEL.DEVICE == "cpu":
        raise InputError("--amp: Detectron2 has mixed precision on GPUs only. Leave it out")
    processes = int(os.getenv("WORLD_SIZE", args.num_gpus * args.num_machines)) or 1
    if cfg.SOLVER.IMS_PER_BATCH % processes and not cfg.SOLVER.REFERENCE_WORLD_SIZE:
        raise InputError(f"SOLVER.IMS_PER_BATCH: give a multiple of the {processes} processes")
    _check_data(cfg, [*cfg.DATASETS.TRAIN, *cfg.DATASETS.TEST])
    resuming = args.resume and Path(cfg.OUTPUT_DIR, "last_checkpoint").exists()
    if cfg.MODEL.WEIGHTS and not resuming and not cfg.MODEL.WEIGHTS.startswith(imagenet.PREFIX):
        _fetch(cfg.MODEL.WEIGHTS)  # fail before the data set is read
    _start(_train, cfg, args)


def test(args: argparse.Namespace) -> dict[str, Any] | None:
    """Test as the command line asks. One process, or torchrun's first, returns the scores."""
    checkpoint, pairs = args.checkpoint, args.opts
    if len(pairs) % 2 and checkpoint.isupper():  # what looked like a checkpoint is the first key
        checkpoint, pairs = None, [checkpoint, *pairs]
    if args.tta or args.show_dir:
        raise InputError("--tta and --show-dir test MMSegmentation only. Leave them out")
    cfg = _configure(args, pairs)
    cfg.OUTPUT_DIR = args.out or cfg.OUTPUT_DIR
    cfg.MODEL.WEIGHTS = weights = checkpoint or cfg.MODEL.WEIGHTS
    if not weights or weights.startswith((imagenet.PREFIX, "detectron2://ImageNetPretrained")):
        raise InputError(
            f"{args.config}: this model needs a checkpoint. "
            "Train one with tools/train.py and give its path after the config's"
        )
    _check_data(cfg, cfg.DATASETS.TEST)
    _fetch(weights)
    return _start(_test, cfg, args)
