"""A unary and its lattice on the CPU: the passes over the points that the solvers ask for."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from maskwright.crf import field_kernels as kernels
from maskwright.crf import mean_field_kernels
from maskwright.crf.lattice import Lattice
from maskwright.crf.mean_field_kernels import Channels
from maskwright.crf.memory import aligned, read_only
from maskwright.crf.simd import LANES, ROW
from maskwright.threads import run_each, run_ranges

_NO_GRID = np.empty((0, 0, ROW), np.float32)
_FIRST_FALL = 1e-4  # a guess at how the first messages shrink ⟨y, y⟩ of a label that wins nowhere
_NEGLIGIBLE = 0.05  # a change of probability, added up over all the points of a band


def blocks_of(values: np.ndarray, floor: float = 0.0) -> tuple[np.ndarray, float]:
    """Return (labels, N) values as blocks, and how far they stray from ½. See `to_blocks`."""
    blocks = aligned(-(-values.shape[1] // LANES), len(values), LANES)
    values = read_only(values, np.float32)
    reach = max(run_ranges(kernels.to_blocks, len(blocks), values, floor, blocks))
    blocks[-1, :, (values.shape[1] - 1) % LANES + 1 :] = 0
    return blocks, reach


def _scratch(chunks: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a band's scratch arrays, in cache lines of their own."""
    memory = aligned(2 * chunks * ROW + chunks, LANES)
    tile, scores = memory[:-chunks].reshape(2, -1, LANES)
    return tile, scores, memory[-chunks:].view(np.int32).ravel()


class CpuFilter:
    """Carries the values of that many labels between the points and the lattice."""

    def __init__(self, lattice: Lattice, labels: int) -> None:
        self._lattice, self.shape = lattice, (labels, lattice.points)
        self._chunks = -(-labels // ROW)
        corners = (0,) * lattice.index.shape[1]
        shared = lattice.points, corners, lattice.index, lattice.weights, lattice.slice_weights
        self._bands = [
            kernels.Band(blocks, owned, *shared, *_scratch(self._chunks))
            for blocks, owned in zip(lattice.visits, lattice.owned, strict=True)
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
    """Implements `solvers.Field` with Numba.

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

    def messages_of(self, y: np.ndarray) -> Channels:
        """Return the messages of (labels, N) probabilities, as `marginals` takes them."""
        return self._in_order(self.blur(self.splat(y), overwrite=True))

    def update(self, messages: Any) -> Any:
        """Filter only the labels that matter.

        Which those are shows only in the pass that splats them. So they are guessed from the last
        iteration, and the pass is repeated if the guess has missed one.
        """
        if messages is None:
            self._expected = np.full(self._chunks * ROW, np.inf)
        given = self._in_order(_NO_GRID) if messages is None else messages
        for _ in range(2):
            labels = np.argsort(-self._expected.clip(max=self._least_square), kind="stable")
            grid = self._new_grid(-(-int(np.sum(self._expected >= self._least_square)) // ROW))
            self._expected = self._splat_marginals(given, Channels(grid, labels))
            if not np.any(self._expected[labels[len(grid) * ROW :]] >= self._least_square):
                break
        if messages is None:
            self._expected *= _FIRST_FALL
        return Channels(self.blur(grid, overwrite=True), labels)

    def marginals(self, messages: Any, by_point: bool = False) -> np.ndarray:
        """With `by_point`, the result is the transpose of a contiguous array."""
        labels, points = self.shape
        out = aligned(len(self._unary) * LANES, labels) if by_point else aligned(labels, points)
        self._write_marginals(messages, by_point, out)
        return out[:points].T if by_point else out

    def best_labels(
        self, messages: np.ndarray, cliques: np.ndarray | None, bonus: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray, float]:
        bonus_grid = _NO_GRID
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

    @cached_property
    def _least_square(self) -> float:
        """The ⟨y, y⟩ that a label must reach, in some band, for mean field to filter it.

        Under the Potts model a label's message Ky changes its own probabilities by about y·Ky, and
        the others' only through those. With normalised kernels of weight w, that adds up to
        w⟨y, y⟩ at most. A weight counts as at least 10, so that no y over 0.07 is left out.
        Under any other model, every label is filtered.
        """
        is_potts = all(np.ndim(pull) == 0 and pull >= 0 for pull in self._pulls)
        if not (is_potts and self._lattice.is_normalised):
            return 0.0
        return _NEGLIGIBLE / max(10.0, sum(self._pulls))

    def _in_order(self, grid: np.ndarray) -> Channels:
        return Channels(grid, np.arange(self._chunks * ROW))

    def _splat_marginals(self, messages: Channels, out: Channels) -> np.ndarray:
        """Return each label's ⟨y, y⟩ in the band where it is largest."""
        sums = aligned(len(self._bands), len(out.labels), LANES)
        sums.fill(0)
        run_each(
            lambda i: mean_field_kernels.update_pass(
                self._bands[i], self._unary, messages, out, sums[i]
            ),
            range(len(sums)),
        )
        return sums.sum(axis=2).max(axis=0)[np.argsort(out.labels)]

    def _write_marginals(self, messages: Any, by_point: bool, out: np.ndarray) -> None:
        given = self._in_order(_NO_GRID) if messages is None else messages
        self._run(mean_field_kernels.marginals_pass, self._unary, given, by_point, out)


class _TwoLabelField(CpuField):
    """Mean field for two labels under the Potts model, where one channel, y₁ − y₀, is enough."""

    def update(self, messages: Any) -> Any:
        if messages is None:
            messages = _NO_GRID.ravel()
            self._splatted = aligned(len(self._unary), LANES)
            self._grid = aligned(1, self._lattice.slots)
            self._splatted[:] = self._grid[:] = 0
        kernel = mean_field_kernels.two_label_update_pass
        self._run(kernel, self._unary, messages, self._splatted, self._grid[0])
        return self.blur(self._grid)[0]

    def _write_marginals(self, messages: Any, by_point: bool, out: np.ndarray) -> None:
        given = _NO_GRID.ravel() if messages is None else messages
        self._run(mean_field_kernels.two_label_marginals_pass, self._unary, given, by_point, out)


def mean_field_of(lattice: Lattice, unary: np.ndarray, pulls: Sequence[Any]) -> CpuField:
    """Return the quickest field that can run `solvers.mean_field`."""
    is_two_label_potts = unary.shape[1] == 2 and not any(map(np.ndim, pulls))
    return (_TwoLabelField if is_two_label_potts else CpuField)(lattice, unary, pulls)
