"""Filling polygons as COCO does, inside their box alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from maskwright.errors import InputError
from maskwright.files.coco_results import decode_mask
from maskwright.objects import Box


def box_of_points(points: np.ndarray, shape: Sequence[int]) -> Box:
    """Return the part of an image that holds all these (x, y), with a margin."""
    if not (np.abs(points) < 10 * max(shape[:2])).all():
        raise ValueError(f"a point is not a number, or lies far outside {shape[1]}×{shape[0]}")
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    return Box(int(left), int(top), int(right), int(bottom)).widened(2, shape)


def fill_polygons(polygons: list[Any], shape: Sequence[int]) -> tuple[np.ndarray, Box]:
    """Return the pixels whose centres lie in any polygon, and the box that the array covers."""
    outlines = [np.asarray(polygon, float).reshape(-1, 2) for polygon in polygons]
    box = box_of_points(np.concatenate(outlines), shape)
    if not box.area:
        raise InputError(f"a polygon lies outside its {shape[1]}×{shape[0]} photo; check the sizes")
    if any((points >= np.add(box[:2], 10 * max(box.shape))).any() for points in outlines) or any(
        (points < 0).any() for points in outlines
    ):
        box = Box.whole(shape)
    return decode_mask([points - box[:2] for points in outlines], box.shape), box
