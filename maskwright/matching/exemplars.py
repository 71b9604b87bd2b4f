"""Remembered patches of a class, against which the regression's patches are checked.

A regression tells the object from the background that it has seen, so it also fires on things that
are new, and on look-alikes of another colour. Nearest neighbours tell those apart.
"""

import numpy as np

from maskwright.matching.parameters import MatchParameters
from maskwright.matching.regression import calibrate
from maskwright.matching.views import View
from maskwright.models.dino import unit

MOST_EXEMPLARS = 2048
PER_MARK, PER_PREDICTION = 400, 120  # the most exemplars that one view adds
CANDIDATE = 0.2  # patches with less cover are not worth checking
TEMPERATURE = 0.1  # of the similarity by which patches are averaged
SLOPE = 3  # the share of its score that a patch loses for each unit of similarity that it lacks


class Exemplars:
    """A bounded sample of a class's patches, thinned evenly as it fills."""

    def __init__(self, parameters: MatchParameters):
        self._parameters = parameters
        self._tables: list[np.ndarray] = []  # embeddings and colours, a row for each exemplar

    def learn(self, view: View, cover: np.ndarray, is_mark: bool) -> None:
        """Remember some of the patches that a (rows, columns) cover lies on."""
        inside = np.flatnonzero(cover > cover.max() / 2)
        inside = inside[:: 1 + len(inside) // (PER_MARK if is_mark else PER_PREDICTION)]
        tables = [view.embeddings(inside), unit(view.colours[inside])]
        if self._tables:
            tables = [np.concatenate(pair) for pair in zip(self._tables, tables, strict=True)]
        step = 1 + (len(tables[0]) > MOST_EXEMPLARS)
        self._tables = [np.ascontiguousarray(table[::step]) for table in tables]

    def suppress_dissimilar_patches(
        self, view: View, scores: np.ndarray, colour_share: float
    ) -> np.ndarray:
        """Lower the (rows, columns) scores of patches that are unlike every exemplar."""
        p, (embeddings, colours) = self._parameters, self._tables
        patches = np.flatnonzero(calibrate(scores)[0] > CANDIDATE)
        if not (len(patches) and len(embeddings)):
            return scores
        own = view.embeddings(patches)
        colour = unit(view.colours[patches]) @ colours.T
        similarity = _relative((own @ embeddings.T) * (1 + colour_share * (colour - 1)))
        weights = np.exp((own @ own.T - 1) / TEMPERATURE)  # similar patches share one fate
        shortfall = p.patch_similarity - weights @ similarity / weights.sum(axis=1)
        scores = scores.copy()
        scores.flat[patches] *= (1 - SLOPE * shortfall).clip(0, 1)
        return scores


def _relative(table: np.ndarray) -> np.ndarray:
    """From (patches, exemplars) similarities, rate each patch against the view's best ones.

    One half says how near it comes to being some exemplar's best match, which favours no part of
    the object. The other half compares its best similarity with that of the third best patch.
    """
    best = table.max(axis=1)
    mutual = (table / table.max(axis=0).clip(0.5)).max(axis=1)
    return (mutual + best / np.sort(best)[-3:][0].clip(0.05)) / 2
