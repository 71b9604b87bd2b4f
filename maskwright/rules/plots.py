"""Figures that show a mask inside a margin, as matplotlib's `savefig` writes them."""

import cv2
import numpy as np

from maskwright.legend import BLACK, WHITE
from maskwright.rules.background import ALIKE, MAP_ZEROS, MOST
from maskwright.rules.pixels import border_of, near, sampled

MARGIN = 0.02  # the least share of a figure that lies outside its panel, on every side
PANEL = 0.25  # the least share of a figure that its panel covers


def is_plot(pixels: np.ndarray) -> bool:
    """Tell whether white or transparency surrounds a rectangle of a colour map's zero.

    `pixels` is `uint8` (H, W, C). The rectangle must show something, or it could be the object.
    """
    if not _is_margin(border_of(pixels)[None]).all():
        return False
    small = sampled(pixels)
    _, _, pieces, _ = cv2.connectedComponentsWithStats((~_is_margin(small)).view(np.uint8))
    if len(pieces) < 2:
        return False
    left, top, width, height, _ = pieces[1 + pieces[1:, cv2.CC_STAT_AREA].argmax()]
    rows, columns = small.shape[:2]
    sides = np.array([left, columns - left - width, top, rows - top - height])
    if sides.min() < MARGIN * min(rows, columns) or width * height < PANEL * rows * columns:
        return False
    inset = 8  # past the ticks of the axes
    panel = small[top + inset : top + height - inset, left + inset : left + width - inset]
    if not panel.size:
        return False
    colours, shown = _rgb(panel), ~_is_margin(panel)
    zeros = (shown & near(colours, np.array(zero), ALIKE // 3) for zero in (BLACK, *MAP_ZEROS))
    return any(border_of(zero).mean() >= MOST and not zero.all() for zero in zeros)


def _rgb(pixels: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., [0, 0, 0]])


def _is_margin(pixels: np.ndarray) -> np.ndarray:
    is_white = near(_rgb(pixels), np.array(WHITE), ALIKE // 3)
    return is_white | (pixels[..., -1] == 0) if pixels.shape[2] in (2, 4) else is_white
