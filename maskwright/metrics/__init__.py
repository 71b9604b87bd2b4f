"""Measures of how well masks and maps match the truth."""

from maskwright.metrics.masks import (
    boundary_iou,
    contour_f,
    inner_band,
    iou,
    mask_scores,
    precision,
    recall,
)

__all__ = ["boundary_iou", "contour_f", "inner_band", "iou", "mask_scores", "precision", "recall"]
