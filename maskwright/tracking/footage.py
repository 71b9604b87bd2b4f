"""Telling frames of a video from separate photos, and one shot from the next."""

from collections.abc import Sequence

import cv2
import numpy as np

from maskwright.resampling import resize

SIDE = 96  # of a thumbnail
PAIRS = 9  # of neighbours, that decide about a whole folder
NEXT_FRAME = 0.65  # the correlation that most neighbouring frames of a video exceed
ORDERED = 0.7  # the most that neighbouring frames differ, as a share of how distant ones do
SAME_SHOT = 0.3  # a lower correlation is a cut


def thumbnail(photo: np.ndarray) -> np.ndarray:
    """Return a photo's detail as a small grey picture, without its broad shading."""
    stride = max(min(photo.shape[:2]) // (4 * SIDE), 1)
    grey = cv2.cvtColor(resize(photo[::stride, ::stride], SIDE, SIDE), cv2.COLOR_RGB2GRAY)
    values = grey.astype(np.float32)
    return cv2.GaussianBlur(values, (0, 0), 1) - cv2.GaussianBlur(values, (0, 0), 8)


def continuity(one: np.ndarray, other: np.ndarray) -> float:
    """Return the correlation of two thumbnails, at the best shift of up to a tenth of a side."""
    reach = SIDE // 10
    inner = one[reach:-reach, reach:-reach]
    return float(cv2.matchTemplate(other, inner, cv2.TM_CCOEFF_NORMED).max())


def is_footage(photos: Sequence[np.ndarray]) -> bool:
    """Tell whether photos, in their order, are frames of a video.

    Neighbours must be alike, and more so than distant photos. Separate photos from a fixed camera
    are alike too, but in any order.
    """
    if (count := len(photos)) < 3:
        return False
    near, far = [], []
    for index in np.unique(np.linspace(1, count - 1, PAIRS).astype(int)).tolist():
        before, own, distant = (photos[i] for i in (index - 1, index, (index + count // 2) % count))
        small = thumbnail(own)
        near.append(before.shape == own.shape and continuity(thumbnail(before), small))
        far.append(continuity(thumbnail(distant), small))
        if sum(score < NEXT_FRAME for score in near) > PAIRS // 2:
            return False
    change, distant_change = 1 - np.median(near), 1 - np.median(far)
    return bool(change < 1 - NEXT_FRAME and change < ORDERED * distant_change)
