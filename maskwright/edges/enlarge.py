"""From a small soft mask to one whose edge is decided at the photo's full size."""

import numpy as np

from maskwright.edges.guided import follow_edges
from maskwright.resampling import halve, resize

NOISE = 10.0  # grey levels


def enlarge_cover(cover: np.ndarray, photo: np.ndarray) -> np.ndarray:
    """Scale a soft `float32` mask to its photo, deciding the edge anew at each doubling."""
    levels = [photo]
    while min(levels[-1].shape[:2]) >= 8 and levels[-1].size / 3 > 6 * cover.size:
        levels.append(halve(levels[-1]))
    for level in reversed(levels):
        cover = follow_edges(resize(cover, *level.shape[:2]), level, step=2, noise=NOISE)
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


def enlarge_mask(logits: np.ndarray, photo: np.ndarray) -> np.ndarray:
    """Return the photo's boolean mask, from one object's small logits."""
    return enlarge_objects(logits[None], photo).view(bool)


def enlarge_objects(logits: np.ndarray, photo: np.ndarray) -> np.ndarray:
    """Return the photo's `uint8` map of objects, counted from 1, from their small logits."""
    return enlarge_labels(0.5 + np.tanh(logits / 2) / 2, [*range(1, len(logits) + 1)], photo)
