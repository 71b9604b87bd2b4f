"""Joint bilateral upsampling (Kopf et al. 2007): a small map takes the edges of its large photo."""

import cv2
import numpy as np

from maskwright.threads import compiled, run_ranges

COLOUR_SIGMA = 12.0  # grey levels
LEAST_STEP = 0.1  # where the map varies less than this, plain interpolation serves


def enlarge_map(values: np.ndarray, small: np.ndarray, photo: np.ndarray) -> np.ndarray:
    """Scale a `float32` map in [0, 1] from the size of `small` to that of `photo`, its original.

    Near the map's edges, each pixel averages the 3×3 small pixels around it by their likeness.
    """
    enlarged = cv2.resize(values, photo.shape[1::-1])
    edges = cv2.morphologyEx(values, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > LEAST_STEP
    # A heavy tail, so that a pixel unlike all nine still follows the nearest in colour.
    likeness = (1 + np.arange(3 * 255 + 1) ** 2 / (3 * COLOUR_SIGMA) ** 2) ** -4
    cells = np.argwhere(edges)
    run_ranges(_redraw, len(cells), cells, values, small, photo, likeness, enlarged)
    return np.clip(enlarged, 0, 1, out=enlarged)


@compiled
def _redraw(
    start: int,
    stop: int,
    cells: np.ndarray,
    values: np.ndarray,
    small: np.ndarray,
    photo: np.ndarray,
    likeness: np.ndarray,
    enlarged: np.ndarray,
) -> None:
    """Decide the large pixels that lie in each of `cells`, the small pixels at an edge."""
    (rows, columns), (height, width) = values.shape, enlarged.shape
    for cell in range(start, stop):
        row, column = cells[cell, 0], cells[cell, 1]
        for y in range(row * height // rows, (row + 1) * height // rows):
            for x in range(column * width // columns, (column + 1) * width // columns):
                total = mass = 0.0
                for v in range(max(row - 1, 0), min(row + 2, rows)):
                    for u in range(max(column - 1, 0), min(column + 2, columns)):
                        distance = 0
                        for channel in range(3):
                            distance += abs(np.int32(photo[y, x, channel]) - small[v, u, channel])
                        total += likeness[distance] * values[v, u]
                        mass += likeness[distance]
                enlarged[y, x] = total / mass
