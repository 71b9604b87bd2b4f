"""Reading masks and strokes as people save them, and encoding ours."""

import io
import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from maskwright.arrays import (
    UNSCORED,
    as_labels,
    check_proportions,
    fit_labels,
    labels_in,
    values_in,
)
from maskwright.errors import InputError
from maskwright.files.annotations.labelme import read_labelme
from maskwright.files.images import (
    copy_in_strips,
    open_image,
    pending_orientation,
    read_photo,
    to_upright,
    wide_samples,
)
from maskwright.legend import BLACK, WHITE, Legend
from maskwright.objects import Category, Colour
from maskwright.rules.numbers import is_class_palette, own_colour
from maskwright.rules.picture import PictureRules, Understood
from maskwright.rules.runs import Runs, exact_regions

STROKE_COLOURS = {1: (0, 200, 0), 2: (230, 0, 0)}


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
        labels = read_picture(path, legend, {}, shape).labels
        legend.used.update(labels_in(labels))
    return labels if shape is None else fit_labels(labels, shape, str(path))


def read_picture(
    path: Path,
    legend: Legend,
    listed: Mapping[int, Category],
    shape: tuple[int, ...] | None = None,
    other: str = "its photo",
) -> Understood:
    """Return what a mask picture shows, at its own size or at the `shape` that it is meant for.

    `listed` gives the classes of its numbers, if known.
    """
    with open_image(path) as image:
        is_lossy, is_bits = _is_lossy(image, path), image.mode == "1"
        pixels, palette = _pixels_of(image, path)
    if shape:
        check_proportions(pixels.shape, shape, str(path), other)
    rules = PictureRules(str(path), legend, listed, is_lossy=is_lossy, shape=shape)
    if palette is not None:
        understood = rules.read_palette(pixels, palette)
    else:
        understood = rules.read_bits(pixels) if is_bits else rules.read(pixels)
    if not understood.is_binary:  # whose class the caller decides
        legend.used.update(labels_in(understood.labels))
    return understood


def read_map(path: Path, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """Return a grey picture, such as a saliency map, as upright `uint8`, scaled to `shape`."""
    grey = cv2.cvtColor(read_photo(path), cv2.COLOR_RGB2GRAY)
    if shape is None:
        return grey
    check_proportions(grey.shape, shape, str(path))
    return cv2.resize(grey, (shape[1], shape[0]))


def read_strokes(path: Path, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """Return strokes: 0 unmarked, 1 object, 2 background, 3 and up further objects.

    The file holds those numbers, or green for the object and red for the background.
    """
    with open_image(Path(path)) as image:
        pixels, palette = _pixels_of(image, path)
    if palette is not None and not _are_stroke_numbers(pixels, palette):
        pixels, palette = palette[pixels], None
    if pixels.ndim == 3 and pixels.dtype == np.uint16 and pixels.max() > UNSCORED:
        pixels = (pixels >> 8).astype(np.uint8)
    if pixels.ndim == 3 and np.ptp(pixels[..., :3], axis=2).max() > 60:
        painted, pixels = pixels, _red_and_green(pixels)
        if _other_colours(painted, pixels) > 0.05:
            raise InputError(
                f"{path}: it holds other colours than green and red, as a photo does; "
                "paint on a layer above the photo, and save that layer alone"
            )
        if not pixels.any():
            raise InputError(f"{path}: no stroke is green (object) or red (background); use those")
    elif palette is None:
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
    return encode_png(strokes, list(_stroke_colours().values()), **options)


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
    return legend.colours[label] if legend and label in legend.colours else own_colour(label)


def _is_lossy(image: Image.Image, path: Path) -> bool:
    """Tell whether a picture's format changes its values. Only WebP's chunk VP8L keeps them."""
    if image.format == "WEBP":
        return b"VP8L" not in path.read_bytes()
    return image.format in ("JPEG", "MPO", "AVIF", "HEIF")


def _pixels_of(image: ImageFile, path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the upright pixels, and the (256, 4) palette if they are indices into one."""
    orientation, palette = pending_orientation(image), None
    if (samples := wide_samples(image, path)) is not None:
        pixels = samples
    elif image.mode == "P":
        swatches = image.resize((256, 1))
        swatches.putdata(range(256))
        pixels, palette = np.array(image), np.array(swatches.convert("RGBA"))[0]
    elif image.mode == "1" or (image.mode == "L" and not image.has_transparency_data):
        pixels = np.array(image.convert("L"))
    else:
        mode = "RGBA" if image.has_transparency_data else "RGB"
        pixels = copy_in_strips(image if image.mode == mode else image.convert(mode))
    return to_upright(pixels, orientation), palette


def _are_stroke_numbers(indices: np.ndarray, palette: np.ndarray) -> bool:
    """Tell a palette of stroke numbers from a paint program's, whose colours are in any order."""
    used = [index for index in values_in(indices) if index != UNSCORED]
    colours = {index: tuple(palette[index, :3].tolist()) for index in used}
    if is_class_palette(colours, Legend(_stroke_colours())):
        return any(used) or indices.max() == 0
    kinds, is_bright = _red_and_green(palette[None])[0], palette[:, :3].max(axis=1) > 160
    is_plain = all(kinds[index] and is_bright[index] for index in used if index)
    is_paper = colours.get(0) in (BLACK, WHITE) or palette[0, 3] == 0
    is_grey = all(len(set(colour)) == 1 for colour in colours.values())
    rgb = np.ascontiguousarray(palette[:, :3][indices])
    if not is_paper or is_plain or (is_grey and WHITE in colours.values()):
        return False
    return exact_regions(rgb, Runs(rgb)) is not None


@cache
def _stroke_colours() -> dict[int, Colour]:
    return {i: STROKE_COLOURS.get(i) or own_colour(max(0, i - 1)) for i in range(256)}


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
