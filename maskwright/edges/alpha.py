"""Alpha from a hard mask, for a picture of up to about a megapixel.

No trimap says how wide the soft band is. Bands of four widths each explain every pixel near the
outline as a mixture of two colours, and each counts as far as its explanation fits. A pixel then
leaves the mask's value only by what exceeds a doubt, which grows with its distance from the outline
and is small where its neighbours leave too. So hair gets a wide band, and a hard edge a narrow one.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from maskwright.edges.laplacian import smooth_along_colours
from maskwright.edges.mixtures import unmix
from maskwright.regions import dilated, touching


@dataclass(frozen=True)
class MatteParameters:
    """`benchmarks/matting.py` measures these. Lengths are in pixels, and colours in grey levels.

    Attributes:
        reach: How far from the outline a pixel may be soft.
        strand: How far it may be, where a hair has been followed to the end of that reach.
        bands: For each band, its half width, the cell in which it gathers colours, and its weight.
        wide_band: The same for a band that spans a mass of hair. It counts only where the pure
            pixels of both sides are near, as those far away say nothing about a hole or a twig.
        found_band: The cell and weight of a last band: the pixels that the others found soft.
        noise: The least deviation of a colour.
        contrast: The squared contrast, in variances, at which a band has the weight given for it.
        firmness: The pull of the mixtures against the matting Laplacian.
        doubt: The change of alpha that is put down to noise, one pixel from the outline.
        hair: The mean change around a pixel that halves its doubt.
        clutter: Further doubt for each pixel of distance from the outline. Among shelves or twigs,
            lines of the object's colour are seldom its hairs, and its stripes are seldom gaps.
        plain: The squared contrast with the wider background at which that doubt falls to 1/e.
        fringe: That contrast leaves out the pixels this near the outline, or hair would be clutter.
        span: The distance between the wide band's two sides at which its weight is halved.
        distinct: The squared contrast at which the wide band has a quarter of its weight.
    """

    reach: int = 20
    strand: int = 100
    bands: tuple[tuple[float, int, float], ...] = ((1.2, 2, 3.5), (4, 4, 1.2), (12, 8, 1.2))
    wide_band: tuple[float, int, float] = (30, 16, 0.7)
    found_band: tuple[int, float] = (4, 2.5)
    noise: float = 3.0
    contrast: float = 150.0
    firmness: float = 0.6
    doubt: float = 0.07
    hair: float = 0.03
    clutter: float = 0.25
    plain: float = 12.0
    fringe: float = 8.0
    span: float = 80.0
    distinct: float = 30.0


DEFAULTS = MatteParameters()
LAPLACIAN_NOISE = 0.35
OPACITY = 1.015  # an object's rim is seldom quite the colour of its inside
FAINTEST = 0.08  # the least alpha that joins a hair to its object
_WIDE_CELL = 24
_AROUND = np.ones((3, 3), np.uint8)


def estimate_alpha(
    photo: np.ndarray, prior: np.ndarray, parameters: MatteParameters = DEFAULTS
) -> np.ndarray:
    """Return `float32` alpha (H, W). `prior` is the mask, blurred as by a sharp lens."""
    p, mask = parameters, prior > 0.5
    if mask.all() or not mask.any():
        return prior
    inner, outer = _distance_to(~mask), _distance_to(mask)
    near = inner + outer < p.reach
    alpha = _attached(_in_band(photo, prior, inner, outer, near, p), prior)
    tips = (alpha > 0.2) & (outer > p.reach - 2)
    if not tips.any():
        return alpha
    beyond = _distance_to(tips) < p.strand - p.reach
    return _attached(_in_band(photo, prior, inner, outer, near | (beyond & ~mask), p), prior)


def _distance_to(region: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 5).clip(max=1e4)


def _attached(alpha: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Undo wisps that do not touch the object, and holes that do not touch the background."""
    for share, given in ((alpha, prior), (1 - alpha, 1 - prior)):
        held = dilated(touching(share > FAINTEST, given > FAINTEST), 2)
        alpha = np.where(held, alpha, prior)
    return alpha


def _in_band(
    photo: np.ndarray,
    prior: np.ndarray,
    inner: np.ndarray,
    outer: np.ndarray,
    free: np.ndarray,
    p: MatteParameters,
) -> np.ndarray:
    """Estimate the `free` pixels. `inner` and `outer` are distances from the outline."""
    band = np.flatnonzero(free)
    estimate = _Estimate(photo, prior, band, inner, outer, p)
    for width, cell, weight in p.bands:
        estimate.add(inner > width + 0.5, outer > width + 0.5, cell, weight)
    width, cell, weight = p.wide_band
    front, back = inner > width, outer > width
    span = _distance_to(front).flat[band] + _distance_to(back).flat[band]
    share = (estimate.contrast / (estimate.contrast + p.distinct)) ** 2 / (1 + (span / p.span) ** 6)
    estimate.add(front, back, cell, weight * share)
    alpha = estimate.beyond_doubt(estimate.mean())
    front, back = (cv2.erode(m.view(np.uint8), _AROUND) > 0 for m in (alpha > 0.9, alpha < 0.1))
    estimate.add(front, back, *p.found_band)
    mean = estimate.mean()
    soft = band[np.abs(mean.flat[band].clip(0, 1) - (estimate.given > 0.5)) > 0.02]
    smooth = smooth_along_colours(photo, mean, soft, p.firmness, LAPLACIAN_NOISE)
    return estimate.beyond_doubt(smooth)


class _Estimate:
    """A weighted mean of the prior and of mixtures, for the pixels of `band`."""

    def __init__(
        self,
        photo: np.ndarray,
        prior: np.ndarray,
        band: np.ndarray,
        inner: np.ndarray,
        outer: np.ndarray,
        parameters: MatteParameters,
    ):
        distance = inner.flat[band] + outer.flat[band] - 0.5
        self.photo, self.prior, self.band, self.distance = photo, prior, band, distance
        self.parameters, self.given = parameters, prior.flat[band]
        self.total, self.certainty = self.given.copy(), np.ones_like(self.given)
        front, back = (side > min(parameters.fringe, side.max() / 2) for side in (inner, outer))
        self.contrast = unmix(
            photo, front, back, band, self.given, _WIDE_CELL, parameters.noise
        ).contrast
        per_pixel = parameters.clutter * np.exp(-self.contrast / parameters.plain)
        self.clutter = per_pixel * np.maximum(distance - 1.5, 0)

    def add(
        self, front: np.ndarray, back: np.ndarray, cell: int, weight: float | np.ndarray
    ) -> None:
        """Add the mixtures of the colours in `front` and in `back`, if both have pixels."""
        if front.any() and back.any():
            p = self.parameters
            alpha, contrast, misfit = unmix(
                self.photo, front, back, self.band, self.given, cell, p.noise
            )
            trust = weight * (self.distance * contrast / p.contrast) ** 1.35 / (1 + misfit) ** 1.3
            self.total += trust * alpha
            self.certainty += trust

    def mean(self) -> np.ndarray:
        alpha = self.prior.copy()
        alpha.flat[self.band] = OPACITY * self.total / self.certainty
        return alpha

    def beyond_doubt(self, alpha: np.ndarray) -> np.ndarray:
        """Keep only as much of the change from the prior as exceeds each pixel's doubt."""
        p, changes = self.parameters, alpha.clip(0, 1) - self.prior
        change, around = (
            changes.flat[self.band],
            cv2.blur(np.abs(changes), (15, 15)).flat[self.band],
        )
        doubt = p.doubt * self.distance**0.9 / self.certainty**0.4 / (1 + (around / p.hair) ** 2)
        doubt += self.clutter
        kept = self.prior.copy()
        kept.flat[self.band] += change - change.clip(-doubt, doubt)
        return kept
