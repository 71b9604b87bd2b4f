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
    pixels, opaque = as_photo(photo), opaque_of(photo)
    visible = True if opaque is None else opaque
    rgba = soft_cutout(pixels, as_inside(mask, pixels.shape) & visible)
    return rgba[..., 3] * visible / np.float32(255)


def as_inside(mask: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Return all the objects of a caller's mask as one boolean mask of the photo's `shape`."""
    return fit_labels(fill_unscored(as_labels(mask)), shape) > 0
