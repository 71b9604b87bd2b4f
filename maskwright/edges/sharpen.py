"""Restoring the thin parts and small gaps that a network's logits only hint at.

Enlarging moves an outline by a few pixels. These two steps come before it, and may also open a hole
or add a part, where the network was in doubt.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from maskwright.resampling import resize, shrunk

LEVELS = 16  # of each channel, in a colour histogram
_SPREAD = np.exp(-((np.subtract.outer(*[np.arange(LEVELS)] * 2) / 0.6) ** 2) / 2)


@dataclass(frozen=True)
class SharpenParameters:
    """`benchmarks/segment.py` and `video.py` measure these.

    Attributes:
        contrast, radius: A logit moves away from the mean within `radius` logits, by this share of
            their difference.
        colour: The weight of a colour's log-likelihood ratio, object against background.
        rare: The least share of either side that is taken to have any one colour.
        sure: The logit from which a pixel shows the colours of its side.
    """

    contrast: float = 0.4
    radius: float = 2.5
    colour: float = 0.3
    rare: float = 1e-4
    sure: float = 1.0


DEFAULTS = SharpenParameters()


def sharpen(logits: np.ndarray, photo: np.ndarray, p: SharpenParameters = DEFAULTS) -> np.ndarray:
    """Return sharper (h, w) logits for the photo that they span."""
    contrast = logits - cv2.GaussianBlur(logits, (0, 0), p.radius)
    return logits + p.contrast * contrast + p.colour * colour_ratio(logits, photo, p)


def colour_ratio(logits: np.ndarray, photo: np.ndarray, p: SharpenParameters) -> np.ndarray:
    """Tell for each logit how much commoner its colours are in the object than around it."""
    height, width = np.minimum(np.multiply(logits.shape, 2), photo.shape[:2]).tolist()
    colours = shrunk(photo, height, width) // (256 // LEVELS) @ LEVELS ** np.arange(3)
    sides = resize(logits, height, width)

    def shares(pixels: np.ndarray) -> np.ndarray:
        counts = np.bincount(colours[pixels], minlength=LEVELS**3).reshape((LEVELS,) * 3)
        for _ in range(3):
            counts = np.moveaxis(counts @ _SPREAD, -1, 0)
        return counts.ravel() / (counts.sum() or 1) + p.rare

    inside, outside = sides > p.sure, sides < -p.sure
    if not (inside.any() and outside.any()):
        return np.zeros_like(logits)
    ratios = np.log(shares(inside) / shares(outside)).astype(np.float32)
    return resize(ratios[colours], *logits.shape)
