"""The guided filter (He, Sun and Tang 2013), computed only where a map has an edge."""

import cv2
import numpy as np

from maskwright.threads import compiled


def follow_edges(cover: np.ndarray, photo: np.ndarray, step: int, noise: float) -> np.ndarray:
    """Redraw a soft mask so that its edges follow the photo's.

    In each window the mask is fitted as a linear function of colour, and the fits are blended.
    Time goes with the length of the mask's outline, apart from one pass over the pixels.

    Args:
        cover: `float32` (H, W), from 0 to 1.
        photo: `uint8` (H, W, 3).
        step: The distance between windows, in pixels. A window is four steps wide.
        noise: Colour differences of fewer levels than this count for little.
    """
    # Squared sines, a quarter of their width apart, add up to the same weight everywhere.
    window = np.sin(np.pi * (np.arange(4 * step) + 0.5) / (4 * step)) ** 2 / 2
    corners = np.ascontiguousarray(_windows_on_outline(cover[::step, ::step]) * step)
    result = cover.copy()
    _add_fits(cover, np.ascontiguousarray(photo), window, corners, float(noise) ** 2, result)
    return result


def _windows_on_outline(samples: np.ndarray) -> np.ndarray:
    """Return the first cell of each 4×4 window that is neither all outside nor all inside."""
    reach = np.ones((4, 4), np.uint8)
    some_in, some_out = (
        cv2.dilate(np.pad(side, (3, 0)).view(np.uint8), reach, anchor=(0, 0))
        for side in (samples > 0.1, samples < 0.9)
    )
    return np.argwhere(np.logical_and(some_in, some_out)) - 3


@compiled
def _add_fits(
    cover: np.ndarray,
    photo: np.ndarray,
    window: np.ndarray,
    corners: np.ndarray,
    ridge: float,
    result: np.ndarray,
) -> None:
    height, width = cover.shape
    for top, left in corners:
        red, green, blue, offset = _fit(cover, photo, window, top, left, ridge)
        for y in range(max(top, 0), min(top + len(window), height)):
            for x in range(max(left, 0), min(left + len(window), width)):
                fit = red * photo[y, x, 0] + green * photo[y, x, 1] + blue * photo[y, x, 2]
                result[y, x] += window[y - top] * window[x - left] * (fit + offset - cover[y, x])


@compiled
def _fit(
    cover: np.ndarray, photo: np.ndarray, window: np.ndarray, top: int, left: int, ridge: float
) -> tuple[float, float, float, float]:
    """Weighted ridge regression of the mask on red, green and blue, in one window."""
    n = r = g = b = p = rr = rg = rb = gg = gb = bb = rp = gp = bp = 0.0
    for y in range(max(top, 0), min(top + len(window), cover.shape[0])):
        for x in range(max(left, 0), min(left + len(window), cover.shape[1])):
            w, value = window[y - top] * window[x - left], cover[y, x]
            red, green, blue = photo[y, x, 0], photo[y, x, 1], photo[y, x, 2]
            wr, wg, wb = w * red, w * green, w * blue
            n, r, g, b, p = n + w, r + wr, g + wg, b + wb, p + w * value
            rr, rg, rb = rr + wr * red, rg + wr * green, rb + wr * blue
            gg, gb, bb = gg + wg * green, gb + wg * blue, bb + wb * blue
            rp, gp, bp = rp + wr * value, gp + wg * value, bp + wb * value
    r, g, b, p = r / n, g / n, b / n, p / n
    rr, gg, bb = rr / n - r * r + ridge, gg / n - g * g + ridge, bb / n - b * b + ridge
    rg, rb, gb = rg / n - r * g, rb / n - r * b, gb / n - g * b
    rp, gp, bp = rp / n - r * p, gp / n - g * p, bp / n - b * p
    # The covariance's inverse, by its cofactors.
    c00, c01, c02 = gg * bb - gb * gb, rb * gb - rg * bb, rg * gb - rb * gg
    c11, c12, c22 = rr * bb - rb * rb, rg * rb - rr * gb, rr * gg - rg * rg
    determinant = rr * c00 + rg * c01 + rb * c02
    a0 = (c00 * rp + c01 * gp + c02 * bp) / determinant
    a1 = (c01 * rp + c11 * gp + c12 * bp) / determinant
    a2 = (c02 * rp + c12 * gp + c22 * bp) / determinant
    return a0, a1, a2, p - a0 * r - a1 * g - a2 * b
