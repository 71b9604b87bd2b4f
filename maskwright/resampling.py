"""Changing the size of photos, maps and label maps."""

from collections.abc import Sequence

import cv2
import numpy as np

from maskwright.objects import Box


def resize(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Resample an image, averaging when it shrinks."""
    shrinks = height * width < image.shape[0] * image.shape[1]
    method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method)


def halve(image: np.ndarray) -> np.ndarray:
    """Shrink to half. Bilinear sampling averages 2×2 pixels here, and is quick at odd sizes too."""
    return cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))


def shrink(image: np.ndarray, side: int) -> np.ndarray:
    """Scale an image down until its longer side is at most `side`."""
    scale = side / max(image.shape[:2])
    while scale <= 0.5 and min(image.shape[:2]) > 1:  # halving is much quicker than averaging
        image = halve(image)
        scale = side / max(image.shape[:2])
    if scale >= 1:
        return image
    return resize(image, *(max(1, round(length * scale)) for length in image.shape[:2]))


def shrunk(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Halve while that is possible, which is several times as quick as averaging at once."""
    while image.shape[0] >= 2 * height and image.shape[1] >= 2 * width:
        image = halve(image)
    return resize(image, height, width)


def grid_transform(old: Sequence[int], source: Box, target: Box, new: Sequence[int]) -> np.ndarray:
    """Return the (2, 3) matrix that takes x and y in a `new` grid to those in an `old` one.

    The old grid spans `source` and the new one `target`. Both are given as rows and columns.
    """
    scale = np.divide(old, source.shape)[::-1]
    step = np.divide(target.shape, new)[::-1] * scale
    corner = np.subtract(target[:2], source[:2]) * scale + step / 2 - 0.5
    return np.c_[np.diag(step), corner]
