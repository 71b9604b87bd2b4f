"""From a hard mask to soft alpha."""

import cv2
import numpy as np


def soft_cutout(photo: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return the object as `uint8` (H, W, 4), with a soft edge and straight alpha."""
    return np.dstack([photo, cv2.GaussianBlur(mask * np.uint8(255), (0, 0), 1)])
