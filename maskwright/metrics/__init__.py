"""Measures of how well masks and maps match the truth."""

from maskwright.metrics.instances import Matches, instance_scores, match_instances
from maskwright.metrics.masks import (
    boundary_iou,
    contour_f,
    inner_band,
    iou,
    mask_scores,
    precision,
    recall,
)

__all__ = [
    "Matches",
    "boundary_iou",
    "contour_f",
    "inner_band",
    "instance_scores",
    "iou",
    "mask_scores",
    "match_instances",
    "precision",
    "recall",
]
