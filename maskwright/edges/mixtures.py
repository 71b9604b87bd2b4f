"""A pixel as a mixture of the object's and the background's colours near it."""

from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from maskwright.threads import compiled, run_ranges

DECAY = 0.02  # the weight of pixels twice as far away

_kernel = partial(compiled, fastmath=True, error_model="numpy")


class Mixture(NamedTuple):
    """For each pixel of a band: the object's share of its colour, and how far to trust that."""

    alpha: np.ndarray
    contrast: np.ndarray  # the squared distance between the two colours, in their variances
    misfit: np.ndarray  # the squared distance of the pixel from every mixture, in the same unit


def colour_model(
    photo: np.ndarray, weights: np.ndarray, cell: int, decay: float = DECAY
) -> np.ndarray:
    """Give every cell the colour moments of the nearest pixels that have weight.

    They are spread by push and pull (Gortler 1996). `gaussian_at` reads the (h, w, 9) result.
    """
    spread = _spread(_cell_sums(photo, weights, cell), decay)
    return spread[..., 1:] / np.maximum(spread[..., :1], 1e-30)


def _spread(sums: np.ndarray, decay: float) -> np.ndarray:
    height, width = sums.shape[:2]
    if max(height, width) < 3:
        return sums + decay * sums.mean(axis=(0, 1))
    coarser = _spread(cv2.resize(sums, ((width + 1) // 2, (height + 1) // 2)), decay)
    return cv2.scaleAdd(cv2.resize(coarser, (width, height)), decay, cv2.blur(sums, (3, 3)))


def unmix(
    photo: np.ndarray,
    front: np.ndarray,
    back: np.ndarray,
    band: np.ndarray,
    guess: np.ndarray,
    cell: int,
    noise: float,
) -> Mixture:
    """Explain the band's pixels by local Gaussians of both sides' colours (Chuang et al. 2001).

    Args:
        photo: `uint8` (H, W, 3).
        front, back: boolean (H, W): pixels taken to be pure object, and pure background.
        band: The flat indices of the pixels to explain.
        guess: Their rough alpha, which says whose variance counts.
        cell: The side of the squares in which colours are gathered.
        noise: The least deviation of a colour, in grey levels.
    """
    models = (colour_model(photo, known, cell) for known in (front, back))
    result = np.empty((3, len(band)), np.float32)
    run_ranges(_project, len(band), photo, band, guess, *models, cell, float(noise) ** 2, result)
    return Mixture(*result)


@_kernel
def _cell_sums(photo: np.ndarray, weights: np.ndarray, cell: int) -> np.ndarray:
    """Sum 1, the colours and their six products over the weighted pixels of each cell."""
    height, width = weights.shape
    sums = np.zeros((-(-height // cell), -(-width // cell), 10), np.float32)
    for y in range(height):
        for x in range(width):
            if weights[y, x]:
                r, g, b = photo[y, x, 0] - 128.0, photo[y, x, 1] - 128.0, photo[y, x, 2] - 128.0
                row, column = y // cell, x // cell
                for k, term in enumerate((1.0, r, g, b, r * r, r * g, r * b, g * g, g * b, b * b)):
                    sums[row, column, k] += weights[y, x] * term
    return sums


@_kernel
def _project(
    start: int,
    stop: int,
    photo: np.ndarray,
    band: np.ndarray,
    guess: np.ndarray,
    fronts: np.ndarray,
    backs: np.ndarray,
    cell: int,
    ridge: float,
    result: np.ndarray,
) -> None:
    front, back = np.empty(9), np.empty(9)
    for index in range(start, stop):
        y, x = divmod(band[index], photo.shape[1])
        gaussian_at(fronts, (y + 0.5) / cell, (x + 0.5) / cell, front)
        gaussian_at(backs, (y + 0.5) / cell, (x + 0.5) / cell, back)
        share = min(max(guess[index], 0.15), 0.85)
        for k in range(3, 9):
            front[k] = share**2 * front[k] + (1 - share) ** 2 * back[k]
        factor = cholesky(
            front[3] + ridge, front[4], front[5], front[6] + ridge, front[7], front[8] + ridge
        )
        a, b, c = whitened(front[0] - back[0], front[1] - back[1], front[2] - back[2], factor)
        p, q, r = whitened(
            photo[y, x, 0] - 128.0 - back[0],
            photo[y, x, 1] - 128.0 - back[1],
            photo[y, x, 2] - 128.0 - back[2],
            factor,
        )
        contrast = a * a + b * b + c * c + 1e-3
        alpha = min(max((a * p + b * q + c * r) / contrast, 0.0), 1.0)
        result[0, index], result[1, index] = alpha, contrast
        result[2, index] = (p - alpha * a) ** 2 + (q - alpha * b) ** 2 + (r - alpha * c) ** 2


@partial(_kernel, inline="always")
def interpolate(maps: np.ndarray, y: float, x: float, values: np.ndarray) -> None:
    """Fill `values` from (h, w, channels) maps, at a place counted from their corner."""
    y, x = max(y - 0.5, 0.0), max(x - 0.5, 0.0)
    top, left, down, right = int(y), int(x), y - int(y), x - int(x)
    below, beside = min(top + 1, maps.shape[0] - 1), min(left + 1, maps.shape[1] - 1)
    for k in range(maps.shape[2]):
        upper = (1 - right) * maps[top, left, k] + right * maps[top, beside, k]
        lower = (1 - right) * maps[below, left, k] + right * maps[below, beside, k]
        values[k] = (1 - down) * upper + down * lower


@partial(_kernel, inline="always")
def gaussian_at(means: np.ndarray, y: float, x: float, model: np.ndarray) -> None:
    """Turn the moments at a place into a mean, counted from grey level 128, and a covariance."""
    interpolate(means, y, x, model)
    for k, (i, j) in enumerate(((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2))):
        model[3 + k] -= model[i] * model[j]


Factor = tuple[float, float, float, float, float, float]


@partial(_kernel, inline="always")
def cholesky(rr: float, rg: float, rb: float, gg: float, gb: float, bb: float) -> Factor:
    """Return the lower Cholesky factor of a 3×3 covariance, row by row."""
    red = np.sqrt(rr)
    green_red, blue_red = rg / red, rb / red
    green = np.sqrt(gg - green_red**2)
    blue_green = (gb - green_red * blue_red) / green
    return red, green_red, green, blue_red, blue_green, np.sqrt(bb - blue_red**2 - blue_green**2)


@partial(_kernel, inline="always")
def whitened(red: float, green: float, blue: float, factor: Factor) -> tuple[float, float, float]:
    """Return a colour difference in units of the covariance that has this factor."""
    first = red / factor[0]
    second = (green - factor[1] * first) / factor[2]
    return first, second, (blue - factor[3] * first - factor[4] * second) / factor[5]
