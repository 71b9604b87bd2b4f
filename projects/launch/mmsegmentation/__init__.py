"""Train, test and run MMSegmentation configs, on GPUs or CPUs, in one process or several."""

import argparse
import io
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

# The framework warns of its own defaults, and of optional parts that nothing here needs.
for start in (
    "Default ``avg_non_ignore``",
    "Fail to import ``MultiScaleDeformableAttention``",
    "For binary segmentation",
    "The draw is False",
):
    warnings.filterwarnings("ignore", start)
with redirect_stdout(io.StringIO()):
    from mmengine.config import Config
    from mmengine.dist import barrier
    from mmengine.hooks import Hook
    from mmengine.registry import FUNCTIONS
    from mmengine.runner import Runner, find_latest_checkpoint
    from mmseg.registry import RUNNERS

    from maskwright.errors import InputError

    from ..checkpoints import lacks_weights, load_checkpoint, needs_checkpoint
    from ..classes import same_classes
    from .config import datasets_of, read_config
    from .data import prepare_data
    from .loading import safe_loading
    from .precision import CPUAmpOptimWrapper
    from .predictor import Predictor, lacking_weights, load_predictor, weights_in
    from .runner import PortableRunner, choose_device


class NeedsSameModel(Hook):
    """Refuse a checkpoint of other classes or other layers, of which MMEngine only warns."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = classes

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        source = runner.cfg.load_from
        known = checkpoint.get("meta", {}).get("dataset_meta") or {}
        if self.classes and "numbers" in known:  # other files spell public classes in many ways
            same_classes(source, known["classes"], self.classes)
        if lacking := lacking_weights(runner.model, weights_in(checkpoint)):
            raise lacks_weights(source, lacking)


def train(args: argparse.Namespace) -> None:
    """Train as the command line asks."""
    cfg = _configure(args)
    if not cfg.get("train_dataloader"):
        raise InputError(f"{args.config}: has nothing to train. Run it with tools/test.py")
    classes = prepare_data(cfg, ["train", "val"])
    _choose_precision(cfg, args.amp)
    if args.resume and (latest := find_latest_checkpoint(cfg.work_dir)):
        # Left alone, MMEngine would resume from the weights that a fine-tuning starts from.
        cfg.load_from, cfg.resume = latest, True
    with _runner(cfg) as runner:
        if cfg.get("resume"):
            runner.register_hook(NeedsSameModel(classes), "LOWEST")
        runner.train()


def test(args: argparse.Namespace) -> dict:
    """Test as the command line asks, and return the metrics."""
    cfg = _configure(args)
    classes = prepare_data(cfg, ["test"])
    cfg.load_from, cfg.resume = args.checkpoint or cfg.get("load_from"), False
    if args.show_dir:
        cfg.default_hooks.setdefault("visualization", {"type": "SegVisualizationHook"})
        cfg.default_hooks["visualization"].update(draw=True, interval=1)
        cfg.visualizer.save_dir = args.show_dir
    if args.tta:
        if "tta_model" not in cfg or "tta_pipeline" not in cfg:
            raise InputError(f"{args.config}: --tta needs tta_model and tta_pipeline. Add them")
        for dataset in datasets_of(cfg, "test"):
            dataset["pipeline"] = cfg.tta_pipeline
        cfg.model = {**cfg.tta_model, "module": cfg.model}
    if args.out:
        metrics = cfg.test_evaluator
        for metric in metrics if isinstance(metrics, list) else [metrics]:
            metric["output_dir"] = args.out
    with _runner(cfg) as runner:
        if not cfg.load_from and any(p.requires_grad for p in runner.model.parameters()):
            raise needs_checkpoint(args.config)
        runner.register_hook(NeedsSameModel(classes), "LOWEST")  # after one that swaps in averages
        return runner.test()


def load(
    config: str | Path, checkpoint: str | Path, device: str | None, options: Sequence[str]
) -> Predictor:
    """Load a trained model. Its classes are the checkpoint's, or else those of its data set."""
    return load_predictor(read_config(config, options), str(checkpoint), device)


def segment(config: str | Path, *marked: Any, **options: Any) -> Iterator[Any]:
    """Run the recipe that one of the config's `custom_imports` has registered."""
    cfg = read_config(config)
    if (recipe := FUNCTIONS.get("segment_from_priors")) is None:
        raise not_for_priors(config)
    return recipe(cfg, *marked, **options)


def not_for_priors(config: object) -> InputError:
    """Return the error for a config that `maskwright segment` cannot fine-tune."""
    return InputError(
        f"{config}: it does not train on priors; give a config that inherits from one "
        "such as psp_fuse/psp_fuse_dinov2_priors_cpu.py"
    )


def _configure(args: argparse.Namespace) -> Config:
    if args.opts or args.photos or args.num_gpus * args.num_machines > 1:
        raise InputError(
            f"{args.config}: KEY VALUE pairs, --photos and --num-gpus are Detectron2's. "
            "Use --cfg-options KEY=VALUE, --data, and torchrun for several processes"
        )
    cfg = read_config(args.config, args.cfg_options, args.data)
    cfg.launcher = args.launcher
    cfg.device = str(choose_device(args.device or cfg.get("device")))
    cfg.work_dir = args.work_dir or cfg.get("work_dir") or f"work_dirs/{Path(args.config).stem}"
    return cfg


def _choose_precision(cfg: Config, amp: bool) -> None:
    wrapper = cfg.optim_wrapper
    kind = wrapper.get("type", "OptimWrapper")
    if kind != "AmpOptimWrapper" and not (amp and kind in ("OptimWrapper", "CPUAmpOptimWrapper")):
        return
    wrapper.type = "AmpOptimWrapper"
    if cfg.device.startswith("cpu"):
        wrapper.type = CPUAmpOptimWrapper.__name__
        for gpu_only in ("loss_scale", "dtype"):
            wrapper.pop(gpu_only, None)


@contextmanager
def _runner(cfg: Config) -> Iterator[Runner]:
    weights = os.path.expanduser(cfg.get("load_from") or "")
    if weights and "://" not in weights and not os.path.isfile(weights):
        load_checkpoint(weights)  # raises, before the runner fills the screen and a folder
    with safe_loading():
        runner = RUNNERS.build(cfg) if "runner_type" in cfg else PortableRunner.from_cfg(cfg)
        yield runner
    barrier()  # the first process may still be writing the checkpoint
