"""Soft alpha for a caller's photo and mask."""

from typing import Any

import numpy as np

from maskwright.arrays import as_labels, as_photo, fill_unscored, fit_labels, opaque_of
from maskwright.edges.matting import soft_cutout


def matte(photo: Any, mask: Any) -> np.ndarray:
    """Turn a hard mask into alpha that is soft at hair and narrow at hard edges.

    Args:
        photo: RGB (H, W, 3), as an array, a tensor or a Pillow image.
        mask: (H, W), or smaller in the photo's proportions. All its objects are taken as one.

    Returns:
        `float32` (H, W) in [0, 1]. `mw.cutout(photo, mask)` also gives clean colours for it.

    >>> photo = np.zeros((20, 30, 3), np.uint8)
    >>> photo[:, :12], photo[:, 12] = 200, 50
    >>> matte(photo, photo[..., 0] > 100)[10, 10:15].astype(float).round(1).tolist()
    [1.0, 1.0, 0.3, 0.0, 0.0]
    """
    return matted(photo, mask)[..., 3] / np.float32(255)


def matted(photo: Any, mask: Any) -> np.ndarray:
    """Return `uint8` RGBA (H, W, 4) for the arguments of `matte`. Transparent pixels stay so."""
    pixels, opaque = as_photo(photo), opaque_of(photo)
    inside = fit_labels(fill_unscored(as_labels(mask)), pixels.shape) > 0
    if opaque is None:
        return soft_cutout(pixels, inside)
    rgba = soft_cutout(pixels, inside & opaque)
    rgba[..., 3] *= opaque
    return rgba
