"""SLIC superpixels (Achanta et al. 2012) and their statistics.

This SLIC works on one plane per channel, so that its inner loop runs on vector instructions.
"""

from functools import partial

import cv2
import numpy as np
from scipy.sparse import csr_array

from maskwright.threads import compiled

ITERATIONS = 10


def to_lab(photo: np.ndarray) -> np.ndarray:
    """Convert an RGB `uint8` photo (H, W, 3) to CIELAB, `float32` (H, W, 3), with L in [0, 100]."""
    return cv2.cvtColor(photo.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)


def slic(lab: np.ndarray, count: int, compactness: float) -> np.ndarray:
    """Split a Lab image (H, W, 3) into about `count` connected regions, numbered from 0.

    `compactness` is the colour distance that weighs as much as one step of the seed grid.
    """
    height, width = lab.shape[:2]
    step = max(1.0, np.sqrt(height * width / count))
    rows = min(count, max(1, round(height / step)))
    columns = min(width, max(1, round(count / rows)))
    cells = (np.arange(height) * rows // height)[:, None] * columns
    labels = (cells + np.arange(width) * columns // width).astype(np.int32)
    planes = np.ascontiguousarray(lab.transpose(2, 0, 1), np.float32)
    reach = int(np.ceil(height / rows)), int(np.ceil(width / columns))
    for _ in range(ITERATIONS):
        centres = _centres(planes, labels, rows * columns)
        _assign(planes, centres, reach, np.float32((compactness / step) ** 2), labels)
    return _connect(labels, height * width // (4 * rows * columns))


def means(labels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Average `values` (H, W, C) over each region of `labels` (H, W), giving (regions, C)."""
    flat = labels.ravel()
    members = csr_array((np.ones(flat.size), flat, np.arange(flat.size + 1)))
    return members.T @ values.reshape(flat.size, -1) / np.bincount(flat)[:, None]


def neighbours(labels: np.ndarray) -> np.ndarray:
    """Return which regions share a side, as a symmetric (regions, regions) array of booleans."""
    touching = np.zeros((labels.max() + 1,) * 2, bool)
    for first, second in (labels[1:], labels[:-1]), (labels[:, 1:], labels[:, :-1]):
        edge = first != second
        touching[first[edge], second[edge]] = True
    return touching | touching.T


def border_regions(labels: np.ndarray) -> np.ndarray:
    """Return which regions touch the top, bottom, left and right border, as (4, regions)."""
    sides = labels[0], labels[-1], labels[:, 0], labels[:, -1]
    size = labels.max() + 1
    return np.array([np.bincount(side, minlength=size) > 0 for side in sides])


@compiled
def _centres(planes: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """Return the mean L, a, b, y and x of every label that still has pixels."""
    sums = np.zeros((count, 6))
    height, width = labels.shape
    for y in range(height):
        x = 0
        while x < width:  # a run of one label is summed in registers
            label, start = labels[y, x], x
            light = green_red = blue_yellow = np.float32(0)
            while x < width and labels[y, x] == label:
                light += planes[0, y, x]
                green_red += planes[1, y, x]
                blue_yellow += planes[2, y, x]
                x += 1
            run = x - start
            sums[label, 0] += light
            sums[label, 1] += green_red
            sums[label, 2] += blue_yellow
            sums[label, 3] += run * y
            sums[label, 4] += run * (start + x - 1) / 2
            sums[label, 5] += run
    centres = np.empty((count, 5), np.float32)
    kept = 0
    for label in range(count):
        if sums[label, 5]:
            for axis in range(5):
                centres[kept, axis] = sums[label, axis] / sums[label, 5]
            kept += 1
    return centres[:kept]


@partial(compiled, fastmath=True)
def _assign(
    planes: np.ndarray,
    centres: np.ndarray,
    reach: tuple[int, int],
    spatial: np.float32,
    labels: np.ndarray,
) -> None:
    """Give each pixel to the nearest of the centres that lie within `reach` rows and columns."""
    height, width = labels.shape
    nearest = np.full((height, width), 1e30, np.float32)
    for label in range(len(centres)):
        light, green_red, blue_yellow, row, column = centres[label]
        left, right = max(0, int(column) - reach[1]), min(width, int(column) + reach[1] + 1)
        start = np.float32(left) - column
        for y in range(max(0, int(row) - reach[0]), min(height, int(row) + reach[0] + 1)):
            down = (np.float32(y) - row) ** 2
            first, second = planes[0, y, left:right], planes[1, y, left:right]
            third = planes[2, y, left:right]
            best, owner = nearest[y, left:right], labels[y, left:right]
            for x in range(right - left):
                distance = (first[x] - light) ** 2 + (second[x] - green_red) ** 2
                distance += (third[x] - blue_yellow) ** 2
                distance += spatial * (down + (start + np.float32(x)) ** 2)
                if distance < best[x]:
                    best[x] = distance
                    owner[x] = label


@compiled
def _connect(labels: np.ndarray, smallest: int) -> np.ndarray:
    """Number the 4-connected pieces. One under `smallest` pixels joins a piece met before it."""
    height, width = labels.shape
    regions = np.full((height, width), -1, np.int32)
    piece = np.empty((height * width, 2), np.int32)
    count = 0
    for y in range(height):
        for x in range(width):
            if regions[y, x] >= 0:
                continue
            regions[y, x] = count
            piece[0, 0], piece[0, 1] = y, x
            seen, size = 0, 1
            while seen < size:
                row, column = piece[seen, 0], piece[seen, 1]
                seen += 1
                for down, across in (0, 1), (1, 0), (0, -1), (-1, 0):
                    v, u = row + down, column + across
                    inside = 0 <= v < height and 0 <= u < width
                    if inside and regions[v, u] < 0 and labels[v, u] == labels[y, x]:
                        regions[v, u] = count
                        piece[size, 0], piece[size, 1] = v, u
                        size += 1
            if size >= smallest or count == 0:
                count += 1
                continue
            earlier = regions[y, x - 1] if x else regions[y - 1, x]
            for index in range(size):
                regions[piece[index, 0], piece[index, 1]] = earlier
    return regions
