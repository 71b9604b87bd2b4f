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
TUNED = [*VOC[1::2], "chair", "person"]  # the others, and all of COCO, are for reports
COCO = ["person", "dining table", "chair", "bottle", "bowl", "tv", "car"]  # in the most photos
PHOTOS = 15


@dataclass(frozen=True)
class Labelled:
    """A photo's file, and a function that reads its objects and its scored pixels."""

    path: Path
    truth: Callable[[], tuple[Objects, np.ndarray]]


def voc_set(data: Path, name: str, shown: bool) -> list[Labelled]:
    """Return the photos that show a class, or those that do not, by name."""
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
    return [Labelled(root / f"JPEGImages/{stem}.jpg", partial(truth, stem)) for stem in stems]


@cache
def _voc_classes(root: Path) -> dict[str, set[int]]:
    files = sorted((root / "SegmentationClass").iterdir())
    return {file.stem: {value for _, value in Image.open(file).getcolors()} for file in files}


def coco_set(
    file: Path, folder: Path, name: str | None = None, shown: bool = True
) -> list[Labelled]:
    """Return a COCO file's photos by name: all, or those with a class, or those without it."""
    coco = json.loads(file.read_text())
    kinds = {c["id"]: Category(c["id"], c["name"]) for c in coco["categories"]}
    entries: dict[int, list[dict]] = {}
    for entry in coco["annotations"]:
        if name in (None, kinds[entry["category_id"]].name):
            entries.setdefault(entry["image_id"], []).append(entry)

    def truth(image: dict) -> tuple[Objects, np.ndarray]:
        size = image["height"], image["width"]
        masks, classes, scored = [], [], np.ones(size, bool)
        for entry in entries.get(image["id"], []):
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
        return Objects(np.reshape(masks, (-1, *size)), classes), scored

    images = [image for image in coco["images"] if (image["id"] in entries) == shown]
    images.sort(key=lambda image: image["file_name"])
    return [Labelled(folder / image["file_name"], partial(truth, image)) for image in images]


def class_set(data: Path, name: str) -> tuple[list[Labelled], list[Path]]:
    """Return a set's photos, and photos of the same source that lack its class, in random order.

    `name` is `voc:CLASS`, `coco:CLASS` or a folder of DATA/instances.
    """
    source, _, kind = name.partition(":")
    if source == "voc":
        shown, others = (voc_set(data, kind, side) for side in (True, False))
    elif source == "coco":
        shown, others = [], []
        for part in ("train2017", "val2017"):
            places = data / f"coco/annotations/instances_{part}.json", data / "coco" / part
            shown += coco_set(*places, kind)
            others += coco_set(*places, kind, shown=False)
    else:
        folder = data / "instances" / name
        return coco_set(folder / "instances.json", folder / "images"), []
    order = np.random.default_rng(list(name.encode())).permutation(len(others))
    return shown[:PHOTOS], [others[index].path for index in order]
