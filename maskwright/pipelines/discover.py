"""Priors for a photo set that has no marks."""

from typing import TYPE_CHECKING

import numpy as np

from maskwright.errors import InputError
from maskwright.markov.common import common_saliency, sureness
from maskwright.markov.parameters import DEEP
from maskwright.markov.patches import patch_saliency
from maskwright.objects import Progress
from maskwright.pipelines.saliency import is_flat, working_copy
from maskwright.pipelines.salient import outline_salient

if TYPE_CHECKING:
    from maskwright.pipelines.segment import Segmenter

VOTERS = 16  # the photos that choose the object, however large the set
PRIORS = 3


def discover_priors(
    segmenter: "Segmenter", progress: Progress | None = None
) -> dict[int, np.ndarray]:
    """Find the object that is both salient and common, and outline it in the surest photos.

    Returns `{index: label map}` at the working size, with the object as 1. It is empty when no
    photo has anything salient. Unreadable photos are passed over: `Segmenter.run` reports them.
    """
    count = len(segmenter.previews)
    voters = min(count, VOTERS)
    indices, photos, grids, own = [], [], [], []
    for done, share in enumerate(np.array_split(np.arange(count), max(voters, 1))):
        if progress:
            progress("Choosing the object", done, voters)
        for index in share.tolist():  # the first usable photo votes for its share of the set
            try:
                photo = working_copy(segmenter.previews[index])
                if is_flat(photo):
                    continue
                grid = np.asarray(segmenter.features(index), np.float32)
            except InputError:
                continue
            indices.append(index)
            photos.append(photo)
            grids.append(grid)
            own.append(patch_saliency(grid, photo, DEEP))
            break
    priors = {}
    if indices:
        common = common_saliency(grids, own)
        scores = sureness(grids, own, common)
        surest = [voter for voter in np.argsort(-scores)[:PRIORS] if scores[voter] > 0]
        for voter in surest:
            mask = outline_salient(photos[voter], common[voter], segmenter.outliner.sam)
            if mask.any() and not mask.all():
                priors[indices[voter]] = mask.view(np.uint8)
    if progress:
        progress("Choosing the object", voters, voters)
    return priors
