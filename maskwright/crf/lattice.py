"""The permutohedral lattices of all pairwise terms, as one sparse matrix from points to slots.

The points are cut into bands, by their count alone. Each band has a slot of its own for every
vertex that it touches, so threads never write to the same place, and sums are taken in the same
order for any number of threads.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from maskwright.crf import lattice_kernels as kernels
from maskwright.crf.memory import aligned, read_only
from maskwright.crf.simd import LANES
from maskwright.crf.terms import Term, key_steps
from maskwright.threads import run_each, run_ranges


@dataclass(frozen=True)
class _Graph:
    """The vertices of one term."""

    slots: slice
    vertex_of: np.ndarray
    neighbours: np.ndarray
    gain: float


class Lattice:
    """Gaussian filters over `points` points.

    A grid holds values at the slots: (chunks, slots, 16) for chunks of 16 labels, or (1, slots)
    for one channel.

    Attributes:
        bands: Ranges of blocks of 16 points.
        owned: (bands, terms, 2), each band's ranges of slots.
        index: (blocks, corners, 16), each point's slots in all terms.
        weights, slice_weights: Their weights for splatting and for slicing, normalised.
    """

    def __init__(self, points: int, terms: Sequence[Term]) -> None:
        self.points, blocks = points, -(-points // LANES)
        self.bands = list(pairwise(_band_cuts(blocks)))
        shape = (blocks, sum(term.corners for term in terms), LANES)
        arrays = aligned(2 + any(term.before != term.after for term in terms), *shape)
        self.index, self.weights = arrays[0].view(np.uint32), arrays[1]
        self.slice_weights = arrays[-1]
        columns = list(pairwise(np.cumsum([0, *(term.corners for term in terms)]).tolist()))

        def locate(band: tuple[int, int]) -> list[tuple[np.ndarray, np.ndarray]]:
            start, stop = band
            span = start * LANES, min(points, stop * LANES)
            return [
                _locate(t, *span, c[0], self.index, self.weights)
                for t, c in zip(terms, columns, strict=True)
            ]

        by_term = list(zip(*run_each(locate, self.bands), strict=True))
        masses = [mass for bands in by_term for _, mass in bands]
        starts = np.cumsum([0, *map(len, masses)]).tolist()
        self.slots = starts[-1]
        bands = len(self.bands)
        self.owned = np.array([list(pairwise(starts))[band::bands] for band in range(bands)])
        self.graphs = [
            _connect(term, np.concatenate([keys for keys, _ in by_term[t]]), starts[t * bands])
            for t, term in enumerate(terms)
        ]
        density = np.concatenate(masses)[None]
        self.blur(density, [1.0] * len(terms), density)

        def normalise(band: int) -> None:
            arrays = [
                a[slice(*self.bands[band])] for a in (self.index, self.weights, self.slice_weights)
            ]
            for t, term in enumerate(terms):
                shift = int(self.owned[band, t, 0]) - 1
                powers = float(term.before), float(term.after)
                kernels.normalise(*columns[t], shift, density[0], *powers, *arrays)

        run_each(normalise, range(bands))

    def blur(self, grid: np.ndarray, gains: Sequence[float], out: np.ndarray) -> None:
        """Blur each term's slots and multiply them by its gain. `out` may be `grid`."""

        def job(task: tuple[int, _Graph, float]) -> None:
            chunk, graph, gain = task
            scratch = aligned(2, graph.neighbours.shape[1] // 2, *grid.shape[2:])
            scratch[:, 0] = 0
            kernels.blur(
                grid[chunk, graph.slots],
                graph.vertex_of,
                graph.neighbours,
                np.float32(gain * graph.gain),
                *scratch,
                out[chunk, graph.slots],
            )

        terms = list(zip(self.graphs, gains, strict=True))
        run_each(job, [(chunk, *term) for term in terms for chunk in range(len(grid))])


def _band_cuts(blocks: int) -> list[int]:
    """Cut into a power of two of bands: enough for the threads, yet few that share a vertex."""
    bands = 1
    while blocks // bands > min(1024 * bands, 32768):
        bands *= 2
    return [blocks * band // bands for band in range(bands + 1)]


def _hash_table(given: np.ndarray, room: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Return a table with room for that many keys, its keys, the given keys' numbers and count."""
    table = aligned(1 << (3 * room).bit_length()).view(np.uint32)
    table.fill(0)
    keys, numbers = np.empty(room + 1, np.int64), np.empty(len(given), np.uint32)
    return table, keys, numbers, kernels.number_keys(given, table, keys, numbers)


def _locate(
    term: Term, start: int, stop: int, first: int, index: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fill one term's corners for a band. Return its vertices' keys and summed weights."""
    corners = term.corners
    steps = tuple(key_steps(corners).tolist())
    geometry = read_only(term.values, None), term.width, term.lifting, steps
    scratch = (
        aligned(corners - 1, LANES),
        aligned(2 * corners, LANES),
        np.empty(corners * LANES, np.int64),
    )
    keys, mass = np.empty(1, np.int64), np.empty(1, np.float32)
    point, count = start, 0
    while point < stop:
        room = max((stop - start) // 2, 3 * count) + 2 * corners * LANES
        table, keys, _, _ = _hash_table(keys[1 : count + 1], room)
        mass = np.concatenate([mass, np.zeros(len(keys) - len(mass), np.float32)])
        point, count = kernels.locate(
            point, stop, count, *geometry, *scratch, table, keys, mass, first, index, weights
        )
    padding = (
        (stop - 1) // LANES,
        slice(first, first + corners),
        slice((stop - 1) % LANES + 1, None),
    )
    index[padding], weights[padding] = 1, 0
    return keys[1 : count + 1].copy(), mass[1 : count + 1].copy()


def _connect(term: Term, slot_keys: np.ndarray, first_slot: int) -> _Graph:
    """Join the bands' slots into vertices, and find their neighbours."""
    table, keys, vertex_of, count = _hash_table(slot_keys, len(slot_keys))
    neighbours = np.zeros((term.corners, 2 * (count + 1)), np.uint32)
    run_ranges(kernels.link, term.corners, table, keys, key_steps(term.corners), neighbours)
    return _Graph(slice(first_slot, first_slot + len(slot_keys)), vertex_of, neighbours, term.gain)
