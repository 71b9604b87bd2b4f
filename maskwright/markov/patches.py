"""The chain on a grid of deep features.

Deep features tell what a patch shows, so every patch is linked to every other: a walk can leave
background that the object encloses, and it lingers in all the instances of an object alike.
"""

import numpy as np
from scipy.special import expit

from maskwright.markov.chain import group_borders, walk
from maskwright.markov.parameters import SaliencyParameters

LEVELS = np.linspace(0.1, 0.95, 35)  # the saliencies at which object and background may part
STEEPNESS = 16.0


def patch_saliency(grid: np.ndarray, parameters: SaliencyParameters) -> np.ndarray:
    """Return a map (h, w) of a grid (h, w, C) of unit vectors, with the outline at 0.5."""
    weights = weigh_patches(grid.reshape(-1, grid.shape[2]), parameters.sigma_squared)
    borders = np.zeros((4, *grid.shape[:2]), bool)
    borders[0, 0] = borders[1, -1] = borders[2, :, 0] = borders[3, :, -1] = True
    borders = borders.reshape(4, -1)
    groups = group_borders(weights, borders, parameters.borders)
    saliency = walk(weights, borders, groups, parameters.threshold)
    if not saliency.any():
        return np.zeros(grid.shape[:2], np.float32)
    level = (otsu_level(saliency) + trap_level(saliency, weights, borders.any(axis=0))) / 2
    return expit(STEEPNESS * (saliency - level)).reshape(grid.shape[:2]).astype(np.float32)


def weigh_patches(vectors: np.ndarray, sigma_squared: float) -> np.ndarray:
    """Weigh each pair of unit vectors (n, C) by their cosine distance.

    A walk never rests at a patch: that would make every odd patch of the background salient.
    """
    exponents = np.maximum((vectors @ vectors.T - 1) / np.float32(sigma_squared), -20)
    weights = np.exp(exponents).astype(float)
    np.fill_diagonal(weights, 0)
    return weights


def otsu_level(saliency: np.ndarray) -> float:
    """Return the level with the most variance between the saliencies on its sides (Otsu 1979)."""
    above = saliency[:, None] > LEVELS
    sizes = above.sum(axis=0)
    excess = (saliency - saliency.mean()) @ above
    return _middle_of_best(excess**2 / np.maximum(sizes * (len(saliency) - sizes), 1))


def trap_level(saliency: np.ndarray, weights: np.ndarray, copied: np.ndarray) -> float:
    """Return the level whose upper side traps a walk best.

    That is the least normalised cut (Shi and Malik 2000), where a step from the upper side to the
    copy of a border node also counts as crossing.
    """
    above = (saliency[:, None] > LEVELS).astype(float)
    totals = weights.sum(axis=1)
    inside = totals @ above
    crossing = inside - (weights @ above * above).sum(axis=0)
    leaving = crossing + weights @ copied @ above
    return _middle_of_best(-leaving / inside - crossing / (totals.sum() - inside))


def _middle_of_best(scores: np.ndarray) -> float:
    """Levels in one gap between saliencies score the same: take the gap's middle."""
    return float(LEVELS[np.isclose(scores, scores.max(), rtol=1e-9, atol=0)].mean())
