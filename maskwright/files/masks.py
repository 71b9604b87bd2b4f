"""Reading masks and strokes as people save them, and encoding ours."""

import io
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from maskwright.arrays import (
    BLACK,
    UNSCORED,
    WHITE,
    Colour,
    Legend,
    as_labels,
    check_proportions,
    fill_unscored,
    fit_labels,
    labels_in,
    values_in,
)
from maskwright.errors import InputError
from maskwright.files.annotations.labelme import read_labelme
from maskwright.files.images import open_image, pending_orientation, read_photo, to_upright
from maskwright.objects import Category
from maskwright.rules.picture import Understood

STROKE_COLOURS = {1: (0, 200, 0), 2: (230, 0, 0)}
_COLOURS = [
    *((0, 200, 255), (255, 176, 0), (255, 64, 160), (120, 230, 60), (160, 110, 255)),
    *((255, 100, 50), (0, 220, 170), (250, 240, 80), (60, 110, 255), (200, 140, 100)),
]


def read_mask(
    path: Path, shape: tuple[int, ...] | None = None, legend: Legend | None = None
) -> np.ndarray:
    """Return a mask file as an upright label map (see `as_labels`), scaled to `shape` if given.

    Pass one `legend` for all the files of a job, so that colours and names get the same labels.
    """
    path, legend = Path(path), Legend() if legend is None else legend
    if path.suffix.lower() == ".json":
        objects, unscored = read_labelme(path, shape, legend)
        labels = objects.class_map()
        legend.used.update(objects.categories)
        if unscored is not None:
            labels[unscored] = UNSCORED
    else:
        labels = read_picture(path, legend, {}).labels
    return labels if shape is None else fit_labels(labels, shape, str(path))


def read_picture(path: Path, legend: Legend, listed: Mapping[int, Category]) -> Understood:
    """Return what a mask picture shows. `listed` gives the classes of its numbers, if known."""
    pixels, palette = _read_pixels(path)
    if palette is None:
        labels = as_labels(pixels, str(path), legend)
    else:
        labels = pixels
        for label in labels_in(labels):
            legend.used.add(label)
            if palette[label] != BLACK:
                legend.colours.setdefault(label, palette[label])
    is_binary = palette is None and pixels.max() > 1 and labels.max() == 1
    return Understood(labels, "", bool(is_binary))


def read_prior(path: Path, shape: tuple[int, ...], legend: Legend | None = None) -> np.ndarray:
    """Return a mask file as a label map of the photo's `shape`, with every pixel decided."""
    return fit_labels(fill_unscored(read_mask(path, None, legend)), shape, str(path))


def read_map(path: Path, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """Return a grey picture, such as a saliency map, as upright `uint8`, scaled to `shape`."""
    grey = cv2.cvtColor(read_photo(path), cv2.COLOR_RGB2GRAY)
    if shape is None:
        return grey
    check_proportions(grey.shape, shape, str(path))
    return cv2.resize(grey, (shape[1], shape[0]))


def is_binary(path: Path) -> bool:
    """Tell whether a mask file shows an object without giving it a class number."""
    if path.suffix.lower() == ".json":
        return False
    pixels, palette = _read_pixels(path)
    return palette is None and bool(pixels.max() > 1) and bool(as_labels(pixels).max() == 1)


def read_strokes(path: Path, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """Return strokes: 0 unmarked, 1 object, 2 background, 3 and up further objects.

    The file holds those numbers, or green for the object and red for the background.
    """
    pixels, palette = _read_pixels(Path(path))
    if palette is not None:
        table = _red_and_green(np.array([palette], np.uint8))[0]
        used = values_in(pixels)
        # A paint program numbers its colours in any order, so plain red and green come first.
        is_plain = all(table[i] and max(palette[i]) > 160 for i in used if i) and not table[0]
        pixels = cv2.LUT(pixels, table) if is_plain and used[-1] <= 2 else pixels
    elif pixels.ndim == 3 and np.ptp(pixels[..., :3], axis=2).max() > 60 and pixels.shape[2] > 2:
        painted, pixels = pixels, _red_and_green(pixels)
        if _other_colours(painted, pixels) > 0.05:
            raise InputError(
                f"{path}: it holds other colours than green and red, as a photo does; "
                "paint on a layer above the photo, and save that layer alone"
            )
        if not pixels.any():
            raise InputError(f"{path}: no stroke is green (object) or red (background); use those")
    else:
        pixels = as_labels(pixels, str(path))
    pixels = np.where(pixels == UNSCORED, np.uint8(0), pixels)
    return pixels if shape is None else fit_labels(pixels, shape, str(path))


def looks_like_strokes(labels: np.ndarray, legend: Legend) -> bool:
    """Tell whether a mask's objects are thin lines, one bright green and one bright red."""
    colours = [legend.colours.get(label, BLACK) for label in labels_in(labels)]
    if len(colours) != 2 or min(map(max, colours)) <= 160:
        return False
    if sorted(_red_and_green(np.array([colours], np.uint8))[0]) != [1, 2]:
        return False
    return bool(cv2.distanceTransform(labels, cv2.DIST_L1, 3).max() < 0.02 * max(labels.shape))


def encode_mask(labels: np.ndarray, legend: Legend | None = None) -> bytes:
    """Return a PNG file: 0 and 255 for one object, and a palette of labels for several.

    With a `legend`, the job's objects decide, so that all its masks are of one kind.
    """
    labels = labels.astype(np.uint8, copy=False)
    objects = legend.used if legend and legend.used else {1, *labels_in(labels)}
    if len(objects) == 1:
        return encode_png((labels > 0) * np.uint8(255))
    return encode_png(labels, [label_colour(label, legend) for label in range(256)])


def encode_strokes(strokes: np.ndarray, **options: Any) -> bytes:
    """Return a palette PNG that `read_strokes` reads back as it is."""
    palette = [STROKE_COLOURS.get(i) or label_colour(max(0, i - 1)) for i in range(256)]
    return encode_png(strokes, palette, **options)


def encode_png(pixels: np.ndarray, palette: list[Colour] | None = None, **options: Any) -> bytes:
    """Return a PNG file, compressed by runs, which is several times as fast as the default."""
    if pixels.ndim == 2 and not palette and not options:  # OpenCV is quicker still, at plain grey
        return cv2.imencode(".png", pixels)[1].tobytes()
    image = Image.fromarray(pixels)
    if palette:
        image.putpalette([value for colour in palette for value in colour])
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1, compress_type=zlib.Z_RLE, **options)
    return buffer.getvalue()


def label_colour(label: int, legend: Legend | None = None) -> Colour:
    """Return the colour that the marks gave a label, or else one of ours."""
    if legend and label in legend.colours:
        return legend.colours[label]
    if label == 0:
        return BLACK
    lap, place = divmod(label - 1, len(_COLOURS))
    return tuple(value * (32 - lap) // 32 for value in _COLOURS[place])


def _read_pixels(path: Path) -> tuple[np.ndarray, list[Colour] | None]:
    """Return the upright pixels, with the palette if its indices are labels."""
    with open_image(path) as image:
        orientation, palette = pending_orientation(image), _label_palette(image)
        if palette is None and image.mode not in ("L", "LA", "RGB", "RGBA", "F", "I", "I;16"):
            image = image.convert({"1": "L", "I;16B": "I"}.get(image.mode, "RGBA"))
        pixels = to_upright(np.array(image), orientation)
    # With no class number beside it, 255 is the object, whatever its colour.
    is_binary = palette is not None and pixels.max() == 255 and not labels_in(pixels)
    return pixels, None if is_binary else palette


def _label_palette(image: Image.Image) -> list[Colour] | None:
    """Return the palette, unless it only serves to store colours in fewer bytes."""
    if image.mode != "P":
        return None
    values = ((image.getpalette() or []) + [0] * 768)[:768]
    palette: list[Colour] = [tuple(values[i : i + 3]) for i in range(0, 768, 3)]
    used = [index for index, count in enumerate(image.histogram()) if count]
    colours = [palette[index] for index in used if index != UNSCORED]
    is_grey = all(min(colour) == max(colour) for colour in colours)
    has_white = max(min(palette[index]) for index in used) >= 250
    paper = BLACK if BLACK in colours else WHITE
    is_shuffled = palette[0] not in (BLACK, paper) and paper in colours and used[-1] < len(used)
    is_cut_out = image.info.get("transparency", 0) != 0 or (
        "transparency" in image.info and len(used) > 32
    )
    if (is_grey and has_white) or is_shuffled or is_cut_out:
        return None
    return None if len(used) > 16 and _is_shaded(np.asarray(image), used) else palette


def _is_shaded(indices: np.ndarray, used: list[int]) -> bool:
    """Tell whether most indices come in short runs, as in soft edges or a photo."""
    ends = indices[:, :-1][indices[:, :-1] != indices[:, 1:]]
    pixels, runs = (np.bincount(part, minlength=256)[used] for part in (indices.ravel(), ends))
    return bool(np.mean(pixels < 3 * runs) > 0.5)


def _other_colours(pixels: np.ndarray, strokes: np.ndarray) -> float:
    """Return the share of pixels whose colour is neither a stroke's, a fainter one's, nor grey."""
    step = 1 + max(strokes.shape) // 512
    sample = pixels[::step, ::step]
    low, middle, high = np.moveaxis(np.sort(sample[..., :3], axis=2), 2, 0)
    is_pure = (high - middle > 0.6 * (high - low)) & (sample[..., 2] < high)
    other = (high - low > 20) & ~is_pure & (strokes[::step, ::step] == 0)
    return float(np.mean(other & (sample[..., 3] > 63) if sample.shape[2] == 4 else other))


def _red_and_green(pixels: np.ndarray) -> np.ndarray:
    red, green, blue = (pixels[..., channel] for channel in range(3))
    strokes = (cv2.subtract(green, np.maximum(red, blue)) > 60).view(np.uint8)
    strokes[cv2.subtract(red, np.maximum(green, blue)) > 60] = 2
    return strokes * (pixels[..., 3] > 63) if pixels.shape[2] == 4 else strokes
