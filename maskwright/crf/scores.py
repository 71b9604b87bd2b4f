"""Probabilities as callers bring them, converted to one form and back."""

import sys
from typing import Any

import numpy as np

from maskwright.errors import InputError

FLOOR = 1e-5  # the least probability, as in pydensecrf's `unary_from_softmax`
SLACK = 1e-2  # how far rounding may have carried a probability outside 0 to 1
TORCH_DEVICES = ("cuda",)  # elsewhere Numba's filter is the quicker, or the only one that works


def is_tensor(value: Any) -> bool:
    """Tell whether `value` is a tensor, without importing torch."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def on_host(value: Any) -> np.ndarray:
    """Return an array or tensor as a NumPy array, without a copy where possible."""
    if is_tensor(value):
        value = value.detach().cpu()
        value = value.float() if value.is_floating_point() else value
    return np.asarray(value)


def range_error(probs: Any, name: str) -> InputError:
    """Return the error for values that are no probabilities."""
    low, high = float(probs.min()), float(probs.max())
    if np.isnan(low):
        return InputError(f"{name}: they hold NaN; give probabilities from 0 to 1")
    return InputError(
        f"{name}: they run from {low:g} to {high:g}; give probabilities from 0 to 1 "
        "(apply softmax or sigmoid to logits)"
    )


class Scores:
    """One photo's probabilities.

    Attributes:
        channels: (channels, N), the values as given.
        matrix: (labels, N) float32, with two labels for a sigmoid channel. It is a tensor if the
            torch filter is to run. It may be the caller's memory, so nothing writes to it.
    """

    def __init__(self, given: Any, size: tuple[int, ...], name: str = "scores") -> None:
        self._device = given.device if is_tensor(given) else None
        stays = self._device is not None and self._device.type in TORCH_DEVICES
        array: Any = given.detach().float() if stays else on_host(given)
        self._shape = shape = tuple(array.shape)
        if len(shape) not in (2, 3) or shape[-2:] != size or 0 in shape:
            hint = ", with the labels first" if shape[:2] == size else ", the photo's size"
            raise InputError(
                f"{name}: their shape is {shape}; give (labels, {size[0]}, {size[1]}){hint}"
            )
        if not stays:
            if array.dtype.kind not in "biuf":
                raise InputError(f"{name}: they are {array.dtype}; give floats from 0 to 1")
            array = np.ascontiguousarray(array, np.float32)
        self.channels: Any = array.reshape(-1, size[0] * size[1])
        self.matrix = self.channels
        if len(self.channels) == 1:
            join = sys.modules["torch"].cat if stays else np.concatenate
            self.matrix = join([1 - self.channels, self.channels])

    def like_given(self, y: Any) -> Any:
        """Return (labels, N) probabilities in the shape, kind and device that were given."""
        y = y[-len(self.channels) :].reshape(self._shape)
        if self._device is None:
            return y
        return sys.modules["torch"].as_tensor(y, device=self._device)
