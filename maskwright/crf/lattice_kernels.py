"""Numba kernels that build and blur the permutohedral lattice (Adams et al. 2010).

Points go in blocks of 16. `index` and `weights` are (blocks, corners, 16): the vertices that
enclose each point, and its barycentric weights. Vertices are numbered from 1, and number 0
stands for no vertex. No key is 0.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from maskwright.crf.simd import (
    LANES,
    ROW,
    column,
    full,
    inline,
    item,
    kernel,
    lane_bits,
    load,
    lowest_bit,
    prefetch,
    row,
    sqrt,
    store,
    to_float,
    truncate,
    where,
    widen,
    with_lane,
)
from maskwright.crf.simd_functions import any_lane, gather

_AHEAD = 16  # how many keys before its use a bucket is fetched


class Table(NamedTuple):
    """A hash table of vertices. A whole bucket is compared at once, so a search rarely branches.

    Attributes:
        buckets: (n, 8) keys. Each bucket fills from the left, and then spills into the next.
        numbers: (n, 8), the numbers of those keys, and 0 in free places.
        keys: `keys[number]` is that vertex's key.
    """

    buckets: ndarray
    numbers: ndarray
    keys: ndarray


@inline
def _home(table: Table, key: int) -> int:
    return ((key ^ key >> 32) & 0xFFFFFFFF) * len(table.buckets) >> 32


@inline
def _fetch(table: Table, key: int) -> None:
    prefetch(table.buckets, (_home(table, key), 0))
    prefetch(table.numbers, (_home(table, key), 0))


@inline
def _find(table: Table, key: int) -> int:
    """Return the key's place in the table, or the free place where it would go."""
    bucket = _home(table, key)
    while True:
        keys = row(table.buckets, bucket)
        fitting = lane_bits(keys == key) | lane_bits(keys == 0)
        if fitting:
            return bucket * ROW + lowest_bit(fitting)
        bucket = bucket + 1 if bucket + 1 < len(table.buckets) else 0


@inline
def _number(table: Table, key: int, count: int) -> tuple[int, int]:
    """Return the key's number, which is the next one if the key is new, and the count of keys."""
    place = 0, _find(table, key)
    number: Any = np.int64(item(table.numbers, place))
    if number == 0:
        number = count = count + 1
        store(table.buckets, place, key)
        store(table.numbers, place, number)
        store(table.keys, number, key)
    return number, count


@kernel
def number_keys(given: ndarray, table: Table, numbers: ndarray) -> int:
    """Number the distinct keys in order of appearance, in an empty table. Return their count."""
    count = 0
    for i in range(len(given)):
        _fetch(table, item(given, min(i + _AHEAD, len(given) - 1)))
        number, count = _number(table, item(given, i), count)
        store(numbers, i, number)
    return count


@inline
def _read_features(values: ndarray, width: int, point: int, features: ndarray) -> None:
    """Write x, y and the values of 16 points, from `point` on, to the rows of `features`."""
    if width:
        row_number, offset = divmod(point, width)
        x, y = full(0.0), full(float(row_number))
        for i in range(LANES):
            x = with_lane(x, i, np.float32(i))
        x += offset
        while any_lane(x >= width):
            x, y = where(x >= width, x - width, x), where(x >= width, y + 1, y)
        store(features, 0, x)
        store(features, 1, y)
    for channel in range(values.shape[1]):
        value = full(0.0)
        for i in range(LANES):
            number = item(values, (min(point + i, len(values) - 1), channel))
            value = with_lane(value, i, np.float32(number))
        store(features, len(features) - values.shape[1] + channel, value)


@inline
def _enclose(
    features: ndarray,
    lifting: ndarray,
    steps: tuple,
    parts: ndarray,
    found: ndarray,
) -> None:
    """Put the keys of 16 points' simplices in `found`, and their weights in `parts[corners:]`.

    From the floor of a point's coordinates, step along the axes in order of falling fractional
    part. Each step reaches a vertex, whose weight is the drop to the next fractional part.
    """
    corners = len(steps)
    base = full(1)  # so that the key of the origin is not 0
    top = full(0.0)
    for i in range(corners):
        x = full(0.0)
        for j in range(corners - 1):
            x += load(features, j) * item(lifting, (i, j))
        whole = truncate(x)
        whole = where(to_float(whole) > x, whole - 1, whole)
        part = x - to_float(whole)
        store(parts, i, part)
        top = where(part > top, part, top)
        base += widen(whole) * steps[i]
    for i in range(corners):
        own = load(parts, i)
        key, below = base + steps[i], top - 1
        for j in range(corners):
            if j != i:
                other = load(parts, j)
                ahead = other >= own if j < i else other > own
                key = where(ahead, key + steps[j], key)
                below = where(ahead, below, where(other > below, other, below))
        store(found, i * LANES, key)
        store(parts, corners + i, own - below)


@kernel
def locate(
    blocks: ndarray,
    done: int,
    count: int,
    values: ndarray,
    width: int,
    lifting: ndarray,
    steps: tuple,
    features: ndarray,
    parts: ndarray,
    found: ndarray,
    table: Table,
    mass: ndarray,
    first: int,
    index: ndarray,
    weights: ndarray,
) -> tuple[int, int]:
    """Fill one term's corners, from `first` on, and add up the weights at each vertex in `mass`.

    Stop early when the table is nearly full. Return the counts of blocks done and of vertices.
    """
    corners = len(steps)
    while done < len(blocks) and count + corners * LANES < len(table.keys):
        block, coming = item(blocks, done), item(blocks, min(done + 3, len(blocks) - 1))
        size = min(LANES, len(values) - block * LANES)
        _read_features(values, width, block * LANES, features)
        _enclose(features, lifting, steps, parts, found)
        for corner in range(corners):
            prefetch(index, (coming, first + corner))
            prefetch(weights, (coming, first + corner))
            store(weights, (block, first + corner), load(parts, corners + corner))
            for i in range(size):
                number, count = _number(table, item(found, corner * LANES + i), count)
                store(index, (block, first + corner, i), number)
            for i in range(size, LANES):
                store(index, (block, first + corner, i), 1)
                store(weights, (block, first + corner, i), 0)
        for i in range(size):
            vertices = column(index, (block, first, i), steps)
            shares = column(weights, (block, first, i), steps)
            for k in range(corners):
                store(mass, vertices[k], item(mass, vertices[k]) + shares[k])
        done += 1
    return done, count


@kernel
def link(start: int, stop: int, table: Table, steps: ndarray, neighbours: ndarray) -> None:
    """Find each vertex's two neighbours along a range of axes."""
    vertices = neighbours.shape[1] // 2
    for axis in range(start, stop):
        step = item(steps, axis)
        for i in range(2 * vertices):
            store(neighbours, (axis, i), 0)
        for vertex in range(1, vertices):
            _fetch(table, item(table.keys, min(vertex + _AHEAD, vertices - 1)) + step)
            other = item(table.numbers, (0, _find(table, item(table.keys, vertex) + step)))
            store(neighbours, (axis, 2 * vertex), other)
            store(neighbours, (axis, 2 * other + 1), vertex)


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


@inline
def _inverse_power(value: Any, power: float) -> Any:
    if power == 0:
        return full(1.0)
    return 1 / (value if power == 1 else sqrt(value))


@kernel
def normalise(
    first: int,
    last: int,
    shift: Any,
    density: ndarray,
    before: float,
    after: float,
    index: ndarray,
    weights: ndarray,
    slice_weights: ndarray,
) -> None:
    """Fold each point's total weight into one term's weights, and move its numbers to slots."""
    for block in range(len(index)):
        weight = full(1e-20)
        for corner in range(first, last):
            store(index, (block, corner), load(index, (block, corner)) + shift)
            weight += load(weights, (block, corner)) * gather(density, index, block, corner)
        into, out_of = _inverse_power(weight, before), _inverse_power(weight, after)
        for corner in range(first, last):
            barycentric = load(weights, (block, corner))
            store(weights, (block, corner), barycentric * into)
            store(slice_weights, (block, corner), barycentric * out_of)
