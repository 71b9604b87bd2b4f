"""From a hard mask to a cut-out with soft alpha and clean colours, at any size.

Alpha and the colours of both sides are estimated at a working size. One pass over the soft pixels
of the photo then adds the detail that only the full size shows, and cleans their colours.
"""

from functools import partial

import cv2
import numpy as np

from maskwright.edges.alpha import DEFAULTS, estimate_alpha
from maskwright.edges.mixtures import cholesky, colour_model, gaussian_at, interpolate, whitened
from maskwright.objects import Box
from maskwright.resampling import shrunk
from maskwright.threads import compiled, run_ranges

WORKING_PIXELS = 1_000_000
LENS = 0.7  # the blur of a hard edge, in pixels
NOISE = 3.0  # grey levels: the least deviation of either side's colour
ALPHA_NOISE = 0.08  # the deviation of a soft pixel's alpha
PURE = 0.975  # a side's colour is learnt from pixels that have more of it than this
SIDE_DECAY = 0.1  # the weight of such pixels that are twice as far away
FAINT = 30.0  # grey levels: between colours nearer than this, full-size detail counts for little


def soft_cutout(photo: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the object of a boolean mask as `uint8` (H, W, 4), with straight alpha.

    Pixels whose alpha is 0 or 255 keep the photo's colours exactly.
    """
    rgba = cv2.cvtColor(photo, cv2.COLOR_RGB2RGBA)
    rgba[..., 3] = 0
    box = Box.around(mask)
    if box.area:
        shrinkage = max(1, (box.area / WORKING_PIXELS) ** 0.5)
        box = box.widened(DEFAULTS.strand * shrinkage, mask.shape)
        hard = box.of(mask) * np.uint8(255)
        box.of(rgba)[..., 3] = cv2.GaussianBlur(hard, (0, 0), LENS)
        _soften(box.of(rgba), box.of(photo), hard, shrinkage)
    return rgba


def _soften(rgba: np.ndarray, photo: np.ndarray, mask: np.ndarray, shrinkage: float) -> None:
    shape = [max(1, round(side / shrinkage)) for side in mask.shape]
    small, cover = shrunk(photo, *shape), shrunk(mask, *shape) / np.float32(255)
    prior = cv2.GaussianBlur(cover, (0, 0), LENS / shrinkage**0.3)
    alpha = estimate_alpha(small, prior)
    # Where the photo agrees with the mask, the mask's own edge is the sharper one.
    around = np.ones((3, 3), np.uint8)
    softness = cv2.dilate(np.abs(alpha - prior) / (0.02 + prior * (1 - prior)), around)
    softness = (2 * softness - 1.5).clip(0, 1) if shrinkage > 1 else np.ones_like(alpha)
    is_soft = (np.minimum(alpha, prior) < 0.998) & (np.maximum(alpha, prior) > 0.002)
    cells = np.argwhere(cv2.dilate(is_soft.view(np.uint8), around))
    maps = cv2.merge([alpha, softness, small.astype(np.float32)])
    sides = (_side_colours(small, share) for share in (alpha, 1 - alpha))
    run_ranges(_finish, len(cells), cells, maps, *sides, rgba)


def _side_colours(photo: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Describe a side's nearest pure pixels. Mixed ones serve only if it has none at all."""
    weights = np.maximum((share - PURE) / (1 - PURE), 0) ** 2 + 1e-12 * (share > 0.5)
    return colour_model(photo, weights, 2, SIDE_DECAY)


@partial(compiled, fastmath=True, error_model="numpy")
def _finish(
    start: int,
    stop: int,
    cells: np.ndarray,
    maps: np.ndarray,
    fronts: np.ndarray,
    backs: np.ndarray,
    rgba: np.ndarray,
) -> None:
    """Decide the alpha and the colour of the pixels in each of the working size's `cells`."""
    (rows, columns, _), (height, width, _) = maps.shape, rgba.shape
    small, front, back, total = np.empty(5), np.empty(9), np.empty(9), np.empty(6)
    for cell in range(start, stop):
        row, column = cells[cell, 0], cells[cell, 1]
        for y in range(row * height // rows, (row + 1) * height // rows):
            for x in range(column * width // columns, (column + 1) * width // columns):
                down, across = (y + 0.5) / height * rows, (x + 0.5) / width * columns
                interpolate(maps, down, across, small)
                gaussian_at(fronts, down / 2, across / 2, front)
                gaussian_at(backs, down / 2, across / 2, back)
                detail, contrast = 0.0, FAINT**2
                for c in range(3):
                    detail += (rgba[y, x, c] - small[2 + c]) * (front[c] - back[c])
                    contrast += (front[c] - back[c]) ** 2
                # Detail in a pixel that is nearly pure is texture, and no hair.
                mixed = min(25 * small[0] * (1 - small[0]), 1.0)
                alpha = min(max(small[0] + mixed * detail / contrast, 0.0), 1.0)
                alpha = small[1] * alpha + (1 - small[1]) * rgba[y, x, 3] / 255
                rgba[y, x, 3] = np.uint8(255 * alpha + 0.5)
                if 0 < rgba[y, x, 3] < 255:
                    _remove_background(rgba[y, x], alpha, front, back, total)


@partial(compiled, fastmath=True, error_model="numpy", inline="always")
def _remove_background(
    pixel: np.ndarray, alpha: float, front: np.ndarray, back: np.ndarray, total: np.ndarray
) -> None:
    """Give a soft pixel the object's likeliest colour, under the Gaussians of both sides.

    What their means leave unexplained is put down to the object's texture, the background's, and
    an error in alpha, each by its covariance. `total` is room for the sum of those.
    """
    for k, (i, j) in enumerate(((0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2))):
        front[3 + k] += NOISE**2 * (i == j)
        back[3 + k] += NOISE**2 * (i == j)
        total[k] = alpha**2 * front[3 + k] + (1 - alpha) ** 2 * back[3 + k]
        total[k] += ALPHA_NOISE**2 * (front[i] - back[i]) * (front[j] - back[j])
    factor = cholesky(total[0], total[1], total[2], total[3], total[4], total[5])
    p, q, r = whitened(
        pixel[0] - 128.0 - alpha * front[0] - (1 - alpha) * back[0],
        pixel[1] - 128.0 - alpha * front[1] - (1 - alpha) * back[1],
        pixel[2] - 128.0 - alpha * front[2] - (1 - alpha) * back[2],
        factor,
    )
    for channel, (i, j, k) in enumerate(((3, 4, 5), (4, 6, 7), (5, 7, 8))):
        a, b, c = whitened(front[i], front[j], front[k], factor)
        colour = 128 + front[channel] + alpha * (a * p + b * q + c * r)
        pixel[channel] = np.uint8(min(max(colour, 0.0), 255.0) + 0.5)
