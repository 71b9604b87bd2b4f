"""A view: a part of a photo, described patch by patch."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from maskwright.models.dino import Backbone, unit
from maskwright.resampling import halve, resize

# Early blocks know texture and late ones meaning. The later half alone judges likeness.
BLOCKS = (2, 5, 8, 11)
DETAIL = 8  # pixels per patch side, in a view's picture
_COLOUR_BINS = [  # centres along L, a and b
    np.linspace(*span, dtype=np.float32) for span in ((5, 95, 4), (-45, 65, 6), (-55, 70, 6))
]


class Box(NamedTuple):
    """A part of a photo, in shares of its height and width."""

    top: float = 0.0
    bottom: float = 1.0
    left: float = 0.0
    right: float = 1.0

    def of(self, image: np.ndarray) -> np.ndarray:
        """Return that part of `image`, without copying. It has at least one pixel."""
        height, width = image.shape[:2]
        top = min(round(self.top * height), height - 1)
        left = min(round(self.left * width), width - 1)
        bottom = max(round(self.bottom * height), top + 1)
        return image[top:bottom, left : max(round(self.right * width), left + 1)]


def box_around(cells: np.ndarray, margin: float) -> Box:
    """Return the box of a grid's true cells, widened by `margin` times its size and half a cell.

    Its sides fall on multiples of a step that grows with its size. So a slight change of the
    cells mostly gives the same box again, whose features are then known.
    """
    rows, columns = np.nonzero(cells)
    if not len(rows):
        return Box()
    size = np.sqrt((np.ptp(rows) + 1) * (np.ptp(columns) + 1))
    reach, step = margin * size + 0.5, 2.0 ** np.floor(np.log2(size / 4))
    sides = []
    for places, count in zip((rows, columns), cells.shape, strict=True):
        first = round((places.min() - reach) / step) * step
        last = round((places.max() + 1 + reach) / step) * step
        sides += [float(max(first / count, 0)), float(min(last / count, 1))]
    return Box(*sides)


@dataclass(frozen=True, eq=False)
class View:
    """The patches of `box`. Features are kept as int8 steps, at a quarter of the memory."""

    box: Box
    picture: np.ndarray  # (rows * DETAIL, columns * DETAIL, 3)
    steps: np.ndarray  # (rows, columns, channels)
    step_sizes: np.ndarray  # (channels,)
    colours: np.ndarray  # (rows * columns, bins)

    @property
    def grid(self) -> tuple[int, int]:
        return self.steps.shape[0], self.steps.shape[1]

    @property
    def nbytes(self) -> int:
        return self.picture.nbytes + self.steps.nbytes + self.colours.nbytes

    def features(self) -> np.ndarray:
        """Return the (patches, channels) features of all `BLOCKS`."""
        return self.steps.reshape(-1, len(self.step_sizes)) * self.step_sizes

    def meanings(self, patches: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return unit vectors from the later half of `BLOCKS`."""
        half = len(self.step_sizes) // 2
        return unit(self.steps.reshape(-1, 2 * half)[patches, half:] * self.step_sizes[half:])


def encode_views(
    backbone: Backbone, photos: Iterable[np.ndarray], box: Box, patches: int
) -> list[View]:
    """Return the view of `box` in each photo."""
    parts = []
    for photo in photos:
        part = box.of(photo)
        # Halving is much quicker than any other ratio, and leaves more than the backbone takes.
        while min(part.shape[:2]) >= 4 and part.shape[0] * part.shape[1] > 1600 * patches:
            part = halve(part)
        parts.append(part)
    views = []
    for part, grid in zip(parts, backbone.encode_batch(parts, patches, BLOCKS), strict=True):
        rows, columns = grid.shape[:2]
        step_sizes = np.abs(grid).max(axis=(0, 1)).clip(1e-9) / 127
        steps = np.rint(grid / step_sizes).astype(np.int8)
        picture = resize(part, rows * DETAIL, columns * DETAIL)
        colours = colour_histograms(picture, rows, columns)
        views.append(View(box, picture, steps, step_sizes, colours))
    return views


def colour_histograms(picture: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """Return each cell's soft CIELAB histogram, (rows * columns, bins), from 4×4 samples."""
    small = resize(picture, rows * 4, columns * 4).astype(np.float32) / 255
    lab = cv2.cvtColor(small, cv2.COLOR_RGB2Lab).reshape(rows, 4, columns, 4, 3)
    lab = lab.transpose(4, 0, 2, 1, 3).reshape(3, rows * columns, 16, 1)
    light, a, b = (
        unit(np.exp(-(((values.clip(bins[0], bins[-1]) - bins) / (bins[1] - bins[0])) ** 2)))
        for values, bins in zip(lab, _COLOUR_BINS, strict=True)
    )
    pairs = (light[..., :, None] * a[..., None, :]).reshape(rows * columns, 16, -1)
    return (pairs.swapaxes(1, 2) @ b).reshape(rows * columns, -1) / 16
