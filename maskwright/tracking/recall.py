"""Remembering an object in one crop, and outlining it in another."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from maskwright.metrics import iou
from maskwright.models.sam import NO_PROMPT, Embedding, Memory, Sam
from maskwright.objects import Box
from maskwright.regions import dilated
from maskwright.resampling import resize
from maskwright.tracking.crops import Crop

SURROUNDINGS = 2  # cells around the object that a memory keeps; the rest only costs time
SAME = 0.9  # the IoU above which two outlines show the same thing
NO_POINTER = np.zeros(0, np.float32)


@dataclass(frozen=True, eq=False)
class Outline:
    """One object in a crop, as the network sees it."""

    logits: np.ndarray  # (h, w)
    iou: float  # as the network predicts it
    presence: float  # a logit, below 0 if the object seems hidden
    pointer: np.ndarray


def remember(crop: Crop, mask: np.ndarray, pointer: np.ndarray = NO_POINTER) -> Memory:
    """Remember an object by its soft mask over the crop, which may have any size."""
    memory = crop.sam.memorise(crop.embedding, mask, pointer)
    cells = (memory.covers > 0.02 * memory.covers.max()).reshape(crop.embedding.grid)
    return memory.part(dilated(cells, SURROUNDINGS).ravel())


def remember_scene(crop: Crop, mask: np.ndarray, inner: Box) -> Memory:
    """Remember what lies around a boolean mask, placed as seen from the smaller crop `inner`."""
    soft = resize(mask * np.uint8(255), *crop.logits_shape) / np.float32(255)
    memory = crop.sam.memorise(crop.embedding, soft, NO_POINTER)
    near = dilated((memory.covers > 0.02).reshape(crop.embedding.grid), 1)
    return memory.part(~near.ravel()).moved(crop.box, inner)


def remember_mark(crop: Crop, mask: np.ndarray) -> Memory:
    """Remember a known boolean mask of the crop, with the pointer that the decoder gives it."""
    rows, columns = crop.embedding.logits_shape
    soft = resize(mask * np.uint8(255), 4 * rows, 4 * columns) / np.float32(255)
    hint = 20 * resize(soft, rows, columns) - 10
    decoded = crop.sam.decode(crop.embedding, NO_PROMPT, hint[None])
    return remember(crop, soft, decoded.pointers[0, 0])


def candidates(recalled: Embedding, sam: Sam, prompt: np.ndarray = NO_PROMPT) -> list[Outline]:
    """Return the network's three outlines of a recalled object, the most promising first.

    Each is averaged with the network's single answer, if that is the same thing.
    """
    (single, *logits), ious, pointers, presence = (p[0] for p in sam.decode(recalled, prompt))
    logits = [
        (one + single) / 2 if iou(one > 0, single > 0) > SAME else one.copy() for one in logits
    ]
    outlines = map(Outline, logits, ious[1:].tolist(), repeat(float(presence)), pointers[1:])
    return sorted(outlines, key=lambda outline: -outline.iou)


def recall(crop: Crop, memories: Sequence[tuple[int, Memory]]) -> list[Outline]:
    """Return the candidates for a remembered object. Each memory comes with its age."""
    return candidates(crop.sam.recall(crop.embedding, memories), crop.sam)
