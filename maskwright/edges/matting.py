"""From a hard mask to a cut-out with soft alpha and clean colours, at any size.

Alpha and the colours of both sides are estimated at a working size. One pass over the soft pixels
of the photo then adds the detail that only the full size shows, and cleans their colours.
"""

from functools import partial

import cv2
import numpy as np

from maskwright.edges.alpha import DEFAULTS, estimate_alpha
from maskwright.edges.mixtures import interpolate, nearby_means
from maskwright.objects import Box
from maskwright.resampling import shrunk
from maskwright.threads import compiled, run_ranges

WORKING_PIXELS = 1_000_000
LENS = 0.7  # the blur of a hard edge, in pixels
NOISE = 12.0  # grey levels: the least deviation of either side's colour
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
    colours = small.astype(np.float32)
    maps = cv2.merge([alpha, softness, colours])
    run_ranges(_finish, len(cells), cells, maps, side_colours(colours, alpha), rgba)


def side_colours(colours: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Describe the nearest pure pixels of the object and of the background, at half the size.

    Returns (h, w, 8): the object's mean colour and its variance, then the background's.
    """
    height, width = ((side + 1) // 2 for side in alpha.shape)
    terms = cv2.merge([np.ones_like(alpha), colours, np.einsum("...c,...c", colours, colours)])
    sides = []
    for share in (alpha, 1 - alpha):
        weight = np.maximum(8 * share - 7, 0) ** 2 + 1e-4 * share * share
        means = nearby_means(cv2.resize(terms * weight[..., None], (width, height)))
        means[..., 3] += NOISE**2 - np.einsum("...c,...c", means[..., :3], means[..., :3])
        sides.append(means)
    return np.concatenate(sides, axis=2)


@partial(compiled, fastmath=True, error_model="numpy")
def _finish(
    start: int, stop: int, cells: np.ndarray, maps: np.ndarray, sides: np.ndarray, rgba: np.ndarray
) -> None:
    """Decide the alpha and the colour of the pixels in each of the working size's `cells`."""
    (rows, columns, _), (height, width, _) = maps.shape, rgba.shape
    small, side = np.empty(5), np.empty(8)
    for cell in range(start, stop):
        row, column = cells[cell, 0], cells[cell, 1]
        for y in range(row * height // rows, (row + 1) * height // rows):
            for x in range(column * width // columns, (column + 1) * width // columns):
                down, across = (y + 0.5) / height, (x + 0.5) / width
                interpolate(maps, down * rows, across * columns, small)
                interpolate(sides, down * sides.shape[0], across * sides.shape[1], side)
                detail, contrast = 0.0, FAINT**2
                for c in range(3):
                    detail += (rgba[y, x, c] - small[2 + c]) * (side[c] - side[4 + c])
                    contrast += (side[c] - side[4 + c]) ** 2
                # Detail in a pixel that is nearly pure is texture, and no hair.
                mixed = min(25 * small[0] * (1 - small[0]), 1.0)
                alpha = min(max(small[0] + mixed * detail / contrast, 0.0), 1.0)
                alpha = small[1] * alpha + (1 - small[1]) * rgba[y, x, 3] / 255
                rgba[y, x, 3] = np.uint8(255 * alpha + 0.5)
                if 0 < rgba[y, x, 3] < 255:
                    # What the two smooth colours leave unexplained is shared by their variances.
                    share = alpha * side[3] / (alpha**2 * side[3] + (1 - alpha) ** 2 * side[7])
                    for c in range(3):
                        rest = rgba[y, x, c] - alpha * side[c] - (1 - alpha) * side[4 + c]
                        rgba[y, x, c] = np.uint8(min(max(side[c] + share * rest, 0.0), 255.0) + 0.5)
