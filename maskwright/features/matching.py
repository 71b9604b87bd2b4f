"""Recognising labelled objects in other views, from patch features.

The matcher is a ridge regression from a patch's features to the share of it that each object
covers. It keeps only the sums of its normal equations and a bounded sample of object patches, so
its size does not grow with what it learns.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from maskwright.features.views import View


@dataclass(frozen=True)
class MatchParameters:
    """Attributes:
    components: Principal components of the deep features that the regression sees.
    colour_weight: The scale of a patch's colour histogram beside those.
    ridge: The regression's penalty.
    exemplars: The most patches kept per object, to judge likeness by.
    stranger: A region is dropped if its likeness is under this share of the best region's.
    """

    components: int = 384
    colour_weight: float = 0.3
    ridge: float = 0.2
    exemplars: int = 2048
    stranger: float = 0.8


@dataclass(frozen=True)
class Match:
    """What a view shows of each object."""

    cover: np.ndarray  # (objects, rows, columns): about 0 outside and 1 inside
    strength: np.ndarray  # (objects,): the regression's own value inside, near 1 when sure
    likeness: np.ndarray  # (objects,): the mean cosine between its patches and their exemplars


class Embedding:
    """Maps a view to the regression's inputs: principal components, colours and a constant."""

    def __init__(self, views: Sequence[View], parameters: MatchParameters):
        self.parameters = parameters
        stride = 1 + sum(len(view.colours) for view in views) // 3000
        sample = np.concatenate([view.features()[::stride] for view in views])
        self._mean = sample.mean(axis=0)
        sample -= self._mean
        # Two rounds of subspace iteration. The regression is indifferent to the axes within.
        shape = sample.shape[1], parameters.components
        basis = np.random.default_rng(0).standard_normal(shape, np.float32)
        for _ in range(2):
            basis = _orthonormal(sample.T @ (sample @ basis) + 1e-3 * basis)
        self._basis = basis

    def __call__(self, view: View) -> np.ndarray:
        deep = (view.features() - self._mean) @ self._basis
        colours = view.colours * self.parameters.colour_weight
        return np.hstack([deep, colours, np.ones((len(deep), 1), np.float32)])


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    wide = columns.astype(np.float64)
    return (wide @ np.linalg.inv(np.linalg.cholesky(wide.T @ wide)).T).astype(np.float32)


def calibrate(scores: np.ndarray) -> tuple[np.ndarray, float]:
    """Stretch one object's scores from its background's level, 0, to its own, 1.

    The less a view resembles what was learnt, the lower all its scores are. So the threshold
    is found per view, halfway between the two levels. Also returns the object's level.
    """
    ranked = np.sort(scores, axis=None)
    low, high = 0.0, max(float(ranked[-min(3, len(ranked))]), 0.05)
    for _ in range(4):
        split = np.searchsorted(ranked, (low + high) / 2)
        if split == len(ranked):
            break
        high = float(ranked[split + int(0.7 * (len(ranked) - split))])
        low = min(float(ranked[split // 2]), 0.4 * high)  # an object may fill the whole view
    return (scores - low) / (high - low), high


class Matcher:
    """Learns `objects` objects from views in which they are known, and finds them in others."""

    def __init__(self, objects: int, parameters: MatchParameters):
        self.parameters = parameters
        # Sums by the objects that their views speak of, since a prior may mark only some.
        self._grams: dict[tuple[int, ...], np.ndarray] = {}
        self._moments: np.ndarray | float = 0.0
        self._exemplars: list[list[np.ndarray]] = [[] for _ in range(objects)]
        self._weights: np.ndarray | None = None

    def learn(
        self,
        view: View,
        inputs: np.ndarray,
        cover: np.ndarray,
        weight: float,
        known: Iterable[int] | None = None,
    ) -> None:
        """Add a view, given its embedding and each object's (objects, rows, columns) cover.

        An object that is not among the `known` may be anywhere in the view but on the others.
        """
        cover, everything = cover.reshape(len(cover), -1), tuple(range(len(cover)))
        known = everything if known is None else tuple(known)
        marked = cover.sum(axis=0) > 0.5 if known != everything else np.ones(len(inputs), bool)
        for objects, rows in ((everything, inputs[marked]), (known, inputs[~marked])):
            self._grams[objects] = self._grams.get(objects, 0) + weight * (rows.T @ rows)
        self._moments = self._moments + weight * (inputs.T @ cover.T)
        self._weights = None
        for kept, shares in zip(self._exemplars, cover, strict=True):
            inside = np.flatnonzero(shares > shares.max() / 2)
            if len(inside):
                kept.append(view.meanings(inside[:: 1 + int(len(inside) / (400 * weight))]))
            if sum(map(len, kept)) > self.parameters.exemplars:
                kept[:] = [patches[::2] for patches in kept]

    def scores(self, view: View, inputs: np.ndarray) -> np.ndarray:
        """Return the regression's (objects, rows, columns) values."""
        if self._weights is None:
            self._weights = self._solve()
        return (self._weights.T @ inputs.T).reshape(-1, *view.grid)

    def _solve(self) -> np.ndarray:
        moments, alike = np.asarray(self._moments), defaultdict(list)
        for position in range(len(self._exemplars)):
            alike[tuple(known for known in self._grams if position in known)].append(position)
        weights = np.empty_like(moments)
        penalty = self.parameters.ridge * np.eye(len(moments), dtype=np.float32)
        for sums, positions in alike.items():
            gram = sum((self._grams[known] for known in sums), penalty)
            weights[:, positions] = np.linalg.solve(gram, moments[:, positions])
        return weights

    def match(self, view: View, inputs: np.ndarray) -> Match:
        found = []
        for scores, exemplars in zip(self.scores(view, inputs), self._exemplars, strict=True):
            cover, strength = calibrate(scores)
            cover, likeness = self._drop_strangers(view, cover, exemplars)
            found.append((cover, strength, likeness))
        return Match(*(np.array(column, np.float32) for column in zip(*found, strict=True)))

    def _drop_strangers(
        self, view: View, cover: np.ndarray, exemplars: list[np.ndarray]
    ) -> tuple[np.ndarray, float]:
        """Clear the regions that score only because they are unlike the known background."""
        count, regions = cv2.connectedComponents((cover > 0.4).view(np.uint8))
        inside = np.flatnonzero(regions)
        if count == 1 or not exemplars:
            return np.minimum(cover, 0), 0.0
        cosines = (view.meanings(inside) @ np.concatenate(exemplars).T).max(axis=1)
        owners, weights = regions.ravel()[inside], cover.ravel()[inside].clip(0, 1)
        masses = np.bincount(owners, weights).clip(1e-6)
        likeness = np.bincount(owners, weights * cosines) / masses
        best = min(likeness.max(), np.quantile(cosines, 0.7))
        kept = likeness >= self.parameters.stranger * best
        mean = float(np.average(likeness, weights=masses * kept + 1e-9))
        return np.where(kept[regions] | (regions == 0), cover, 0), mean
