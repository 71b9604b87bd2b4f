"""Check a config's data and labels before a model sees them.

MMSegmentation silently leaves out each label that it has no class for, and scores the rest.
"""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.config import Config
from mmengine.logging import print_log
from mmseg.datasets import BaseSegDataset
from mmseg.registry import DATASETS

from maskwright.errors import InputError
from maskwright.files.images import open_image, read_header

from ..classes import listed, same_classes
from .config import SPLITS, dataset_type, datasets_of, defaults_of, heads_of

PUBLIC_SAMPLE = 100  # label files that are checked in a data set with its published classes
IGNORED = 255


def prepare_data(cfg: Config, splits: Sequence[str]) -> list[str]:
    """Check those splits, fill in each `num_classes=None`, and return the classes' names."""
    for split in splits:
        for settings in datasets_of(cfg, split):
            _check_paths(settings, split)
    used = [settings for split in splits for settings in datasets_of(cfg, split)]
    used = [settings for settings in used if _can_check(settings)]
    if used and _has_own_numbers(used[0]):
        for settings in (each for split in SPLITS for each in datasets_of(cfg, split)):
            if _renames(settings):
                settings.update(_as_plain(settings))

    classes: list[str] = []
    for split in splits:
        learnt: set[int] = set()
        checked = False
        for settings in filter(_can_check, datasets_of(cfg, split)):
            dataset = _build(settings)
            names = list(dataset.metainfo.get("classes", ()))
            same_classes(f"the {splits[0]} data", classes := classes or names, names)
            if len(dataset) == 0:
                raise InputError(f"{_where(settings)}: has no {split} photos. Add some")
            if names and _reads_label_maps(settings):
                learnt, checked = learnt | _classes_shown(settings, dataset), True
        if split == "train" and checked and len(learnt) < 2:
            raise InputError(
                f"{_where(settings)}: the labels show only one class, so there is nothing to "
                f"learn. Number the classes 0, 1, 2 and so on: {IGNORED} means not scored"
            )
    if classes:
        _fit_heads(cfg, classes)
    return classes


def _fit_heads(cfg: Config, classes: list[str]) -> None:
    for head in heads_of(cfg.model):
        if head["num_classes"] is None:
            head["num_classes"] = len(classes)
        if head["num_classes"] != len(classes):
            raise InputError(
                f"{cfg.filename}: a head has num_classes={head['num_classes']}, but the data has "
                f"{len(classes)} classes ({listed(classes)}). Set num_classes={len(classes)} in "
                "every head, or name your classes in metainfo.classes"
            )


def _is_remote(settings: dict) -> bool:
    return "://" in str(settings.get("data_root")) or bool(settings.get("backend_args"))


def _can_check(settings: dict) -> bool:
    return not _is_remote(settings) and issubclass(dataset_type(settings), BaseSegDataset)


def _check_paths(settings: dict, split: str) -> None:
    if settings.get("data_root") is None or _is_remote(settings):
        return
    parts = [settings.get("ann_file") or "", *settings.get("data_prefix", {}).values()]
    for path in (Path(settings["data_root"], part) for part in ["", *parts] if part is not None):
        if not path.exists():
            raise InputError(
                f"{path}: not found. Put the {split} data of {settings['type']} there "
                "(see docs/configs.md), or give its folder with --data"
            )


def _build(settings: dict) -> Any:
    return DATASETS.build({**settings, "pipeline": []})


def _where(settings: dict) -> Path:
    folder = settings.get("data_prefix", {}).get("seg_map_path")
    return Path(settings.get("data_root") or "", folder or "")


def _reads_label_maps(settings: dict) -> bool:
    return any(step.get("type") == "LoadAnnotations" for step in settings.get("pipeline", ()))


def _renames(settings: dict) -> bool:
    """Whether the config names other classes than its data set type has."""
    published = getattr(dataset_type(settings), "METAINFO", {}).get("classes") or ()
    named = (settings.get("metainfo") or {}).get("classes") or ()
    return bool(published and named) and list(published) != list(named)


def _has_own_numbers(settings: dict) -> bool:
    """Tell labels that count the config's classes from a public set of which it takes a subset."""
    if not _renames(settings):
        return False
    named, published = settings["metainfo"]["classes"], dataset_type(settings).METAINFO["classes"]
    if not set(named) <= set(published):
        return True
    dataset = _build(_as_plain(settings))
    found = set().union(*(labels for _, labels in _labels(dataset, len(dataset)))) - {IGNORED}
    if max(found, default=0) < len(named):
        return True
    # As published, every class of the subset occurs. If one does not, the labels are the user's.
    first = int(_build(settings).reduce_zero_label)
    if any(list(published).index(name) + first not in found for name in named):
        return True
    print_log(
        f"Labels are read as {settings['type']} numbers them. Only {listed(named)} are scored.",
        level=logging.WARNING,
    )
    return False


def _as_plain(settings: dict) -> dict:
    """Return the settings of a data set with the same files, in which label k is class k."""
    defaults = defaults_of(dataset_type(settings))
    suffixes = {k: defaults[k] for k in ("img_suffix", "seg_map_suffix") if k in defaults}
    return {**suffixes, **settings, "type": BaseSegDataset.__name__}


def _classes_shown(settings: dict, dataset: Any) -> set[int]:
    """Return the classes that a data set's labels show, and refuse labels that have none."""
    is_public = bool(dataset_type(settings).METAINFO.get("classes")) and not _renames(settings)
    names, first = dataset.metainfo["classes"], int(dataset.reduce_zero_label)
    known = dataset.label_map or {index: index for index in range(len(names))}
    ignored = {IGNORED, dataset.ignore_index, first - 1}
    shown: set[int] = set()
    for path, labels in _labels(dataset, PUBLIC_SAMPLE if is_public else len(dataset)):
        for label in sorted(labels - ignored):
            if label - first not in known:
                raise InputError(
                    f"{path}: has label {label}, which is none of the {len(names)} classes "
                    f"({listed(names)}). Add its class, or paint it {IGNORED} to leave it out"
                )
            shown.add(known[label - first])
    return shown - {IGNORED}


def _labels(dataset: Any, limit: int) -> Iterator[tuple[Path, set[int]]]:
    """Yield the values in up to `limit` label files, spread over the data set."""
    for index in np.linspace(0, len(dataset) - 1, min(limit, len(dataset))).round().astype(int):
        info = dataset.get_data_info(int(index))
        if not info.get("seg_map_path"):
            continue
        photo, path = Path(info["img_path"]), Path(info["seg_map_path"])
        for file in (photo, path):
            if not file.is_file():
                raise InputError(f"{file}: not found. Add it, or set img_suffix and seg_map_suffix")
        with open_image(path) as image:
            labels = np.asarray(image)
        if labels.ndim != 2:
            raise InputError(f"{path}: has colours. Save class numbers, as a grey or palette PNG")
        if labels.shape != (shape := read_header(photo)[0]):
            raise InputError(
                f"{path}: is {labels.shape[1]}×{labels.shape[0]} pixels, and its photo "
                f"{shape[1]}×{shape[0]}. Save it at the upright photo's size"
            )
        starts = labels[:, 1:][labels[:, 1:] != labels[:, :-1]]  # of runs, so few need sorting
        yield path, {int(label) for label in np.union1d(labels[:, 0], starts)}
