"""A ridge regression from a patch's features to the share of it that each object covers.

It keeps only the sums of its normal equations, so it does not grow with what it learns.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from maskwright.matching.views import View

COMPONENTS = 384
# Late blocks count most, so that an unseen part follows its meaning rather than its colour.
BLOCK_WEIGHTS = (0.5, 0.7, 1.0, 1.4)
COLOUR_WEIGHT = 0.2
RIDGE = 0.2


class Embedding:
    """Maps a view to the regression's inputs: principal components, colours and a constant."""

    def __init__(self, views: Sequence[View]):
        stride = 1 + sum(len(view.colours) for view in views) // 3000
        sample = np.concatenate([view.features()[::stride] for view in views])
        channels = sample.shape[1]
        weights = np.repeat(np.array(BLOCK_WEIGHTS, np.float32), channels // len(BLOCK_WEIGHTS))
        self._mean = sample.mean(axis=0)
        sample = (sample - self._mean) * weights
        # Two rounds of subspace iteration. The regression is indifferent to the axes within.
        basis = np.random.default_rng(0).standard_normal((channels, COMPONENTS), np.float32)
        for _ in range(2):
            basis = _orthonormal(sample.T @ (sample @ basis) + 1e-2 * basis)
        self._basis = basis * weights[:, None]

    def __call__(self, view: View) -> np.ndarray:
        deep = (view.features() - self._mean) @ self._basis
        return np.hstack([deep, view.colours * COLOUR_WEIGHT, np.ones((len(deep), 1), np.float32)])


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    wide = columns.astype(np.float64)
    return (wide @ np.linalg.inv(np.linalg.cholesky(wide.T @ wide)).T).astype(np.float32)


class Regression:
    """Learns `objects` objects from (patches, inputs) rows, and scores other rows."""

    def __init__(self, objects: int):
        self._everything = tuple(range(objects))
        # Sums by the objects that their rows speak of, since a prior may mark only some.
        self._grams: dict[tuple[int, ...], np.ndarray] = {}
        self._moments: np.ndarray | float = 0.0
        self._weights: np.ndarray | None = None

    def learn(
        self, rows: np.ndarray, cover: np.ndarray, weight: float, known: Iterable[int] = ()
    ) -> None:
        """Add rows, with each object's (objects, patches) cover.

        With `known`, the other objects may be on any patch that those leave free.
        """
        known = tuple(known) or self._everything
        parts = [(known, rows)]
        if known != self._everything:
            taken = cover.sum(axis=0) > 0.5
            parts = [(self._everything, rows[taken]), (known, rows[~taken])]
        for objects, part in parts:
            self._grams[objects] = self._grams.get(objects, 0) + weight * (part.T @ part)
        self._moments = self._moments + weight * (rows.T @ cover.T)
        self._weights = None

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """Return (objects, patches) estimates of cover."""
        if self._weights is None:
            moments, alike = np.asarray(self._moments), defaultdict(list)
            for position in self._everything:
                alike[tuple(known for known in self._grams if position in known)].append(position)
            weights = np.empty_like(moments)
            for sums, positions in alike.items():
                weights[:, positions] = np.linalg.solve(self._gram(sums), moments[:, positions])
            self._weights = weights
        return self._weights.T @ rows.T

    def novelty(self, groups: Sequence[np.ndarray]) -> list[float]:
        """Return the mean predictive variance of each group of rows. Unlearnt rows have most."""
        inverse = np.linalg.inv(self._gram(self._grams))
        return [float(np.einsum("pi,pi", rows @ inverse, rows)) / len(rows) for rows in groups]

    def _gram(self, sums: Iterable[tuple[int, ...]]) -> np.ndarray:
        penalty = RIDGE * np.eye(len(np.asarray(self._moments)), dtype=np.float32)
        return sum((self._grams[known] for known in sums), penalty)


def calibrate(scores: np.ndarray, least: float = 0.05) -> tuple[np.ndarray, float]:
    """Stretch one object's scores from its background's level, 0, to its own, 1.

    The less a view resembles what was learnt, the lower all its scores are. So the two levels
    are found per view, and the object's is taken as at least `least`. Also returns that level.
    """
    ranked = np.sort(scores, axis=None)
    low, high = 0.0, max(float(ranked[-min(3, len(ranked))]), 0.05)
    for _ in range(4):
        split = int(np.searchsorted(ranked, (low + high) / 2))
        if split == len(ranked):
            break
        high = float(ranked[split + int(0.7 * (len(ranked) - split))])
        low = min(float(ranked[split // 2]), 0.4 * high)  # an object may fill the whole view
    return (scores - low) / (max(high, least) - low), max(high, 0.01)
