"""Is the class there at all? A region's mean embedding is compared with the class's prototype.

Matching always finds something, so presence needs a test of its own. No fixed threshold serves
it: two views of one dog are far more alike than two dogs. So the threshold follows the set.
"""

import cv2
import numpy as np

from maskwright.matching.parameters import MatchParameters
from maskwright.matching.views import View
from maskwright.models.dino import unit

MARKED_VIEWS = 16  # the latest, whose patches are kept
INSIDE = 0.4  # the cover from which a patch belongs to a region


class Prototype:
    """The mean embedding and colours of a class, and those of each marked region."""

    def __init__(self, parameters: MatchParameters):
        self._parameters = parameters
        self._embeddings: list[np.ndarray] = []  # the sum of all, and then each marked region's
        self._colours: list[np.ndarray] = []
        self._patches: list[np.ndarray] = []  # of each marked view
        self._evidence: list[float] = []

    def learn(self, view: View, cover: np.ndarray, is_mark: bool) -> None:
        """Add the object that a (rows, columns) cover lies on."""
        parts = [cover * region for region in _regions(cover > cover.max() / 2) if is_mark]
        for rows, pool in (
            (self._embeddings, view.mean_embedding),
            (self._colours, view.mean_colour),
        ):
            rows[:1] = [sum(rows[:1], pool(cover))]
            rows += map(pool, parts)
        if is_mark:
            patches = view.last_block(cover > cover.max() / 2)
            self._patches = [*self._patches, patches[:: 1 + len(patches) // 200]][-MARKED_VIEWS:]

    def observe(self, evidence: float) -> None:
        """Note the evidence in one more photo of the set."""
        self._evidence.append(evidence)

    def _typical(self, default: float) -> float:
        """Return the median evidence of the photos, without those that plainly lack the class."""
        least = self._parameters.threshold_range[0]
        return float(np.median([one for one in self._evidence if one > least] or [default]))

    @property
    def frequency(self) -> float:
        """The share of the photos that show the class, by Laplace's rule of succession."""
        return (sum(np.greater(self._evidence, self.threshold)) + 1) / (len(self._evidence) + 2)

    @property
    def threshold(self) -> float:
        """The evidence that an object needs: somewhat less than the set's typical photo has."""
        p, typical = self._parameters, self._typical(0)
        return float(np.clip(typical - p.threshold_gap, *p.threshold_range))

    @property
    def sameness(self) -> float:
        """1 if the set seems to show one object, and 0 if it shows many things of one kind."""
        return float(np.interp(self._typical(1), self._parameters.same_object, (0, 1)))

    @property
    def colour_share(self) -> float:
        """How much colour counts. Things of one kind may have any colour."""
        return self.sameness * self._parameters.colour_share

    def similarity(self, view: View, weights: np.ndarray, colour_share: float = 0.0) -> float:
        """Compare a weighted mean of a view's patches with the nearest of the known means."""
        meaning = unit(np.array(self._embeddings)) @ view.mean_embedding(weights)
        colour = unit(np.array(self._colours)) @ view.mean_colour(weights)
        return float((meaning * (1 + colour_share * (colour - 1))).max())

    def evidence(self, view: View, cover: np.ndarray, strength: float) -> float:
        """Return the similarity of what a cover lies on, lowered if its scores were faint.

        People in other clothes differ on average, but their faces and hands match. So the best
        matching patches may stand in for the mean.
        """
        p, inside = self._parameters, cover > INSIDE
        nearest = (view.last_block(inside) @ np.concatenate(self._patches).T).max(axis=1, initial=0)
        parts = p.part_weight * np.sort(nearest)[-3:].sum() / 3
        similarity = max(self.similarity(view, cover.clip(0, 1) * inside), float(parts))
        # Another thing of a kind scores lower than another view of one object does.
        return similarity * min(strength / p.full_strength, 1) ** ((1 + self.sameness) / 2)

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
