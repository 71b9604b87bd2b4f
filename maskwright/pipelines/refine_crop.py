"""Refine one object on its crop: by the default's cues, or by a CRF on the softened mask."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.special import expit

from maskwright.crf import CrfParameters, dense_crf
from maskwright.edges.enlarge import EnlargeParameters, enlarge_cover, enlarge_logits
from maskwright.models.dino import grid_shape
from maskwright.models.sam import Sam
from maskwright.pipelines.refine_cues import edge_trust, encode, gather
from maskwright.pipelines.refine_weights import kinds_of, object_logits
from maskwright.resampling import resize

WORKING_PIXELS = 512**2  # a larger crop is refined at this size, and its edge then at its own
SETTLING = EnlargeParameters(first=1.0)
PULL = 0.7  # the share of the way to the nearest colour edge
POLISH = 0.002  # of the crop's size: a blur that takes off the teeth that colour leaves


def by_cues(crop: np.ndarray, mask: np.ndarray, sam: Sam) -> np.ndarray:
    """Return the object's probability (H, W) by the default method."""
    small, share = _shrink(crop, mask)
    rough = share > 0.5
    if rough.all() or not rough.any():
        return mask.astype(np.float32)
    cues, traits = gather(small, rough, encode(small, sam), sam)
    kinds = kinds_of(traits)
    logits = object_logits(cues, kinds)
    doubt = 1 - kinds.exact  # both steps would wear the fine detail off a good mask
    logits += PULL * doubt * (enlarge_logits(logits, small, SETTLING) / SETTLING.gain - logits)
    logits = cv2.GaussianBlur(logits, (0, 0), 0.1 + POLISH * doubt * rough.size**0.5)
    return _enlarge(expit(logits), share, crop, mask)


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
