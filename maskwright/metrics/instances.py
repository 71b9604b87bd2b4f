"""Mask AP as COCO defines it (Lin et al., 2014), and F1, for the instances of a set of photos."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from maskwright.objects import Object, Objects

THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)
MAX_DETECTIONS = 100  # per photo and class, in AP alone


@dataclass(frozen=True)
class Matches:
    """The predictions of one class in one photo, the surest first.

    `outcomes` is (thresholds, predictions): 1 for a hit, 0 for a false one, −1 for one in a crowd.
    """

    number: int
    scores: np.ndarray
    outcomes: np.ndarray
    true_count: int


def match_instances(
    prediction: Objects, truth: Objects, crowds: Collection[int] = ()
) -> list[Matches]:
    """Match one photo's objects, class by class. `crowds` are ids of true objects to ignore."""
    matches = []
    for number in sorted({*prediction.categories, *truth.categories}):
        found, true = (
            [o for o in side if o.category.number == number] for side in (prediction, truth)
        )
        found.sort(key=lambda item: -item.score)
        single, many = ([o for o in true if (o.id in crowds) == kind] for kind in (False, True))
        in_crowd = _overlaps(found, many).max(axis=1, initial=0) / _areas(found)
        shared = _overlaps(found, single)
        ious = shared / (_areas(found)[:, None] + _areas(single) - shared)
        outcomes = np.array([_greedy(ious, in_crowd, threshold) for threshold in THRESHOLDS])
        matches.append(Matches(number, np.array([o.score for o in found]), outcomes, len(single)))
    return matches


def instance_scores(matches: Iterable[Matches]) -> dict[str, float]:
    """Return mask AP over IoU 0.5 to 0.95, AP at 0.5 and at 0.75, and F1 at 0.5.

    AP averages the classes that have a true instance. F1 counts all predictions together.
    """
    by_class = defaultdict(list)
    hits = claims = true = 0
    for one in matches:
        by_class[one.number].append(one)
        hits += int((one.outcomes[0] == 1).sum())
        claims += int((one.outcomes[0] >= 0).sum())
        true += one.true_count
    f1 = 2 * hits / (claims + true) if claims + true else 1.0
    present = [own for own in by_class.values() if any(one.true_count for one in own)]
    ap = np.mean([_average_precisions(own) for own in present] or [np.full(10, f1)], axis=0)
    return {"ap": float(ap.mean()), "ap50": float(ap[0]), "ap75": float(ap[5]), "f1": float(f1)}


def _areas(items: list[Object]) -> np.ndarray:
    return np.array([item.area for item in items], float)


def _overlaps(first: list[Object], second: list[Object]) -> np.ndarray:
    shared = [[(a & b).area if (a.box & b.box).area else 0 for b in second] for a in first]
    return np.array(shared, float).reshape(len(first), len(second))


def _greedy(ious: np.ndarray, in_crowd: np.ndarray, threshold: float) -> np.ndarray:
    """Let each prediction in turn take the free true instance that it fits best."""
    outcomes, is_free = np.where(in_crowd >= threshold, -1, 0), np.ones(ious.shape[1], bool)
    for row, fits in enumerate(ious):
        if (best := (fits * is_free).max(initial=0)) >= threshold:
            outcomes[row], is_free[np.flatnonzero(fits * is_free == best)[-1]] = 1, False
    return outcomes


def _average_precisions(matches: list[Matches]) -> np.ndarray:
    """Return one class's precision, averaged over 101 recalls, for each threshold."""
    scores = np.concatenate([one.scores[:MAX_DETECTIONS] for one in matches])
    outcomes = np.hstack([one.outcomes[:, :MAX_DETECTIONS] for one in matches])
    true_count, averages = sum(one.true_count for one in matches), []
    for row in outcomes[:, np.argsort(-scores, kind="stable")]:
        hits = np.cumsum(row[row >= 0])
        precision = hits / np.arange(1, len(hits) + 1)
        envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
        averages.append(envelope[np.searchsorted(hits / true_count, RECALLS)].mean())
    return np.array(averages)
