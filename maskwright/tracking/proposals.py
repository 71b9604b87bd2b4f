"""Proposals: the masks that SAM 2.1 gives for clicks and boxes inside what the matcher found."""

from dataclasses import dataclass

import cv2
import numpy as np

from maskwright.models.sam import OBJECT
from maskwright.objects import Box
from maskwright.regions import depth
from maskwright.tracking.crops import Crop
from maskwright.tracking.pieces import pieces
from maskwright.tracking.prompts import box_points

BOXES = 6  # the largest regions get one each
CLICKS_ACROSS = 5  # the most clicks across a region where the network outlines nothing
GOOD_IOU = 0.7  # a click is answered by the smallest mask with this predicted IoU
CLEAN = 0.85  # the quality of a single answer that leaves no doubt
SAME = 0.9  # masks with this IoU are one proposal


@dataclass(frozen=True)
class Proposals:
    """Different masks of one crop."""

    logits: np.ndarray  # (proposals, h, w)
    qualities: np.ndarray  # the predicted IoU times the stability score (Kirillov et al. 2023)
    votes: np.ndarray  # how many of the network's answers were this mask


def propose(crop: Crop, found: np.ndarray, patch: float, most: int) -> Proposals:
    """Prompt with a box around each region of `found`, and with clicks until all are answered.

    Args:
        found: A boolean mask of the size of the crop's logits. It must not be empty.
        patch: The side of the matcher's patches, in the same units.
        most: The most clicks.
    """
    numbers, areas = pieces(found)
    answers = []

    def ask(prompt: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        decoded = crop.sam.decode(crop.embedding, prompt[None])
        answers.append((decoded.logits[0], decoded.ious[0]))
        return answers[-1]

    for number in np.argsort(-areas)[: min(BOXES, np.count_nonzero(areas > 4 * patch**2))]:
        ask(box_points(Box.around(numbers == number), found.shape))
    left = found.astype(np.uint8)
    for click in range(most):
        _, deepest, _, (x, y) = cv2.minMaxLoc(depth(left.view(bool)))
        if click and deepest < patch / 2:
            break
        logits, ious = ask(np.array([[(x + 0.5) / left.shape[1], (y + 0.5) / len(left), OBJECT]]))
        good = logits[ious >= min(GOOD_IOU, ious.max())] > 0
        answer = min(good, key=np.count_nonzero)
        left[answer] = 0
        # A clean answer may have small neighbours. Any other would be given again and again.
        is_clean = _qualities(logits, ious)[0] > CLEAN
        spacing = 0 if is_clean else np.sqrt(areas[numbers[y, x]]) / CLICKS_ACROSS
        cv2.circle(left, (x, y), round(max(patch, spacing)), 0, cv2.FILLED)
    return _distinct(*map(np.concatenate, zip(*answers, strict=True)))


def overlaps(masks: np.ndarray) -> np.ndarray:
    """Return the (N, N) numbers of pixels that (N, h, w) masks share."""
    rows = masks.reshape(len(masks), -1).astype(np.float32)
    return rows @ rows.T


def _distinct(logits: np.ndarray, ious: np.ndarray) -> Proposals:
    shared = overlaps(logits > 0)
    areas = shared.diagonal()
    same = shared > SAME * (areas + areas[:, None] - shared)
    kept: list[int] = []
    for index in np.argsort(-ious, kind="stable"):
        if areas[index] and not same[index, kept].any():
            kept.append(index)
    return Proposals(logits[kept], _qualities(logits[kept], ious[kept]), same[kept].sum(axis=1))


def _qualities(logits: np.ndarray, ious: np.ndarray) -> np.ndarray:
    sure, possible = (np.count_nonzero(logits > level, axis=(1, 2)) for level in (1, -1))
    return ious.clip(0, 1) * sure / possible.clip(1)
