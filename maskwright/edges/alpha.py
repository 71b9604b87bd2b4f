"""Alpha from a hard mask, for a picture of up to about a megapixel.

No trimap says how wide the soft band is. Bands of three widths each explain every pixel near the
outline as a mixture of two colours, and each counts as far as its explanation fits. A pixel then
leaves the mask's value only by what exceeds a doubt, which grows with its distance from the outline
and is small where its neighbours leave too. So hair gets a wide band, and a hard edge a narrow one.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from maskwright.edges.laplacian import smooth_along_colours
from maskwright.edges.mixtures import unmix


@dataclass(frozen=True)
class MatteParameters:
    """`benchmarks/matting.py` measures these. Lengths are in pixels, and colours in grey levels.

    Attributes:
        reach: How far from the outline a pixel may be soft.
        bands: For each band, its half width, the cell in which it gathers colours, and its weight.
        noise: The least deviation of a colour.
        contrast: The squared contrast, in variances, at which a band has the weight given for it.
        firmness: The pull of the mixtures against the matting Laplacian.
        doubt: The change of alpha that is put down to noise, one pixel from the outline.
        hair: The mean change around a pixel that halves its doubt.
    """

    reach: int = 20
    bands: tuple[tuple[float, int, float], ...] = ((1.2, 2, 2.0), (4, 4, 0.5), (12, 8, 1.0))
    noise: float = 3.0
    contrast: float = 150.0
    firmness: float = 1.0
    doubt: float = 0.07
    hair: float = 0.03


DEFAULTS = MatteParameters()
LAPLACIAN_NOISE = 0.35
OPACITY = 1.03  # an object's rim is seldom quite the colour of its inside


def estimate_alpha(
    photo: np.ndarray, prior: np.ndarray, parameters: MatteParameters = DEFAULTS
) -> np.ndarray:
    """Return `float32` alpha (H, W). `prior` is the mask, with an edge as soft as a sharp lens's."""
    p, mask = parameters, prior > 0.5
    inner, outer = (cv2.distanceTransform(m.view(np.uint8), cv2.DIST_L2, 5) for m in (mask, ~mask))
    distances = inner + outer - 0.5
    band = np.flatnonzero(distances < p.reach)
    if not len(band):
        return prior
    distance, given = distances.flat[band], prior.flat[band]

    total, certainty = given.copy(), np.ones_like(given)
    for width, cell, weight in p.bands:
        front, back = inner > width + 0.5, outer > width + 0.5
        if front.any() and back.any():
            mixture = unmix(photo, front, back, band, given, cell, p.noise)
            trust = weight * (distance * mixture.contrast / p.contrast) ** 1.3 / (1 + mixture.misfit)
            total += trust * mixture.alpha
            certainty += trust
    target = prior.copy()
    target.flat[band] = OPACITY * total / certainty
    soft = band[np.abs(target.flat[band].clip(0, 1) - mask.flat[band]) > 0.02]
    change = smooth_along_colours(photo, target, soft, p.firmness, LAPLACIAN_NOISE).clip(0, 1) - prior

    around = cv2.blur(np.abs(change), (15, 15)).flat[band]
    doubt = p.doubt * distance / certainty**0.4 / (1 + around / p.hair)
    alpha = prior.copy()
    alpha.flat[band] += change.flat[band] - change.flat[band].clip(-doubt, doubt)
    return alpha
