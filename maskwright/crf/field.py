"""A unary and its lattice on the CPU: the passes over the points that the solvers ask for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from maskwright.crf import field_kernels as kernels
from maskwright.crf.lattice import Lattice
from maskwright.crf.simd import LANES, aligned_zeros, read_only
from maskwright.threads import run_ranges

_NO_GRID = np.empty((0, 0, LANES), np.float32)


class CpuField:
    """Implements `solvers.Field` with Numba.

    Args:
        unary: (labels, N) float32, C-contiguous.
        pulls: Per term, how much a neighbour's label adds to a label's score: one number for the
            Potts model, or a (labels, labels) matrix.
    """

    def __init__(self, lattice: Lattice, unary: np.ndarray, pulls: Sequence[Any]) -> None:
        self.lattice, self.unary, self.pulls = lattice, unary, pulls
        self._chunks = -(-len(unary) // LANES)

    @staticmethod
    def unary_of(probs: np.ndarray, floor: float, slack: float) -> np.ndarray | None:
        unary = np.empty(probs.shape, np.float32)
        probs = read_only(probs, np.float32)
        blocks = -(-probs.shape[1] // LANES)
        valid = run_ranges(kernels.negative_log, blocks, probs, floor, slack, unary)
        return unary if all(valid) else None

    def splat(self, y: np.ndarray) -> np.ndarray:
        grid = self._new_grid()
        self._run(kernels.splat_pass, self.lattice.weights, read_only(y, np.float32), None, grid)
        return grid

    def blur(self, grid: np.ndarray, overwrite: bool = False) -> np.ndarray:
        out = grid if overwrite else self._new_grid()
        self.lattice.blur(grid, [1 if np.ndim(pull) else pull for pull in self.pulls], out)
        for graph, pull in zip(self.lattice.graphs, self.pulls, strict=True):
            if np.ndim(
                pull
            ):  # mixing labels commutes with slicing, and slots are fewer than points
                padded = np.pad(pull, (0, self._chunks * LANES - len(pull)))
                blocks = padded.reshape(self._chunks, LANES, self._chunks, LANES)
                mixed = np.tensordot(out[:, graph.slots], blocks, ([0, 2], [2, 3]))
                out[:, graph.slots] = mixed.swapaxes(0, 1)
        return out

    def slice(self, messages: np.ndarray) -> np.ndarray:
        out = np.empty_like(self.unary)
        self._run(kernels.slice_pass, self.lattice.slice_weights, messages, None, out)
        return out

    def splat_marginals(self, messages: np.ndarray | None) -> np.ndarray:
        grid = self._new_grid()
        self._softmax(messages, grid, self.unary[:0])
        return grid

    def marginals(self, messages: np.ndarray | None, overwrite: bool = False) -> np.ndarray:
        out = self.unary if overwrite else np.empty_like(self.unary)
        self._softmax(messages, _NO_GRID, out)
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
        grid, labels = self._new_grid(), np.empty(self.unary.shape[1], np.intp)
        inputs = self.lattice.weights, self.unary, messages, cliques, bonus_grid
        return labels, grid, sum(self._run(kernels.vertex_pass, *inputs, None, grid, labels))

    def dot(self, a: np.ndarray, b: np.ndarray) -> float:
        a, b = (read_only(array, np.float32).reshape(1, -1) for array in (a, b))
        return float(kernels.dot(a, b))

    def clique_sums(self, cliques: np.ndarray, count: int, y: np.ndarray) -> np.ndarray:
        if y.ndim == 2:
            return np.stack([np.bincount(cliques, line, count) for line in y], axis=1)
        labels = len(self.unary)
        return np.bincount(cliques * labels + y, minlength=count * labels).reshape(count, labels)

    def from_host(self, array: np.ndarray) -> np.ndarray:
        return array

    def _new_grid(self) -> np.ndarray:
        return aligned_zeros(self._chunks, self.lattice.slots, LANES)

    def _softmax(self, messages: np.ndarray | None, grid: np.ndarray, out: np.ndarray) -> None:
        messages = _NO_GRID if messages is None else messages
        weights = self.lattice.weights, self.lattice.slice_weights
        self._run(kernels.mean_field_pass, *weights, self.unary, messages, None, grid, out)

    def _run(self, kernel: Any, *args: Any) -> list[Any]:
        """Run a pass on every band. The argument None stands for a tile of the band's own."""

        def job(start: int, stop: int) -> Any:
            tile = aligned_zeros(2 * self._chunks * LANES, LANES)
            filled = (tile if arg is None else arg for arg in args)
            return kernel(start, stop, self.lattice.index, *filled)

        return self.lattice.for_bands(job)


class TwoLabelField(CpuField):
    """Mean field for two labels under the Potts model, where one channel, y₁ − y₀, is enough."""

    def _new_grid(self) -> np.ndarray:
        return np.zeros((1, self.lattice.slots), np.float32)

    def _softmax(self, messages: np.ndarray | None, grid: np.ndarray, out: np.ndarray) -> None:
        messages = _NO_GRID if messages is None else messages
        weights = self.lattice.weights, self.lattice.slice_weights
        self._run(
            kernels.two_label_pass, *weights, self.unary, messages.ravel(), None, grid.ravel(), out
        )


def mean_field_of(lattice: Lattice, unary: np.ndarray, pulls: Sequence[Any]) -> CpuField:
    """Return the quickest field that can run `solvers.mean_field`."""
    is_potts = not any(map(np.ndim, pulls))
    return (TwoLabelField if len(unary) == 2 and is_potts else CpuField)(lattice, unary, pulls)
