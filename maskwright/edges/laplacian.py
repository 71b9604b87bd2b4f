"""Closed-form matting (Levin, Lischinski and Weiss 2008), solved only in a band of pixels.

In every 3×3 window, alpha should be a linear function of colour. The matting Laplacian L measures
how far it is from that.
"""

from functools import partial

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import cg

from maskwright.edges.mixtures import cholesky, whitened
from maskwright.threads import compiled

STEPS = 15  # of conjugate gradients; the target holds every pixel, so few are needed


def smooth_along_colours(
    photo: np.ndarray, target: np.ndarray, band: np.ndarray, firmness: float, noise: float
) -> np.ndarray:
    """Return the alpha that minimises alpha·L·alpha + Σ firmness (alpha − target)².

    Args:
        photo: `uint8` (H, W, 3).
        target: `float32` (H, W). Outside the band, alpha is the target.
        band: The flat indices of the pixels that may change.
        firmness: How strongly they are held to the target.
        noise: Colour differences of fewer grey levels than this count for little.
    """
    count = len(band)
    numbers = np.full(target.shape, -1, np.int32)
    numbers.flat[band] = np.arange(count)
    entries, columns = np.zeros((count, 25), np.float32), np.zeros((count, 25), np.int32)
    pull = np.zeros(count, np.float32)
    _add_windows(photo, target, numbers, float(noise) ** 2, entries, columns, pull)
    entries[:, 12] += firmness
    columns[:, 12] = np.arange(count)
    starts = np.arange(0, entries.size + 1, 25, dtype=np.int32)
    matrix = csr_array((entries.ravel(), columns.ravel(), starts), (count, count))
    change = cg(matrix, pull, rtol=1e-3, maxiter=STEPS, M=diags_array(1 / entries[:, 12]))[0]
    alpha = target.copy()
    alpha.flat[band] += change
    return alpha


@partial(compiled, fastmath=True, error_model="numpy")
def _add_windows(
    photo: np.ndarray,
    target: np.ndarray,
    numbers: np.ndarray,
    ridge: float,
    entries: np.ndarray,
    columns: np.ndarray,
    pull: np.ndarray,
) -> None:
    """Fill the band's rows of L, over each pixel's 5×5 neighbours, and add −L·target to `pull`."""
    colours = np.empty((3, 9))
    for top in range(target.shape[0] - 2):
        for left in range(target.shape[1] - 2):
            last = -1
            for i in range(9):
                last = max(last, numbers[top + i // 3, left + i % 3])
            if last < 0:
                continue
            _whiten(photo, top, left, ridge, colours)
            for i in range(9):
                row = numbers[top + i // 3, left + i % 3]
                if row < 0:
                    continue
                for j in range(9):
                    y, x = top + j // 3, left + j % 3
                    alike = 1.0
                    for channel in range(3):
                        alike += colours[channel, i] * colours[channel, j]
                    entry = (i == j) - alike / 9
                    pull[row] -= entry * target[y, x]
                    if numbers[y, x] >= 0:
                        place = 12 + 5 * (j // 3 - i // 3) + j % 3 - i % 3
                        entries[row, place] += entry
                        columns[row, place] = numbers[y, x]


@partial(compiled, fastmath=True, error_model="numpy")
def _whiten(photo: np.ndarray, top: int, left: int, ridge: float, colours: np.ndarray) -> None:
    """Centre a window's colours, and divide them by the Cholesky factor of their covariance."""
    for channel in range(3):
        mean = 0.0
        for i in range(9):
            colours[channel, i] = photo[top + i // 3, left + i % 3, channel]
            mean += colours[channel, i] / 9
        for i in range(9):
            colours[channel, i] -= mean
    rr = gg = bb = ridge
    rg = rb = gb = 0.0
    for i in range(9):
        r, g, b = colours[0, i], colours[1, i], colours[2, i]
        rr, gg, bb = rr + r * r / 9, gg + g * g / 9, bb + b * b / 9
        rg, rb, gb = rg + r * g / 9, rb + r * b / 9, gb + g * b / 9
    factor = cholesky(rr, rg, rb, gg, gb, bb)
    for i in range(9):
        unit = whitened(colours[0, i], colours[1, i], colours[2, i], factor)
        colours[0, i], colours[1, i], colours[2, i] = unit
