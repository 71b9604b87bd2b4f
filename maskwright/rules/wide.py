"""Masks of booleans, floats, or integers with more than 8 bits."""

import numpy as np

from maskwright.errors import InputError
from maskwright.legend import Legend
from maskwright.objects import MAX_CLASS
from maskwright.rules.numbers import renumbered
from maskwright.rules.runs import Runs

ONE = 1.05  # floats up to here run from 0 to 1


def narrowed(
    pixels: np.ndarray, legend: Legend, name: str, is_array: bool
) -> tuple[np.ndarray, bool]:
    """Return (H, W, C) as a `uint8` picture and `False`.

    Class numbers that do not fit 8 bits come as a `uint8` (H, W) label map and `True`.
    """
    if pixels.shape[2] == 3 and (pixels == pixels[..., :1]).all():
        pixels = pixels[..., :1]
    if pixels.dtype == bool:
        return pixels * np.uint8(255), False
    low, high = float(pixels.min()), float(pixels.max())
    is_float, is_plane = pixels.dtype.kind == "f", pixels.shape[2] == 1
    is_whole = not is_float or np.array_equal(pixels, np.rint(pixels))
    if not np.isfinite([low, high]).all() or (low < 0 and not (is_whole and is_plane)):
        raise InputError(
            f"{name}: its values run from {low:g} to {high:g}; "
            "give class numbers, 0 to 255, or floats from 0 to 1"
        )
    is_probability = not is_whole and high <= ONE and is_array and is_plane
    is_sign = low < 0 and high == 1 and not (pixels == 0).any()  # as classifiers write them
    if is_probability or is_sign:
        return (pixels > 0.5) * np.uint8(255), False
    if low >= 0 and high <= 255:
        if is_float:
            pixels = np.rint(pixels * (255 if high <= ONE else 1)).clip(0, 255)
        return pixels.astype(np.uint8), False
    if is_plane and (low < 0 or (high < 2**15 if is_array else _are_numbers(pixels[..., 0], high))):
        if is_array and high > 255:
            raise InputError(f"{name}: it has label {high:g}; use labels up to {MAX_CLASS}")
        return renumbered(pixels[..., 0].astype(np.int64), legend, name), True
    white = 2 ** max(16 * (high > 2**14), int(np.ceil(np.log2(high + 1)))) - 1
    return np.rint(pixels * np.float32(255 / white)).astype(np.uint8), False


def _are_numbers(plane: np.ndarray, high: float) -> bool:
    """Tell class numbers from 16-bit greys, which are two, or spread widely, or very many."""
    values = np.union1d(plane[:, 1:][plane[:, 1:] != plane[:, :-1]], plane[:, 0]).tolist()
    if len(values) <= 2:
        return values[0] == 0 and high < 2**15 and int(high) & (int(high) + 1) != 0
    is_exact = (Runs(plane.astype("<u4")[..., None].view(np.uint8)).lengths > 2).mean() > 0.7
    return bool(is_exact) and any(value % 257 and value % 256 for value in values[:-1])
