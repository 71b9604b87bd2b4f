"""Frozen DINOv2 features (Oquab et al. 2024; with registers, Darcet et al. 2024)."""

import os
import shutil
import threading
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from maskwright.errors import InputError
from maskwright.models.weights import Folder, find_weights
from maskwright.resampling import resize

SMALL = "vit_small_patch14_reg4_dinov2.lvd142m"
PATCH = 14
_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


def default_device() -> str:
    """Return "cuda" where it works, or "cpu". Without a driver, torch is not even imported."""
    if shutil.which("nvidia-smi") is None:
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def grid_shape(height: int, width: int, patches: int) -> tuple[int, int]:
    """Return the rows and columns of about `patches` near-square cells that cover a photo."""
    rows = min(max(round((patches * height / width) ** 0.5), 1), patches)
    return rows, max(round(patches / rows), 1)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale the last axis to length 1."""
    return vectors / np.sqrt(np.einsum("...c,...c", vectors, vectors) + 1e-12)[..., None]


class Backbone:
    """DINOv2-S on one device. It is safe to call from several threads."""

    def __init__(self, device: str, weights: Folder):
        if device != "cpu":
            from maskwright.models.vit_torch import checked_device

            checked_device(device)
        self.device = device
        self._file = find_weights(SMALL, weights)
        self._lock = threading.Lock()
        self._runtime = cache(self._start)

    def _start(self, blocks: tuple[int, ...]) -> Callable[[np.ndarray], list[np.ndarray]]:
        try:
            weights = load_file(self._file)
        except SafetensorError as error:
            message = f"{self._file}: the weights are damaged. Delete and download them again."
            raise InputError(message) from error
        if self.device == "cpu":
            from maskwright.models.vit_onnx import OnnxVit

            return OnnxVit(weights, blocks)
        from maskwright.models.vit_torch import TorchVit

        return TorchVit(SMALL, weights, blocks, self.device)

    def encode(
        self, photo: np.ndarray, patches: int = 1000, blocks: tuple[int, ...] = (8, 11)
    ) -> np.ndarray:
        """Return a `float32` grid (rows, columns, channels) of unit vectors over the whole photo.

        The grid has about `patches` cells. Each joins the outputs of `blocks`, counted from 0,
        with equal weight. Blocks after the last one named are not run.
        """
        return self.encode_batch([photo], patches, blocks)[0]

    def encode_batch(
        self, photos: Sequence[np.ndarray], patches: int, blocks: tuple[int, ...]
    ) -> list[np.ndarray]:
        """Encode several photos. Those of like proportions go through the model together."""
        with self._lock:
            runtime = self._runtime(tuple(blocks))
        shapes = [grid_shape(photo.shape[0], photo.shape[1], patches) for photo in photos]
        grids: dict[int, np.ndarray] = {}
        for rows, columns in dict.fromkeys(shapes):
            members = [i for i, shape in enumerate(shapes) if shape == (rows, columns)]
            pixels = np.stack([resize(photos[i], rows * PATCH, columns * PATCH) for i in members])
            outputs = runtime((pixels - _MEAN) / _DEVIATION)
            joined = np.concatenate([unit(tokens) for tokens in outputs], axis=2)
            joined *= len(blocks) ** -0.5
            grids.update(zip(members, joined.reshape(len(members), rows, columns, -1), strict=True))
        return [grids[i] for i in range(len(photos))]


_backbone = cache(Backbone)
if hasattr(os, "register_at_fork"):  # a child has none of the runtime's threads
    os.register_at_fork(after_in_child=_backbone.cache_clear)


def load_backbone(device: str | None = None, weights: Folder = None) -> Backbone:
    """Return the shared backbone for `device`, by default a GPU if there is one."""
    return _backbone(str(device or default_device()), os.fspath(weights) if weights else None)
