"""The instances on which `refine` is tuned and scored."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from maskwright.arrays import fill_unscored, labels_in
from maskwright.files.coco_results import decode_mask, read_image_names
from maskwright.files.output import read_json
from maskwright.metrics import iou

Case = tuple[str, Path, np.ndarray, np.ndarray]  # group, photo, given mask, true mask


def maskrcnn(data: Path) -> Iterator[Case]:
    """Real detections of score 0.7 or more whose best true instance has IoU above 0.5."""
    voc = data / "VOCdevkit" / "VOC2012"
    names = read_image_names(data / "maskrcnn" / "images.json")
    for entry in read_json(data / "maskrcnn" / "results.json"):
        if entry["score"] >= 0.7:
            photo = voc / "JPEGImages" / names[str(entry["image_id"])]
            truth = Image.open(voc / "SegmentationObject" / f"{photo.stem}.png")
            objects = fill_unscored(np.array(truth))
            given = decode_mask(entry["segmentation"], objects.shape)
            best = max(
                (objects == label for label in labels_in(objects)), key=lambda m: iou(given, m)
            )
            if iou(given, best) > 0.5:
                yield photo.stem, photo, given, best


def true_masks(folder: Path) -> Iterator[Case]:
    """Every fourth true mask of 200 pixels or more, given as it is."""
    for path in sorted(folder.glob("*/masks/*.png"))[::4]:
        truth = np.array(Image.open(path).convert("L")) > 0
        if truth.sum() >= 200:
            yield path.parts[-3], next(path.parents[1].glob(f"images/{path.stem}.*")), truth, truth


def coarse(cases: Iterable[Case]) -> Iterator[Case]:
    """True masks, shrunk inside their boxes to 14×14 and enlarged again."""
    for group, photo, _, truth in cases:
        x, y, width, height = cv2.boundingRect(truth.view(np.uint8))
        box = np.s_[y : y + height, x : x + width]
        small = cv2.resize(truth[box].astype(np.float32), (14, 14), interpolation=cv2.INTER_AREA)
        given = np.zeros_like(truth)
        given[box] = cv2.resize(small, (width, height)) > 0.5
        yield group, photo, given, truth


def voc_objects(data: Path, split: str, step: int) -> Iterator[Case]:
    """The first object of 300 pixels or more in every `step`th photo, given as it is."""
    voc = data / "VOCdevkit" / "VOC2012"
    for stem in (voc / f"ImageSets/Segmentation/{split}.txt").read_text().split()[::step]:
        objects = fill_unscored(np.array(Image.open(voc / "SegmentationObject" / f"{stem}.png")))
        for label in [n for n in labels_in(objects) if np.sum(objects == n) >= 300][:1]:
            yield stem, voc / "JPEGImages" / f"{stem}.jpg", objects == label, objects == label


def half(cases: Iterable[Case], which: int) -> list[Case]:
    """Every other photo or video by name: 0 is the half for tuning, 1 the other."""
    cases = list(cases)
    groups = sorted({case[0] for case in cases})[which::2]
    return [case for case in cases if case[0] in groups]
