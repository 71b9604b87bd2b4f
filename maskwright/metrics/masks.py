"""Overlap of a predicted mask with the true one.

Masks are (H, W), and any value but 0 is the object. `valid` marks the pixels that are scored. A
ratio with nothing to count is 1, so an empty prediction of an empty truth is perfect.
"""

import cv2
import numpy as np

from maskwright.arrays import UNSCORED, labels_in
from maskwright.objects import Box


def iou(prediction: np.ndarray, truth: np.ndarray, valid: np.ndarray | None = None) -> float:
    """Return the intersection over the union."""
    both, predicted, true = _counts(prediction, truth, valid)
    return _ratio(both, predicted + true - both)


def precision(prediction: np.ndarray, truth: np.ndarray, valid: np.ndarray | None = None) -> float:
    """Return the share of predicted pixels that are true. Missing the whole object scores 0."""
    both, predicted, true = _counts(prediction, truth, valid)
    return both / predicted if predicted else float(true == 0)


def recall(prediction: np.ndarray, truth: np.ndarray, valid: np.ndarray | None = None) -> float:
    """Return the share of true pixels that were predicted."""
    both, _, true = _counts(prediction, truth, valid)
    return _ratio(both, true)


def boundary_iou(
    prediction: np.ndarray, truth: np.ndarray, valid: np.ndarray | None = None, band: float = 0.02
) -> float:
    """Return the IoU of the masks' inner bands, `band` diagonals wide (Cheng et al., 2021)."""
    width = max(1, round(band * float(np.hypot(*truth.shape))))
    return iou(inner_band(prediction, width), inner_band(truth, width), valid)


def contour_f(
    prediction: np.ndarray, truth: np.ndarray, valid: np.ndarray | None = None, reach: int = 2
) -> float:
    """Return the F of two outlines, whose pixels match if the other is within `reach` pixels.

    An outline is the mask's pixels that touch the background. The picture's edge is no outline.
    """
    _check_shapes(prediction, truth)
    window = (Box.around(prediction) | Box.around(truth)).widened(1, truth.shape)
    if not window.area:
        return 1.0
    outlines = [_outline(window.of(mask)) for mask in (prediction, truth)]
    predicted, true = outlines if valid is None else [o & window.of(valid) for o in outlines]
    if not (predicted.any() and true.any()):
        return float(predicted.any() == true.any() and iou(prediction, truth, valid) > 0)
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    disc = (x**2 + y**2 <= reach**2).astype(np.uint8)
    right = cv2.dilate(true.view(np.uint8), disc)[predicted].mean()
    found = cv2.dilate(predicted.view(np.uint8), disc)[true].mean()
    return float(2 * right * found / (right + found)) if right + found else 0.0


def _outline(mask: np.ndarray) -> np.ndarray:
    inside = mask != 0
    return inside & (cv2.erode(inside.view(np.uint8), np.ones((3, 3), np.uint8)) == 0)


def inner_band(mask: np.ndarray, width: int) -> np.ndarray:
    """Mark the mask's pixels within `width` king's moves of its outside or the picture's edge."""
    band = np.ascontiguousarray(mask != 0)
    left, top, across, down = cv2.boundingRect(band.view(np.uint8))
    inside = band[top : top + down, left : left + across]
    depth = cv2.distanceTransform(np.pad(inside, 1).view(np.uint8), cv2.DIST_C, 3)
    inside &= depth[1:-1, 1:-1] <= width
    return band


def mask_scores(prediction: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Return all five measures for two label maps, averaged over the objects in either.

    Pixels that are `UNSCORED` in the truth do not count.
    """
    valid = truth != UNSCORED
    objects = sorted({*labels_in(prediction * valid), *labels_in(truth)}) or [1]
    measures = (iou, precision, recall, boundary_iou, contour_f)
    scores = np.zeros(len(measures))
    for label in objects:
        predicted = prediction == label
        # An unscored pixel follows the prediction, so that it makes no outline of its own.
        true = (truth == label) | (predicted & ~valid)
        scores += [measure(predicted, true, valid) for measure in measures]
    return {m.__name__: float(s / len(objects)) for m, s in zip(measures, scores, strict=True)}


def _counts(
    prediction: np.ndarray, truth: np.ndarray, valid: np.ndarray | None
) -> tuple[int, int, int]:
    _check_shapes(prediction, truth)
    predicted, true = prediction.astype(bool, copy=False), truth.astype(bool, copy=False)
    if valid is not None:
        predicted, true = predicted & valid, true & valid
    both, first, second = (int(np.count_nonzero(m)) for m in (predicted & true, predicted, true))
    return both, first, second


def _check_shapes(prediction: np.ndarray, truth: np.ndarray) -> None:
    if prediction.shape != truth.shape:
        raise ValueError(f"the masks' shapes differ: {prediction.shape} and {truth.shape}")


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 1.0
