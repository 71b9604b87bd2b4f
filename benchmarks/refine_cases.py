"""The instances on which `refine` is tuned and scored."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from maskwright.arrays import UNSCORED, fill_unscored, labels_in
from maskwright.files.coco_results import decode_mask, read_image_names
from maskwright.files.output import read_json
from maskwright.metrics import iou
from maskwright.objects import Box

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


def on_grid(truth: np.ndarray, side: int, level: float = 0.5) -> np.ndarray:
    """Shrink a mask inside its box to a square, enlarge it again and threshold it."""
    box, given = Box.around(truth), np.zeros_like(truth)
    small = cv2.resize(box.of(truth).astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
    box.of(given)[:] = cv2.resize(small, box.shape[::-1]) > level
    return given


def coarse(cases: Iterable[Case]) -> Iterator[Case]:
    """True masks on a grid of 14×14."""
    return ((group, photo, on_grid(truth, 14), truth) for group, photo, _, truth in cases)


def ade_regions(data: Path, split: str) -> Iterator[Case]:
    """The second largest class of each ADE20K photo, often sky, wall or floor, given as it is."""
    ade = data / "ade" / "ADEChallengeData2016"
    for path in sorted((ade / "annotations" / split).iterdir()):
        classes = np.array(Image.open(path))
        classes = fill_unscored(np.where(classes == 0, np.uint8(UNSCORED), classes))
        truth = classes == np.argsort(np.bincount(classes.ravel()))[-2]
        yield path.stem, ade / "images" / split / f"{path.stem}.jpg", truth, truth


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
