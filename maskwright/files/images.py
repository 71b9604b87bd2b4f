"""Decoding picture files with Pillow, and turning pictures between stored and upright."""

import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from maskwright.arrays import MAX_PIXELS, as_photo, check_pixels, opaque_in
from maskwright.errors import InputError
from maskwright.exposure import to_eight_bits

HEIF_SUFFIXES = {".heic", ".heif", ".hif"}
IMAGE_SUFFIXES = HEIF_SUFFIXES | {
    *(".avif", ".bmp", ".gif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg", ".mpo", ".pbm"),
    *(".pgm", ".png", ".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp"),
}

Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # we refuse instead
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # on tags that we do not use


class UnreadableError(InputError):
    """A file that cannot be decoded. Among many photos, the others go on without it."""


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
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
        raise UnreadableError(f"{path}: {cause}; copy or save it again") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, struct.error) as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise UnreadableError(f"{path}: cannot be read ({cause}); copy or save it again") from None


def read_header(path: Path) -> tuple[tuple[int, int], int]:
    """Return a picture's upright (H, W) and its EXIF orientation, without decoding it."""
    with open_image(path) as image:
        width, height = image.size
        turned = pending_orientation(image) >= 5
        # HEIC's decoder turns the picture itself, and keeps the tag under another name.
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
        if (samples := _deep_samples(image, Path(path))) is not None:
            photo = as_photo(to_eight_bits(np.atleast_3d(samples)[..., :3]), str(path))
        elif image.mode == "RGB":
            photo = _copy_in_strips(image)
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
        orientation, samples = pending_orientation(image), _deep_samples(image, Path(path))
    return None if samples is None else to_upright(samples, orientation)


def _deep_samples(image: Image.Image, path: Path) -> np.ndarray | None:
    if image.mode[0] in "IF":
        samples = np.asarray(image)
        return samples.astype(samples.dtype.newbyteorder("="))
    # Pillow keeps only the upper byte of 16-bit colour, which is all but empty in a 10-bit photo.
    layouts = [tile[3] for tile in getattr(image, "tile", [])[:1]]
    if not re.search(r"RGBA?;16[BLN]|'RGB', 65535", str(layouts)):
        return None
    stored = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    if stored is None:
        raise ValueError("it is damaged or cut short")
    return np.ascontiguousarray(stored[..., [2, 1, 0, 3][: stored.shape[2]]])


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


def _copy_in_strips(image: Image.Image) -> np.ndarray:
    """Do what `np.array` does, without its two further full-size copies."""
    image.load()
    width, height = image.size
    photo = np.empty((height, width, 3), np.uint8)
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
