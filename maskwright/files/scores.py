"""A model's scores for one photo, as a NumPy `.npy` file, and the true labels to judge them by."""

import io
from pathlib import Path

import numpy as np

from maskwright.arrays import UNSCORED, fit_labels, labels_in
from maskwright.errors import InputError
from maskwright.files.images import open_image, pending_orientation, to_upright
from maskwright.files.masks import read_mask
from maskwright.scores import as_scores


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
    stored = read_array(path)
    return as_scores(stored, shape or (1, *stored.shape)[-2:], str(path))


def read_truth(path: Path, shape: tuple[int, ...], channels: int) -> np.ndarray:
    """Return the true labels of scores with that many channels, at the photo's `shape`.

    Up to two channels take any kind of mask. With more, the file's numbers are the model's labels
    as they stand, so class 0 beside unscored pixels is not taken for a binary mask.
    """
    labels = read_mask(path, shape) if channels <= 2 else _read_class_numbers(path, shape)
    objects = labels_in(labels)
    if channels == 1:  # one channel stands for all objects together
        labels[(labels > 0) & (labels < UNSCORED)] = 1
    elif objects and objects[-1] >= channels:
        raise InputError(
            f"{path}: it has label {objects[-1]}, but the scores have labels 0 to {channels - 1}; "
            "number the labels as the model does"
        )
    return labels


def _read_class_numbers(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    with open_image(path) as image:
        pixels = np.atleast_3d(to_upright(np.array(image), pending_orientation(image)))
    numbers = pixels[..., 0].astype(np.uint8)
    if not (pixels[..., : 3 if pixels.shape[2] > 2 else 1] == numbers[..., None]).all():
        raise InputError(
            f"{path}: its colours do not say which label is which; "
            f"save the model's label numbers, 0 to {UNSCORED}, as a grey or palette PNG"
        )
    return fit_labels(numbers, shape, str(path))


def encode_array(array: np.ndarray) -> bytes:
    """Return the contents of a `.npy` file."""
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
