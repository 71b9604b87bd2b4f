"""Photos and masks as callers bring them, converted once to the forms that the core uses.

A photo is RGB `uint8` (H, W, 3). A label map is `uint8` (H, W): 0 is the background, a binary
mask's object is 1, and `UNSCORED` marks pixels whose label is unknown.
"""

from typing import Any

import cv2
import numpy as np

from maskwright.errors import InputError
from maskwright.exposure import check_exposure, to_eight_bits
from maskwright.legend import BLACK, WHITE, Colour, Legend
from maskwright.scores import on_host

UNSCORED = 255
MAX_LABELS = 254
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


def opaque_of(photo: Any) -> np.ndarray | None:
    """Mark the pixels of a caller's photo that can be part of an object. `None` means all."""
    if hasattr(photo, "getbands"):
        photo = photo.convert("RGBA") if photo.has_transparency_data else np.ones((1, 1))
    array = _channels_last(photo, "photo")
    return opaque_in(array[..., -1]) if array.shape[2] in (2, 4) else None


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
    if array.dtype.kind in "iu" and 255 < array.max() < 2**15:
        raise InputError(f"{name}: it has label {array.max()}; use labels up to {MAX_LABELS}")
    if array.ndim == 2 and array.dtype.kind == "f" and 0 <= array.min() <= array.max() <= 1:
        array = array > 0.5
    array = np.ascontiguousarray(_eight_bits(array, name))
    if array.ndim == 3:
        labels = _labels_of_channels(array, name, legend)
    else:
        labels = _labels_of_grey(array, legend)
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
    return np.flatnonzero(_histogram(plane)).tolist()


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


def _eight_bits(array: np.ndarray, name: str) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    low, high = array.min(), array.max()
    if not 0 <= float(low) <= float(high) <= 65535:
        raise InputError(
            f"{name}: its values run from {low:g} to {high:g}; give 0 to 255, or floats from 0 to 1"
        )
    if high > 255:
        return (array.astype(np.uint16) >> 8).astype(np.uint8)
    if array.dtype.kind == "f":
        array = np.rint(array * np.float32(255) if high <= 1 else array)
    return array.astype(np.uint8) * np.uint8(255 if array.dtype == bool else 1)


def _histogram(plane: np.ndarray, where: np.ndarray | None = None) -> np.ndarray:
    mask = None if where is None else where.view(np.uint8)
    return cv2.calcHist([np.ascontiguousarray(plane)], [0], mask, [256], [0, 256]).ravel()


def _flat(picture: np.ndarray, tolerance: int = 0) -> np.ndarray:
    """Mark the pixels whose 3×3 neighbourhood has one colour."""
    spread = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return (spread if spread.ndim == 2 else spread.max(axis=2)) <= tolerance


def _labels_of_grey(grey: np.ndarray, legend: Legend) -> np.ndarray:
    """Tell class numbers from soft edges: a class fills an area, and an edge's value does not."""
    counts = _histogram(grey)
    middle = np.flatnonzero(counts[1:255]) + 1
    # A few stray pixels in a black-and-white mask are no class.
    if counts[middle].sum() <= min(counts[255] / 100, 32):
        return (grey > 127).view(np.uint8)
    if len(middle) > 16 and (level := _dim_level(grey, counts)):
        return (grey > level // 2).view(np.uint8)
    if middle[-1] < 64 or (len(middle) == 1 and not counts[255]):
        return grey.copy()
    fills_area = _histogram(grey, _flat(grey)) > 0.4 * counts
    if middle.tolist() in ([127], [128]) and (not fills_area[middle[0]] or _is_trimap(grey)):
        return np.where(grey == middle[0], np.uint8(UNSCORED), grey // 255)
    is_soft = fills_area[middle].mean() < 1 / 3 and not _are_lines(
        grey, middle[~fills_area[middle]], counts
    )
    if is_soft or (len(middle) > 32 and middle[-1] >= 200):
        return (grey > 127).view(np.uint8)
    if counts[0] and fills_area[255] and middle[0] >= 50:  # shades of grey, used as colours
        table = np.zeros(256, np.uint8)
        for value in [*middle.tolist(), 255]:
            table[value] = legend.label_of_colour((value,) * 3)
        return cv2.LUT(grey, table)
    return grey.copy()


def _are_lines(grey: np.ndarray, thin: np.ndarray, counts: np.ndarray) -> bool:
    """Tell whether a few `thin` values are classes: an edge's pixel has a brighter neighbour."""
    if len(thin) > 16:
        return False
    thin = thin[(thin >= 8) & (thin < 248)]  # nearer to black or white lies JPEG's noise
    ridges = _histogram(grey, cv2.dilate(grey, np.ones((3, 3), np.uint8)) == grey)
    return bool(ridges[thin].sum() > 0.6 * counts[thin].sum())


def _dim_level(grey: np.ndarray, counts: np.ndarray) -> int:
    """Return the value of a lone grey object on black, amid JPEG noise or soft edges, or else 0."""
    if counts[224:].any():
        return 0
    flat = _histogram(grey, _flat(grey))
    level, solid = 16 + int(flat[16:].argmax()), np.flatnonzero(flat > 0.4 * counts)
    is_alone = ((solid <= 2) | (abs(solid - level) <= 2)).all() and not counts[level + 64 :].any()
    return level if is_alone and level in solid and solid[0] <= 2 else 0


def _is_trimap(grey: np.ndarray) -> bool:
    """Tell whether the mid-grey is a band that runs between the black and the white."""
    band = (grey > 0) & (grey < 255)
    square = np.ones((3, 3), np.uint8)
    on_white = np.count_nonzero(band & (cv2.dilate(grey, square) == 255))
    on_black = np.count_nonzero(band & (cv2.erode(grey, square) == 0))
    return bool(0.5 * on_black < on_white < 2 * on_black)


def _labels_of_channels(picture: np.ndarray, name: str, legend: Legend) -> np.ndarray:
    planes = list(cv2.split(picture))
    alpha = planes.pop() if len(planes) in (2, 4) else None
    is_grey = all(cv2.absdiff(planes[0], plane).max() <= 8 for plane in planes[1:])
    if alpha is not None and alpha.min() <= alpha.max() // 2 < alpha.max():
        opaque = alpha > alpha.max() // 2
        if is_grey and opaque.mean() > 0.9:  # perhaps white on black, with a clear margin
            shares = _histogram(planes[0], opaque) / opaque.sum()
            if shares[0] and shares[255] and shares[0] + shares[255] > 0.9:
                return _labels_of_grey(planes[0] * opaque, legend)
        rgb = np.ascontiguousarray(picture[..., :3])
        is_layer = not is_grey and not np.ptp(rgb[::4, ::4][alpha[::4, ::4] == 0], axis=0).any()
        colours = _flat_colours(rgb[opaque][None]) if is_layer else None
        if colours is None:  # a cut-out
            return opaque.view(np.uint8)
        return _nearest_colour(rgb, colours, None, legend, 0) * opaque
    if is_grey:
        return _labels_of_grey(planes[0], legend)
    rgb = cv2.merge(planes)
    colours, tolerance = _flat_colours(rgb), 0
    if colours is None:
        colours, tolerance = _blurred_colours(rgb, name), 40
    plain = [c for end in (BLACK, WHITE) for c in colours if _distance(c, end) <= tolerance]
    return _nearest_colour(rgb, colours, (plain or colours)[0], legend, tolerance)


def _distance(first: Colour, second: Colour) -> int:
    return max(abs(a - b) for a, b in zip(first, second, strict=True))


def _runs(rgb: np.ndarray) -> tuple[list[Colour], np.ndarray, np.ndarray]:
    """Return the colours, commonest first, with their numbers of pixels and of runs along rows."""
    packed = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA).view("<u4").ravel()
    starts = np.append(0, np.flatnonzero(packed[1:] != packed[:-1]) + 1)
    values, which, runs = np.unique(packed[starts], return_inverse=True, return_counts=True)
    pixels = np.bincount(which, np.diff(starts, append=packed.size))
    order = np.argsort(-pixels, kind="stable")[:4096]
    colours = values[order].view(np.uint8).reshape(-1, 4)[:, :3]
    return [tuple(colour) for colour in colours.tolist()], pixels[order], runs[order]


def _flat_colours(rgb: np.ndarray) -> list[Colour] | None:
    """Return the colours if they were stored exactly, with no noise and no soft edge."""
    colours, pixels, runs = _runs(rgb)
    if len(colours) > MAX_LABELS + 1:
        return None
    return colours if len(colours) <= 3 or np.mean(pixels >= 3 * runs) > 0.7 else None


def _blurred_colours(rgb: np.ndarray, name: str) -> list[Colour]:
    """Return the colours of the flat areas, in a mask with JPEG noise or soft edges."""
    step = max(1, max(rgb.shape) // 1000)
    small = np.ascontiguousarray(rgb[::step, ::step])
    flat = _flat(small, tolerance=4)
    colours: list[Colour] = []
    if flat.any():
        found, pixels, _ = _runs(small[flat][None])
        for colour, count in zip(found, pixels, strict=True):
            if count >= 16 and all(_distance(colour, other) > 60 for other in colours):
                colours.append(colour)
    near = [cv2.inRange(small, np.subtract(c, 16.0), np.add(c, 16.0)) for c in colours]
    if not near or np.any(near, axis=0).mean() < 0.65:
        raise InputError(
            f"{name}: it looks like a photo, not a mask; paint the object white on black"
        )
    return colours


def _nearest_colour(
    rgb: np.ndarray,
    colours: list[Colour],
    background: Colour | None,
    legend: Legend,
    tolerance: int,
) -> np.ndarray:
    labels = np.zeros(rgb.shape[:2], np.uint8)
    least = np.full(rgb.shape[:2], 255, np.uint8)
    for colour in sorted(colours):
        distance = cv2.transform(cv2.absdiff(rgb, np.array([*colour, 0.0])), np.ones((1, 3)))
        label = 0 if colour == background else legend.label_of_colour(colour, tolerance)
        labels[distance < least] = label
        np.minimum(least, distance, out=least)
    return labels
