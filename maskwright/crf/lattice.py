"""The permutohedral lattices of all pairwise terms, as one sparse matrix from points to slots.

The points are cut into bands, by their count alone. Each band has a slot of its own for every
vertex that it touches, so threads never write to the same place, and sums are taken in the same
order for any number of threads.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, pairwise, product
from typing import Any

import numpy as np

from maskwright.crf import lattice_kernels as kernels
from maskwright.crf import point_kernels
from maskwright.crf.memory import aligned, read_only
from maskwright.crf.simd import LANES, ROW
from maskwright.crf.terms import Term, key_steps
from maskwright.threads import run_each, run_ranges

_STRIP = 64  # pixels
_MANY_VALUES = 1_000_000  # from here on, sharing one blur among the threads pays for waking them


@dataclass(frozen=True)
class _Graph:
    """The vertices of one term, whose slots begin at `first`."""

    vertex_of: np.ndarray
    neighbours: np.ndarray
    gain: float
    first: int = 0

    @property
    def slots(self) -> slice:
        return slice(self.first, self.first + len(self.vertex_of))

    def blur(
        self, grid: np.ndarray, gain: float, out: np.ndarray, transposed: bool = False
    ) -> None:
        """Blur the term's slots in one chunk of a grid."""
        vertices = self.neighbours.shape[1] // 2
        old, new = aligned(2, vertices, *grid.shape[1:])
        old[0] = new[0] = 0
        axes = np.arange(len(self.neighbours))[:: -1 if transposed else 1].copy()
        grid, out, gain32 = grid[self.slots], out[self.slots], np.float32(gain * self.gain)
        if old.size <= _MANY_VALUES:
            kernels.blur(grid, self.vertex_of, self.neighbours, axes, gain32, old, new, out)
            return
        kernels.merge_slots(grid, self.vertex_of, old)
        for axis in axes:
            run_ranges(kernels.blur_axis, vertices, old, self.neighbours[axis], new)
            old, new = new, old
        run_ranges(kernels.spread, len(out), old, self.vertex_of, gain32, out)


class Lattice:
    """Gaussian filters over `points` points.

    A grid holds values at the slots: (chunks, slots, 8) for chunks of 8 labels, or (1, slots)
    for one channel.

    Attributes:
        is_normalised: Whether every filter takes a kind of mean, and not a sum.
        bands: Ranges of blocks of 16 points.
        visits: Each band's blocks, in an order that soon comes back to the same vertices.
        owned: (bands, terms, 2), each band's ranges of slots.
        index: (blocks, corners, 16), each point's slots in all terms.
        weights, slice_weights: Their weights for splatting and for slicing, normalised.
    """

    def __init__(self, points: int, terms: Sequence[Term]) -> None:
        self.points, blocks = points, -(-points // LANES)
        self.is_normalised = all(term.before + term.after == 1 for term in terms)
        self.bands = list(pairwise(_band_cuts(blocks)))
        width = max(term.width for term in terms)
        self.visits = [_in_strips(*band, width) for band in self.bands]
        shape = (blocks, sum(term.corners for term in terms), LANES)
        arrays = aligned(2 + any(term.before != term.after for term in terms), *shape)
        self.index, self.weights = arrays[0].view(np.uint32), arrays[1]
        self.slice_weights = arrays[-1]
        columns = list(pairwise(np.cumsum([0, *(term.corners for term in terms)]).tolist()))

        self.graphs: list[_Graph] = []
        densities, starts = [], [0]
        for graph, density, sizes in self._build(terms, [first for first, _ in columns]):
            self.graphs.append(replace(graph, first=starts[-1]))
            densities.append(density)
            starts += (starts[-1] + np.cumsum(sizes)).tolist()
        bands, self.slots, density = len(self.bands), starts[-1], np.concatenate(densities)
        self.owned = np.array([list(pairwise(starts))[band::bands] for band in range(bands)])

        def normalise(band: int) -> None:
            arrays = [
                a[slice(*self.bands[band])] for a in (self.index, self.weights, self.slice_weights)
            ]
            for t, term in enumerate(terms):
                shift = int(self.owned[band, t, 0]) - 1
                powers = float(term.before), float(term.after)
                point_kernels.normalise(*columns[t], shift, density, *powers, *arrays)

        run_each(normalise, range(bands))

    def _build(self, terms: Sequence[Term], columns: list[int]) -> list[Any]:
        """Locate the points, and return what `_connect` gives for each term.

        Whichever thread ends a term connects it, while the others begin the next term.
        """
        located: list[list[Any]] = [[None] * len(self.bands) for _ in terms]
        finished = [count(1) for _ in terms]
        connected: list[Any] = [None] * len(terms)

        def locate(task: tuple[int, int]) -> None:
            t, band = task
            arrays = self.visits[band], columns[t], self.index, self.weights
            located[t][band] = _locate(terms[t], *arrays)
            if next(finished[t]) == len(self.bands):
                connected[t] = _connect(terms[t], located[t])

        slowest_first = sorted(range(len(terms)), key=lambda t: -terms[t].corners)
        run_each(locate, list(product(slowest_first, range(len(self.bands)))))
        return connected

    def blur(
        self, grid: np.ndarray, gains: Sequence[float], out: np.ndarray, transposed: bool = False
    ) -> None:
        """Blur each term's slots and multiply them by its gain. `out` may be `grid`.

        The blur along one axis is symmetric, so the transpose takes the axes in reverse order.
        """
        terms = sorted(zip(self.graphs, gains, strict=True), key=lambda t: -t[0].neighbours.size)
        jobs = [
            partial(graph.blur, chunk, gain, result, transposed)
            for graph, gain in terms
            for chunk, result in zip(grid, out, strict=True)
        ]
        run_each(lambda job: job(), jobs)


def _band_cuts(blocks: int) -> list[int]:
    """Cut into a power of two of bands: enough for the threads, yet few that share a vertex."""
    bands = 1
    while blocks // bands > min(1024 * bands, 32768):
        bands *= 2
    return [blocks * band // bands for band in range(bands + 1)]


def _in_strips(start: int, stop: int, width: int) -> np.ndarray:
    """Order a range of blocks by upright strips of the photo, whose vertices fit in the cache."""
    blocks = np.arange(start, stop)
    strips = (blocks * LANES % max(1, width) // _STRIP).astype(np.uint16)
    return blocks[np.argsort(strips, kind="stable")]


def _locate(
    term: Term, blocks: np.ndarray, first: int, index: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fill one term's corners for a band. Return its vertices' keys and summed weights."""
    corners = term.corners
    steps = tuple(key_steps(corners).tolist())
    geometry = read_only(term.values, None), term.width, term.lifting, steps
    floats = aligned(7 * corners, LANES)
    found = floats[3 * corners :].view(np.int64).reshape(2, corners, LANES)
    scratch = floats[: corners - 1], floats[corners : 3 * corners], found
    keys, mass = np.empty(1, np.int64), np.empty(1, np.float32)
    done, vertices = 0, 0
    room = 1 << (min(len(blocks), 4096) * corners + corners * LANES).bit_length()
    while done < len(blocks):
        memory = aligned(7, room)
        table, more_keys = memory[:4].ravel().view(np.int64), memory[4:6].ravel().view(np.int64)
        more_keys[: len(keys)], memory[6, : len(mass)] = keys, mass
        keys, mass, room = more_keys, memory[6], 4 * room
        done, vertices = point_kernels.locate(
            blocks, done, vertices, *geometry, *scratch, table, keys, mass, first, index, weights
        )
    return keys[1 : vertices + 1].copy(), mass[1 : vertices + 1].copy()


def _connect(term: Term, bands: list[Any]) -> tuple[_Graph, np.ndarray, list[int]]:
    """Join the slots of `_locate`'s bands into vertices, and find their neighbours.

    Return the graph, the slots' blurred weights, and each band's count of slots.
    """
    keys, density = map(np.concatenate, zip(*bands, strict=True))
    slots = len(keys)
    buckets = aligned(2 * slots // ROW + 1, 2 * ROW).view(np.int64)
    low = (1 << slots.bit_length()) - 1
    table = kernels.Table(buckets, low, aligned(2 * slots + 2).view(np.int64))
    vertex_of = aligned(slots).view(np.uint32)
    vertices = kernels.number_keys(keys, table, vertex_of)
    neighbours = aligned(term.corners, 2 * (vertices + 1)).view(np.uint32)
    run_ranges(kernels.link, term.corners, table, key_steps(term.corners), neighbours)
    graph = _Graph(vertex_of, neighbours, term.gain)
    graph.blur(density, 1.0, density)
    return graph, density, [len(keys) for keys, _ in bands]
