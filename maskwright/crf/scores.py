"""One photo's probabilities in the form that the solvers take, and back."""

import sys
from typing import Any

import numpy as np

from maskwright.errors import InputError
from maskwright.scores import check_shape, is_tensor, on_host

FLOOR = 1e-5  # the least probability, as in pydensecrf's `unary_from_softmax`
TORCH_DEVICES = ("cuda",)  # elsewhere Numba's filter is the quicker, or the only one that works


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
        self._shape = tuple(array.shape)
        check_shape(self._shape, size, name)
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
