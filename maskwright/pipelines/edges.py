"""From a cover per patch to a mask whose edge is decided at the photo's full size."""

import cv2
import numpy as np

from maskwright.crf import CrfParameters, dense_crf
from maskwright.edges.guided import follow_edges
from maskwright.matching.views import DETAIL

# The guided filter has placed the edge already, so the CRF acts within a patch or so.
# Its smoothing kernel is off, because that wears thin parts away.
CRF = CrfParameters(bilateral_weight=1.5, bilateral_sigma=DETAIL, colour_sigma=8, gaussian_weight=0)
NOISE = 5.0  # grey levels
SHARPENING = 0.8


def sharpen(cover: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """Turn one object's (rows, columns) cover into logits at the size of a view's picture."""
    size = picture.shape[1::-1]
    smooth, blurred = (
        cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC).clip(0, 1)
        for grid in (cover, cv2.GaussianBlur(cover, (0, 0), 1))
    )
    fitted = follow_edges(smooth, picture, step=DETAIL * 3 // 4, noise=NOISE)
    # A thin part never fills half a patch, but it stands out from the patches around it.
    return 5 * (fitted - 0.5 + SHARPENING * (fitted - blurred))


def settle(logits: np.ndarray, picture: np.ndarray) -> np.ndarray:
    """Turn (objects, H, W) logits against the background into the objects' probabilities."""
    odds = np.exp(logits)
    total = 1 + odds.sum(axis=0, keepdims=True)
    if len(odds) == 1:
        return dense_crf(picture, odds / total, parameters=CRF)
    return dense_crf(picture, np.concatenate([1 / total, odds / total]), parameters=CRF)[1:]
