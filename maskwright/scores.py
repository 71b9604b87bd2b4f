"""A model's probabilities as callers bring them, and the checks that every entry point shares.

This loads neither torch nor OpenCV, so that the drop-in for pydensecrf starts quickly.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from maskwright.errors import InputError

SLACK = 1e-2  # how far rounding may have carried a probability outside 0 to 1


def is_tensor(value: Any) -> bool:
    """Tell whether `value` is a tensor, without importing torch."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def on_host(value: Any) -> np.ndarray:
    """Return an array or tensor as a NumPy array, without a copy where possible."""
    if is_tensor(value):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() else value  # NumPy has no bfloat16
    return np.asarray(value)


def as_scores(given: np.ndarray, size: tuple[int, ...], name: str = "scores") -> np.ndarray:
    """Return probabilities as `float32` (labels, H, W), for a photo of `size`.

    One sigmoid channel becomes (1, H, W), and a batch of one loses its first axis.
    """
    scores = given[0] if given.ndim == 4 and len(given) == 1 else given
    check_shape(scores.shape, size, name)
    if not -SLACK <= scores.min() <= scores.max() <= 1 + SLACK:
        raise range_error(scores, name)
    return np.ascontiguousarray(scores, np.float32).reshape(-1, *size[:2])


def check_shape(shape: tuple[int, ...], size: tuple[int, ...], name: str) -> None:
    """Refuse all but (labels, H, W) and (H, W), where `size` starts with the photo's H and W."""
    if len(shape) not in (2, 3) or shape[-2:] != size[:2] or 0 in shape:
        hint = "with the labels first" if shape[:2] == size[:2] else "the photo's size"
        raise InputError(
            f"{name}: the shape is {shape}; give (labels, {size[0]}, {size[1]}), {hint}"
        )


def range_error(probs: Any, name: str) -> InputError:
    """Return the error for values that are no probabilities."""
    low, high = float(probs.min()), float(probs.max())
    if np.isnan(low):
        return InputError(f"{name}: some values are NaN; give probabilities from 0 to 1")
    return InputError(
        f"{name}: the values run from {low:g} to {high:g}; give probabilities from 0 to 1 "
        "(apply softmax or sigmoid to logits)"
    )


def photos_of_batch(photos: Any, shape: tuple[int, ...]) -> Any:
    """Return a photo per item of a batch of `shape`. A batch of one may have a bare photo."""
    stacked = getattr(photos, "shape", ())
    is_grey_stack = stacked == (shape[0], *shape[2:])
    is_many = isinstance(photos, Sequence) or len(stacked) == 4 or is_grey_stack
    photos = photos if is_many else [photos]
    if len(photos) != shape[0]:
        raise InputError(
            f"scores: the shape is {shape}, a batch; give {shape[0]} photos, "
            "or one photo's scores as (labels, H, W)"
        )
    return photos
