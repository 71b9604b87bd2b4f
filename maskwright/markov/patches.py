"""The chain on a grid of deep features.

Deep features tell what a patch shows, so every patch is linked to every other: a walk can leave
background that the object encloses, and it lingers in all the instances of an object alike.
"""

import cv2
import numpy as np
from scipy.special import expit

from maskwright.markov.chain import group_borders, walk
from maskwright.markov.parameters import SaliencyParameters
from maskwright.markov.superpixels import to_lab
from maskwright.models.dino import unit
from maskwright.resampling import resize

LEVELS = np.linspace(0.1, 0.95, 35)  # the saliencies at which object and background may part
STEEPNESS = 16.0
PLAIN_STEP = 9.0  # the Lab distance within which a 3×3 neighbourhood counts as plain
PLAIN_MARGIN = 0.15  # how much more a plain patch must resemble the object to stay salient


def patch_saliency(
    grid: np.ndarray, photo: np.ndarray, parameters: SaliencyParameters
) -> np.ndarray:
    """Return a map (h, w) of a photo's grid (h, w, C) of unit vectors, with the outline at 0.5."""
    shape, vectors = grid.shape[:2], grid.reshape(-1, grid.shape[2])
    weights = weigh_patches(vectors, parameters.sigma_squared)
    borders = np.zeros((4, *shape), bool)
    borders[0, 0] = borders[1, -1] = borders[2, :, 0] = borders[3, :, -1] = True
    borders = borders.reshape(4, -1)
    groups = group_borders(weights, borders, parameters.borders)
    saliency = walk(weights, borders, groups, parameters.threshold)
    if not saliency.any():
        return np.zeros(shape, np.float32)
    level = (otsu_level(saliency) + trap_level(saliency, weights, borders.any(axis=0))) / 2
    plain = plain_surround(photo, shape).ravel()
    return clear_plain(part_at(saliency, level), vectors, plain).reshape(shape)


def part_at(saliency: np.ndarray, level: float) -> np.ndarray:
    """Push saliencies above `level` toward 1 and those below toward 0, keeping their order."""
    return expit(STEEPNESS * (saliency - level)).astype(np.float32)


def plain_surround(photo: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the share of each patch that lies in a smooth region that hugs the photo's border.

    Such a region, a clear sky say, has at least as much of the border as a square in a corner.
    """
    lab = to_lab(resize(photo, 4 * shape[0], 4 * shape[1]))
    steps = cv2.morphologyEx(lab, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    steps = np.linalg.norm(steps, axis=2)
    smooth = steps < np.clip(0.3 * steps.max(), 2, PLAIN_STEP)  # a pale photo has pale edges
    count, regions = cv2.connectedComponents(smooth.view(np.uint8), connectivity=4)
    rim = np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]])
    areas = np.bincount(regions.ravel(), minlength=count)
    hugs = (np.bincount(rim, minlength=count) > 2 * np.sqrt(areas)) & (areas > 0.03 * regions.size)
    return resize((hugs[regions] & smooth).astype(np.float32), *shape)


def clear_plain(saliency: np.ndarray, vectors: np.ndarray, plain: np.ndarray) -> np.ndarray:
    """Take the saliency from the plain surround.

    Where there is nothing to see, features encode position, so the middle of a sky looks unlike
    its border. Patches that resemble the object stay: a white cup may fade into a white wall.
    """
    surround = unit(plain @ vectors)
    subject = unit((saliency * (1.01 - plain)) ** 2 @ vectors)
    return saliency * (1 - plain * (vectors @ (subject - surround) < PLAIN_MARGIN))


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
