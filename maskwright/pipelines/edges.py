"""From a cover per patch to a mask whose edge is decided at the photo's full size."""

import cv2
import numpy as np

from maskwright.crf import CrfParameters, dense_crf
from maskwright.edges.guided import follow_edges
from maskwright.matching.views import DETAIL
from maskwright.resampling import halve, resize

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


def enlarge_cover(cover: np.ndarray, photo: np.ndarray) -> np.ndarray:
    """Scale a soft `float32` mask to its photo, deciding the edge anew at each doubling."""
    levels = [photo]
    while min(levels[-1].shape[:2]) >= 8 and levels[-1].size / 3 > 6 * cover.size:
        levels.append(halve(levels[-1]))
    for level in reversed(levels):
        cover = follow_edges(resize(cover, *level.shape[:2]), level, step=2, noise=2 * NOISE)
        if level is not photo:
            cover = (2 * cover - 0.5).clip(0, 1)
    return cover


def enlarge_labels(covers: np.ndarray, labels: list[int], photo: np.ndarray) -> np.ndarray:
    """Return the photo's label map, from a small soft mask for each of `labels`."""
    if len(labels) == 1:
        return (enlarge_cover(covers[0], photo) > 0.5) * np.uint8(labels[0])
    result = np.zeros(photo.shape[:2], np.uint8)
    best, rest = np.zeros(photo.shape[:2], np.float32), np.ones(photo.shape[:2], np.float32)
    for label, cover in zip(labels, covers, strict=True):
        large = enlarge_cover(cover, photo)
        result[large > best] = label
        np.maximum(best, large, out=best)
        rest -= large
    return result * (best > rest)
