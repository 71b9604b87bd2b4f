"""Changing the size of photos, maps and label maps."""

import cv2
import numpy as np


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
