"""A unary and its lattice on the CPU: the passes over the points that the solvers ask for."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from maskwright.crf import field_kernels as kernels
from maskwright.crf import mean_field_kernels
from maskwright.crf.lattice import Lattice
from maskwright.crf.memory import aligned, read_only
from maskwright.crf.simd import LANES, ROW
from maskwright.threads import run_each, run_ranges

NO_GRID = np.empty((0, 0, ROW), np.float32)


def blocks_of(values: np.ndarray, floor: float = 0.0) -> tuple[np.ndarray, float]:
    """Return (labels, N) values as blocks, and how far they stray from ½. See `to_blocks`."""
    blocks = aligned(-(-values.shape[1] // LANES), len(values), LANES)
    values = read_only(values, np.float32)
    reach = max(run_ranges(kernels.to_blocks, len(blocks), values, floor, blocks))
    blocks[-1, :, (values.shape[1] - 1) % LANES + 1 :] = 0
    return blocks, reach


class CpuFilter:
    """Carries the values of that many labels between the points and the lattice."""

    def __init__(self, lattice: Lattice, labels: int) -> None:
        self._lattice, self.shape = lattice, (labels, lattice.points)
        self._chunks = -(-labels // ROW)
        corners = (0,) * lattice.index.shape[1]
        shared = lattice.points, corners, lattice.index, lattice.weights, lattice.slice_weights
        self._bands = [
            kernels.Band(start, blocks, owned, *shared, *aligned(2, self._chunks * ROW, LANES))
            for (start, _), blocks, owned in zip(
                lattice.bands, lattice.visits, lattice.owned, strict=True
            )
        ]

    def splat(self, y: np.ndarray) -> np.ndarray:
        """Return the grid of (labels, N) values."""
        grid = self._new_grid(-(-len(y) // ROW))
        self._run(kernels.splat_pass, read_only(y, np.float32), grid)
        return grid

    def slice(self, messages: np.ndarray) -> np.ndarray:
        """Return the (labels, N) values of a grid."""
        out = aligned(*self.shape)
        self._run(kernels.slice_pass, messages, out)
        return out

    def _new_grid(self, chunks: int) -> np.ndarray:
        return aligned(chunks, self._lattice.slots, ROW)

    def _run(self, kernel: Any, *args: Any) -> list[Any]:
        return run_each(lambda band: kernel(band, *args), self._bands)


class CpuField(CpuFilter):
    """Implements `solvers.Field` with Numba. `mean_field.field_of` adds mean field to it.

    Args:
        unary: From `blocks_of`.
        pulls: Per term, how much a neighbour's label adds to a label's score: one number for the
            Potts model, or a (labels, labels) matrix.
    """

    def __init__(self, lattice: Lattice, unary: np.ndarray, pulls: Sequence[Any]) -> None:
        super().__init__(lattice, unary.shape[1])
        self._unary, self._pulls = unary, pulls

    def unary_cost(self, y: np.ndarray) -> float:
        return self.dot(self._unary, blocks_of(y)[0])

    def blur(self, grid: np.ndarray, overwrite: bool = False) -> np.ndarray:
        out = grid if overwrite else aligned(*grid.shape)
        self._lattice.blur(grid, [1 if np.ndim(pull) else pull for pull in self._pulls], out)
        for graph, pull in zip(self._lattice.graphs, self._pulls, strict=True):
            # Mixing labels commutes with slicing, and there are usually fewer slots than points.
            if np.ndim(pull):
                padded = np.pad(pull, (0, self._chunks * ROW - len(pull)))
                blocks = padded.reshape(self._chunks, ROW, self._chunks, ROW)
                mixed = np.tensordot(out[:, graph.slots], blocks, ([0, 2], [2, 3]))
                out[:, graph.slots] = mixed.swapaxes(0, 1)
        return out

    def step(self, y: np.ndarray, by_point: bool = False) -> np.ndarray:
        """Return (labels, N) probabilities after one more mean-field iteration."""
        messages = self.blur(self.splat(y), overwrite=True), np.arange(len(y))
        return self._marginals(mean_field_kernels.marginals_pass, messages, by_point)

    def best_labels(
        self, messages: np.ndarray, cliques: np.ndarray | None, bonus: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, float]:
        bonus_grid = NO_GRID
        if bonus is not None:
            padded = np.zeros((len(bonus), self._chunks, ROW), np.float32)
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
        rows = grid.reshape(-1, ROW)
        run_ranges(kernels.blend, len(rows), rows, other.reshape(-1, ROW), step)

    def dot(self, a: np.ndarray, b: np.ndarray) -> float:
        parts = [np.array_split(array.reshape(-1, ROW), len(self._bands)) for array in (a, b)]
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

    def _marginals(self, kernel: Any, messages: Any, by_point: bool) -> np.ndarray:
        """With `by_point`, the result is the transpose of a contiguous array."""
        labels, points = self.shape
        out = aligned(len(self._unary) * LANES, labels) if by_point else aligned(labels, points)
        self._run(kernel, self._unary, messages, by_point, out)
        return out[:points].T if by_point else out
