"""The permutohedral lattice (Adams et al. 2010)."""

from collections.abc import Callable

import numpy as np


def gaussian_filter(features: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return the symmetrically normalised filter of (channels, N) values, for (N, d) features."""
    d = features.shape[1]
    j = np.arange(1, d + 1)
    basis = np.triu(np.ones((d + 1, d))) - np.eye(d + 1, d, -1) * j
    lifted = features @ (basis * np.sqrt(2 / 3 / (j * (j + 1)))).T
    steps = np.random.default_rng(0).integers(-(2**63), 2**63, d + 1)
    steps[-1] = -steps[:-1].sum()
    whole = np.floor(lifted)
    order = np.argsort(whole - lifted, 1)
    parts = np.take_along_axis(lifted - whole, order, 1)
    weights = (parts - np.hstack([parts[:, 1:], parts[:, :1] - 1])).astype(np.float32)
    keys = (whole.astype(np.int64) @ steps)[:, None] + steps[order].cumsum(1)
    vertices, index = np.unique(keys, return_inverse=True)
    index = index.reshape(keys.shape)
    count = len(vertices)

    def find(wanted: np.ndarray) -> np.ndarray:
        place = np.searchsorted(vertices, wanted) % count
        return np.append(np.where(vertices[place] == wanted, place, count), count)

    neighbours = [(find(vertices + step), find(vertices - step)) for step in steps]

    def apply(values: np.ndarray) -> np.ndarray:
        grid = np.bincount(index.ravel(), (weights * values[:, None]).ravel(), count + 1)
        for after, before in neighbours:
            grid = grid + 0.5 * (grid[after] + grid[before])
        return np.einsum("nk,nk->n", grid.astype(np.float32)[index], weights)

    weights /= np.sqrt(apply(np.ones(len(features), np.float32)))[:, None]
    return lambda values: np.stack([apply(channel) for channel in values])
