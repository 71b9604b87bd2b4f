"""From boolean regions to SAM's prompts: rows of x and y, as shares of the picture, and a label."""

import numpy as np

from maskwright.models.sam import BOTTOM_RIGHT, OBJECT, TOP_LEFT
from maskwright.objects import Box
from maskwright.regions import depth

_SAMPLE = 2000  # pixels of a region that are enough to place points in it


def deepest_point(region: np.ndarray, label: int = OBJECT) -> np.ndarray:
    """Return the (1, 3) prompt that lies farthest inside a region. Ties go to the most central."""
    depths = depth(region)
    return spread_points(depths >= depths.max(), 1, label)


def spread_points(region: np.ndarray, count: int, label: int = OBJECT) -> np.ndarray:
    """Return up to `count` points of a region, each in the middle of a share of it (k-means)."""
    pixels = np.column_stack(np.divmod(np.flatnonzero(region), region.shape[1]))
    pixels = pixels[:: 1 + len(pixels) // _SAMPLE].astype(np.float32)
    if not len(pixels):
        return np.zeros((0, 3), np.float32)

    def distances(centres: np.ndarray) -> np.ndarray:
        return np.square(pixels[:, None] - centres).sum(axis=2)

    centres = pixels[distances(pixels.mean(axis=0)).argmin(axis=0)]
    while len(centres) < min(count, len(pixels)):
        centres = np.vstack([centres, pixels[distances(centres).min(axis=1).argmax()]])
    for _ in range(3):
        nearest = distances(centres).argmin(axis=1)
        centres = np.array([pixels[nearest == one].mean(axis=0) for one in np.unique(nearest)])
    places = (pixels[distances(centres).argmin(axis=0)] + 0.5) / region.shape
    return np.column_stack([places[:, ::-1], np.full(len(places), label)]).astype(np.float32)


def box_points(box: Box, shape: tuple[int, ...]) -> np.ndarray:
    """Return the (2, 3) prompt of a box in a picture of `shape`. It goes before any other point."""
    corners = np.reshape(box, (2, 2)) / (shape[1], shape[0])
    return np.column_stack([corners, [TOP_LEFT, BOTTOM_RIGHT]]).astype(np.float32)
