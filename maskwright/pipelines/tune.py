"""Choose the CRF's parameters by cross-validation on photos with scores and true masks."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from maskwright.arrays import UNSCORED
from maskwright.crf import SOLVERS, CrfParameters, PhotoCrf
from maskwright.errors import InputError
from maskwright.files.output import read_json, write_json

Example = tuple[np.ndarray, np.ndarray, np.ndarray]  # photo, scores, true labels

# Each range is sampled evenly on a log scale. The widths are shares of the photo's diagonal.
PAIRWISE_RANGES = {
    "bilateral_weight": (1.0, 16.0),
    "bilateral_share": (0.015, 0.15),
    "colour_sigma": (3.0, 24.0),
    "gaussian_weight": (0.5, 8.0),
    "gaussian_share": (0.003, 0.01),
}
CLIQUE_RANGES = {
    "clique_cost": (10.0, 1000.0),
    "clique_variance": (100.0, 10000.0),
    "clique_share": (0.01, 0.5),
}


@dataclass(frozen=True)
class Tuned:
    """The parameters that do best on all photos, with mean IoUs from 0 to 1."""

    solver: str
    parameters: CrfParameters
    photos: int
    without_crf: float
    default: float  # with the parameters that the search started from
    fitted: float  # with `parameters`, on the photos that chose them, so it flatters
    held_out: float  # each fold scored with the parameters that the other folds chose


def candidates(start: CrfParameters, solver: str, trials: int) -> list[CrfParameters]:
    """Return `start`, then others that fill the ranges evenly, the same on every run."""
    from scipy.stats.qmc import Halton

    ranges = PAIRWISE_RANGES | (CLIQUE_RANGES if solver == "qp_h" else {})
    low, high = np.array(list(ranges.values())).T
    points = low * (high / low) ** Halton(len(ranges), seed=0).random(trials - 1)
    relative = replace(start, bilateral_sigma=None, gaussian_sigma=None)
    settings: list[dict[str, Any]] = [
        {name: float(f"{value:.2g}") for name, value in zip(ranges, point, strict=True)}
        for point in points
    ]
    return [start, *(replace(relative, **changes) for changes in settings)]


def overlaps(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Count each label's right, predicted and true pixels, (3, labels), where truth is scored."""
    size, scored = max(2, len(scores)), truth != UNSCORED
    predicted = scores[0] > 0.5 if len(scores) == 1 else scores.argmax(axis=0)
    pairs = truth[scored].astype(np.intp) * size + predicted[scored]
    confusion = np.bincount(pairs, minlength=size * size).reshape(size, size)
    return np.stack([confusion.diagonal(), confusion.sum(axis=0), confusion.sum(axis=1)])


def mean_iou(counts: np.ndarray) -> np.ndarray:
    """Average IoU over the labels in the truth, from `overlaps` of shape (..., 3, labels).

    Other labels would count as 0 until their last pixel is gone, and that jump would decide.
    """
    right, predicted, true = np.moveaxis(counts, -2, 0)
    ious = right / np.maximum(predicted + true - right, 1)
    return ious.sum(axis=-1) / np.maximum((true > 0).sum(axis=-1), 1)


def cross_validate(counts: np.ndarray, folds: int) -> float:
    """Score each fold with the candidate best on the others. `counts`: (photos, candidates, …)."""
    total = counts.sum(axis=0)
    parts = [counts[fold::folds].sum(axis=0) for fold in range(folds)]
    chosen = [part[mean_iou(total - part).argmax()] for part in parts]
    return float(mean_iou(np.sum(chosen, axis=0)))


def tune(
    examples: Sequence[Example],
    solver: str = "mean_field",
    trials: int = 32,
    folds: int = 5,
    start: CrfParameters | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Tuned:
    """Try `trials` sets of parameters on every example, and keep the best by mean IoU.

    `examples` may be lazy: each is asked for once, and only its pixel counts are kept.
    """
    if len(examples) < 2:
        raise InputError("cross-validation needs two photos or more, with scores and a true mask")
    tried = candidates(start or CrfParameters(), solver, trials)
    rows = []
    for index in range(len(examples)):
        photo, scores, truth = examples[index]
        crf, row = PhotoCrf(photo), [overlaps(scores, truth)]
        for parameters in tried:
            if progress:
                progress("Trying parameters", index * trials + len(row) - 1, len(examples) * trials)
            row.append(overlaps(crf.solve(scores, solver, parameters), truth))
        rows.append(np.stack(row))
    if progress:
        progress("Trying parameters", len(examples) * trials, len(examples) * trials)

    labels = max(row.shape[2] for row in rows)
    counts = np.stack([np.pad(row, [(0, 0), (0, 0), (0, labels - row.shape[2])]) for row in rows])
    without, *ious = mean_iou(counts.sum(axis=0)).tolist()
    best = int(np.argmax(ious))
    held_out = cross_validate(counts[:, 1:], folds)
    return Tuned(solver, tried[best], len(rows), without, ious[0], ious[best], held_out)


def write_tuned(path: Path, tuned: Tuned) -> None:
    """Write the file that `read_tuned` reads. Its "validation" part is for people."""
    facts = asdict(tuned)
    head = {"solver": facts.pop("solver"), "parameters": facts.pop("parameters")}
    write_json(path, head | {"validation": facts})


def read_tuned(path: str | PathLike) -> tuple[str, CrfParameters]:
    """Return the solver and the parameters in a file that `maskwright tune` wrote."""
    content = read_json(Path(path))
    try:
        solver, parameters = content["solver"], CrfParameters(**content["parameters"])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (KeyError, TypeError) as error:
        raise InputError(
            f"{path}: not a file of CRF parameters ({error}); make one with `maskwright tune`"
        ) from None
    if solver not in SOLVERS:
        raise InputError(f"{path}: its solver is {solver!r}; use one of {', '.join(SOLVERS)}")
    return solver, parameters
