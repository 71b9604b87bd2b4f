"""One photo without its background: the chain finds, SAM 2.1 outlines, and matting finishes."""

from typing import Any

import cv2
import numpy as np
from PIL import Image

from maskwright.arrays import as_photo, opaque_in
from maskwright.errors import InputError
from maskwright.markov.parameters import DEEP
from maskwright.markov.patches import patch_saliency
from maskwright.models.dino import load_backbone
from maskwright.models.sam import load_sam
from maskwright.models.weights import Folder
from maskwright.objects import Box, Colour
from maskwright.pipelines.matte import as_inside, continued, matted, own_alpha
from maskwright.pipelines.saliency import is_flat, working_copy
from maskwright.pipelines.salient import outline_salient
from maskwright.regions import overlap
from maskwright.resampling import resize
from maskwright.rules.background import parse_colour


def cutout(
    photo: Any,
    mask: Any = None,
    *,
    background: str | Colour = "transparent",
    crop: bool = False,
    device: str | None = None,
    weights: Folder = None,
) -> np.ndarray:
    """Remove a photo's background, with soft alpha at hair and no fringe of the old colour.

    Args:
        photo: RGB (H, W, 3), as an array, a tensor or a Pillow image. If it has alpha, the
            result is nowhere more opaque than that.
        mask: The object, as for `matte`. By default, it is what stands out.
        background: A colour to put behind the object, such as "white" or (0, 177, 64).
        crop: Trim the result to the object.
        device: Where the networks run. By default, on a GPU if there is one.
        weights: A folder with their weights, in place of a download.

    Returns:
        `uint8` RGBA (H, W, 4), with straight alpha. Nothing of the old background is left in it.

    >>> photo = np.zeros((20, 30, 3), np.uint8)
    >>> photo[5:15, 10:20] = 200
    >>> cutout(photo, photo[..., 0] > 0, background="red")[10, [0, 15]].tolist()
    [[255, 0, 0, 255], [200, 200, 200, 255]]
    """
    backdrop, pixels, alpha = backdrop_of(background), as_photo(photo), own_alpha(photo)
    if mask is None:
        inside = Finder(device, weights).main_object(pixels, alpha)[0]
    else:
        inside = as_inside(mask, pixels.shape)
    return finished(pixels, inside, alpha, backdrop, crop)


class Finder:
    """The two networks, ready for many photos."""

    def __init__(self, device: str | None = None, weights: Folder = None) -> None:
        self._backbone, self._sam = load_backbone(device, weights), load_sam(device, weights)

    def main_object(self, photo: np.ndarray, alpha: np.ndarray | None) -> tuple[np.ndarray, float]:
        """Return the mask of what stands out, and its IoU with the saliency map as a confidence.

        `alpha` is the photo's own. Whatever colours its transparent pixels hide are ignored, and
        its faint pixels go with the nearest opaque ones.
        """
        opaque = None if alpha is None else opaque_in(alpha)
        if opaque is None:
            return self._salient(photo)
        if opaque[[0, -1]].any() or opaque[:, [0, -1]].any():
            mask, confidence = self._salient(np.where(opaque[..., None], photo, np.uint8(128)))
            return continued(mask, opaque), confidence
        return np.full(opaque.shape, opaque.any()), 1.0  # it is cut out already

    def _salient(self, photo: np.ndarray) -> tuple[np.ndarray, float]:
        small = working_copy(photo)
        if is_flat(small):
            return np.zeros(photo.shape[:2], bool), 0.0
        coarse = patch_saliency(self._backbone.encode(small), small, DEEP)
        mask = outline_salient(photo, coarse, self._sam)
        sampled = cv2.resize(mask.view(np.uint8), small.shape[1::-1]).view(bool)
        return mask, overlap(sampled, resize(coarse, *sampled.shape) > 0.75)


def backdrop_of(background: str | Colour) -> Colour | None:
    """Read a colour as users write it. "transparent" gives `None`."""
    if isinstance(background, str):
        colour = parse_colour(background)
        return (colour[0], colour[1], colour[2]) if colour else None
    if np.shape(background) != (3,) or not all(level in range(256) for level in background):
        raise InputError(f"background: {background!r} is no colour; give three levels, 0 to 255")
    return background


def finished(
    photo: np.ndarray,
    mask: np.ndarray,
    alpha: np.ndarray | None,
    backdrop: Colour | None,
    crop: bool,
) -> np.ndarray:
    """Matte a mask, and return RGBA that is no more opaque than the photo's own `alpha`."""
    rgba = matted(photo, mask, alpha)
    opacity = cv2.extractChannel(rgba, 3)
    if crop and (box := Box.around(opacity)).area:
        rgba, opacity = np.ascontiguousarray(box.of(rgba)), box.of(opacity)
    return cv2.copyTo(rgba, opacity) if backdrop is None else over(rgba, backdrop)


def over(rgba: np.ndarray, colour: Colour) -> np.ndarray:
    """Return a cut-out in front of a plain colour, as opaque RGBA."""
    plain = Image.new("RGBA", rgba.shape[1::-1], tuple(map(int, colour)))
    return np.array(Image.alpha_composite(plain, Image.fromarray(rgba)))
