"""Refine one object on its crop: by the default's cues, or by a CRF on the softened mask."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.special import expit

from maskwright.crf import CrfParameters, dense_crf
from maskwright.edges.enlarge import EnlargeParameters, enlarge_cover, enlarge_logits
from maskwright.models.dino import Backbone, grid_shape
from maskwright.models.sam import Sam
from maskwright.pipelines.refine_cues import BLOCKS, edge_trust, find_cues, object_logits
from maskwright.resampling import resize

WORKING_PIXELS = 512**2  # a larger crop is refined at this size, and its edge then at its own
PATCHES = 1200
PATCH_PIXELS = 9  # a patch covers at least this many pixels, so small objects are quick
SETTLING = EnlargeParameters(first=1.0)


def by_cues(crop: np.ndarray, mask: np.ndarray, backbone: Backbone, sam: Sam) -> np.ndarray:
    """Return the object's probability (H, W) by the default method."""
    small, share = _shrink(crop, mask)
    rough = share > 0.5
    if rough.all() or not rough.any():
        return mask.astype(np.float32)
    trust = edge_trust(small, rough)
    logits = object_logits(find_cues(small, rough, encode(small, backbone), trust, sam))
    pull = min(1.4 - 2 * trust, 1)  # colour would wear the fine detail off a good mask
    if pull > 0:
        logits += pull * (enlarge_logits(logits, small, SETTLING) / SETTLING.gain - logits)
    return _enlarge(expit(logits), share, crop, mask)


def encode(crop: np.ndarray, backbone: Backbone) -> np.ndarray:
    """Return the features of a crop of working size."""
    patches = int(np.clip(crop.shape[0] * crop.shape[1] // PATCH_PIXELS, 16, PATCHES))
    return backbone.encode(crop, patches, BLOCKS)


def by_crf(
    crop: np.ndarray, mask: np.ndarray, solver: str, parameters: CrfParameters | None
) -> np.ndarray:
    """Return the object's probability (H, W) by a CRF whose unary is the blurred mask.

    The kernel widths of `parameters` are in the crop's own pixels.
    """
    small, share = _shrink(crop, mask)
    size, scale = share.size**0.5, (share.size / mask.size) ** 0.5
    if parameters is None:
        parameters = CrfParameters(
            bilateral_weight=5,
            bilateral_sigma=max(2, 0.08 * size),
            colour_sigma=8,
            gaussian_weight=1,
            gaussian_sigma=2,
        )
    else:
        wide, narrow = (sigma * scale for sigma in parameters.sigmas(*mask.shape))
        parameters = replace(parameters, bilateral_sigma=wide, gaussian_sigma=max(1, narrow))
    # Half of the sharp mask stays, so that thin parts outlast the blur.
    soft = (share + cv2.GaussianBlur(share, (0, 0), max(1, 0.03 * size))) / 2
    refined = dense_crf(small, 0.05 + 0.9 * soft, solver, parameters)
    return _enlarge(refined, share, crop, mask)


def _shrink(crop: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the crop at working size, and the mask's share of each of its pixels."""
    if mask.size <= WORKING_PIXELS:
        return crop, mask.astype(np.float32)
    shape = grid_shape(mask.shape[0], mask.shape[1], WORKING_PIXELS)
    return resize(crop, *shape), resize(mask * np.uint8(255), *shape) / np.float32(255)


def _enlarge(
    refined: np.ndarray, share: np.ndarray, crop: np.ndarray, mask: np.ndarray
) -> np.ndarray:
    """Decide the edge at the crop's size. A mask that is good there keeps its finest detail."""
    if refined.shape == mask.shape:
        return refined
    large = enlarge_cover(refined, crop)
    if edge_trust(crop, mask) > edge_trust(crop, large > 0.5):
        moved = ((refined > 0.5) != (share > 0.5)) & (np.abs(refined - share) > 0.75)
        moved = cv2.dilate(moved.view(np.uint8), np.ones((3, 3), np.uint8))
        moved = cv2.resize(moved, mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        np.copyto(large, mask, where=moved == 0)
    return large
