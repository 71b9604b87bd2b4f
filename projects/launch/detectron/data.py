"""Register users' COCO files, and check a data set before a model sees it."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from detectron2.config import CfgNode
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.data.datasets import register_coco_instances

from maskwright.errors import InputError
from maskwright.files.images import read_header
from maskwright.files.output import read_json
from maskwright.objects import Category

from ..classes import numbered, same_classes

MY_DATA = "my_data"  # the name of the data set that --data gives
Record = dict[str, Any]


def coco_entry(data: str, photos: str | None) -> list[str]:
    """Return the entry of `DATASETS.COCO_FILES` for --data and --photos."""
    file = Path(data)
    if file.is_dir():
        file /= "annotations.json"
    if not file.is_file():
        raise InputError(
            f"{file}: not found. Give --data a COCO file, or the folder that --format coco wrote"
        )
    return [MY_DATA, str(file), photos or str(file.parent)]


def register_coco_files(entries: Sequence[Sequence[str]]) -> None:
    """Register each [name, annotation file, photo folder], in place of any set of that name."""
    for entry in entries:
        if isinstance(entry, str) or len(entry) != 3:
            raise InputError(f"DATASETS.COCO_FILES holds {entry!r}: give [name, file, folder]s")
        name, annotations, photos = entry
        for catalog in (DatasetCatalog, MetadataCatalog):
            catalog.pop(name, None)
        register_coco_instances(name, {}, annotations, photos)


def classes_of(name: str) -> list[Category]:
    """Return a data set's classes, in the order of the model's outputs."""
    if name not in DatasetCatalog:
        raise InputError(
            f"{name}: no such data set. Give --data, or name its files in DATASETS.COCO_FILES"
        )
    known = MetadataCatalog.get(name)
    if not known.get("thing_classes"):
        _records(name)  # reading a COCO file fills in its classes
        entries = read_json(Path(known.json_file))["categories"]
        known.category_colours = {entry["id"]: entry.get("color") for entry in entries}
    colours = known.get("category_colours", {})
    outputs = known.get("thing_dataset_id_to_contiguous_id")
    ids = sorted(outputs, key=outputs.get) if outputs else range(1, len(known.thing_classes) + 1)
    return numbered(ids, known.thing_classes, [colours.get(id) for id in ids])


def check_data(cfg: CfgNode, training: Sequence[str], testing: Sequence[str]) -> None:
    """Refuse data sets that are missing, or whose labels do not suit the model or each other."""
    names = [*training, *testing]
    for name in names:
        if name in DatasetCatalog:
            _check_paths(name)
        classes = [category.name for category in classes_of(name)]
        if (count := len(classes)) != cfg.MODEL.ROI_HEADS.NUM_CLASSES:
            raise InputError(
                f"{name}: has {count} classes, and the model {cfg.MODEL.ROI_HEADS.NUM_CLASSES}. "
                f"Pass MODEL.ROI_HEADS.NUM_CLASSES {count}"
            )
        same_classes(names[0], [category.name for category in classes_of(names[0])], classes)
    for name, file, _ in cfg.DATASETS.COCO_FILES:
        if name in names:
            records = _records(name)
            for record in records:
                _check_record(record, file, cfg.MODEL.MASK_ON)
            if name in training and not any(record["annotations"] for record in records):
                raise InputError(f"{file}: has no object to learn from. Mark some, then export")


def _check_paths(name: str) -> None:
    known = MetadataCatalog.get(name)
    for path in filter(None, (known.get("json_file"), known.get("image_root"))):
        if not os.path.exists(path):
            raise InputError(
                f"{path}: not found. Put {name} there (see docs/configs.md), or "
                "set DETECTRON2_DATASETS to the folder that holds coco/ and VOCdevkit/"
            )


def _records(name: str) -> list[Record]:
    log = logging.getLogger("detectron2.data.datasets.coco")
    log.disabled = True  # the training reads the file again, and logs its remarks then
    try:
        return DatasetCatalog.get(name)
    except (AssertionError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{MetadataCatalog.get(name).get('json_file', name)}: not readable ({error!r}). "
            "Give COCO annotations, with images, annotations and categories"
        ) from None
    finally:
        log.disabled = False


def _check_record(record: Record, file: str, needs_masks: bool) -> None:
    photo, size = Path(record["file_name"]), (record["height"], record["width"])
    if not photo.is_file():
        raise InputError(f"{photo}: not found, but {file} lists it. Give its folder with --photos")
    if (actual := read_header(photo)[0]) != size:
        raise InputError(
            f"{photo}: is {actual[1]}×{actual[0]} pixels, and {size[1]}×{size[0]} in {file}. "
            "Give the photos that were annotated, or export again"
        )
    for entry in record["annotations"]:
        if "bbox" not in entry or (needs_masks and "segmentation" not in entry):
            raise InputError(
                f"{file}: an object in {photo.name} lacks its box or its mask. "
                "Give a file for instance segmentation"
            )
