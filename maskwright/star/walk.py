"""Which patches belong with a stroke: a random walk (Grady 2006) over deep features."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.linalg import cho_factor, cho_solve

from maskwright.regions import touching

_STROKE_RATE = 100.0  # a walk all but surely ends on a stroke that it meets


@dataclass(frozen=True)
class WalkParameters:
    """The settings of the walk. A rate is the odds that a walk ends at a step."""

    neighbours: int = 60  # links from each patch
    temperature: float = 0.1  # the fall in cosine similarity that weakens a link e-fold
    distance: float = 0.15  # the similarity lost across the photo: it parts look-alikes
    adjacent: float = 0.3  # the share of an extra link between patches that touch
    border_rate: float = 0.1  # the photo's border, as evidence of the background
    rival_rate: float = 1.0  # other strokes: low, as one beside the object has its features
    level: float = 0.2  # the threshold, between the typical odds outside (0) and inside (1)


def link_patches(grid: np.ndarray, p: WalkParameters) -> np.ndarray:
    """Return the symmetric (N, N) link weights of an (h, w, C) grid of unit vectors."""
    height, width, channels = grid.shape
    vectors = grid.reshape(-1, channels)
    rows, columns = np.divmod(np.arange(height * width, dtype=np.float32), width)
    apart = np.sqrt(np.square(rows[:, None] - rows) + np.square(columns[:, None] - columns))
    similarity = vectors @ vectors.T - apart * (p.distance / len(vectors) ** 0.5)
    rank = max(0, len(vectors) - p.neighbours - 1)
    near = np.float32(similarity >= np.partition(similarity, rank, axis=1)[:, rank, None])
    links = np.exp((similarity - 1) / p.temperature)
    links *= (near + near.T) / 2 + np.float32(p.adjacent) * (apart < 1.5)
    np.fill_diagonal(links, 0)
    return links


def absorption(links: np.ndarray, wanted: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return, for each patch, the chance that a walk from it ends as `wanted`.

    `wanted` and `others` are (h, w) rates at which walks end there in either way.
    """
    degree = links.sum(axis=1)
    system = -links
    np.fill_diagonal(system, degree * (1.0001 + wanted + others).ravel())
    factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
    chance = cho_solve(factor, degree * np.float32(wanted).ravel(), check_finite=False)
    return chance.reshape(wanted.shape)


def likely_region(
    links: np.ndarray, grid: tuple[int, ...], own: np.ndarray, rival: np.ndarray, p: WalkParameters
) -> np.ndarray:
    """Return the region that an object probably covers, from its strokes and the others.

    `links` joins the patches of a `grid` over the picture. The result has the strokes' size.
    """
    ends, rivals = (
        cv2.resize(strokes.astype(np.float32), grid[::-1], interpolation=cv2.INTER_AREA) > 0
        for strokes in (own, rival)
    )
    border = np.full(grid, p.border_rate)
    border[1:-1, 1:-1] = 0
    chance = absorption(links, _STROKE_RATE * ends, p.rival_rate * rivals + border)
    margin = cv2.resize(chance - _threshold(chance, p.level), own.shape[::-1])
    return touching((margin > 0) | own, own)


def _threshold(chance: np.ndarray, level: float) -> float:
    """Part the chances in two. The median keeps a lone click's peak from deciding."""
    threshold = 0.25
    for _ in range(20):
        inside = chance > threshold
        if inside.all() or not inside.any():
            break
        threshold = (1 - level) * chance[~inside].mean() + level * np.median(chance[inside])
    return float(threshold)
