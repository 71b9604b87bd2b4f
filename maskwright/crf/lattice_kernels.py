"""Numba kernels that connect and blur the vertices of the permutohedral lattice.

Vertices are numbered from 1, and number 0 stands for no vertex.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from maskwright.crf.simd import (
    ROW,
    inline,
    item,
    kernel,
    lane_bits,
    lowest_bit,
    prefetch,
    row,
    store,
)

_AHEAD = 16  # how many keys before its use a bucket is fetched


class Table(NamedTuple):
    """A hash table of vertices. A whole bucket is compared at once, so a search rarely branches.

    Attributes:
        buckets: (n, 8) entries. Each bucket fills from the left, and then spills into the next.
        low: A mask of low bits. An entry is 0, or a key with its number in place of those.
        keys: `keys[number]` is that vertex's key.
    """

    buckets: ndarray
    low: int
    keys: ndarray


@inline
def _home(table: Table, key: int) -> int:
    return ((key ^ key >> 32) & 0xFFFFFFFF) * len(table.buckets) >> 32


@inline
def _find(table: Table, key: int) -> tuple[int, int]:
    """Return the key's place in the table, or the free place where it would go."""
    bucket = _home(table, key)
    while True:
        entries = row(table.buckets, bucket)
        fitting = lane_bits((entries ^ key) & ~table.low == 0) | lane_bits(entries == 0)
        if fitting:
            return 0, bucket * ROW + lowest_bit(fitting)
        bucket = bucket + 1 if bucket + 1 < len(table.buckets) else 0


@kernel
def number_keys(given: ndarray, table: Table, numbers: ndarray) -> int:
    """Fill the table, and number the distinct keys in order of appearance. Return their count."""
    for place in range(table.buckets.size):
        store(table.buckets, (0, place), 0)
    count = 0
    for i in range(len(given)):
        prefetch(table.buckets, (_home(table, item(given, min(i + _AHEAD, len(given) - 1))), 0))
        key = item(given, i)
        place = _find(table, key)
        number = item(table.buckets, place) & table.low or count + 1
        store(table.buckets, place, key & ~table.low | number)
        store(table.keys, count + 1, key)
        store(numbers, i, number)
        count = max(count, number)
    return count


@kernel
def link(start: int, stop: int, table: Table, steps: ndarray, neighbours: ndarray) -> None:
    """Find each vertex's two neighbours along a range of axes."""
    vertices = neighbours.shape[1] // 2
    for axis in range(start, stop):
        step = item(steps, axis)
        store(neighbours, (axis, 0), 0)
        for vertex in range(1, vertices):
            coming = item(table.keys, min(vertex + _AHEAD, vertices - 1)) + step
            prefetch(table.buckets, (_home(table, coming), 0))
            other = item(table.buckets, _find(table, item(table.keys, vertex) + step)) & table.low
            store(neighbours, (axis, 2 * vertex), other)
            store(neighbours, (axis, 2 * vertex + 1), 0)
        for vertex in range(1, vertices):
            store(neighbours, (axis, 2 * item(neighbours, (axis, 2 * vertex)) + 1), vertex)


@kernel
def merge_slots(slots: ndarray, vertex_of: ndarray, out: ndarray) -> None:
    """Add up each vertex's slots. Here and in the next two kernels, values are numbers or rows."""
    seen = 0
    for slot in range(len(slots)):
        vertex = item(vertex_of, slot)
        store(out, vertex, row(slots, slot) + row(out, vertex if vertex <= seen else 0))
        seen = max(seen, vertex)


@kernel
def blur_axis(start: int, stop: int, old: ndarray, neighbours: ndarray, new: ndarray) -> None:
    """Blur a range of vertices by (½, 1, ½). The values of vertex 0 stay zero."""
    half = np.float32(0.5)
    for vertex in range(max(1, start), stop):
        after = row(old, item(neighbours, 2 * vertex))
        before = row(old, item(neighbours, 2 * vertex + 1))
        store(new, vertex, row(old, vertex) + half * (after + before))


@kernel
def spread(
    start: int, stop: int, values: ndarray, vertex_of: ndarray, gain: Any, out: ndarray
) -> None:
    """Give a range of slots their vertices' values, times the gain."""
    for slot in range(start, stop):
        store(out, slot, gain * row(values, item(vertex_of, slot)))


@kernel
def blur(
    slots: ndarray,
    vertex_of: ndarray,
    neighbours: ndarray,
    axes: ndarray,
    gain: Any,
    old: ndarray,
    new: ndarray,
    out: ndarray,
) -> None:
    """Take all the steps of a blur in one call, for a lattice too small to share among threads."""
    merge_slots(slots, vertex_of, old)
    for axis in axes:
        blur_axis(np.intp(0), len(old), old, neighbours[axis], new)
        old, new = new, old
    spread(np.intp(0), len(out), old, vertex_of, gain, out)
