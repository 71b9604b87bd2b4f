"""The connected pieces of masks: which are specks, and which the network missed."""

from collections.abc import Sequence

import cv2
import numpy as np

from maskwright.objects import Object
from maskwright.regions import dilated

SURE = 4.0  # a logit
STRAY = 4  # a stray piece lies this many times more on other objects than on its own


def pieces(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a map of the pieces' numbers, from 1, and the area of each number. That of 0 is 0."""
    _, numbers, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    stats[0, cv2.CC_STAT_AREA] = 0
    return numbers, stats[:, cv2.CC_STAT_AREA]


def without_specks(logits: np.ndarray, least: float) -> np.ndarray:
    """Remove each piece and fill each hole whose logits sum to less than `least`.

    So a small piece stays only if the network is sure of it. The largest piece always stays.
    """
    for sign in (1, -1):
        numbers, areas = pieces(sign * logits > 0)
        weak = np.bincount(numbers.ravel(), sign * logits.ravel(), len(areas)) < least
        weak[0] = weak[areas.argmax()] = False
        logits = np.where(weak[numbers], np.float32(-2 * sign), logits)
    return logits


def without_crumbs(mask: np.ndarray, least: float) -> np.ndarray:
    """Remove the pieces and holes of a boolean mask that have fewer than `least` pixels."""
    cleaned = mask.astype(np.uint8)
    outlines, links = cv2.findContours(cleaned, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(outline) for outline in outlines]
    least = min(least, max(areas, default=0))
    for outline, area, link in zip(outlines, areas, links[0] if areas else (), strict=True):
        is_hole = link[3] >= 0
        if area < least and not (is_hole and areas[link[3]] < least):
            cv2.drawContours(cleaned, [outline], 0, int(is_hole), cv2.FILLED)
    return cleaned.view(bool)


def missed(found: np.ndarray, outlined: np.ndarray, width: int, share: float) -> np.ndarray:
    """Return the parts of `found` that `outlined` lacks, if they are thick and large.

    A part counts if it is `width` pixels wide, and has `share` of the area of `found`.
    """
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width | 1,) * 2)
    rest = cv2.morphologyEx((found & ~outlined).view(np.uint8), cv2.MORPH_OPEN, disc)
    numbers, areas = pieces(rest)
    return (areas > share * np.count_nonzero(found))[numbers]


def without_strays(logits: np.ndarray, own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Remove each piece that lies where `others` are due, and hardly in its `own` place."""
    numbers, areas = pieces(logits > 0)
    places = own, dilated(others, 3) & ~own  # with the narrow gaps in the others
    ours, theirs = (np.bincount(numbers[one], minlength=len(areas)) for one in places)
    is_stray = (theirs > STRAY * np.maximum(ours, areas / 16)) & (areas > 0)
    return np.where(is_stray[numbers], -logits, logits)


def contested(logits: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Give each pixel that several objects claim to one of them. Both arrays are (objects, h, w).

    Beyond `SURE`, a larger logit is no better claim, so that the `priors` decide.
    """
    claims = np.where(logits > 0, logits.clip(max=SURE) + priors, -np.inf)
    loses = (logits > 0) & (claims.argmax(axis=0) != np.arange(len(logits))[:, None, None])
    return np.where(loses, -logits, logits)


def exclusive(items: Sequence[Object]) -> list[Object]:
    """Give each pixel one owner. The smaller object keeps it, as it loses more by it."""
    kept: list[Object] = []
    for item in sorted(items, key=lambda item: item.area):
        for other in kept:
            item -= other
        kept.append(item)
    return sorted(kept, key=lambda item: item.id)
