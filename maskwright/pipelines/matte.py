"""Soft alpha for a caller's photo and mask."""

from typing import Any

import numpy as np

from maskwright.arrays import UNSCORED, alpha_of, as_labels, as_photo, fill_unscored, fit_labels
from maskwright.edges.matting import soft_cutout


def matte(photo: Any, mask: Any) -> np.ndarray:
    """Turn a hard mask into alpha that is soft at hair and narrow at hard edges.

    Args:
        photo: RGB (H, W, 3), as an array, a tensor or a Pillow image. If it has alpha, the
            result is nowhere more opaque than that.
        mask: (H, W), or smaller in the photo's proportions. All its objects are taken as one.

    Returns:
        `float32` (H, W) in [0, 1]. `mw.cutout(photo, mask)` also gives clean colours for it.

    >>> photo = np.zeros((20, 30, 3), np.uint8)
    >>> photo[:, :12], photo[:, 12] = 200, 50
    >>> matte(photo, photo[..., 0] > 100)[10, 10:15].astype(float).round(1).tolist()
    [1.0, 1.0, 0.3, 0.0, 0.0]
    """
    pixels = as_photo(photo)
    return matted(pixels, as_inside(mask, pixels.shape), own_alpha(photo))[..., 3] / np.float32(255)


def matted(photo: np.ndarray, mask: np.ndarray, alpha: np.ndarray | None) -> np.ndarray:
    """Return a mask's object as RGBA that is no more opaque than the photo's own `alpha`.

    An edge that the photo's alpha draws stays as it is: what lies behind it is no background.
    """
    if alpha is None:
        return soft_cutout(photo, mask)
    rgba = soft_cutout(photo, continued(mask, alpha > 0))
    np.minimum(rgba[..., 3], alpha, out=rgba[..., 3])
    return rgba


def continued(mask: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Give each pixel of a mask that is not `known` the value of the nearest one that is."""
    return fill_unscored(np.where(known, mask, np.uint8(UNSCORED))) == 1


def own_alpha(photo: Any) -> np.ndarray | None:
    """Return the `uint8` alpha of a caller's photo, or `None` if it has none."""
    alpha = alpha_of(photo)
    if alpha is None or alpha.dtype == np.uint8:
        return alpha
    top = float(alpha.max())
    is_sensor_depth = top in (2**10 - 1, 2**12 - 1, 2**14 - 1)
    full = top if is_sensor_depth else 1 if top < 2 else 255 if top < 256 else 2**16 - 1
    return np.rint(np.clip(alpha * np.float32(255 / full), 0, 255)).astype(np.uint8)


def as_inside(mask: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return all the objects of a caller's mask as one boolean mask of the photo's `shape`."""
    return fit_labels(fill_unscored(as_labels(mask)), shape) > 0
