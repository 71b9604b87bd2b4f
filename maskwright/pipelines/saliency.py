"""The saliency map of one photo."""

from typing import Any

import numpy as np

from maskwright.arrays import as_photo, opaque_of
from maskwright.crf import CrfParameters, dense_crf
from maskwright.edges.bilateral import enlarge_map
from maskwright.markov.layers import colour_saliency, spread_over_layers
from maskwright.markov.parameters import Features, choose_parameters
from maskwright.markov.patches import patch_saliency
from maskwright.markov.superpixels import to_lab
from maskwright.models.dino import load_backbone
from maskwright.models.weights import Folder
from maskwright.resampling import shrunk

WORKING_PIXELS = 300_000
FLAT_RANGE = 3  # grey levels; what compression leaves on one flat colour
CRF = CrfParameters(
    bilateral_weight=3,
    bilateral_share=0.06,
    colour_sigma=8,
    gaussian_weight=1,
    gaussian_sigma=2,
    iterations=5,
)


def saliency(
    photo: Any,
    features: Features = "deep",
    *,
    device: str | None = None,
    weights: Folder = None,
    **changes: Any,
) -> np.ndarray:
    """Return how much each pixel belongs to the photo's main object, by an absorbing Markov chain.

    Args:
        photo: RGB (H, W, 3), as an array, a tensor or a Pillow image.
        features: "deep" for DINOv2, or "lab" for the colour method of Jiang et al. (2018), which
            needs no weights.
        device: where DINOv2 runs; by default on a GPU if there is one.
        weights: a folder that holds DINOv2's weights, in place of the download.
        changes: fields of `maskwright.markov.parameters.SaliencyParameters`.

    Returns:
        `float32` (H, W) in [0, 1]. A photo of one flat colour gives zeros.

    >>> photo = np.zeros((60, 80, 3), np.uint8)
    >>> photo[20:40, 30:50] = 200
    >>> bool(saliency(photo, "lab")[30, 40] > 0.9)
    True
    """
    parameters = choose_parameters(features, **changes)
    photo, opaque = as_photo(photo), opaque_of(photo)
    small = working_copy(photo)
    if is_flat(small):
        return np.zeros(photo.shape[:2], np.float32)
    if features == "lab":
        found = colour_saliency(to_lab(small), parameters)
    else:
        grid = load_backbone(device, weights).encode(small)
        coarse = patch_saliency(grid, small, parameters)
        found = spread_over_layers(coarse, to_lab(small), parameters)
    if parameters.sharpen:
        sharp = dense_crf(small, found, "mean_field", CRF)
        found = sharp if sharp.max() > 0.5 else found  # the CRF may erase a small object
    found = found if small is photo else enlarge_map(found, small, photo)
    return found if opaque is None else found * opaque


def working_copy(photo: np.ndarray) -> np.ndarray:
    """Return the photo, or a copy of about `WORKING_PIXELS` if it has more."""
    scale = (WORKING_PIXELS / (photo.shape[0] * photo.shape[1])) ** 0.5
    if scale >= 1:
        return photo
    return shrunk(photo, *(max(1, round(side * scale)) for side in photo.shape[:2]))


def is_flat(photo: np.ndarray) -> bool:
    """Tell whether a photo is of one colour. The chain would find a bump in its centre."""
    return all(np.ptp(photo[..., channel]) <= FLAT_RANGE for channel in range(3))
