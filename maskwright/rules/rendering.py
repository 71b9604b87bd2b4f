"""The check of a soft mask's reading: painted and blurred again, it must give the picture back."""

import cv2
import numpy as np

from maskwright.rules.pixels import at, blurred, depth, grown, near, sampled, square
from maskwright.rules.runs import Runs
from maskwright.rules.view import View

BLURS = (0.75, 0.87, 1, 1.15, 1.3, 1.5, 1.9)  # the multiples of the view's sigma that are tried
NEARBY = 3  # how far from an object its misfits are sought, in square roots of its area
PATCH = 0.15  # the density from which misfits are a patch, and no longer the jitter of an edge
FEW = 16  # so few colours cannot say where several soft edges lie
DOUBT = 0.17  # the largest share of an object that may be in doubt
BAND = 0.95  # the share of an object between two others from which it could be their edge
STEEP = 0.27  # two thirds of the slope of an edge, whose height and sigma are 1
STRAY = 5  # the largest area, in squared sigmas, that may have a colour of no object


class Rendering:
    """A reading, given as `uint8` (H, W) indices into (N, C) colours, drawn as its view is."""

    def __init__(self, view: View, indices: np.ndarray, colours: np.ndarray) -> None:
        self.view, self.indices, self.colours = view, indices, colours
        # JPEG blurs hue further than brightness, so each channel gets the blur that fits it best.
        planes = (cv2.LUT(indices, np.resize(ink, 256).round().astype("u1")) for ink in colours.T)
        self.picture = np.dstack(
            [
                min(
                    (blurred(plane, share * view.sigma)[..., 0] for share in BLURS),
                    key=lambda drawn: cv2.norm(drawn, seen),
                )
                for plane, seen in zip(planes, cv2.split(view.smooth), strict=True)
            ]
        )
        self._errors = cv2.absdiff(view.smooth, self.picture).reshape(self.picture.shape)
        self._places = np.flatnonzero(~near(self._errors, np.zeros(len(colours.T)), 1))
        self._seen, self._drawn = (
            _nearest(at(picture, self._places), colours) for picture in (view.smooth, self.picture)
        )

    def misfit(self, number: int) -> np.ndarray:
        """Return the patches where the picture has more (+) or less (-) of a colour than we draw.

        The outline of the colour's own region is left out, as it is drawn in whole pixels. So are
        distant edges, whose jitter would outweigh a small object.
        """
        misfit = np.zeros(self.indices.shape, np.float32)
        misfit.ravel()[self._places] = (self._seen == number) * 1 - (self._drawn == number)
        own = self.indices == number
        misfit[grown(own, 1) & grown(~own, 1)] = 0
        misfit[depth(~own) > NEARBY * np.sqrt(np.count_nonzero(own))] = 0
        misfit = blurred(misfit, self.view.sigma)[..., 0]
        return misfit * (abs(misfit) > PATCH)

    def explains_picture(self) -> bool:
        """Tell whether no object can have been lost or added, nor much of any."""
        is_doubtful = len(self.colours) > 2 and self._has_doubtful_object()
        return not (is_doubtful or self._has_stray_colour())

    def _has_stray_colour(self) -> bool:
        """Tell whether the picture pauses, over some area, at a colour that we do not draw."""
        view, limit = self.view, max(0.4 * gaps_between(self.colours).min(), 6)
        places = np.flatnonzero(view.pauses & ~near(self._errors, 0 * self.colours[0], limit))
        own = self.colours[self.indices.ravel()[places]]
        gaps, stray = abs(at(view.smooth, places) - own).max(1), np.zeros_like(view.pauses)
        # An object has an edge as steep as the others. The stroke of a softer brush has none.
        slopes = cv2.dilate(view.slope, square(view.reach)).ravel()[places]
        stray.ravel()[places] = (gaps > limit) & (slopes > STEEP * gaps / view.sigma)
        pieces = cv2.connectedComponents(grown(stray, 1).view(np.uint8))[1]
        return bool(np.bincount(pieces[stray]).max(initial=0) > STRAY * view.sigma**2)

    def _has_doubtful_object(self) -> bool:
        """Tell whether much of an object misfits, or lies where three colours mix."""
        areas = np.bincount(self.indices.ravel(), minlength=len(self.colours))
        misfits = [abs(self.misfit(number)).sum() for number in range(len(areas))]
        reach = self.view.reach
        meeting, close, nearby = (
            self._areas_between(r) for r in (round(1.5 * self.view.sigma), 2 * reach, 3 * reach)
        )
        doubts = 2 * np.array(misfits) + meeting + nearby / 20
        # A small palette moves soft edges, and turns wide ones into level bands.
        if len(Runs(sampled(self.view.small)).colours) <= FEW:
            outlines = cv2.morphologyEx(self.indices, cv2.MORPH_GRADIENT, square(1)) > 0
            doubts += np.bincount(self.indices[outlines], minlength=len(areas)) / 2
        return bool(((close >= BAND * areas) | (doubts >= DOUBT * areas)).any())

    def _areas_between(self, radius: int) -> np.ndarray:
        """Count each colour's pixels that have two other colours within `radius`."""
        numbers = range(len(self.colours))
        neighbours = sum(grown(self.indices == k, radius).view(np.uint8) for k in numbers)
        return np.bincount(self.indices[neighbours > 2], minlength=len(numbers))


def gaps_between(colours: np.ndarray) -> np.ndarray:
    """Return how far each of (N, C) colours is from the nearest other, or 0 if it is alone."""
    gaps = abs(colours[:, None] - colours).max(2)
    return np.where(np.eye(len(colours), dtype=bool), 255 * (len(colours) > 1), gaps).min(1)


def _nearest(samples: np.ndarray, colours: np.ndarray) -> np.ndarray:
    return (samples @ colours.T - (colours**2).sum(1) / 2).argmax(1)
