"""Frozen DINOv2 features (Oquab et al. 2024; with registers, Darcet et al. 2024)."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from PIL import Image

from maskwright.models.runtime import Definition, Network, load_network
from maskwright.models.weights import DINO, Folder
from maskwright.resampling import resize

DEFINITION = Definition(DINO, "maskwright.models.dino_graphs", "timm")
PATCH = 14


def grid_shape(height: int, width: int, patches: int) -> tuple[int, int]:
    """Return the rows and columns of about `patches` near-square cells that cover a photo."""
    rows = min(max(round((patches * height / width) ** 0.5), 1), patches)
    return rows, max(round(patches / rows), 1)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale the last axis to length 1."""
    return vectors / np.sqrt(np.einsum("...c,...c", vectors, vectors) + 1e-12)[..., None]


class Backbone:
    """DINOv2-S on one device. It is safe to call from several threads."""

    def __init__(self, network: Network):
        self._network, self.device = network, network.device

    def encode(
        self, photo: np.ndarray, patches: int = 1000, blocks: tuple[int, ...] = (8, 11)
    ) -> np.ndarray:
        """Return a `float32` grid (rows, columns, channels) of unit vectors over the whole photo.

        The grid has about `patches` cells. Each joins the outputs of `blocks`, counted from 0,
        with equal weight.
        """
        return self.encode_batch([photo], patches, blocks)[0]

    def encode_batch(
        self, photos: Sequence[np.ndarray], patches: int, blocks: tuple[int, ...]
    ) -> list[np.ndarray]:
        """Encode several photos. On a GPU, those of like proportions go through it together."""
        if self.device == "cpu" and len(photos) > 1:  # a batch would share its int8 ranges
            return [self.encode(photo, patches, blocks) for photo in photos]
        shapes = [grid_shape(photo.shape[0], photo.shape[1], patches) for photo in photos]
        grids: dict[int, np.ndarray] = {}
        for rows, columns in dict.fromkeys(shapes):
            members = [i for i, shape in enumerate(shapes) if shape == (rows, columns)]
            pictures = [resize(photos[i], rows * PATCH, columns * PATCH) for i in members]
            pixels = np.array(pictures, np.float32)
            outputs = self._network.run("encode", pixels, self._positions(rows, columns))
            joined = np.concatenate([unit(outputs[block]) for block in blocks], axis=2)
            joined *= len(blocks) ** -0.5
            grids.update(zip(members, joined.reshape(len(members), rows, columns, -1), strict=True))
        return [grids[i] for i in range(len(photos))]

    @cached_property
    def _learnt_positions(self) -> np.ndarray:
        return self._network.run("positions")[0]

    def _positions(self, rows: int, columns: int) -> np.ndarray:
        """Resample the position embedding to a grid, as timm does but ONNX cannot."""
        side = len(self._learnt_positions)
        table = _resampling(side, rows) @ self._learnt_positions.reshape(side, -1)
        table = _resampling(side, columns) @ table.reshape(rows, side, -1)
        return table.reshape(rows * columns, -1)


def _resampling(old: int, new: int) -> np.ndarray:
    """The (new, old) matrix of antialiased bicubic resampling."""
    identity = Image.fromarray(np.eye(old, dtype=np.float32))
    return np.asarray(identity.resize((old, new), Image.Resampling.BICUBIC))


def load_backbone(device: str | None = None, weights: Folder = None) -> Backbone:
    """Return DINOv2 on `device`, by default a GPU if there is one."""
    return Backbone(load_network(DEFINITION, device, weights))
