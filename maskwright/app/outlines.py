"""Masks as polygons for the page's canvas."""

from typing import Any

import cv2
import numpy as np

from maskwright.files.drawing import Stroke
from maskwright.objects import Box, Object

Outline = dict[str, Any]


def outline(mask: np.ndarray, place: Box) -> Outline:
    """Return polygons through the edge cells of a mask that covers `place` in the photo.

    Each is [x, y, x, y, ...] in cells, and `step` is a cell's width and height in pixels.
    """
    pixels = np.ascontiguousarray(mask).view(np.uint8)
    contours = cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return {
        "left": place.left,
        "top": place.top,
        "step": [place.shape[1] / mask.shape[1], place.shape[0] / mask.shape[0]],
        "polygons": [contour.ravel().tolist() for contour in contours],
    }


def describe_object(item: Object) -> dict[str, Any]:
    return {"id": item.id, "number": item.category.number, "outline": outline(item.mask, item.box)}


def describe_stroke(stroke: Stroke) -> dict[str, Any]:
    return describe_object(stroke.paint) | {"tool": stroke.tool, "exact": stroke.is_exact}
