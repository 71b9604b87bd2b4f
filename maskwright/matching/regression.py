"""A ridge regression from a patch's features to the share of it that each object covers.

It keeps only the sums of its normal equations, so it does not grow with what it learns.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from maskwright.matching.parameters import MatchParameters
from maskwright.matching.views import View


class Projection:
    """Maps a view to the regression's inputs: principal components, colours and a constant."""

    def __init__(self, views: Sequence[View], parameters: MatchParameters):
        stride = 1 + sum(len(view.colours) for view in views) // 3000
        sample = np.concatenate([view.features()[::stride] for view in views])
        channels = sample.shape[1]
        self.parameters, blocks = parameters, parameters.block_weights
        weights = np.repeat(np.array(blocks, np.float32), channels // len(blocks))
        self._mean = sample.mean(axis=0)
        sample = (sample - self._mean) * weights
        # Two rounds of subspace iteration. The regression is indifferent to the axes within.
        shape = channels, parameters.components
        basis = np.random.default_rng(0).standard_normal(shape, np.float32)
        for _ in range(2):
            basis = _orthonormal(sample.T @ (sample @ basis) + 1e-2 * basis)
        self._basis = basis * weights[:, None]
        self._known = WeakKeyDictionary[View, np.ndarray]()

    def __call__(self, view: View) -> np.ndarray:
        """Return a view's (patches, inputs) rows. They are kept for as long as the view is."""
        if view not in self._known:
            self._known[view] = self._project(view)
        return self._known[view]

    def _project(self, view: View) -> np.ndarray:
        deep = (view.features() - self._mean) @ self._basis
        constant = np.ones((len(deep), 1), np.float32)
        return np.hstack([deep, view.colours * self.parameters.colour_weight, constant])


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    wide = columns.astype(np.float64)
    return (wide @ np.linalg.inv(np.linalg.cholesky(wide.T @ wide)).T).astype(np.float32)


class Regression:
    """Learns classes from (patches, inputs) rows, and scores other rows."""

    def __init__(self, ridge: float):
        self._ridge = ridge
        # The sums are kept by the classes that their rows speak of. No class stands for all.
        self._grams: dict[frozenset[int], np.ndarray] = {}
        self._moments: dict[int, np.ndarray] = {}
        self._weights: dict[int, np.ndarray] = {}

    def learn(
        self,
        rows: np.ndarray,
        covers: Mapping[int, np.ndarray],
        weight: float,
        is_partial: bool = False,
    ) -> None:
        """Add rows, with the (patches,) cover of each class that is on them.

        If `is_partial`, other classes may be on any patch that these leave free.
        """
        parts = [(frozenset[int](), rows)]
        if is_partial and covers:
            taken = np.sum([*covers.values()], axis=0) > 0.5
            parts = [(frozenset(), rows[taken]), (frozenset(covers), rows[~taken])]
        for known, part in parts:
            self._grams[known] = self._grams.get(known, 0) + weight * (part.T @ part)
        for number, cover in covers.items():
            self._moments[number] = self._moments.get(number, 0) + weight * (cover @ rows)
        self._weights = {}

    def scores(self, rows: np.ndarray) -> dict[int, np.ndarray]:
        """Return each class's (patches,) estimate of its cover."""
        self._weights = self._weights or self._solve()
        return {number: rows @ weights for number, weights in self._weights.items()}

    def _solve(self) -> dict[int, np.ndarray]:
        alike: dict[tuple[frozenset[int], ...], list[int]] = defaultdict(list)
        weights: dict[int, np.ndarray] = {}
        for number in self._moments:
            alike[tuple(k for k in self._grams if not k or number in k)].append(number)
        for sums, numbers in alike.items():
            moments = np.stack([self._moments[number] for number in numbers], axis=1)
            solution = np.linalg.solve(self._gram(sums), moments)
            weights |= dict(zip(numbers, solution.T, strict=True))
        return weights

    def _gram(self, sums: Iterable[frozenset[int]]) -> np.ndarray:
        gram = np.sum([self._grams[known] for known in sums], axis=0)
        return gram + self._ridge * np.eye(len(gram), dtype=np.float32)


def calibrate(scores: np.ndarray, least: float = 0.05) -> tuple[np.ndarray, float]:
    """Stretch one object's scores from its background's level, 0, to its own, 1.

    The less a view resembles what was learnt, the lower all its scores are. So the two levels
    are found per view. The object's level is raised towards `least`, but not so far that nothing
    is left of the object. Also returns that level as it was found.
    """
    ranked = np.sort(scores, axis=None)
    low, high = 0.0, max(float(ranked[-min(3, len(ranked))]), 0.05)
    for _ in range(4):
        split = int(np.searchsorted(ranked, (low + high) / 2))
        if split == len(ranked):
            break
        high = float(ranked[split + int(0.7 * (len(ranked) - split))])
        low = min(float(ranked[split // 2]), 0.4 * high)  # an object may fill the whole view
    return (scores - low) / (max(high, min(least, 1.33 * high)) - low), high
