"""Sets of unrelated photos that show one class, with a mask for each instance."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
from PIL import Image
from pycocotools import mask as rle

from maskwright.objects import Category, Objects

VOC = """aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike
person pottedplant sheep sofa train tvmonitor""".split()  # noqa: SIM905
TUNED = VOC[1::2]  # the others, which hold the classes of instances/, are for reports
PHOTOS = 15


@dataclass(frozen=True)
class Labelled:
    """A photo's file, and a function that reads its objects and its scored pixels."""

    path: Path
    truth: Callable[[], tuple[Objects, np.ndarray]]


def voc_set(data: Path, name: str, shown: bool = True) -> list[Labelled]:
    """Return the first photos by name that show a class, or all those that do not."""
    root, kind = data / "VOCdevkit/VOC2012", Category(VOC.index(name) + 1, name)

    def truth(stem: str) -> tuple[Objects, np.ndarray]:
        classes, ids = (
            np.array(Image.open(root / folder / f"{stem}.png"))
            for folder in ("SegmentationClass", "SegmentationObject")
        )
        inside = classes == kind.number
        masks = [inside & (ids == id) for id in np.unique(ids[inside]) if 0 < id < 255]
        return Objects(np.reshape(masks, (-1, *ids.shape)), [kind] * len(masks)), classes != 255

    stems = [stem for stem, held in _voc_classes(root).items() if (kind.number in held) == shown]
    photos = [Labelled(root / f"JPEGImages/{stem}.jpg", partial(truth, stem)) for stem in stems]
    return photos[:PHOTOS] if shown else photos


@cache
def _voc_classes(root: Path) -> dict[str, set[int]]:
    files = sorted((root / "SegmentationClass").iterdir())
    return {file.stem: {value for _, value in Image.open(file).getcolors()} for file in files}


def coco_set(file: Path, folder: Path, name: str | None = None) -> list[Labelled]:
    """Return the photos of a COCO file by name: all of them, or the first that show one class."""
    coco = json.loads(file.read_text())
    kinds = {c["id"]: Category(c["id"], c["name"]) for c in coco["categories"]}
    entries: dict[int, list[dict]] = {}
    for entry in coco["annotations"]:
        if name in (None, kinds[entry["category_id"]].name):
            entries.setdefault(entry["image_id"], []).append(entry)

    def truth(image: dict) -> tuple[Objects, np.ndarray]:
        size = image["height"], image["width"]
        masks, classes, scored = [], [], np.ones(size, bool)
        for entry in entries[image["id"]]:
            shape = entry["segmentation"]
            if isinstance(shape, list):
                shape = rle.merge(rle.frPyObjects(shape, *size))
            elif isinstance(shape["counts"], list):
                shape = rle.frPyObjects(shape, *size)
            if entry.get("iscrowd"):
                scored &= rle.decode(shape) == 0
            else:
                masks.append(rle.decode(shape))
                classes.append(kinds[entry["category_id"]])
        return Objects(masks, classes), scored

    images = sorted((i for i in coco["images"] if i["id"] in entries), key=lambda i: i["file_name"])
    photos = [Labelled(folder / image["file_name"], partial(truth, image)) for image in images]
    return photos if name is None else photos[:PHOTOS]
