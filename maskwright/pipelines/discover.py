"""Priors for a photo set that has no marks."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import cv2
import numpy as np
from scipy.special import expit, logit

from maskwright.crf import PhotoCrf
from maskwright.errors import InputError
from maskwright.markov.common import common_saliency, sureness
from maskwright.markov.parameters import DEEP
from maskwright.markov.patches import patch_saliency
from maskwright.pipelines.saliency import CRF, is_flat, working_copy
from maskwright.star.colours import colour_cost

if TYPE_CHECKING:
    from maskwright.pipelines.segment import Segmenter

VOTERS = 16  # the photos that choose the object, however large the set
PRIORS = 3
MARGIN = 0.15  # around the object, as a share of its longer side
COLOUR_WEIGHT = 0.7
REFITS = 5  # each sheds more of the background's colour from the object's model


def discover_priors(
    segmenter: "Segmenter", progress: Callable[[str, int, int], None] | None = None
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
        priors = {indices[voter]: outline(photos[voter], common[voter]) for voter in surest}
    if progress:
        progress("Choosing the object", voters, voters)
    return priors


def outline(photo: np.ndarray, coarse: np.ndarray) -> np.ndarray:
    """Turn a map of patches into a mask of pixels, by colour models and the dense CRF.

    The colours matter because patches that merely touch the object are salient too.
    """
    probs = cv2.resize(coarse.astype(np.float32), photo.shape[1::-1])
    mask = (probs > 0.5).view(np.uint8)
    left, top, width, height = cv2.boundingRect(mask)
    patch = np.sqrt(probs.size / coarse.size)
    margin = 1 + int(max(MARGIN * max(width, height), 2 * patch))
    box = np.s_[
        max(0, top - margin) : top + height + margin, max(0, left - margin) : left + width + margin
    ]
    crop = np.ascontiguousarray(photo[box])
    crf, evidence = PhotoCrf(crop), logit(0.05 + 0.9 * probs[box])
    unary = probs[box]
    # The kernel spans the ring of touching patches, however small the object is.
    reach = max(CRF.bilateral_share * np.hypot(*unary.shape), 1.5 * patch)
    settings = replace(CRF, bilateral_weight=4, bilateral_sigma=reach, gaussian_weight=2)
    for refit in [True] * REFITS + [False]:
        inside = crf.solve(0.05 + 0.9 * unary, "mean_field", settings) > 0.5
        if inside.all() or not inside.any():
            break
        mask[box] = inside
        if refit:
            behind, on = (colour_cost(crop, crop[side][::5], 8, 0.02) for side in (~inside, inside))
            unary = expit(evidence + COLOUR_WEIGHT * np.clip(behind - on, -4, 4))
    return mask
