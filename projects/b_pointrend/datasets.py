"""Register PASCAL VOC's instances."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.data.datasets.pascal_voc import CLASS_NAMES
from detectron2.structures import BoxMode
from PIL import Image

from maskwright.files.coco_results import encode_rle

NOT_SCORED = 255


def register_voc() -> None:
    """Register `voc_2012_instances_{train,val}` at `$DETECTRON2_DATASETS/VOCdevkit/VOC2012`."""
    root = Path(os.getenv("DETECTRON2_DATASETS", "datasets"), "VOCdevkit", "VOC2012").expanduser()
    for split in ("train", "val"):
        name = f"voc_2012_instances_{split}"
        DatasetCatalog.register(name, partial(load_voc_instances, root, split))
        MetadataCatalog.get(name).set(
            thing_classes=list(CLASS_NAMES), image_root=str(root / "JPEGImages")
        )


def load_voc_instances(root: Path, split: str) -> list[dict[str, Any]]:
    """Read a split of VOC's segmentation task as Detectron2's records."""
    stems = (root / "ImageSets" / "Segmentation" / f"{split}.txt").read_text().split()
    records = []
    for number, stem in enumerate(stems):
        objects, classes = (
            np.asarray(Image.open(root / folder / f"{stem}.png"))
            for folder in ("SegmentationObject", "SegmentationClass")
        )
        masks = [objects == label for label in np.setdiff1d(objects, [0, NOT_SCORED])]
        records.append(
            {
                "file_name": str(root / "JPEGImages" / f"{stem}.jpg"),
                "image_id": number,
                "height": objects.shape[0],
                "width": objects.shape[1],
                "annotations": [_annotation(mask, classes) for mask in masks],
            }
        )
    return records


def _annotation(mask: np.ndarray, classes: np.ndarray) -> dict[str, Any]:
    ys, xs = np.nonzero(mask)
    return {
        "bbox": [int(xs.min()), int(ys.min()), int(xs.max()) + 1, int(ys.max()) + 1],
        "bbox_mode": BoxMode.XYXY_ABS,
        "category_id": int(np.bincount(classes[mask]).argmax()) - 1,
        "segmentation": encode_rle(mask),
    }
