"""The permutohedral lattices of all pairwise terms, as one sparse matrix from points to slots.

The points are cut into bands, by their count alone. Each band has a slot of its own for every
vertex that it touches, so threads never write to the same place, and sums are taken in the same
order for any number of threads.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np

from maskwright.crf import lattice_kernels as kernels
from maskwright.crf.memory import aligned, read_only
from maskwright.crf.simd import LANES, ROW
from maskwright.crf.terms import Term, key_steps
from maskwright.threads import run_each, run_ranges

_STRIP = 64  # pixels
_MANY_VALUES = 1_000_000  # from here on, sharing one blur among the threads pays for waking them


@dataclass(frozen=True)
class _Graph:
    """The vertices of one term."""

    slots: slice
    vertex_of: np.ndarray
    neighbours: np.ndarray
    gain: float

    def blur(
        self, grid: np.ndarray, gain: float, out: np.ndarray, transposed: bool = False
    ) -> None:
        """Blur the term's slots in one chunk of a grid."""
        vertices = self.neighbours.shape[1] // 2
        old, new = aligned(2, vertices, *grid.shape[1:])
        old[0] = new[0] = 0
        run: Any = run_ranges if old.size > _MANY_VALUES else _run_whole
        kernels.merge_slots(grid[self.slots], self.vertex_of, old)
        for neighbours in self.neighbours[:: -1 if transposed else 1]:
            run(kernels.blur_axis, vertices, old, neighbours, new)
            old, new = new, old
        gain32 = np.float32(gain * self.gain)
        run(kernels.spread, len(self.vertex_of), old, self.vertex_of, gain32, out[self.slots])


def _run_whole(kernel: Any, size: int, *args: Any) -> None:
    kernel(0, size, *args)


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

        def locate(task: tuple[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            t, visits = task
            return _locate(terms[t], visits, columns[t][0], self.index, self.weights)

        bands = len(self.bands)
        located = run_each(locate, list(product(range(len(terms)), self.visits)))
        masses = [mass for _, mass in located]
        starts = np.cumsum([0, *map(len, masses)]).tolist()
        self.slots = starts[-1]
        self.owned = np.array([list(pairwise(starts))[band::bands] for band in range(bands)])
        density = np.concatenate(masses)

        def connect(t: int) -> _Graph:
            keys = np.concatenate([keys for keys, _ in located[t * bands : (t + 1) * bands]])
            graph = _connect(terms[t], keys, starts[t * bands])
            graph.blur(density, 1.0, density)
            return graph

        self.graphs = run_each(connect, range(len(terms)))

        def normalise(band: int) -> None:
            arrays = [
                a[slice(*self.bands[band])] for a in (self.index, self.weights, self.slice_weights)
            ]
            for t, term in enumerate(terms):
                shift = int(self.owned[band, t, 0]) - 1
                powers = float(term.before), float(term.after)
                kernels.normalise(*columns[t], shift, density, *powers, *arrays)

        run_each(normalise, range(bands))

    def blur(
        self, grid: np.ndarray, gains: Sequence[float], out: np.ndarray, transposed: bool = False
    ) -> None:
        """Blur each term's slots and multiply them by its gain. `out` may be `grid`.

        The blur along one axis is symmetric, so the transpose takes the axes in reverse order.
        """
        terms = zip(self.graphs, gains, strict=True)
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


def _hash_table(given: np.ndarray, room: int) -> tuple[kernels.Table, np.ndarray, int]:
    """Return a table with room for that many keys, and the given keys' numbers and count."""
    buckets = 2 * room // ROW + 1
    memory = aligned(3 * buckets, ROW)
    memory.fill(0)
    table = kernels.Table(
        memory[: 2 * buckets].view(np.int64).reshape(buckets, ROW),
        memory[2 * buckets :].view(np.uint32),
        aligned(2 * room + 2).view(np.int64),
    )
    numbers = aligned(len(given)).view(np.uint32)
    return table, numbers, kernels.number_keys(given, table, numbers)


def _locate(
    term: Term, blocks: np.ndarray, first: int, index: np.ndarray, weights: np.ndarray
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
    done, count = 0, 0
    while done < len(blocks):
        room = max(len(blocks) * corners, 3 * count) + 2 * corners * LANES
        table, _, _ = _hash_table(keys[1 : count + 1], room)
        keys = table.keys
        mass = np.concatenate([mass, np.zeros(len(keys) - len(mass), np.float32)])
        done, count = kernels.locate(
            blocks, done, count, *geometry, *scratch, table, mass, first, index, weights
        )
    return keys[1 : count + 1].copy(), mass[1 : count + 1].copy()


def _connect(term: Term, slot_keys: np.ndarray, first_slot: int) -> _Graph:
    """Join the bands' slots into vertices, and find their neighbours."""
    table, vertex_of, count = _hash_table(slot_keys, len(slot_keys))
    neighbours = aligned(term.corners, 2 * (count + 1)).view(np.uint32)
    run_ranges(kernels.link, term.corners, table, key_steps(term.corners), neighbours)
    return _Graph(slice(first_slot, first_slot + len(slot_keys)), vertex_of, neighbours, term.gain)
