"""The absorbing Markov chain, on any graph. Nodes are numbered from 0 to n − 1."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from maskwright.markov.parameters import Borders

LEAST_WEIGHT = 1e-5  # no link is cut, so every walk ends


def link_nodes(neighbours: np.ndarray, borders: np.ndarray) -> np.ndarray:
    """Link nodes to their neighbours and to those of their neighbours, and the border to itself.

    `neighbours` and the result are (n, n) booleans. `borders` is (4, n): the nodes on each border.
    """
    steps = neighbours.astype(np.float32)
    border = borders.any(axis=0)
    links = neighbours | (steps @ steps > 0) | np.outer(border, border)
    np.fill_diagonal(links, False)
    return links


def weigh_links(features: np.ndarray, links: np.ndarray, sigma_squared: float) -> np.ndarray:
    """Weigh each link by the distance of its nodes' features (n, C), scaled to [0, 1] over links.

    A node's own weight is 1.
    """
    products = features @ features.T
    first, second = np.nonzero(links)
    squared = products[first, first] + products[second, second] - 2 * products[first, second]
    weights = np.eye(len(links))
    distances = stretch(np.sqrt(np.maximum(squared, 0)))
    weights[first, second] = np.exp(-distances / sigma_squared) + LEAST_WEIGHT
    return weights


def absorption_times(weights: np.ndarray, copied: np.ndarray) -> np.ndarray:
    """Return the expected steps from each node until a copy of a `copied` node absorbs the walk.

    `weights` (n, n) is symmetric, and a copy has the links of its original. With D the nodes' total
    weights, y = (I − Q)⁻¹ 1 solves (D − weights) y = D 1, which is positive definite.
    """
    totals = weights @ (1.0 + copied)
    system = -weights
    system[np.diag_indices_from(system)] += totals
    factor = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve(factor, totals, check_finite=False)


def absorb(weights: np.ndarray, copied: np.ndarray) -> np.ndarray:
    """Return each node's saliency: its absorption time, scaled to [0, 1]."""
    return stretch(absorption_times(weights, copied))


def select_borders(weights: np.ndarray, borders: np.ndarray) -> np.ndarray:
    """Return which of the four borders to keep: all but the one whose map differs the most."""
    maps = np.array([absorb(weights, border) for border in borders])
    differences = np.abs(maps[:, None] - maps).sum(axis=(1, 2))
    return np.arange(len(borders)) != differences.argmax()


def reabsorb(weights: np.ndarray, copied: np.ndarray, threshold: float) -> np.ndarray:
    """Absorb at `copied`, add the nodes whose saliency is at most `threshold`, and absorb again."""
    return absorb(weights, copied | (absorb(weights, copied) <= threshold))


def group_borders(weights: np.ndarray, borders: np.ndarray, rule: Borders) -> np.ndarray:
    """Return which borders absorb together, as one row of four booleans per walk."""
    if rule == "three":
        return select_borders(weights, borders)[None]
    return np.eye(4, dtype=bool) if rule == "each" else np.ones((1, 4), bool)


def walk(
    weights: np.ndarray, borders: np.ndarray, groups: np.ndarray, threshold: float | None
) -> np.ndarray:
    """Return each node's saliency in [0, 1], averaged over one walk per group of borders."""
    maps = [
        absorb(weights, copied) if threshold is None else reabsorb(weights, copied, threshold)
        for copied in groups @ borders
    ]
    return stretch(np.mean(maps, axis=0))


def stretch(values: np.ndarray) -> np.ndarray:
    """Scale to [0, 1]. Values that differ by no more than rounding errors become zeros."""
    if values.size == 0 or np.ptp(values) <= 1e-9 * np.abs(values).max():
        return np.zeros_like(values)
    return (values - values.min()) / np.ptp(values)
