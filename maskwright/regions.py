"""Distances and connections in boolean masks."""

import cv2
import numpy as np


def depth(region: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the outside of a region, or from the picture's edge."""
    framed = np.pad(region, 1).view(np.uint8)
    return cv2.distanceTransform(framed, cv2.DIST_L2, 5)[1:-1, 1:-1]


def signed_distance(region: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the region's outline, positive inside."""
    inside = cv2.distanceTransform(region.view(np.uint8), cv2.DIST_L2, 3)
    outside = cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 3)
    return np.clip(inside - outside, -1e4, 1e4)


def touching(region: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Return the connected parts of a boolean region that hold a marked pixel."""
    count, parts = cv2.connectedComponents(region.view(np.uint8))
    kept = np.bincount(parts[marks & region], minlength=count) > 0
    return kept.take(np.asarray(parts, np.int32))


def dilated(region: np.ndarray, reach: int) -> np.ndarray:
    """Return the pixels within `reach` rows and columns of a region."""
    square = np.ones((2 * reach + 1,) * 2, np.uint8)
    return cv2.dilate(region.view(np.uint8), square).view(bool)


def overlap(first: np.ndarray, second: np.ndarray) -> float:
    """Return the intersection of two regions over their union, or 0 if both are empty."""
    return int(np.count_nonzero(first & second)) / max(1, int(np.count_nonzero(first | second)))
