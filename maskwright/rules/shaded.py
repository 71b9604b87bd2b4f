"""Pictures that are not made of flat colours: probability maps, flattened cut-outs and photos."""

import cv2
import numpy as np

from maskwright.errors import InputError
from maskwright.legend import BLACK, WHITE, Colour
from maskwright.rules.background import DoubtError, border_of, spelled
from maskwright.rules.shades import APART, LEVEL, near, reduced

PHOTO = "it looks like a photo, not a mask; paint the object white on black"
PAPER = 0.05  # the least share of a picture that the paper around a cut-out covers


def object_in(pixels: np.ndarray, told: Colour | None, name: str) -> tuple[np.ndarray, Colour]:
    """Return the bright part of a soft grey map, or all but the paper that the user named."""
    small = reduced(pixels)
    is_grey = pixels.shape[2] == 1
    if is_grey and told in (None, BLACK) and _is_map(small[..., 0], is_told=told is not None):
        return pixels[..., 0] > 127, BLACK
    if told and (is_grey <= (len(set(told)) == 1)):
        colour = np.array(told[: pixels.shape[2]])
        if near(small, colour, APART).mean() >= PAPER:
            inside = ~near(pixels, colour, LEVEL)
            return cv2.medianBlur(inside.view(np.uint8), 3).view(bool), told
    edge = np.median(border_of(small), axis=0).astype(int)
    for paper in (WHITE, BLACK, tuple(np.resize(edge, 3).tolist())):
        if near(small, np.array(paper[: pixels.shape[2]]), 1).mean() >= 4 * PAPER:
            cause = f"it looks like a photo or a cut-out on {spelled(paper)}, not like a mask"
            remedy = " if all the rest is the object, or paint the object white on black"
            raise DoubtError(name, cause, [paper], remedy)
    raise InputError(f"{name}: {PHOTO}")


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
