"""Read an MMSegmentation config, and find its data sets and heads."""

import argparse
import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.config import Config, DictAction
from mmengine.config.utils import MODULE2PACKAGE
from mmseg.registry import DATASETS

from maskwright.errors import InputError

SPLITS = ("train", "val", "test")

# For `_base_ = ["mmseg::..."]`, MMEngine looks for the distribution "mmsegmentation", and the fork
# has another name. Given a module's name instead, it finds either.
MODULE2PACKAGE["mmseg"] = "mmseg"


def read_config(path: str | Path, options: Sequence[str] = (), data: str | None = None) -> Config:
    """Read a config and apply `KEY=VALUE` overrides. `data` is the folder of all its splits."""
    for option in options:
        if "=" not in option:
            raise InputError(f"--cfg-options {option}: no value. Write KEY=VALUE")
    overrides = argparse.Namespace()
    DictAction([], "options")(None, overrides, list(options))
    changes = overrides.options | ({"data_root": data} if data else {})
    try:
        cfg = Config.fromfile(str(path))
        cfg.merge_from_dict(changes)
    except (OSError, ImportError, KeyError, NameError, SyntaxError, TypeError) as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise InputError(f"{path}: cannot be read ({cause}). Mend the config") from None

    every = [dataset for split in SPLITS for dataset in datasets_of(cfg, split)]
    # Classes that are named once, at the top or for training, hold for all the splits.
    named = cfg.get("metainfo") or next((d["metainfo"] for d in every if d.get("metainfo")), None)
    for dataset in every:
        if "data_root" in changes:
            dataset["data_root"] = cfg.data_root
        if named and (
            not dataset.get("metainfo") or any(k.startswith("metainfo") for k in changes)
        ):
            dataset["metainfo"] = named
    model = cfg.get("model", {})
    if isinstance(head := model.get("auxiliary_head"), dict) and set(head) == {"num_classes"}:
        model["auxiliary_head"] = None  # a class count for a head that this model does not have
    return cfg


def datasets_of(cfg: Config, split: str) -> list[dict]:
    """Return a split's data sets, from inside any wrappers that repeat or join them."""

    def leaves(node: dict) -> list[dict]:
        inner = [node["dataset"]] if "dataset" in node else node.get("datasets")
        return [leaf for child in inner for leaf in leaves(child)] if inner else [node]

    loader = cfg.get(f"{split}_dataloader")
    return leaves(loader) if loader else []


def dataset_type(settings: dict) -> Any:
    """Return the class that a data set's settings name."""
    name = settings.get("type")
    if (kind := DATASETS.get(name) if isinstance(name, str) else name) is None:
        raise InputError(f"{name}: no such data set type. Import its module in custom_imports")
    return kind


def defaults_of(kind: type) -> dict[str, Any]:
    """Return the default arguments of a data set type."""
    parameters = inspect.signature(kind).parameters.values()
    return {one.name: one.default for one in parameters if one.default is not one.empty}


def heads_of(model: dict) -> list[dict]:
    """Return the settings of a model's parts that have a class count, the decode heads first."""
    heads: list[dict] = []
    for name in ("decode_head", "auxiliary_head", "crf"):
        found = model.get(name) or []
        heads += found if isinstance(found, list | tuple) else [found]
    return [head for head in heads if "num_classes" in head]
