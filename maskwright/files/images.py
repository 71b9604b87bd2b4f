"""Decoding picture files with Pillow, and turning pictures between stored and upright."""

import re
import struct
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from maskwright.arrays import MAX_PIXELS, as_photo, check_pixels, opaque_in
from maskwright.errors import InputError
from maskwright.exposure import to_eight_bits
from maskwright.files.float_tiff import FloatTiff, float_samples

HEIF_SUFFIXES = {".heic", ".heif", ".hif"}
IMAGE_SUFFIXES = HEIF_SUFFIXES | {
    *(".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".mpo", ".pbm"),
    *(".pgm", ".png", ".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp"),
}
_SIXTEEN_BIT_COLOUR = re.compile(r"RGB[AX]?;16[BLN]|'RGB', 65535")

Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # we refuse instead
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # on tags that we do not use


class UnreadableError(InputError):
    """A file that cannot be decoded. Among many photos, the others go on without it."""


@contextmanager
def open_image(path: Path) -> Iterator[ImageFile]:
    """Open a picture. A failure to decode it, here or in the block, is an `UnreadableError`."""
    if path.suffix.lower() in HEIF_SUFFIXES and not _register_heif():
        raise InputError(f"{path}: HEIC needs a decoder; run: pip install pillow-heif")
    try:
        with Image.open(path) as image:
            check_pixels(image.size[::-1], str(path))
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(
            f"{path}: it is over the limit of {MAX_PIXELS // 10**6} megapixels; scale it down"
        ) from None
    except FileNotFoundError:
        raise UnreadableError(f"{path}: no such file; check the path") from None
    except UnidentifiedImageError:
        cause = "it is not a picture" if path.stat().st_size else "the file is empty"
        advice = f"{cause}; copy or save it again"
        if path.stat().st_size and path.suffix.lower() in (".tif", ".tiff"):
            advice = (
                "it is damaged, or a TIFF of half floats, 64-bit greys or float planes, which "
                "cannot be read; save it with 16-bit integers or 32-bit floats, interleaved"
            )
        raise UnreadableError(f"{path}: {advice}") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, struct.error) as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise UnreadableError(f"{path}: cannot be read ({cause}); copy or save it again") from None


def read_header(path: Path) -> tuple[tuple[int, int], int]:
    """Return a picture's upright (H, W) and its EXIF orientation, without decoding it."""
    with open_image(path) as image:
        width, height = image.size
        turned = pending_orientation(image) >= 5
        # The decoders of HEIC and float TIFF turn the picture, and keep the tag under another name.
        hidden = image.info.get("original_orientation") or 0
        orientation = hidden if hidden in range(1, 9) else _orientation(image)
        return (width, height) if turned else (height, width), orientation


def read_photo(path: Path, longer: int | None = None) -> np.ndarray:
    """Return the upright photo as RGB `uint8` (H, W, 3).

    With `longer`, a large photo comes quickly and smaller, its longer side still at least that.
    """
    with open_image(Path(path)) as image:
        orientation = pending_orientation(image)
        if longer and max(image.size) >= 2 * longer:
            width, height = (max(1, side * longer // max(image.size)) for side in image.size)
            image.draft(None, (width, height))
        if (samples := wide_samples(image, path)) is not None:
            photo = as_photo(to_eight_bits(np.atleast_3d(samples)[..., :3]), str(path))
        elif image.mode == "RGB":
            photo = copy_in_strips(image)
        else:
            photo = as_photo(image, str(path))
    if longer and (factor := max(photo.shape) // longer) > 1:
        size = [max(1, side // factor) for side in photo.shape[1::-1]]
        photo = cv2.resize(photo, size, interpolation=cv2.INTER_AREA)
    return to_upright(photo, orientation)


def read_alpha(path: Path) -> np.ndarray | None:
    """Return a photo's upright `uint8` alpha, or `None` if no pixel lets anything through."""
    with open_image(Path(path)) as image:
        if not image.has_transparency_data:
            return None
        orientation = pending_orientation(image)
        layers = image if image.mode in ("LA", "RGBA") else image.convert("RGBA")
        alpha = np.array(layers.getchannel("A"))
    return None if alpha.min() == 255 else to_upright(alpha, orientation)


def read_opaque(path: Path) -> np.ndarray | None:
    """Mark a photo's upright pixels that can be part of an object, or return `None` if all can."""
    alpha = read_alpha(path)
    return None if alpha is None else opaque_in(alpha)


def read_samples(path: Path) -> np.ndarray | None:
    """Return a 16-bit, 32-bit or float picture's own upright values, and `None` for any other."""
    with open_image(Path(path)) as image:
        orientation, samples = pending_orientation(image), wide_samples(image, path)
    return None if samples is None else to_upright(samples, orientation)


def wide_samples(image: ImageFile, path: Path) -> np.ndarray | None:
    """Return the stored samples of a newly opened picture, if they have more than 8 bits."""
    if isinstance(image, FloatTiff):
        with open(path, "rb") as file:
            return float_samples(file)
    if image.mode[0] in "IF":
        samples = np.asarray(image)
        return samples.astype(samples.dtype.newbyteorder("="))
    if not (image.tile and _SIXTEEN_BIT_COLOUR.search(str(image.tile[0].args))):
        return None
    # Pillow keeps only the upper bytes of colour, which are all but empty in a 10-bit photo.
    # Told that the file has the other byte order, it keeps the lower ones.
    with Image.open(path) as swapped:
        if image.format == "PPM":  # Its own decoder would round the samples.
            image.tile = [image.tile[0]._replace(codec_name="raw", args="RGB;16B")]
        swapped.tile = [tile._replace(args=_in_other_byte_order(tile.args)) for tile in image.tile]
        return np.asarray(image).astype(np.uint16) << 8 | np.asarray(swapped)


def _in_other_byte_order(arguments: Any) -> Any:
    """Change a decoder's arguments, which are a raw mode such as "RGB;16B" or start with one."""
    if not isinstance(arguments, str):
        return _in_other_byte_order(arguments[0]), *arguments[1:]
    order = sys.byteorder[0].upper() if arguments[-1] == "N" else arguments[-1]
    return arguments[:-1] + ("B" if order == "L" else "L")


def pending_orientation(image: Image.Image) -> int:
    """Return the EXIF orientation that is left for us to apply: Pillow turns TIFFs itself."""
    return 1 if image.format == "TIFF" else _orientation(image)


def to_upright(picture: np.ndarray, orientation: int) -> np.ndarray:
    """Turn a picture from the stored orientation to the one that a viewer shows."""
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    if orientation >= 5:
        picture = cv2.transpose(picture)
    if flip is None:
        return picture
    return cv2.flip(picture, flip, picture if orientation >= 5 else None)


def to_stored(picture: np.ndarray, orientation: int) -> np.ndarray:
    """Undo `to_upright`."""
    return to_upright(picture, {6: 8, 8: 6}.get(orientation, orientation))


def copy_in_strips(image: Image.Image) -> np.ndarray:
    """Return an RGB or RGBA picture as an array, without the further copies of `np.array`."""
    image.load()
    width, height = image.size
    photo = np.empty((height, width, len(image.mode)), np.uint8)
    rows = max(1, 2**17 // width)
    for top in range(0, height, rows):
        photo[top : top + rows] = np.asarray(image.crop((0, top, width, min(top + rows, height))))
    return photo


def _orientation(image: Image.Image) -> int:
    # The base method reads the header alone, where PNG's own would decode the pixels.
    try:
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, struct.error):  # viewers show a photo whose EXIF is damaged
        return 1
    return int(orientation) if orientation in range(1, 9) else 1


@cache
def _register_heif() -> bool:
    try:
        from pillow_heif import register_heif_opener
    except ImportError:
        return False
    register_heif_opener()
    return True


def read_profile(path: Path) -> bytes | None:
    """Return a photo's ICC profile, if it describes the RGB colours that `read_photo` gives."""
    with open_image(Path(path)) as image:
        return image.info.get("icc_profile") if image.mode in ("RGB", "RGBA") else None
