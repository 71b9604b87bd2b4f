"""The part of a photo that SAM 2.1 looks at, and the size at which it is encoded."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from math import ceil, floor, log2, sqrt
from typing import TypeVar

import cv2
import numpy as np

from maskwright.models.sam import CELL, STEP, Embedding, Sam
from maskwright.objects import Box, Object
from maskwright.regions import dilated
from maskwright.resampling import resize, shrink, shrunk

LEAST_CELLS = 300  # with fewer, the network no longer recognises objects
MOST_ZOOM = 3.0  # enlarging a photo further shows nothing new
WINDOW = 14  # cells per side of the encoder's attention windows
JOINED = 2.0  # a shared crop has at most this many times the area of each object's own
ENCODING = 0.6  # the encoder's share of the time for one object
Key = TypeVar("Key")


class Crop:
    """A part of a photo, at about `cells` cells. It is encoded when its features are first used."""

    def __init__(self, sam: Sam, photo: np.ndarray, box: Box, cells: float):
        self.sam, self.box = sam, box
        height, width = encoded_size(box, cells)
        self._picture = shrunk(box.of(photo), height, width)
        self._embedding: Embedding | None = None
        self.logits_shape = height // 4, width // 4

    @property
    def embedding(self) -> Embedding:
        height, width = self._picture.shape[:2]
        self._embedding = self._embedding or self.sam.encode(self._picture, (height, width))
        return self._embedding


def crop_around(box: Box, shape: Sequence[int], margin: float, grain: float = 1 / 8) -> Box:
    """Widen an object's box by `margin` times its size, inside a photo of `shape`.

    The sides fall on multiples of a step of up to `grain` times its size, so that a slight change
    of the box mostly gives the same crop again, whose features are then known.
    """
    size = sqrt(max(box.area, 1))
    across, along = (margin * (side + size) / 2 + 0.01 * max(shape[:2]) for side in box.shape)
    step = 2 ** floor(log2(max(grain * size, 1)))
    sides = (box.left - along, box.top - across, box.right + along, box.bottom + across)
    return (Box(*(round(side / step) * step for side in sides)) | box) & Box.whole(shape)


def overhang(box: Box, core: Box) -> float:
    """Return how far thin parts reach beyond an object's `core`, as a share of its size."""
    return max(0, *(np.subtract(box, core) * (-1, -1, 1, 1)).tolist()) / sqrt(max(core.area, 1))


def shared_crops(boxes: Mapping[Key, Box], cells: float) -> list[tuple[Box, float, list[Key]]]:
    """Join the crops of objects that lie close together, so that they are encoded once.

    Returns each crop's box, its number of cells, and its objects. One object gets `cells`, and
    several get fewer each, so that the time grows more slowly than their number.
    """
    groups = [(box, [key]) for key, box in boxes.items()]
    while pairs := [
        ((a | b).area / max(a.area, b.area), i, j)
        for (i, (a, _)), (j, (b, _)) in combinations(enumerate(groups), 2)
        if (a | b).area <= JOINED * min(boxes[key].area for key in groups[i][1] + groups[j][1])
    ]:
        _, i, j = min(pairs)
        box, keys = groups.pop(j)
        groups[i] = groups[i][0] | box, groups[i][1] + keys
    work = len(groups) * ENCODING + len(boxes) * (1 - ENCODING)
    return [(box, max(cells / sqrt(work), LEAST_CELLS), keys) for box, keys in groups]


def painted_out(photo: np.ndarray, items: Sequence[Object]) -> np.ndarray:
    """Return a photo in which smooth colours from the surroundings replace some objects."""
    photo = photo.copy() if items else photo
    for item in items:
        box = item.box.widened(sqrt(item.box.area) / 10 + 2, photo.shape)
        mask = dilated(item.mask_in(box), 2)
        small = shrink(box.of(photo), 48)
        holes = resize(mask * np.uint8(255), *small.shape[:2])
        paint = resize(cv2.inpaint(small, holes, 3, cv2.INPAINT_TELEA), *box.shape)
        box.of(photo)[mask] = paint[mask]
    return photo


def outline_length(mask: np.ndarray) -> float:
    """Return the length of a mask's outline over the root of its area: 3.5 for a disc."""
    small = shrink(Box.around(mask).of(mask) * np.uint8(255), 200) > 127
    outlines = cv2.findContours(small.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return sum(cv2.arcLength(outline, True) for outline in outlines) / sqrt(small.sum() or 1)


def detail(mask: np.ndarray, intricate: float, factor: float) -> float:
    """Return how many times the usual cells a marked object needs, by the length of its outline."""
    return factor if outline_length(mask) > intricate else 1.0


def encoded_size(box: Box, cells: float) -> tuple[int, int]:
    """Return a height and width of about `cells` cells, or fewer for a box of few pixels.

    The shape is near that of the box, but leans to whole attention windows, as the encoder spends
    as long on a window that is mostly padding.
    """
    cells = min(cells, max(box.area * (MOST_ZOOM / CELL) ** 2, LEAST_CELLS))
    height, width = box.shape
    rows = float(np.clip(sqrt(cells * height / width), sqrt(cells) / 2, 2 * sqrt(cells)))

    def pixels(count: float) -> int:
        whole = max(ceil(count / WINDOW - 0.5), 1) * WINDOW
        count = whole if abs(count - whole) < 0.13 * whole else count
        return max(round(count * CELL / STEP), 2) * STEP

    first = pixels(rows)
    return first, pixels(cells * CELL / first)


def cut_sides(logits: np.ndarray, box: Box, shape: Sequence[int], share: float = 0) -> list[bool]:
    """Tell for left, top, right and bottom whether the object goes on beyond its crop.

    It does if it covers more than one logit of that side, and more than `share` of it.
    """
    borders = logits[:, 0], logits[0], logits[:, -1], logits[-1]
    return [
        side != limit and int(np.count_nonzero(border > 0)) > max(share * len(border), 1)
        for border, side, limit in zip(borders, box, Box.whole(shape), strict=True)
    ]


def extended(box: Box, sides: Sequence[bool], shape: Sequence[int]) -> Box:
    """Move the chosen sides of a crop outwards by a third of its size."""
    wide = box.widened(sqrt(box.area) / 3, shape)
    return Box(*(new if moves else old for old, new, moves in zip(box, wide, sides, strict=True)))
