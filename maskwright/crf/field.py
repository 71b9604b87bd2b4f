"""A unary and its lattice on the CPU: the passes over the points that the solvers ask for."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from maskwright.crf import field_kernels as kernels
from maskwright.crf.lattice import Lattice
from maskwright.crf.memory import aligned, read_only
from maskwright.crf.simd import LANES
from maskwright.threads import run_each, run_ranges

_NO_GRID = np.empty((0, 0, LANES), np.float32)


def blocks_of(values: np.ndarray, floor: float = 0.0) -> tuple[np.ndarray, float]:
    """Return (labels, N) values as blocks, and how far they stray from ½. See `to_blocks`."""
    blocks = aligned(-(-values.shape[1] // LANES), len(values), LANES)
    values = read_only(values, np.float32)
    reach = max(run_ranges(kernels.to_blocks, len(blocks), values, floor, blocks))
    blocks[-1, :, (values.shape[1] - 1) % LANES + 1 :] = 0
    return blocks, reach


class CpuField:
    """Implements `solvers.Field` with Numba.

    Args:
        unary: From `blocks_of`.
        pulls: Per term, how much a neighbour's label adds to a label's score: one number for the
            Potts model, or a (labels, labels) matrix.
    """

    def __init__(self, lattice: Lattice, unary: np.ndarray, pulls: Sequence[Any]) -> None:
        self._lattice, self._unary, self._pulls = lattice, unary, pulls
        self.shape = unary.shape[1], lattice.points
        self._chunks = chunks = -(-unary.shape[1] // LANES)
        shared = (
            (0,) * lattice.index.shape[1],
            lattice.index,
            lattice.weights,
            lattice.slice_weights,
        )
        self._bands = []
        for band, owned in zip(lattice.bands, lattice.owned, strict=True):
            scratch = aligned(chunks * LANES, LANES), aligned(chunks, LANES)
            live = aligned(chunks, LANES).ravel().view(np.int32)  # in cache lines of its own
            self._bands.append(kernels.Band(*band, owned, *shared, *scratch, live))

    def unary_cost(self, y: np.ndarray) -> float:
        return self.dot(self._unary, blocks_of(y)[0])

    def splat(self, y: np.ndarray) -> np.ndarray:
        grid = self._new_grid(-(-len(y) // LANES))
        self._run(kernels.splat_pass, read_only(y, np.float32), grid)
        return grid

    def blur(self, grid: np.ndarray, overwrite: bool = False) -> np.ndarray:
        out = grid if overwrite else aligned(*grid.shape)
        self._lattice.blur(grid, [1 if np.ndim(pull) else pull for pull in self._pulls], out)
        for graph, pull in zip(self._lattice.graphs, self._pulls, strict=True):
            if np.ndim(
                pull
            ):  # mixing labels commutes with slicing, and slots are fewer than points
                padded = np.pad(pull, (0, self._chunks * LANES - len(pull)))
                blocks = padded.reshape(self._chunks, LANES, self._chunks, LANES)
                mixed = np.tensordot(out[:, graph.slots], blocks, ([0, 2], [2, 3]))
                out[:, graph.slots] = mixed.swapaxes(0, 1)
        return out

    def slice(self, messages: np.ndarray) -> np.ndarray:
        out = aligned(*self.shape)
        self._run(kernels.slice_pass, messages, out)
        return out

    def splat_marginals(self, messages: np.ndarray | None) -> np.ndarray:
        grid = self._new_grid(self._chunks)
        self._softmax(
            _NO_GRID if messages is None else messages, grid, np.empty((0, 0), np.float32)
        )
        return grid

    def marginals(self, messages: np.ndarray | None) -> np.ndarray:
        out = aligned(*self.shape)
        self._softmax(_NO_GRID if messages is None else messages, _NO_GRID, out)
        return out

    def best_labels(
        self, messages: np.ndarray, cliques: np.ndarray | None, bonus: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, float]:
        bonus_grid = _NO_GRID
        if bonus is not None:
            padded = np.zeros((len(bonus), self._chunks, LANES), np.float32)
            padded.reshape(len(bonus), -1)[:, : bonus.shape[1]] = bonus
            bonus_grid = np.ascontiguousarray(padded.swapaxes(0, 1))
        cliques = np.empty(0, np.intp) if cliques is None else cliques
        grid, labels = self._vertex
        costs = self._run(
            kernels.vertex_pass, self._unary, messages, cliques, bonus_grid, grid, labels
        )
        return labels, grid, sum(costs)

    def move_towards(self, y: np.ndarray, labels: np.ndarray, step: float) -> None:
        run_ranges(kernels.move_towards, len(labels), y, labels, step)

    def blend(self, grid: np.ndarray, other: np.ndarray, step: float) -> None:
        rows = grid.reshape(-1, LANES)
        run_ranges(kernels.blend, len(rows), rows, other.reshape(-1, LANES), step)

    def dot(self, a: np.ndarray, b: np.ndarray) -> float:
        parts = [np.array_split(array.reshape(-1, LANES), len(self._bands)) for array in (a, b)]
        return sum(run_each(lambda pair: kernels.dot(*pair), list(zip(*parts, strict=True))))

    def clique_sums(self, cliques: np.ndarray, count: int, y: np.ndarray) -> np.ndarray:
        if y.ndim == 2:
            return np.stack(
                run_each(lambda line: np.bincount(cliques, line, count), list(y)), axis=1
            )
        labels = self.shape[0]
        return np.bincount(cliques * labels + y, minlength=count * labels).reshape(count, labels)

    def from_host(self, array: np.ndarray) -> np.ndarray:
        return array

    @cached_property
    def _vertex(self) -> tuple[np.ndarray, np.ndarray]:
        grid = self._new_grid(self._chunks)
        grid.fill(0)
        return grid, np.full(self.shape[1], -1, np.int32)

    def _new_grid(self, chunks: int) -> np.ndarray:
        return aligned(chunks, self._lattice.slots, LANES)

    def _softmax(self, messages: np.ndarray, grid: np.ndarray, out: np.ndarray) -> None:
        self._run(kernels.mean_field_pass, self._unary, messages, grid, out)

    def _run(self, kernel: Any, *args: Any) -> list[Any]:
        return run_each(lambda band: kernel(band, *args), self._bands)


class _TwoLabelField(CpuField):
    """Mean field for two labels under the Potts model, where one channel, y₁ − y₀, is enough."""

    def _new_grid(self, chunks: int) -> np.ndarray:
        return np.zeros((1, self._lattice.slots), np.float32)

    def _softmax(self, messages: np.ndarray, grid: np.ndarray, out: np.ndarray) -> None:
        self._run(kernels.two_label_pass, self._unary, messages.ravel(), grid.ravel(), out)


def mean_field_of(lattice: Lattice, unary: np.ndarray, pulls: Sequence[Any]) -> CpuField:
    """Return the quickest field that can run `solvers.mean_field`."""
    is_two_label_potts = unary.shape[1] == 2 and not any(map(np.ndim, pulls))
    return (_TwoLabelField if is_two_label_potts else CpuField)(lattice, unary, pulls)
