"""Photos and masks as callers bring them, converted once to the forms that the core uses.

A photo is RGB `uint8` (H, W, 3). A label map is `uint8` (H, W): 0 is the background, a binary
mask's object is 1, and `UNSCORED` marks pixels whose label is unknown.
"""

from typing import Any

import cv2
import numpy as np

from maskwright.errors import InputError
from maskwright.exposure import check_exposure, to_eight_bits
from maskwright.legend import Legend
from maskwright.objects import MAX_CLASS
from maskwright.rules.background import DoubtError
from maskwright.rules.numbers import UNSCORED, histogram
from maskwright.rules.picture import PictureRules
from maskwright.scores import on_host

MAX_LABELS = MAX_CLASS
MAX_PIXELS = 250_000_000


def as_photo(photo: Any, name: str = "photo") -> np.ndarray:
    """Return an array, tensor or Pillow image as contiguous RGB `uint8` (H, W, 3).

    Grey, RGBA, channels first, 16 bits and floats from 0 to 1 or to 255 are converted. A photo
    that already has the form is not copied.
    """
    if getattr(photo, "mode", None) in ("1", "P", "PA", "CMYK", "YCbCr", "HSV", "LAB"):
        photo = photo.convert("RGB")
    array = _channels_last(photo, name)
    array = array[..., :3] if array.shape[2] >= 3 else array[..., :1]
    check_exposure(array, name)
    array = to_eight_bits(array)
    return np.ascontiguousarray(array if array.shape[2] == 3 else array.repeat(3, axis=2))


def alpha_of(photo: Any) -> np.ndarray | None:
    """Return the (H, W) alpha of a caller's photo in its own range, or `None` if it has none."""
    if hasattr(photo, "getbands"):
        photo = photo.convert("RGBA") if photo.has_transparency_data else np.ones((1, 1))
    array = _channels_last(photo, "photo")
    return array[..., -1] if array.shape[2] in (2, 4) else None


def opaque_of(photo: Any) -> np.ndarray | None:
    """Mark the pixels of a caller's photo that can be part of an object. `None` means all."""
    return None if (alpha := alpha_of(photo)) is None else opaque_in(alpha)


def opaque_in(alpha: np.ndarray) -> np.ndarray | None:
    """Mark the pixels that are over half as opaque as the most opaque. `None` means all."""
    opaque = alpha > alpha.max() / 2
    return None if opaque.all() else opaque


def _channels_last(photo: Any, name: str) -> np.ndarray:
    array = _as_array(photo, name)
    if array.ndim == 3 and array.shape[2] > 4 and array.shape[0] in (1, 3, 4):
        array = np.moveaxis(array, 0, 2)
    if array.ndim == 2:
        array = array[..., None]
    if array.ndim != 3 or array.shape[2] > 4:
        raise InputError(f"{name}: its shape is {array.shape}; give an RGB photo as (H, W, 3)")
    check_pixels(array.shape[:2], name)
    return array


def as_labels(mask: Any, name: str = "mask", legend: Legend | None = None) -> np.ndarray:
    """Return any kind of mask as a new label map.

    Booleans, 0/255, soft edges and a cut-out's alpha give one object, labelled 1. Class numbers
    are kept, and 255 among them stays as `UNSCORED`. Flat colours are numbered by `legend`.

    >>> as_labels([[0, 255], [255, 0]]).tolist()
    [[0, 1], [1, 0]]
    """
    legend = Legend() if legend is None else legend
    array = _as_array(mask, name)
    if array.ndim == 3 and 1 in (array.shape[0], array.shape[2]):
        array = array[..., 0] if array.shape[2] == 1 else array[0]
    if array.ndim not in (2, 3) or (array.ndim == 3 and array.shape[2] > 4):
        raise InputError(f"{name}: its shape is {array.shape}; give a mask as (H, W)")
    try:
        labels = PictureRules(name, legend, is_array=True).read(array).labels
    except InputError as error:
        # The wide integers of an `argmax` are class numbers, however ragged they look.
        is_argmax = array.ndim == 2 and array.dtype.kind in "iu" and array.itemsize > 1
        if is_argmax and 0 <= array.min() < 8 and array.max() < UNSCORED:
            labels = array.astype(np.uint8)
        elif isinstance(error, DoubtError):
            raise InputError(f"{error.cause}; give a boolean mask of the object") from None
        else:
            raise
    legend.used.update(labels_in(labels))
    return labels


def as_prior(mask: Any, shape: tuple[int, ...], name: str = "prior") -> np.ndarray:
    """Return any kind of mask as a label map of the photo's `shape`, with every pixel decided."""
    return fit_labels(fill_unscored(as_labels(mask, name)), shape, name)


def in_form_of(labels: np.ndarray, mask: Any) -> np.ndarray:
    """Return `labels` in the form of the caller's `mask`: boolean, 0/255, or class numbers."""
    original = _as_array(mask, "mask")
    if original.dtype == bool:
        return labels > 0
    if original.max() > 1 and labels_in(as_labels(original)) == [1] and not (original == 1).any():
        return (labels > 0) * np.uint8(255)
    return labels.astype(original.dtype, copy=False)


def values_in(plane: np.ndarray) -> list[int]:
    """Return the values of a `uint8` (H, W) array, in order."""
    return np.flatnonzero(histogram(plane)).tolist()


def labels_in(labels: np.ndarray) -> list[int]:
    """Return the objects of a label map, in order: its values but 0 and `UNSCORED`."""
    return [value for value in values_in(labels) if 0 < value < UNSCORED]


def fill_unscored(labels: np.ndarray) -> np.ndarray:
    """Give each unscored pixel the nearest label."""
    if labels.max() < UNSCORED:
        return labels
    unscored = labels == UNSCORED
    _, nearest = cv2.distanceTransformWithLabels(
        unscored.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.append(np.uint8(0), labels[~unscored])[nearest]


def check_proportions(
    given: tuple[int, ...], shape: tuple[int, ...], name: str, other: str = "its photo"
) -> None:
    """Refuse a picture of the `given` shape if scaling cannot make it fit `shape`."""
    (height, width), (rows, columns) = shape[:2], given[:2]
    # Each side of the smaller picture may have been rounded by up to one pixel.
    if abs(rows * width - columns * height) >= max(height, width, rows, columns):
        raise InputError(
            f"{name}: it is {columns}×{rows} but {other} is {width}×{height}; "
            "give it the shape of the upright photo"
        )


def fit_labels(
    labels: np.ndarray, shape: tuple[int, ...], name: str = "mask", other: str = "its photo"
) -> np.ndarray:
    """Scale a label map to the photo's `shape`. Other proportions are an error."""
    height, width = shape[:2]
    if labels.shape == (height, width):
        return labels
    check_proportions(labels.shape, shape, name, other)
    if labels.max() == 1:  # interpolating a single object spares its outline the staircase
        smooth = cv2.resize(labels * np.uint8(255), (width, height))
        return (smooth > 127).view(np.uint8)
    return cv2.resize(labels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


def check_pixels(shape: tuple[int, ...], name: str) -> None:
    """Refuse a picture of `shape` if it is past the limit."""
    if shape[0] * shape[1] > MAX_PIXELS:
        raise InputError(
            f"{name}: {shape[1]}×{shape[0]} is over the limit of {MAX_PIXELS // 10**6} "
            "megapixels; scale it down"
        )


def _as_array(value: Any, name: str) -> np.ndarray:
    array = on_host(value)
    if array.dtype.kind not in "biuf" or array.size == 0:
        raise InputError(f"{name}: this {type(value).__name__} holds no pixels; give an array")
    return array
