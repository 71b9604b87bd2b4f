"""Proposals: the masks that SAM 2.1 gives for clicks and boxes inside what the matcher found."""

from dataclasses import dataclass

import cv2
import numpy as np

from maskwright.models.sam import OBJECT
from maskwright.objects import Box
from maskwright.regions import depth
from maskwright.tracking.crops import Crop
from maskwright.tracking.pieces import pieces, without_crumbs
from maskwright.tracking.prompts import box_points

BOXES = 6  # the most regions, and the most lobes, that get a box as a prompt
CLICKS_ACROSS = 5  # the most clicks across a region where the network outlines nothing
GOOD_IOU = 0.7  # a click is answered by the smallest mask with this predicted IoU
CLEAN = 0.85  # the quality of a single answer that leaves no doubt
NECK = 0.65  # a neck has at most this share of the thickness of its mask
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
    first = _distinct(answers)
    boxes = [box for logits in first.logits[first.qualities > CLEAN] for box in lobes(logits > 0)]
    for box in sorted(boxes, key=lambda box: -box.area)[:BOXES]:
        ask(box_points(box, found.shape))
    return _distinct(answers) if boxes else first


def lobes(mask: np.ndarray) -> list[Box]:
    """Return a box for each lobe of a mask that has necks, or none if it has one lobe.

    The network joins objects that touch and look the same, unless a box tells it which is meant.
    """
    depths = depth(without_crumbs(mask, 0.02 * np.count_nonzero(mask)))
    level = NECK * float(depths.max())
    numbers, areas = pieces(depths > level)
    boxes = [Box.around(numbers == n).widened(level, mask.shape) for n in range(1, len(areas))]
    return boxes if len(boxes) > 1 else []


def overlaps(masks: np.ndarray) -> np.ndarray:
    """Return the (N, N) numbers of pixels that (N, h, w) masks share."""
    rows = masks.reshape(len(masks), -1).astype(np.float32)
    return rows @ rows.T


def _distinct(answers: list[tuple[np.ndarray, np.ndarray]]) -> Proposals:
    logits, ious = map(np.concatenate, zip(*answers, strict=True))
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
