"""A model's scores for one photo, as a NumPy `.npy` file."""

import io
from pathlib import Path

import numpy as np

from maskwright.errors import InputError

SLACK = 1e-3  # how far rounding may have carried a probability outside 0 to 1


def read_array(path: Path) -> np.ndarray:
    """Return the numbers in a `.npy` file as they are stored. Pickled objects are refused."""
    try:
        # Mapping checks the header against the file's length before any memory is taken.
        array = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: not readable ({error}); save an array with numpy.save") from None
    if array.dtype.kind not in "biuf" or array.size == 0:
        raise InputError(f"{path}: it holds no numbers; save an array of probabilities")
    return np.array(array)


def read_scores(path: Path, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """Return probabilities as `float32` (labels, H, W), where `shape` is the photo's (H, W).

    One sigmoid channel stays (1, H, W), and a batch of one loses its first axis.
    """
    return as_scores(read_array(path), shape, str(path))


def as_scores(stored: np.ndarray, shape: tuple[int, ...] | None, name: str) -> np.ndarray:
    """Check and convert what `read_array` returned, as `read_scores` does."""
    scores = stored[None] if stored.ndim == 2 else stored
    scores = scores[0] if scores.ndim == 4 and len(scores) == 1 else scores
    height, width = shape[:2] if shape else ("H", "W")
    if scores.ndim != 3 or (shape and scores.shape[1:] != (height, width)):
        hint = "with the labels first" if stored.shape[:2] == (height, width) else "as its photo"
        raise InputError(
            f"{name}: its shape is {stored.shape}; give (labels, {height}, {width}), {hint}"
        )
    low, high = float(scores.min()), float(scores.max())
    if not -SLACK <= low <= high <= 1 + SLACK:
        found = "it holds NaN" if np.isnan(low) else f"its values run from {low:g} to {high:g}"
        raise InputError(
            f"{name}: {found}; give probabilities from 0 to 1 (apply softmax or sigmoid to logits)"
        )
    return np.ascontiguousarray(scores, np.float32)


def encode_array(array: np.ndarray) -> bytes:
    """Return the contents of a `.npy` file."""
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
