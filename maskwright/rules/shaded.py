"""Pictures that are not made of flat colours: probability maps, flattened cut-outs and photos."""

import cv2
import numpy as np

from maskwright.errors import InputError
from maskwright.legend import BLACK, WHITE
from maskwright.objects import Colour
from maskwright.rules.background import DoubtError, spelled
from maskwright.rules.pixels import border_of, edge_width, near, sampled
from maskwright.rules.shades import APART
from maskwright.rules.view import View

REPAINT = "paint the objects in flat colours on black, and save them as PNG"
PHOTO = f"it looks like a photo, not a mask; {REPAINT}"
LEVEL = 5  # the most by which a pixel of the paper differs from its colour
BLURRED = 3.5  # the sigma from which a picture has no edge that a photo would show
PAPER = 0.05  # the least share of a picture that the paper around a cut-out covers


def object_in(
    pixels: np.ndarray, told: Colour | None, name: str, is_lossy: bool
) -> tuple[np.ndarray, Colour]:
    """Return the bright part of a soft grey map, or all but the paper that the user named."""
    small = sampled(pixels)
    is_grey = pixels.shape[2] == 1
    is_map = is_grey and told in (None, BLACK) and _is_map(small[..., 0], told is not None)
    # JPEG and dither can hide that several greys are flat, and that each is an object.
    if is_map and (told or not _has_grey_areas(View(small), 0.1 if is_lossy else 0.5)):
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


def run_together(name: str, paper: Colour) -> DoubtError:
    """Return the refusal of flat colours that do not explain their picture."""
    cause = "it looks like a photo, or like objects whose colours run together"
    remedy = " if all the rest is one object, or save it as PNG with hard edges"
    return DoubtError(name, cause, [paper], remedy)


def _has_grey_areas(view: View, share: float) -> bool:
    """Tell whether a picture often pauses at greys, and does not only pass through them."""
    lit = view.smooth[view.pauses & (view.smooth[..., 0] > 48)]
    return bool(np.count_nonzero(lit < 255 - 48) > share * len(lit))


def _is_map(grey: np.ndarray, is_told: bool) -> bool:
    """Tell a matte or a model's probabilities from a grey cut-out on black.

    A map fades into the black or ends in white. A cut-out's outline has the object's own greys.
    A much blurred mask may never reach white, but it is still largely dark or bright.
    """
    lit = (grey > LEVEL).view(np.uint8)
    if grey.min() < 64 and grey.max() > 127 and edge_width(grey[..., None]) > BLURRED:
        return bool(np.mean((grey < 48) | (grey > 255 - 48)) > 1 / 3)
    if grey.max() < 255 - APART or lit.mean() > 1 - PAPER:
        return False
    inner = cv2.erode(lit, np.ones((3, 3), np.uint8))
    rim = grey[inner > cv2.erode(inner, np.ones((3, 3), np.uint8))]
    fades = len(rim) > 0 and np.mean((rim > 48) & (rim < 255 - 48)) < 0.3
    white = np.count_nonzero(grey >= 255 - 2 * APART) / np.count_nonzero(grey > 127)
    return bool(fades and (is_told or white >= 0.5))
