"""Scores of saliency maps: precision-recall curves, three F-measures and the mean absolute error.

`score_map` scores one map and `summarise` a data set, with the conventions of `pysodmetrics`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO

import cv2
import numpy as np

from maskwright.errors import InputError

BETA_SQUARED = 0.3
LEVELS = 256


@dataclass(frozen=True)
class MapScore:
    """One map's scores. `precision` and `recall` have one entry per threshold, from 0 to 255."""

    precision: np.ndarray
    recall: np.ndarray
    adaptive_f: float
    mae: float


def to_levels(saliency: np.ndarray) -> np.ndarray:
    """Round a map in [0, 1] to the `uint8` levels that are saved and scored."""
    return cv2.convertScaleAbs(saliency, alpha=LEVELS - 1)


def f_measure(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    """Return the F-measure with β² = 0.3, which is 0 where precision and recall are."""
    mean = np.maximum(BETA_SQUARED * precision + recall, np.finfo(float).tiny)
    return (1 + BETA_SQUARED) * precision * recall / mean


def score_map(saliency: np.ndarray, truth: np.ndarray) -> MapScore:
    """Score a map (H, W), `uint8` or float in [0, 1], against a true mask.

    The mask is non-zero on the object. The map is first stretched to the full range, as the field's
    benchmarks do.
    """
    if saliency.shape != truth.shape:
        raise InputError(
            f"the map's shape is {saliency.shape} and the true mask's {truth.shape}: "
            "give both at one size"
        )
    levels = saliency if saliency.dtype == np.uint8 else to_levels(saliency)
    # Everything follows from how many pixels have each level, in all and on the object.
    pixels = np.bincount(levels.ravel(), minlength=LEVELS)
    hits = np.bincount(levels[truth != 0], minlength=LEVELS)
    used = np.flatnonzero(pixels)
    pixels, hits, values = pixels[used], hits[used], used / (LEVELS - 1)
    if len(used) > 1:
        values = (values - values[0]) / (values[-1] - values[0])

    fixed = (values * (LEVELS - 1)).astype(int) >= np.arange(LEVELS)[:, None]
    adaptive = values >= min(1, 2 * np.average(values, weights=pixels))
    chosen = np.vstack([fixed, adaptive])
    precision = chosen @ hits / np.maximum(chosen @ pixels, 1)
    recall = chosen @ hits / max(int(hits.sum()), 1)
    mae = (hits @ (1 - values) + (pixels - hits) @ values) / pixels.sum()
    return MapScore(
        precision[:-1], recall[:-1], float(f_measure(precision, recall)[-1]), float(mae)
    )


def pr_curve(scores: Sequence[MapScore]) -> tuple[np.ndarray, np.ndarray]:
    """Return precision and recall at each threshold, averaged over the maps."""
    return (
        np.mean([score.precision for score in scores], axis=0),
        np.mean([score.recall for score in scores], axis=0),
    )


def summarise(scores: Sequence[MapScore]) -> dict[str, float]:
    """Return a data set's figures.

    - `max_f`: the best F of the mean precision and mean recall, over the thresholds.
    - `max_mean_f`: the best mean of each map's own F, which `pysodmetrics` calls max-F.
    - `adaptive_f`: the mean of each map's F at twice its mean saliency.
    - `mae`: the mean absolute error.
    """
    each = [f_measure(score.precision, score.recall) for score in scores]
    return {
        "max_f": float(f_measure(*pr_curve(scores)).max()),
        "max_mean_f": float(np.mean(each, axis=0).max()),
        "adaptive_f": float(np.mean([score.adaptive_f for score in scores])),
        "mae": float(np.mean([score.mae for score in scores])),
    }


def plot_pr_curve(scores: Sequence[MapScore]) -> bytes:
    """Draw the precision-recall curve with its best point, and return it as a PNG file's bytes."""
    from matplotlib.figure import Figure

    precision, recall = pr_curve(scores)
    measures = f_measure(precision, recall)
    best = measures.argmax()
    figure = Figure((5, 4), dpi=150, layout="constrained")
    axes = figure.subplots()
    axes.plot(recall, precision)
    label = f"max-F {measures[best]:.3f} at threshold {best}"
    axes.plot(recall[best], precision[best], "o", label=label)
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1))
    axes.set_title(f"Mean of {len(scores)} saliency maps")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    picture = BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
