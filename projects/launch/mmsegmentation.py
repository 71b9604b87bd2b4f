"""Train and test MMSegmentation configs, on GPUs or CPUs, in one process or several."""

import argparse
import atexit
import io
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config, DictAction
from mmengine.device import get_device
from mmengine.dist import barrier, is_distributed
from mmengine.hooks import Hook
from mmengine.model import revert_sync_batchnorm
from mmengine.runner import CheckpointLoader, Runner, find_latest_checkpoint
from mmseg.registry import RUNNERS

from maskwright.errors import InputError

from .checkpoints import load_checkpoint, weights_only
from .precision import CPUAmpOptimWrapper

# The framework warns of its own defaults, and of optional parts that nothing here needs.
for start in (
    "Default ``avg_non_ignore``",
    "Fail to import ``MultiScaleDeformableAttention``",
    "For binary segmentation",
    "The draw is False",
):
    warnings.filterwarnings("ignore", start)
with redirect_stdout(io.StringIO()):
    import_module("mmseg.datasets")


class PortableRunner(Runner):
    """MMEngine's runner, which here also spreads over CPU processes and runs untrained methods."""

    def setup_env(self, env_cfg: dict) -> None:
        if self.launcher == "pytorch" and get_device() == "cpu" and not is_distributed():
            torch.distributed.init_process_group("gloo")
            atexit.register(torch.distributed.destroy_process_group)
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: torch.nn.Module) -> torch.nn.Module:
        if not any(parameter.requires_grad for parameter in model.parameters()):
            return model.to(get_device())  # DistributedDataParallel refuses such a model
        if self.distributed and get_device() == "cpu":
            model = revert_sync_batchnorm(model)
            model_wrapper_cfg = {
                "device_ids": None,
                "broadcast_buffers": False,
                "find_unused_parameters": self.cfg.get("find_unused_parameters", False),
                **(model_wrapper_cfg or {}),
            }
        return super().wrap_model(model_wrapper_cfg, model)


class NeedsAllWeights(Hook):
    """Refuse a checkpoint that leaves layers at random, of which MMEngine only warns."""

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        saved = checkpoint.get("state_dict", checkpoint)
        shapes = {_bare(name): getattr(value, "shape", None) for name, value in saved.items()}
        lacking = [
            _bare(name)
            for name, weight in runner.model.named_parameters()
            if "auxiliary_head." not in name  # it takes no part in a test
            and shapes.get(_bare(name), None if weight.requires_grad else weight.shape)
            != weight.shape
        ]
        if lacking:
            raise InputError(
                f"{runner.cfg.load_from}: lacks {len(lacking)} of this model's weights, such as "
                f"{lacking[0]}. Give a checkpoint that was trained with this config"
            )


def _bare(name: str) -> str:
    """Drop the prefixes of the wrappers for several processes and for test-time augmentation."""
    return re.sub(r"^(module\.)+", "", name)


def read_config(path: str | Path, options: Sequence[str] = ()) -> Config:
    """Read a config and apply `KEY=VALUE` overrides."""
    try:
        cfg = Config.fromfile(str(path))
    except (OSError, ImportError, KeyError, NameError, SyntaxError, TypeError) as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise InputError(f"{path}: cannot be read ({cause}). Mend the config") from None
    for option in options:
        if "=" not in option:
            raise InputError(f"--cfg-options {option}: no value. Write KEY=VALUE")
    overrides = argparse.Namespace()
    DictAction([], "options")(None, overrides, list(options))
    cfg.merge_from_dict(overrides.options)
    if "data_root" in overrides.options:
        for split in ("train", "val", "test"):
            for dataset in _datasets(cfg, split):
                dataset["data_root"] = cfg.data_root
    return cfg


def _datasets(cfg: Config, split: str) -> list[dict]:
    """Return a split's data sets, from inside any wrappers that repeat or join them."""

    def leaves(node: dict) -> list[dict]:
        inner = [node["dataset"]] if "dataset" in node else node.get("datasets")
        return [leaf for child in inner for leaf in leaves(child)] if inner else [node]

    loader = cfg.get(f"{split}_dataloader")
    return leaves(loader) if loader else []


def _check_data(cfg: Config, split: str) -> None:
    for dataset in _datasets(cfg, split):
        root = dataset.get("data_root")
        if root is None or "://" in str(root) or dataset.get("backend_args"):
            continue
        parts = [dataset.get("ann_file") or "", *dataset.get("data_prefix", {}).values()]
        for path in (Path(root, part) for part in ["", *parts] if part is not None):
            if not path.exists():
                raise InputError(
                    f"{path}: not found. Put the {split} data of {dataset['type']} there "
                    "(see docs/configs.md), or give its folder with --cfg-options data_root=FOLDER"
                )


@contextmanager
def safe_loading() -> Iterator[None]:
    """Make MMEngine load weights only, from wherever a config names them."""
    stock = CheckpointLoader._get_checkpoint_loader("")

    def load_from_local(filename: str, map_location: Any) -> Any:
        return load_checkpoint(os.path.expanduser(filename), map_location)

    CheckpointLoader.register_scheme("", load_from_local, force=True)
    try:
        with weights_only():
            yield
    finally:
        CheckpointLoader.register_scheme("", stock, force=True)


def _configure(args: argparse.Namespace) -> Config:
    if args.opts or args.num_gpus * args.num_machines > 1:
        raise InputError(
            f"{args.config}: KEY VALUE pairs and --num-gpus are Detectron2's. "
            "Use --cfg-options KEY=VALUE, and torchrun for several processes"
        )
    cfg = read_config(args.config, args.cfg_options)
    cfg.launcher = args.launcher
    cfg.work_dir = args.work_dir or cfg.get("work_dir") or f"work_dirs/{Path(args.config).stem}"
    return cfg


@contextmanager
def _runner(cfg: Config) -> Iterator[Runner]:
    weights = os.path.expanduser(cfg.get("load_from") or "")
    if weights and "://" not in weights and not os.path.isfile(weights):
        load_checkpoint(weights)  # raises, before the runner fills the screen and a folder
    with safe_loading():
        runner = RUNNERS.build(cfg) if "runner_type" in cfg else PortableRunner.from_cfg(cfg)
        yield runner
    barrier()  # the first process may still be writing the checkpoint


def train(args: argparse.Namespace) -> None:
    """Train as the command line asks."""
    cfg = _configure(args)
    if not cfg.get("train_dataloader"):
        raise InputError(f"{args.config}: has nothing to train. Run it with tools/test.py")
    _check_data(cfg, "train")
    _check_data(cfg, "val")
    if args.amp and cfg.optim_wrapper.get("type", "OptimWrapper") == "OptimWrapper":
        on_cpu = get_device() == "cpu"
        cfg.optim_wrapper.type = CPUAmpOptimWrapper.__name__ if on_cpu else "AmpOptimWrapper"
    if args.resume and (latest := find_latest_checkpoint(cfg.work_dir)):
        # Left alone, MMEngine would resume from the weights that a fine-tuning starts from.
        cfg.load_from, cfg.resume = latest, True
    with _runner(cfg) as runner:
        runner.train()


def test(args: argparse.Namespace) -> dict:
    """Test as the command line asks, and return the metrics."""
    cfg = _configure(args)
    _check_data(cfg, "test")
    cfg.load_from, cfg.resume = args.checkpoint or cfg.get("load_from"), False
    if args.show_dir:
        cfg.default_hooks.setdefault("visualization", {"type": "SegVisualizationHook"})
        cfg.default_hooks["visualization"].update(draw=True, interval=1)
        cfg.visualizer.save_dir = args.show_dir
    if args.tta:
        if "tta_model" not in cfg or "tta_pipeline" not in cfg:
            raise InputError(f"{args.config}: --tta needs tta_model and tta_pipeline. Add them")
        for dataset in _datasets(cfg, "test"):
            dataset["pipeline"] = cfg.tta_pipeline
        cfg.model = {**cfg.tta_model, "module": cfg.model}
    if args.out:
        metrics = cfg.test_evaluator
        for metric in metrics if isinstance(metrics, list) else [metrics]:
            metric["output_dir"] = args.out
    with _runner(cfg) as runner:
        if not cfg.load_from and any(p.requires_grad for p in runner.model.parameters()):
            raise InputError(
                f"{args.config}: this model needs a checkpoint. "
                "Train one with tools/train.py and give its path after the config's"
            )
        runner.register_hook(NeedsAllWeights(), "LOWEST")  # after a hook that swaps in averages
        return runner.test()
