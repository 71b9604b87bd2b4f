"""A class's prototype, with which the mean embedding of a region or of a mask is compared."""

import cv2
import numpy as np

from maskwright.matching.parameters import MatchParameters
from maskwright.matching.views import View
from maskwright.models.dino import unit

INSIDE = 0.4  # the cover from which a patch belongs to a region
LOW_STRENGTH = 0.3  # the typical score in a varied set, which is assumed until one is seen


class Prototype:
    """The mean embedding and colours of a class, and those of each marked region."""

    def __init__(self, parameters: MatchParameters):
        self._parameters = parameters
        self._embeddings: list[np.ndarray] = []  # the sum of all, and then each marked region's
        self._colours: list[np.ndarray] = []
        self._evidence: list[float] = []
        self._strengths: list[float] = []

    def learn(self, view: View, cover: np.ndarray, is_mark: bool) -> None:
        """Add the object that a (rows, columns) cover lies on."""
        parts = [cover * region for region in _regions(cover > cover.max() / 2) if is_mark]
        for rows, pool in (
            (self._embeddings, view.mean_embedding),
            (self._colours, view.mean_colour),
        ):
            rows[:1] = [sum(rows[:1], pool(cover))]
            rows += map(pool, parts)

    def observe(self, evidence: float, strength: float | None = None) -> None:
        """Note one more photo that shows the class, and the regression's score if it is no mark."""
        self._evidence.append(evidence)
        self._strengths += [] if strength is None else [strength]

    @property
    def sameness(self) -> float:
        """1 if the set seems to show one object, and 0 if it shows many things of one kind."""
        typical = np.median(self._evidence or [1])
        return float(np.interp(typical, self._parameters.same_object, (0, 1)))

    @property
    def colour_share(self) -> float:
        """How much colour counts. Things of one kind may have any colour."""
        return self.sameness * self._parameters.colour_share

    def similarity(self, view: View, weights: np.ndarray, colour_share: float = 0.0) -> float:
        """Compare a weighted mean of a view's patches with the nearest of the known means."""
        meaning = unit(np.array(self._embeddings)) @ view.mean_embedding(weights)
        colour = unit(np.array(self._colours)) @ view.mean_colour(weights)
        return float((meaning * (1 + colour_share * (colour - 1))).max())

    def clarity(self, strength: float) -> float:
        """Return 1, or less if the regression's scores were so faint that the marks deny them."""
        typical = np.median(self._strengths or [max(self.sameness, LOW_STRENGTH)])
        full = typical * np.interp(self.sameness, (0, 1), self._parameters.full_strength)
        return float(np.interp(strength, (0, full), (0, 1)))

    def drop_dissimilar_regions(self, view: View, cover: np.ndarray) -> np.ndarray:
        """Remove the regions of a cover that are much less like the prototype than the best one."""
        regions, share = _regions(cover > INSIDE), self.colour_share
        similarities = [max(self.similarity(view, cover * one, share), 0) for one in regions]
        least = np.interp(self.sameness, (0, 1), self._parameters.region_similarity)
        for region, similarity in zip(regions, similarities, strict=True):
            if similarity < least * max(similarities):
                cover = cover * ~region
        return cover


def _regions(mask: np.ndarray) -> list[np.ndarray]:
    count, numbers = cv2.connectedComponents(mask.view(np.uint8))
    return [numbers == number for number in range(1, count)]
