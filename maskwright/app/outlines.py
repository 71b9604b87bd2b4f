"""Masks as polygons for the page's canvas."""

from typing import Any

import cv2
import numpy as np

from maskwright.files.drawing import Stroke
from maskwright.objects import Box, Object

Outline = dict[str, Any]
EXACT_PIXELS = 2**20  # a larger mask is outlined through its edge pixels' centres, which is quicker


def outline(mask: np.ndarray, place: Box, is_exact: bool = False) -> Outline:
    """Return the polygons around a mask that covers `place` in the photo.

    Each is [x, y, x, y, ...], counted in steps from `left` and `top`. Exact ones run along the
    pixels' borders, and the others through the edge pixels' centres.
    """
    pixels: np.ndarray = np.ascontiguousarray(mask).view(np.uint8)
    if is_exact:  # at twice the size, each edge pixel's centre lies next to one corner
        pixels = cv2.resize(pixels, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours = cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    tall, wide = np.divide(place.shape, mask.shape)
    return {
        "left": place.left + (0 if is_exact else wide / 2),
        "top": place.top + (0 if is_exact else tall / 2),
        "step": [wide, tall],
        "polygons": [((xy + 1) // 2 if is_exact else xy).ravel().tolist() for xy in contours],
    }


def describe_object(item: Object) -> dict[str, Any]:
    lines = outline(item.mask, item.box, item.box.area <= EXACT_PIXELS)
    return {"id": item.id, "number": item.category.number, "outline": lines}


def describe_stroke(stroke: Stroke) -> dict[str, Any]:
    return describe_object(stroke.paint) | {"tool": stroke.tool, "exact": stroke.is_exact}
