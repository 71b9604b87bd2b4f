"""Train, test or run a model in the framework that a config belongs to."""

import argparse
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from maskwright.config_files import config_path
from maskwright.errors import InputError
from maskwright.objects import Category, Objects

_WITH_MMSEG = "pip install ./tools/headless_opencv '.[mmseg]', in a clone of Maskwright"
MMSEGMENTATION = ("mmsegmentation", "mmseg", _WITH_MMSEG)
DETECTRON2 = ("detectron", "detectron2", "conda install -c conda-forge detectron2")
FRAMEWORKS = {".py": MMSEGMENTATION, ".yaml": DETECTRON2, ".yml": DETECTRON2}
PATH_ERRORS = FileExistsError, FileNotFoundError, NotADirectoryError, PermissionError


class Predictor(Protocol):
    """A trained model. It maps an RGB photo to its objects and a confidence from 0 to 1."""

    classes: list[Category]

    def __call__(self, photo: np.ndarray) -> tuple[Objects, float]: ...


def find_config(config: str | Path) -> Path:
    """Return the file at that path, or else the shipped config of that name."""
    return Path(config if Path(config).is_file() else config_path(str(config)))


def launcher_for(config: str | Path) -> ModuleType:
    """Import the launcher for a config: a module with `train`, `test` and `load`."""
    path = Path(config)
    if path.suffix not in FRAMEWORKS:
        raise InputError(f"{path}: not a config. Give MMSegmentation's .py or Detectron2's .yaml")
    launcher, package, remedy = FRAMEWORKS[path.suffix]
    if find_spec(package) is None:
        raise InputError(f"{path}: needs {package}, which is not installed. Get it with: {remedy}")
    return import_module(f".{launcher}", __name__)


def segment_with_config(
    config: str | Path, photos: Sequence[Any], priors: Mapping[int, Any], **options: Any
) -> Iterator[Any]:
    """Fine-tune a config's model on the priors, and yield results as `Segmenter.run` does.

    `config` is a path, or the name of a shipped config. The options are `checkpoint`, `device`,
    `weights`, a `cache` that processes share, and that method's `only`, `progress` and `on_error`.
    """
    path = find_config(config)
    if path.suffix != ".py":
        raise InputError(f"{path}: not a config of MMSegmentation. Give a .py file")
    return launcher_for(path).segment(path, photos, priors, **options)


def load_predictor(
    config: str | Path,
    checkpoint: str | Path,
    device: str | None = None,
    options: Sequence[str] = (),
) -> Predictor:
    """Load a trained model of either framework. `options` are `KEY=VALUE` changes to `config`."""
    path = find_config(config)
    return launcher_for(path).load(path, checkpoint, device, options)


def parse_arguments(action: str, argv: list[str] | None = None) -> argparse.Namespace:
    """Parse the command line of "train" or "test"."""
    parser = argparse.ArgumentParser(description=f"{action.capitalize()} a model from a config.")
    add = parser.add_argument
    add("config", help="a .py file for MMSegmentation, or a .yaml file for Detectron2")
    add("--work-dir", help="folder for logs and checkpoints (default: work_dirs/CONFIG)")
    add(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="settings that override the config's",
    )
    add("--data", help="your data: a voc export (MMSegmentation) or a coco export (Detectron2)")
    add("--device", help="cpu, cuda, cuda:1 and so on (default: a CUDA GPU, or else the CPU)")
    add(
        "--launcher",
        choices=["none", "pytorch", "slurm", "mpi"],
        default="pytorch" if "TORCHELASTIC_RUN_ID" in os.environ else "none",
        help="what started the processes (default: pytorch under torchrun, else none)",
    )
    add("--local-rank", "--local_rank", type=int, default=0, help=argparse.SUPPRESS)
    if action == "train":
        add("--amp", action="store_true", help="mixed precision: on a CPU, bfloat16")
        add("--resume", action="store_true", help="go on from the work folder's last checkpoint")
    else:
        add("checkpoint", nargs="?", help="the weights, unless the config names or needs none")
        add("--out", help="folder for the predictions")
        add("--show-dir", help="folder for photos painted with the predictions")
        add("--tta", action="store_true", help="test-time augmentation")
    add = parser.add_argument_group("for Detectron2 only").add_argument
    add("opts", nargs="*", help="KEY VALUE pairs that override the config's settings")
    add("--photos", help="the folder of the photos that --data lists (default: beside it)")
    add("--num-gpus", type=int, default=1, help="processes per machine")
    add("--num-machines", type=int, default=1, help="machines in all")
    add("--machine-rank", type=int, default=0, help="this machine's number, from 0")
    add("--dist-url", default="auto", help="where the machines meet, as tcp://HOST:PORT")
    return parser.parse_intermixed_args(argv)


def _check_device(args: argparse.Namespace) -> None:
    device = args.device or ""
    is_several = args.launcher != "none" or args.num_gpus * args.num_machines > 1
    if is_several and device.startswith(("mps", "cuda:")):
        raise InputError(f"--device {device}: it serves one process only. Give cpu or cuda")
    if device.startswith("mps") and getattr(args, "amp", False):
        raise InputError("--amp: the frameworks have no mixed precision on mps. Leave it out")


def main(action: str, argv: list[str] | None = None) -> int:
    """Run "train" or "test" from a command line and return the exit status."""
    args = parse_arguments(action, argv)
    os.environ.setdefault("LOCAL_RANK", str(args.local_rank))
    try:
        _check_device(args)
        args.config = str(find_config(args.config))
        getattr(launcher_for(args.config), action)(args)
    except Exception as error:
        # The frameworks wrap some errors in their own, and loader processes add a traceback.
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, InputError):
            cause = cause.__cause__ or cause.__context__
        if cause is None and isinstance(error, PATH_ERRORS):
            cause = InputError(f"{str(error).strip()}. Check the data and the work folder")
        if cause is None:
            raise
        print(f"error: {str(cause).strip().splitlines()[-1]}", file=sys.stderr)
        return 2
    return 0
