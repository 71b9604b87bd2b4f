"""Twins: things that look just like a marked object, and that its mark calls background."""

import cv2
import numpy as np

from maskwright.matching.parameters import MatchParameters
from maskwright.matching.views import DETAIL, View
from maskwright.objects import Box, Object
from maskwright.resampling import resize

_PATCH = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (DETAIL + 1,) * 2)


def has_twin(view: View, cover: np.ndarray, p: MatchParameters) -> bool:
    """Tell whether a marked view has a twin, beyond the patches that touch the object."""
    near = cv2.dilate((cover > 0.05).view(np.uint8), np.ones((3, 3), np.uint8))
    own, others = view.embeddings(cover.ravel() > 0.5), view.embeddings(near.ravel() == 0)
    similar = (others @ own.T).max(axis=1, initial=0) > p.twin_similarity
    return bool(similar.sum() > p.twin_share * len(own))


def without_twin(item: Object, cover: np.ndarray, box: Box) -> Object:
    """Remove the parts of an outlined object that are a patch thick, and outside its cover.

    The outliner takes a twin for the object, where the regression has learnt the difference.
    The cover spans `box`. Thin parts stay, since the patches miss those.
    """
    shape = DETAIL * np.array(cover.shape)
    found = resize(cover.astype(np.float32), *shape) > 0.5
    mask = resize(item.mask_in(box) * np.uint8(255), *shape) > 127
    twin = cv2.morphologyEx((mask & ~found).view(np.uint8), cv2.MORPH_OPEN, _PATCH)
    if not twin.any():
        return item
    twin = cv2.dilate(twin, _PATCH).view(bool) & ~found
    _, pieces = cv2.connectedComponents((mask & ~twin).view(np.uint8))
    twin |= mask & ~np.isin(pieces, pieces[found & mask])  # such as the twin's legs
    kept = mask & ~twin
    nearest = [
        cv2.distanceTransform((~part).view(np.uint8), cv2.DIST_L2, 3) for part in (kept, twin)
    ]
    return item - item.with_mask(resize(nearest[0] - nearest[1], *box.shape) > 0, box)
