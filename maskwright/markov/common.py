"""Co-saliency: the object that is salient throughout a set of photos."""

from itertools import combinations

import numpy as np

from maskwright.markov.chain import stretch
from maskwright.markov.patches import otsu_level, part_at
from maskwright.models.dino import unit

TEMPERATURE = 0.2  # of the second vote, in cosine similarity
LEAST_LIKENESS = 0.8  # to the typical object, as a share of what the closer photos reach


def common_saliency(grids: list[np.ndarray], maps: list[np.ndarray]) -> list[np.ndarray]:
    """Replace each photo's map (h, w) by what the other photos say about its patches (h, w, C).

    In the first vote every photo counts the same, so what is salient in only a few fades. In the
    second, better matches count more, which mends the outline.
    """
    if len(grids) == 1:
        return maps
    matches, similarities = best_matches([grid.reshape(-1, grid.shape[2]) for grid in grids])
    votes = stretch(np.concatenate([one.ravel() for one in maps])[matches].mean(axis=1))
    # Cubing spreads the high votes, so that Otsu's level clears the half-salient ground.
    votes = part_at(votes, np.cbrt(otsu_level(votes**3)))
    votes = np.average(votes[matches], axis=1, weights=np.exp(similarities / TEMPERATURE))
    parts = np.split(votes, np.cumsum([one.size for one in maps])[:-1])
    return [part.reshape(one.shape) for part, one in zip(parts, maps, strict=True)]


def best_matches(photos: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return each patch's nearest patch in every other photo, and its cosine similarity.

    Each photo is (patches, C). Patches are numbered through all photos, and both results are
    (all patches, photos − 1).
    """
    starts = np.cumsum([0, *map(len, photos)])
    matches = np.empty((starts[-1], len(photos) - 1), np.intp)
    similarities = np.empty(matches.shape, np.float32)
    for a, b in combinations(range(len(photos)), 2):
        products = photos[a] @ photos[b].T
        for one, other, column, scores in (a, b, b - 1, products), (b, a, a, products.T):
            rows, best = slice(starts[one], starts[one + 1]), scores.argmax(axis=1)
            matches[rows, column] = starts[other] + best
            similarities[rows, column] = scores[np.arange(len(best)), best]
    return matches, similarities


def sureness(
    grids: list[np.ndarray], own: list[np.ndarray], common: list[np.ndarray]
) -> np.ndarray:
    """Score each photo as a source of a prior. One that shows no object, or another, scores 0.

    A good source shows the object large, with a decided outline that its own map confirms.
    """
    pairs = zip(common, grids, strict=True)
    objects = unit(np.array([np.tensordot(one**2, grid) for one, grid in pairs]))
    likeness = objects @ objects.T
    likeness = likeness[likeness.sum(axis=1).argmax()]
    scores = np.zeros(len(grids))
    for index in np.flatnonzero(likeness >= LEAST_LIKENESS * np.quantile(likeness, 0.6)):
        mine, shared = own[index], common[index]
        agreement = np.minimum(mine, shared).sum() / (np.maximum(mine, shared).sum() + 1e-9)
        decided = ((shared > 0.8).sum() + 1) / ((shared > 0.2).sum() + 1)
        scores[index] = agreement * decided * np.sqrt((shared > 0.5).mean())
    return scores
