"""The options of an export, and what they do to a photo's objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from maskwright.files.photos import fold
from maskwright.objects import Category, Object, Objects

MAX_GROW = 10_000


@dataclass(frozen=True)
class ExportOptions:
    """The first five shape the objects, in the order `classes`, `min_area`, `largest`, `grow`."""

    grow: int = 0
    invert: bool = False
    classes: Sequence[str] = ()  # names or numbers; none means all
    min_area: int = 0
    largest: bool = False
    smooth: bool = False
    polygons: bool = False
    colmap_model: Path | None = None
    undistorted: Path | None = None
    transforms: Path | None = None

    def wants(self, category: Category) -> bool:
        return not self.classes or any(is_called(category, word) for word in self.classes)

    def select(self, objects: Objects) -> Objects:
        """Keep the chosen classes, and of those the connected pieces that are large enough."""
        items = [item for item in objects if self.wants(item.category)]
        if self.min_area or self.largest:
            items = [_large_pieces(item, self.min_area, self.largest) for item in items]
        if self.largest:
            items = sorted(items, key=lambda item: -item.area)[:1]
        return Objects.of(objects.shape, items)


def is_called(category: Category, word: str) -> bool:
    number = category.number if category.coco_id is None else category.coco_id
    return fold(str(word)) in (fold(category.name), str(number))


def grown(mask: np.ndarray, pixels: int) -> np.ndarray:
    """Move a boolean mask's outline outwards, or inwards. The picture's edge is no outline."""
    if pixels == 0 or mask.all() or not mask.any():
        return mask
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    reach = max(pixels, 1)
    box = np.s_[
        max(0, top - reach) : top + height + reach, max(0, left - reach) : left + width + reach
    ]
    far_side = ~mask[box] if pixels > 0 else mask[box]
    distance = cv2.distanceTransform(far_side.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    result = np.zeros_like(mask)
    limit = (pixels**2 + 0.5) ** 0.5  # between two possible distances, as OpenCV's are rounded
    result[box] = distance < limit if pixels > 0 else distance > limit
    return result


def grown_objects(objects: Objects, pixels: int) -> Objects:
    """Grow each object by itself."""
    windows = [item.box.widened(max(pixels, 1), objects.shape) for item in objects]
    items = (
        item.with_mask(grown(item.mask_in(window), pixels), window)
        for item, window in zip(objects, windows, strict=True)
    )
    return Objects.of(objects.shape, items) if pixels else objects


def _large_pieces(item: Object, min_area: int, only_largest: bool) -> Object:
    _, pieces, statistics, _ = cv2.connectedComponentsWithStats(item.mask.astype(np.uint8))
    areas = statistics[:, cv2.CC_STAT_AREA]
    areas[0] = 0
    is_kept = areas >= max(min_area, 1)
    if only_largest:
        is_kept &= np.arange(len(areas)) == areas.argmax()
    return item.with_mask(is_kept.take(np.asarray(pieces, np.int32)), item.box)
