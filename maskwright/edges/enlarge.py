"""From small logits to a mask whose edge is decided at the photo's full size.

The logits are doubled in size until they fit the photo. After each doubling, the pixels near the
outline add what their colour says. Where object and background look alike, colour says nothing and
the outline stays smooth. Time goes with the outline's length, apart from a few plain passes.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from maskwright.edges.evidence import colour_evidence, share_among_alike
from maskwright.resampling import halve


@dataclass(frozen=True)
class EnlargeParameters:
    """`benchmarks/captures.py` and `segment.py` measure these. Colours are in grey levels.

    Attributes:
        gain: The logits are multiplied by this before each size.
        limit: Their largest magnitude between sizes, so that colour can still overrule them.
        reach: How far the outline may move at one size, in its pixels.
        first, middle, last: The weight of colour at the first size, between, and at the photo's.
        likeness: The colour difference within which a neighbour counts as a match.
        noise: Colour differences under this are not trusted.
        smoothing: The colour difference within which neighbours share their logits.
    """

    gain: float = 1.8
    limit: float = 3.0
    reach: int = 3
    first: float = 0.7
    middle: float = 1.3
    last: float = 1.8
    likeness: float = 4.0
    noise: float = 3.2
    smoothing: float = 24.0


DEFAULTS = EnlargeParameters()
POLISH = 0.8  # pixels: a last blur, which takes off the teeth that a cluttered background leaves
COVER_SLOPE = 6  # the logits of a cover run from -3 to 3


def enlarge_logits(
    logits: np.ndarray, photo: np.ndarray, parameters: EnlargeParameters = DEFAULTS
) -> np.ndarray:
    """Return `float32` logits (H, W) for a photo, from (h, w) logits that span it."""
    p, sizes = parameters, [np.ascontiguousarray(photo)]
    while min(sizes[-1].shape[:2]) >= 8 and sizes[-1].size / 3 > 6 * logits.size:
        sizes.append(halve(sizes[-1]))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * p.reach + 1,) * 2)
    logits = logits.astype(np.float32) * p.gain
    for picture in reversed(sizes):
        is_first, is_last = picture is sizes[-1], picture is sizes[0]
        method = cv2.INTER_CUBIC if is_first else cv2.INTER_LINEAR
        logits = cv2.resize(logits, picture.shape[1::-1], interpolation=method)
        near = cv2.morphologyEx((logits > 0).view(np.uint8), cv2.MORPH_GRADIENT, disc)
        band = np.flatnonzero(near.view(bool))
        weight = p.first if is_first else p.last if is_last else p.middle
        logits.flat[band] += weight * colour_evidence(band, logits, picture, p.likeness, p.noise)
        logits.flat[band] = share_among_alike(band, logits, picture, p.smoothing)
        if not is_last:
            logits = cv2.GaussianBlur((logits * p.gain).clip(-p.limit, p.limit), (3, 3), 0.7)
    return logits


def enlarge_mask(logits: np.ndarray, photo: np.ndarray) -> np.ndarray:
    """Return the photo's boolean mask, from one object's small logits."""
    large = enlarge_logits(logits, photo)
    levels = cv2.addWeighted(large, 32, large, 0, 127.5, dtype=cv2.CV_8U)  # logits from -4 to 4
    return cv2.GaussianBlur(levels, (5, 5), POLISH) > 127


def enlarge_objects(logits: np.ndarray, photo: np.ndarray) -> np.ndarray:
    """Return the photo's `uint8` map of objects, counted from 1, from their small logits.

    The objects meet the background as one, so that no gap opens between two that touch.
    """
    if len(logits) == 1:
        return enlarge_mask(logits[0], photo).view(np.uint8)
    second, top = np.sort(logits, axis=0)[-2:]
    result = np.zeros(photo.shape[:2], np.uint8)
    best = np.full(photo.shape[:2], -np.inf, np.float32)
    for number, own in enumerate(logits, 1):
        lead = enlarge_logits((own - np.where(own == top, second, top)) / 2, photo)
        result[lead > best] = number
        np.maximum(best, lead, out=best)
    # Where two objects meet, neither may be likelier than not, though together they are.
    together = 2 * np.arctanh((1 + np.tanh(top / 2) + np.tanh(second / 2)).clip(-0.9999, 0.9999))
    return result * enlarge_mask(together, photo)


def enlarge_cover(cover: np.ndarray, photo: np.ndarray) -> np.ndarray:
    """Scale a soft mask, from 0 to 1, to its photo."""
    return (enlarge_logits(COVER_SLOPE * (cover - 0.5), photo) / COVER_SLOPE + 0.5).clip(0, 1)


def enlarge_labels(covers: np.ndarray, labels: list[int], photo: np.ndarray) -> np.ndarray:
    """Return the photo's label map, from a small soft mask for each of `labels`."""
    numbers = enlarge_objects(COVER_SLOPE * (covers - 0.5), photo)
    return cv2.LUT(numbers, np.pad(np.array(labels, np.uint8), (1, 255 - len(labels))))
