"""Load Detectron2's checkpoints safely, and keep the classes' names in them."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from detectron2.checkpoint import DetectionCheckpointer
from detectron2.config import CfgNode
from detectron2.modeling import build_model
from detectron2.utils.file_io import PathManager
from torch import nn

from maskwright.errors import InputError
from maskwright.objects import Category

from ..checkpoints import lacks_weights, load_checkpoint
from ..classes import same_classes
from . import imagenet


class SafeCheckpointer(DetectionCheckpointer):
    """Load weights only, also from timm's ResNets, and remember what a file lacked."""

    lacking: Sequence[str] = ()

    def load(self, path: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        if path.startswith(imagenet.PREFIX):
            weights = imagenet.resnet_weights(path.removeprefix(imagenet.PREFIX))
            if self._load_model({"model": weights}).incorrect_shapes:
                raise InputError(f"{path}: not this config's ResNet. Match MODEL.RESNETS.DEPTH")
            return {}
        return super().load(path and fetch(path), *args, **kwargs)

    def _load_file(self, filename: str) -> dict[str, Any]:
        data = _read(filename)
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


@dataclass
class SavedClasses:
    """The checkpoint's entry "classes": what each of the model's outputs stands for."""

    categories: list[Category]

    def state_dict(self) -> list[dict[str, Any]]:
        return [asdict(category) for category in self.categories]

    def load_state_dict(self, saved: list[dict[str, Any]]) -> None:
        names = [category.name for category in self.categories]
        same_classes("the last checkpoint", [entry["name"] for entry in saved], names)


def saved_classes(path: str) -> list[Category]:
    """Return the classes of a checkpoint that tools/train.py wrote. Other files have none."""
    return [Category(**entry) for entry in _read(fetch(path)).get("classes", [])]


def trained_model(cfg: CfgNode) -> nn.Module:
    """Build the model for testing, with all its weights from `MODEL.WEIGHTS`."""
    model = build_model(cfg).eval()
    checkpointer = SafeCheckpointer(model)
    checkpointer.load(cfg.MODEL.WEIGHTS)
    if checkpointer.lacking:
        raise lacks_weights(cfg.MODEL.WEIGHTS, checkpointer.lacking)
    return model


def fetch(path: str) -> str:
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


def _read(filename: str) -> dict[str, Any]:
    data = load_checkpoint(filename)
    if not isinstance(data, dict):
        raise InputError(f"{filename}: holds no named weights. Give a Detectron2 checkpoint")
    return data
