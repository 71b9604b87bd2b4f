"""Pictures that are not made of flat colours: probability maps, flattened cut-outs and photos."""

import cv2
import numpy as np

from maskwright.errors import InputError
from maskwright.legend import BLACK, WHITE, Colour
from maskwright.rules.background import DoubtError, border_of, spelled
from maskwright.rules.shades import APART, LEVEL, is_crest, near, reduced

REPAINT = "paint the objects in flat colours on black, and save them as PNG"
PHOTO = f"it looks like a photo, not a mask; {REPAINT}"
DIM = 96  # the grey below which the shading of a photo is too faint to tell it by
PAPER = 0.05  # the least share of a picture that the paper around a cut-out covers


def object_in(
    pixels: np.ndarray, told: Colour | None, name: str, is_lossy: bool
) -> tuple[np.ndarray, Colour]:
    """Return the bright part of a soft grey map, or all but the paper that the user named."""
    small = reduced(pixels)
    is_grey = pixels.shape[2] == 1
    is_map = is_grey and told in (None, BLACK) and _is_map(small[..., 0], told is not None)
    # JPEG and dither can hide that several greys are flat, and that each is an object.
    if is_map and (told or not (is_lossy and _has_grey_objects(small[..., 0]))):
        return pixels[..., 0] > 127, BLACK
    if told and (is_grey <= (len(set(told)) == 1)):
        colour = np.array(told[: pixels.shape[2]])
        if near(small, colour, APART).mean() >= PAPER:
            inside = ~near(pixels, colour, LEVEL)
            return cv2.medianBlur(inside.view(np.uint8), 3).view(bool), told
    edge = np.median(border_of(small), axis=0).astype(int)
    for paper in (WHITE, BLACK, tuple(np.resize(edge, 3).tolist())):
        if near(small, np.array(paper[: pixels.shape[2]]), 1).mean() >= 4 * PAPER:
            cause = f"it looks like a photo, a cut-out or a smeared mask on {spelled(paper)}"
            remedy = f" if all the rest is one object, or {REPAINT}"
            raise DoubtError(name, cause, [paper], remedy)
    raise InputError(f"{name}: {PHOTO}")


def is_dim_photo(counts: np.ndarray, levels: int) -> bool:
    """Tell from its histogram that a dark picture is not made of so few `levels` as it seems."""
    return not counts[DIM:].any() and np.sort(counts)[-levels:].sum() < 0.7 * counts.sum()


def _has_grey_objects(grey: np.ndarray) -> bool:
    """Tell whether much of what is lit is grey, and no slope between black and white."""
    is_grey = is_crest(grey[..., None]) & (grey > 48) & (grey < 255 - 48)
    return bool(np.count_nonzero(is_grey) > 0.1 * np.count_nonzero(grey > 48))


def _is_map(grey: np.ndarray, is_told: bool) -> bool:
    """Tell a matte or a model's probabilities from a grey cut-out on black.

    A map fades into the black or ends in white. A cut-out's outline has the object's own greys.
    """
    lit = (grey > LEVEL).view(np.uint8)
    if grey.max() < 255 - APART or lit.mean() > 1 - PAPER:
        return False
    inner = cv2.erode(lit, np.ones((3, 3), np.uint8))
    rim = grey[inner > cv2.erode(inner, np.ones((3, 3), np.uint8))]
    fades = len(rim) > 0 and np.mean((rim > 48) & (rim < 255 - 48)) < 0.3
    white = np.count_nonzero(grey >= 255 - 2 * APART) / np.count_nonzero(grey > 127)
    return bool(fades and (is_told or white >= 0.5))
