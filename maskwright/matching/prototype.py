"""Is the class there at all? A region's mean embedding is compared with the class's prototype.

Matching always finds something, so presence needs a test of its own. No fixed threshold serves
it: two views of one dog are far more alike than two dogs. So the threshold follows the set.
"""

import cv2
import numpy as np

from maskwright.matching.parameters import MatchParameters
from maskwright.matching.views import View
from maskwright.models.dino import unit

INSIDE = 0.4  # the cover from which a patch belongs to a region


class Prototype:
    """The mean embedding of a class, and that of each marked region, however untypical it is."""

    def __init__(self, parameters: MatchParameters):
        self._parameters = parameters
        self._total: np.ndarray | float = 0.0
        self._marked: list[np.ndarray] = []
        self._evidence: list[float] = []

    def learn(self, view: View, cover: np.ndarray, is_mark: bool) -> None:
        """Add the object that a (rows, columns) cover lies on."""
        self._total = self._total + view.pooled(cover)
        if is_mark:
            count, regions = cv2.connectedComponents((cover > cover.max() / 2).view(np.uint8))
            self._marked += [view.pooled(cover * (regions == i)) for i in range(1, count)]

    def observe(self, evidence: float) -> None:
        """Note the evidence in one more photo of the set, unless it plainly lacks the class."""
        if evidence > self._parameters.threshold_range[0]:
            self._evidence.append(evidence)

    @property
    def threshold(self) -> float:
        """The evidence that an object needs: somewhat less than the set's typical photo has."""
        p, typical = self._parameters, np.median(self._evidence or [0])
        return float(np.clip(typical - p.threshold_gap, *p.threshold_range))

    def similarity(self, view: View, weights: np.ndarray) -> float:
        """Return the cosine of a weighted mean of a view's patches to the nearest embedding."""
        known = np.array([unit(np.asarray(self._total)), *self._marked])
        return float((known @ view.pooled(weights)).max())

    def evidence(self, view: View, cover: np.ndarray, strength: float) -> float:
        """Return the similarity of what a cover lies on, lowered if its scores were faint."""
        similarity = self.similarity(view, cover.clip(0, 1) * (cover > INSIDE))
        return similarity * min(strength / self._parameters.full_strength, 1)

    def drop_dissimilar_regions(self, view: View, cover: np.ndarray) -> np.ndarray:
        """Remove the regions of a cover that are much less like the prototype than the best one."""
        count, regions = cv2.connectedComponents((cover > INSIDE).view(np.uint8))
        if count <= 2:
            return cover
        similarity = np.array([self.similarity(view, cover * (regions == i)) for i in range(count)])
        best = similarity[1:].max()
        dropped = similarity < min(self._parameters.region_similarity * best, best)
        dropped[0] = False
        return np.where(dropped[regions], 0, cover)
