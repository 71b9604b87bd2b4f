"""A view: a part of a photo, described patch by patch."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from math import ceil, floor
from zlib import crc32

import cv2
import numpy as np

from maskwright.models.cached import NO_CACHE, Cache, key_of
from maskwright.models.dino import Backbone, unit
from maskwright.objects import Box, Category, Objects
from maskwright.resampling import halve, resize

# Early blocks know texture and late ones meaning. The later half alone judges similarity.
BLOCKS = (2, 5, 8, 11)
SMALL_ZOOM = 200  # patches in the view of a small object
DETAIL = 8  # pixels per patch side, in a view's picture
_COLOUR_BINS = [  # centres along L, a and b
    np.linspace(*span, dtype=np.float32) for span in ((5, 95, 4), (-45, 65, 6), (-55, 70, 6))
]


def box_around(cells: np.ndarray, margin: float, shape: Sequence[int]) -> Box:
    """Return the pixels of a photo of `shape` that hold the true cells of a grid over it.

    The box is widened by `margin` times its size and half a cell. Its sides fall on multiples of a
    step that grows with its size. So a slight change of the cells mostly gives the same box again,
    whose features are then known.
    """
    rows, columns = np.nonzero(cells)
    if not len(rows):
        return Box.whole(shape)
    size = np.sqrt((np.ptp(rows) + 1) * (np.ptp(columns) + 1))
    reach, step = margin * size + 0.5, 2.0 ** np.floor(np.log2(size / 4))
    sides = []
    for places, count, pixels in zip((rows, columns), cells.shape, shape[:2], strict=True):
        first = round((places.min() - reach) / step) * step
        last = round((places.max() + 1 + reach) / step) * step
        sides += [floor(first / count * pixels), ceil(last / count * pixels)]
    top, bottom, left, right = sides
    return Box(left, top, right, bottom) & Box.whole(shape)


def class_covers(objects: Objects, box: Box, grid: Sequence[int]) -> dict[Category, np.ndarray]:
    """Return how much of each cell of a grid over `box` each of the objects' classes covers."""
    covers = {}
    for kind in objects.categories.values():
        plane = np.zeros(box.shape, np.uint8)
        for item in objects:
            if item.category.number == kind.number:
                np.copyto(plane, 255, where=item.mask_in(box))
        covers[kind] = resize(plane, *grid) / np.float32(255)
    return covers


@dataclass(frozen=True, eq=False)
class View:
    """The patches of one picture. Features are kept as int8 steps, at a quarter of the memory."""

    picture: np.ndarray  # (rows * DETAIL, columns * DETAIL, 3)
    steps: np.ndarray  # (rows, columns, channels)
    step_sizes: np.ndarray  # (channels,)
    colours: np.ndarray  # (rows * columns, bins)

    @property
    def grid(self) -> tuple[int, int]:
        return self.steps.shape[0], self.steps.shape[1]

    @cached_property
    def digest(self) -> int:
        """The same for every view of the same pixels."""
        return crc32(self.steps.tobytes())

    @property
    def nbytes(self) -> int:
        return self.picture.nbytes + self.steps.nbytes + self.colours.nbytes

    def features(self) -> np.ndarray:
        """Return the (patches, channels) features of all `BLOCKS`."""
        return self.steps.reshape(-1, len(self.step_sizes)) * self.step_sizes

    def embeddings(self, patches: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return unit vectors from the later half of `BLOCKS`."""
        half = len(self.step_sizes) // 2
        return unit(self.steps.reshape(-1, 2 * half)[patches, half:] * self.step_sizes[half:])

    def last_block(self, cells: np.ndarray) -> np.ndarray:
        """Return unit vectors from the last block alone, for the true cells of a grid."""
        size = len(self.step_sizes) // len(BLOCKS)
        return unit(self.steps[..., -size:][cells] * self.step_sizes[-size:])

    def mean_embedding(self, weights: np.ndarray) -> np.ndarray:
        """Return the unit mean of the last block's features, with a weight for each patch."""
        return unit(weights[weights > 0].astype(np.float32) @ self.last_block(weights > 0))

    def mean_colour(self, weights: np.ndarray) -> np.ndarray:
        """Return the unit mean of the colour histograms, with a weight for each patch."""
        return unit(weights.ravel().astype(np.float32) @ self.colours)


@dataclass(frozen=True)
class Views:
    """One photo, its whole view, and a way to zoom in on a part of it.

    With no `zoom_patches`, the matcher zooms in on small objects only.
    """

    photo: np.ndarray
    whole: View
    backbone: Backbone
    zoom_patches: int
    zooms: dict[tuple[Box, int], View] = field(default_factory=dict)  # the last two
    cache: Cache = NO_CACHE

    def zoom(self, box: Box) -> View:
        """Return the view of a part of the photo."""
        patches = self.zoom_patches or SMALL_ZOOM
        view = self.zooms.pop((box, patches), None)
        view = view or encode_views(self.backbone, [box.of(self.photo)], patches, self.cache)[0]
        self.zooms[box, patches] = view
        for old in list(self.zooms)[:-2]:
            del self.zooms[old]
        return view


def encode_views(
    backbone: Backbone, pictures: Iterable[np.ndarray], patches: int, cache: Cache = NO_CACHE
) -> list[View]:
    """Return a view of each picture, with about `patches` patches."""
    parts = []
    for part in pictures:
        # Halving is much quicker than any other ratio, and leaves more than the backbone takes.
        while min(part.shape[:2]) >= 4 and part.shape[0] * part.shape[1] > 1600 * patches:
            part = halve(part)
        parts.append(part)
    grids = lru_cache(partial(backbone.encode_batch, parts, patches, BLOCKS))

    def quantised(place: int) -> tuple[np.ndarray, np.ndarray]:
        step_sizes = np.abs(grids()[place]).max(axis=(0, 1)).clip(1e-9) / 127
        return np.rint(grids()[place] / step_sizes).astype(np.int8), step_sizes

    views = []
    for place, part in enumerate(parts):
        steps, step_sizes = cache.once("views", key_of(part, patches), partial(quantised, place))
        rows, columns = steps.shape[:2]
        picture = resize(part, rows * DETAIL, columns * DETAIL)
        colours = colour_histograms(picture, rows, columns)
        views.append(View(picture, steps, step_sizes, colours))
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
