"""From brush strokes on one photo to its mask."""

from functools import cached_property, lru_cache
from typing import Any

import cv2
import numpy as np

from maskwright.arrays import (
    MAX_LABELS,
    as_photo,
    as_prior,
    check_proportions,
    labels_in,
    values_in,
)
from maskwright.edges.enlarge import enlarge_labels
from maskwright.errors import InputError
from maskwright.models.dino import load_backbone
from maskwright.models.weights import Folder
from maskwright.resampling import resize
from maskwright.scores import on_host
from maskwright.star.convexity import star_cut
from maskwright.star.deep import DeepCut
from maskwright.star.outline import signed_distance

METHODS = ("deep", "star")
BACKGROUND = 2  # the value of a background stroke
CANVAS_SIDE = 1280  # the longer side at which a canvas keeps its photo
WORKING_SIDE = 640  # and at which it cuts
PATCHES = 1000
ZOOM_BELOW = 0.2  # objects whose surroundings fill less of the photo are encoded again, closer
ZOOM_REACH = 2  # in patches of the first view: how far the closer one may move the outline

Box = tuple[int, int, int, int]  # top, bottom, left, right

# The mask's label for each value of a stroke.
LABEL_OF_STROKE = np.array([0, 1, 0, *range(2, 255)], np.uint8)


def cut(
    photo: Any,
    strokes: Any,
    method: str = "deep",
    *,
    mask: Any = None,
    device: str | None = None,
    weights: Folder = None,
) -> np.ndarray:
    """Return the mask of the objects that brush strokes mark. Every stroke keeps its label.

    Args:
        photo: RGB (H, W, 3).
        strokes: (H, W), or smaller with the photo's shape: 0 unmarked, 1 object, 2 background,
            3 and up further objects. One pixel on the object is enough.
        method: "deep", or "star" for geodesic star convexity (Gulshan et al. 2010), which uses
            colour alone and needs no weights.
        mask: a mask for the strokes to mend. It changes only around strokes that contradict it.
        device: where the backbone runs; by default a GPU if there is one.
        weights: a folder that holds the backbone's weights.

    Returns:
        `uint8` (H, W): 0 for the background, 1 for the object, and k − 1 for strokes k ≥ 3.

    >>> photo = np.zeros((20, 30, 3), np.uint8)
    >>> photo[5:15, 10:20] = 200
    >>> strokes = np.zeros((20, 30), np.uint8)
    >>> strokes[10, 12:18] = 1
    >>> int(cut(photo, strokes, "star").sum())
    100
    """
    photo = as_photo(photo)
    strokes = _as_strokes(strokes, photo.shape)
    if mask is not None:
        mask = as_prior(mask, photo.shape, "mask")
    elif not marks_object(strokes):
        raise InputError("strokes: none is on an object; mark at least one of its pixels with 1")
    return Canvas(photo, method, device, weights).cut_full(photo, strokes, mask)


def marks_object(strokes: np.ndarray) -> bool:
    """Tell whether any stroke is an object's."""
    return bool(set(values_in(strokes)) - {0, BACKGROUND})


class Canvas:
    """A photo at a reduced size. Its features are computed once, so more strokes are quick."""

    def __init__(
        self,
        photo: np.ndarray,
        method: str = "deep",
        device: str | None = None,
        weights: Folder = None,
    ) -> None:
        if method not in METHODS:
            raise InputError(f"{method}: no such method; choose from {', '.join(METHODS)}")
        self.photo = shrink_photo(photo, CANVAS_SIDE)
        self._working = shrink_photo(self.photo, WORKING_SIDE)
        self._method, self._device, self._weights = method, device, weights
        self._close_up = lru_cache(2)(self._crop)

    @cached_property
    def deep(self) -> DeepCut:
        """The photo's features. Ask for them early, and the first stroke does not wait."""
        grid = load_backbone(self._device, self._weights).encode(self._working, PATCHES)
        return DeepCut(self._working, grid)

    def cut(self, strokes: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
        """Return the labels at the canvas's size, from strokes and a mask to mend of any size."""
        strokes = fit_strokes(strokes, self.photo.shape)
        if mask is not None and mask.any():
            labels = self._mend(strokes, _sample(mask, self.photo.shape))
        else:
            labels = self._start(strokes)
            if self._method == "deep" and (box := _zoom_box(labels)):
                self._zoom(labels, strokes, box)
        return _obey(labels, strokes)

    def cut_full(
        self, photo: np.ndarray, strokes: np.ndarray, mask: np.ndarray | None = None
    ) -> np.ndarray:
        """As `cut`, with the edge decided on the full-size `photo`, the size of both inputs."""
        if mask is not None and not (_obey(mask.copy(), strokes) != mask).any():
            return mask
        small = self.cut(strokes, mask)
        labels = small if photo.shape == self._working.shape else _decide_edge(small, photo)
        if mask is not None and mask.any():
            changed = (small != _sample(mask, small.shape)).view(np.uint8)
            changed = _sample(cv2.dilate(changed, np.ones((7, 7), np.uint8)), mask.shape)
            labels = np.where(changed, labels, mask)
        return _obey(labels, strokes)

    def _crop(self, box: Box) -> "Canvas":
        window = np.ascontiguousarray(self.photo[box[0] : box[1], box[2] : box[3]])
        return Canvas(window, self._method, self._device, self._weights)

    def _start(self, strokes: np.ndarray) -> np.ndarray:
        small = fit_strokes(strokes, self._working.shape)
        labels = np.zeros_like(small)
        found = {v: self._find(small, v) for v in labels_in(small) if v != BACKGROUND}
        # Where two objects claim a pixel, the smaller one has it.
        for value in sorted(found, key=lambda value: -np.count_nonzero(found[value])):
            labels[found[value]] = LABEL_OF_STROKE[value]
        return _enlarge(labels, self.photo.shape)

    def _zoom(self, labels: np.ndarray, strokes: np.ndarray, box: Box) -> None:
        window = np.s_[box[0] : box[1], box[2] : box[3]]
        far = signed_distance(labels[window] > 0) < -ZOOM_REACH * (labels.size / PATCHES) ** 0.5
        closer = np.where(far, np.uint8(BACKGROUND), strokes[window])
        labels[window] = self._close_up(box)._start(closer)

    def _find(self, strokes: np.ndarray, value: int) -> np.ndarray:
        own, rival = strokes == value, (strokes != value) & (strokes > 0)
        if self._method == "deep":
            return self.deep.start(own, rival)
        if own.sum() < 2e-4 * own.size:  # a click has too few colours to model, so widen it
            own = (signed_distance(own) > -0.012 * max(own.shape)) & ~rival
        return star_cut(self._working, own, rival)

    def _mend(self, strokes: np.ndarray, mask: np.ndarray) -> np.ndarray:
        disputed = np.where(LABEL_OF_STROKE[strokes] != mask, strokes, 0)
        small, before = (
            fit_strokes(strokes, self._working.shape),
            _sample(mask, self._working.shape),
        )
        labels = mask.copy()
        for value in labels_in(disputed):
            label = LABEL_OF_STROKE[value]
            held, own = before == label, small == value
            if label and not held.any():
                gain = self._find(small, value)
            else:
                gain = self.deep.extend(held, own, (small > 0) & ~own, bool(label))
            # Enlarging the gain alone would leave a seam between it and the mask.
            near = cv2.dilate(gain.view(np.uint8), np.ones((3, 3), np.uint8))
            joined = _enlarge((gain | held).view(np.uint8), self.photo.shape)
            labels[(joined & _sample(near, labels.shape)) > 0] = label
        return labels


def shrink_photo(photo: np.ndarray, side: int) -> np.ndarray:
    """Scale a photo down until its longer side is at most `side`."""
    return photo if max(photo.shape[:2]) <= side else resize(photo, *shrunk(photo.shape, side))


def shrunk(shape: tuple[int, ...], side: int) -> tuple[int, int]:
    """Return the (H, W) of `shape` once its longer side is at most `side`."""
    scale = min(1, side / max(shape[:2]))
    return max(1, round(shape[0] * scale)), max(1, round(shape[1] * scale))


def fit_strokes(strokes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Scale strokes to a photo's `shape`. When they shrink, even a single pixel survives."""
    if strokes.size <= shape[0] * shape[1]:
        return _sample(strokes, shape)
    rows, columns = np.divmod(np.flatnonzero(strokes > 0), strokes.shape[1])
    small = np.zeros(shape[:2], np.uint8)
    places = rows * shape[0] // strokes.shape[0], columns * shape[1] // strokes.shape[1]
    small[places] = strokes[rows, columns]
    return small


def _as_strokes(strokes: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = on_host(strokes)
    if array.ndim != 2 or array.size == 0 or array.dtype.kind not in "biuf":
        raise InputError(f"strokes: their shape is {array.shape}; give numbers as (H, W)")
    if not ((array >= 0) & (array <= MAX_LABELS) & (array % 1 == 0)).all():
        raise InputError(
            f"strokes: they run from {array.min():g} to {array.max():g}; "
            f"give 0 unmarked, 1 object, 2 background, 3 to {MAX_LABELS} further objects"
        )
    array = np.ascontiguousarray(array, np.uint8)
    check_proportions(array.shape, shape, "strokes")
    return fit_strokes(array, shape)


def _sample(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if labels.shape == shape[:2]:
        return labels
    return cv2.resize(labels, shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _enlarge(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Scale labels up with smooth outlines."""
    large = np.zeros(shape[:2], np.uint8)
    for label in labels_in(labels):
        large[resize((labels == label) * np.uint8(255), *large.shape) > 127] = label
    return large


def _decide_edge(labels: np.ndarray, photo: np.ndarray) -> np.ndarray:
    """Scale labels to the photo, with outlines that follow its edges."""
    large = np.zeros(photo.shape[:2], np.uint8)
    if present := labels_in(labels):
        x, y, width, height = cv2.boundingRect(labels)
        top, left = max(0, y - 8), max(0, x - 8)
        near = labels[top : y + height + 8, left : x + width + 8]
        rows = np.rint(np.array([top, top + len(near)]) * len(large) / len(labels)).astype(int)
        columns = np.array([left, left + near.shape[1]]) * large.shape[1] / labels.shape[1]
        window = np.s_[rows[0] : rows[1], round(columns[0]) : round(columns[1])]
        covers = np.array([near == label for label in present], np.float32)
        large[window] = enlarge_labels(covers, present, photo[window])
    return large


def _obey(labels: np.ndarray, strokes: np.ndarray) -> np.ndarray:
    """Give each stroke's pixels its label."""
    return cv2.copyTo(cv2.LUT(strokes, LABEL_OF_STROKE), strokes, labels)


def _zoom_box(labels: np.ndarray) -> Box | None:
    """Return a box around small objects, on a grid so that boxes repeat."""
    x, y, width, height = cv2.boundingRect(labels)
    step = max(labels.shape) / 16
    margin = 0.2 * max(width, height)
    top, left = (int(max(0, start - margin) // step * step) for start in (y, x))
    bottom, right = (int(-(-(end + margin) // step) * step) for end in (y + height, x + width))
    area = labels[top:bottom, left:right].size
    return (top, bottom, left, right) if width and 0 < area < ZOOM_BELOW * labels.size else None
