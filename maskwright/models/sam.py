"""SAM 2.1 (Ravi et al. 2024) on pictures of any shape: encode, decode, memorise and recall."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from maskwright.models.runtime import Definition, Network, load_network
from maskwright.models.weights import SAM, Folder
from maskwright.objects import Box
from maskwright.resampling import resize

DEFINITION = Definition(SAM, "maskwright.models.sam_graphs", "transformers")
CELL = 16  # pixels per side of a coarse feature
STEP = 32  # a picture's sides are multiples of this
# The labels of a prompt's points.
PADDING, BACKGROUND, OBJECT, TOP_LEFT, BOTTOM_RIGHT = range(-1, 4)
NO_PROMPT = np.array([[[0, 0, PADDING]]])


@dataclass(frozen=True, eq=False)
class Embedding:
    """A picture's features, each (1, channels, h, w), at 1/4, 1/8 and 1/16 of its side."""

    fine: np.ndarray
    middle: np.ndarray
    coarse: np.ndarray

    @property
    def grid(self) -> tuple[int, int]:
        """The rows and columns of cells."""
        return self.coarse.shape[2], self.coarse.shape[3]

    @property
    def logits_shape(self) -> tuple[int, int]:
        return self.fine.shape[2], self.fine.shape[3]


class Decoded(NamedTuple):
    """Four candidates for each prompt: SAM's single answer, then its three for an ambiguous one."""

    logits: np.ndarray  # (prompts, 4, h, w), at a quarter of the picture's side
    ious: np.ndarray  # (prompts, 4), as the network predicts them
    pointers: np.ndarray  # (prompts, 4, 256): each candidate as one vector, for the memory
    presence: np.ndarray  # (prompts,): a logit, below 0 if the object seems hidden


@dataclass(frozen=True, eq=False)
class Memory:
    """Cells of a picture in which the object's mask is known, and the object's pointer."""

    values: np.ndarray  # (cells, 64)
    places: np.ndarray  # (cells, 2): column and row, as shares of the picture
    covers: np.ndarray  # (cells,): the share of each that the object covers
    pointer: np.ndarray  # (256,)

    def part(self, cells: np.ndarray) -> "Memory":
        """Keep the cells that a boolean array marks."""
        return Memory(self.values[cells], self.places[cells], self.covers[cells], self.pointer)

    def moved(self, source: Box, target: Box) -> "Memory":
        """Place a memory of the part `source` of a photo as it is seen from the part `target`."""
        pixels = self.places * source.shape[::-1] + source[:2] - target[:2]
        return replace(self, places=(pixels / target.shape[::-1]).astype(np.float32))


class _Positions(NamedTuple):
    encoder: np.ndarray
    decoder: np.ndarray
    recall: np.ndarray
    memory: np.ndarray
    centres: np.ndarray


class _Constants(NamedTuple):
    no_memory: np.ndarray
    no_hint: np.ndarray
    memory_ages: np.ndarray
    pointer_ages: np.ndarray


class Sam:
    """SAM 2.1 hiera-tiny on one device. It is safe to call from several threads."""

    def __init__(self, network: Network):
        self._network, self.device = network, network.device

    def encode(self, picture: np.ndarray, side: int | tuple[int, int]) -> Embedding:
        """Encode RGB pixels, squeezed to a square or to (height, width), in multiples of 32.

        Time goes with the area. Multiples of 224 waste none on padded attention windows.
        """
        height, width = (side, side) if isinstance(side, int) else side
        pixels = resize(picture, height, width).astype(np.float32)[None]
        positions = _positions(self._network, height // CELL, width // CELL)
        return Embedding(*self._network.run("encode", pixels, positions.encoder))

    def decode(
        self, embedding: Embedding, points: np.ndarray, hints: np.ndarray | None = None
    ) -> Decoded:
        """Answer prompts.

        Args:
            points: (prompts, count, 3): x and y as shares of the picture, and a label.
            hints: (prompts, h, w) logits of a coarse mask for each prompt, at the logits' size.
        """
        if hints is None:
            dense = _constants(self._network).no_hint.repeat(len(points), axis=0)
        else:
            (dense,) = self._network.run("hint", hints.astype(np.float32)[:, None])
        # The network was trained with one padding point at the end of every prompt.
        end = np.broadcast_to(NO_PROMPT, (len(points), 1, 3))
        outputs = self._network.run(
            "decode",
            embedding.fine,
            embedding.middle,
            embedding.coarse + (_constants(self._network).no_memory + dense),
            _positions(self._network, *embedding.grid).decoder,
            np.concatenate([points, end], axis=1, dtype=np.float32),
        )
        return Decoded(*outputs)

    def memorise(self, embedding: Embedding, mask: np.ndarray, pointer: np.ndarray) -> Memory:
        """Remember a soft mask of the picture, which may have any size."""
        rows, columns = embedding.grid
        mask = resize(mask.astype(np.float32, copy=False), rows * CELL, columns * CELL)
        (values,) = self._network.run("memorise", embedding.coarse, mask[None, None])
        places = _positions(self._network, rows, columns).centres
        return Memory(values, places, resize(mask, rows, columns).ravel(), pointer)

    def recall(self, embedding: Embedding, memories: Sequence[tuple[int, Memory]]) -> Embedding:
        """Return features in which `decode` finds the remembered object, also with no prompt.

        Each memory has an age: 0 if it was marked, or else 1 to 6 frames.
        """
        constants, (rows, columns) = _constants(self._network), embedding.grid
        positions = _positions(self._network, rows, columns)
        size = np.array([columns, rows], np.float32)
        values, keys, places = [], [], []
        for age, memory in memories:
            pointer = memory.pointer.reshape(-1, memory.values.shape[1])
            x, y = (memory.places * size).clip(0, size - 1).astype(np.intp).T
            values += [memory.values, pointer]
            keys.append(
                memory.values + positions.memory[y * columns + x] + constants.memory_ages[age]
            )
            keys.append(pointer + constants.pointer_ages[age or -1])
            places += [memory.places * size - 0.5, np.zeros((len(pointer), 2), np.float32)]
        (tokens,) = self._network.run(
            "recall",
            embedding.coarse.reshape(1, -1, rows * columns).swapaxes(1, 2) + positions.recall,
            positions.centres * size - 0.5,
            np.concatenate(values)[None],
            np.concatenate(keys)[None],
            np.concatenate(places),
        )
        coarse = tokens[0].T.reshape(embedding.coarse.shape)
        return replace(embedding, coarse=coarse - constants.no_memory)  # which `decode` adds


@lru_cache(2)
def _constants(network: Network) -> _Constants:
    return _Constants(*network.run("constants"))


@lru_cache(8)
def _positions(network: Network, rows: int, columns: int) -> _Positions:
    x, y = ((np.arange(count, dtype=np.float32) + 0.5) / count for count in (columns, rows))
    centres = np.stack(np.meshgrid(x, y), axis=2)
    return _Positions._make([*network.run("positions", centres), centres.reshape(-1, 2)])


def load_sam(device: str | None = None, weights: Folder = None) -> Sam:
    """Return SAM 2.1 on `device`, by default a GPU if there is one."""
    return Sam(load_network(DEFINITION, device, weights))
