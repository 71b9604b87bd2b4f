"""Numba kernels that build and blur the permutohedral lattice (Adams et al. 2010).

Points go in blocks of 16. `index` and `weights` are (blocks, corners, 16): the vertices that
enclose each point, and its barycentric weights. A hash `table` holds vertex numbers from 1, and
`keys[number]` is that vertex's key. Number 0 stands for no vertex.
"""

from typing import Any

import numpy as np
from numpy import ndarray

from maskwright.crf.simd import (
    LANES,
    any_lane,
    full,
    gather,
    inline,
    item,
    kernel,
    load,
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


@inline
def _home(table: ndarray, key: int) -> int:
    return (key ^ key >> 32) & (len(table) - 1)


@inline
def _find(table: ndarray, keys: ndarray, key: int) -> tuple[Any, int]:
    """Return the key's number, and its place in the table or the free place where it would go."""
    place = _home(table, key)
    while True:
        number = item(table, place)
        if number == 0 or item(keys, number) == key:
            return np.int64(number), place
        place = (place + 1) & (len(table) - 1)


@kernel
def number_keys(given: ndarray, table: ndarray, keys: ndarray, numbers: ndarray) -> int:
    """Number the distinct keys in order of appearance, in an empty table. Return their count."""
    count = 0
    for i in range(len(given)):
        if i + 16 < len(given):
            prefetch(table, _home(table, item(given, i + 16)))
        number, place = _find(table, keys, item(given, i))
        if number == 0:
            number = count = count + 1
            store(table, place, number)
            store(keys, number, item(given, i))
        store(numbers, i, number)
    return count


@inline
def _read_features(values: ndarray, width: int, point: int, features: ndarray) -> None:
    """Write x, y and the values of 16 points, from `point` on, to the rows of `features`."""
    if width:
        row_number, column = divmod(point, width)
        x, y = full(0.0), full(float(row_number))
        for i in range(LANES):
            x = with_lane(x, i, np.float32(i))
        x += column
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
    base = widen(truncate(full(0.0)))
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
    point: int,
    stop: int,
    count: int,
    values: ndarray,
    width: int,
    lifting: ndarray,
    steps: tuple,
    features: ndarray,
    parts: ndarray,
    found: ndarray,
    table: ndarray,
    keys: ndarray,
    mass: ndarray,
    first: int,
    index: ndarray,
    weights: ndarray,
) -> tuple[int, int]:
    """Fill one term's corners, from `first` on, and add up the weights at each vertex in `mass`.

    Stop early when `keys` is nearly full. Return the point reached and the count of vertices.
    """
    corners = len(steps)
    while point < stop and count + corners * LANES < len(keys):
        block = point // LANES
        _read_features(values, width, point, features)
        _enclose(features, lifting, steps, parts, found)
        for corner in range(corners):
            store(weights, (block, first + corner), load(parts, corners + corner))
        for i in range(min(LANES, stop - point)):
            for corner in range(corners):
                key = item(found, corner * LANES + i)
                number, place = _find(table, keys, key)
                if number == 0:
                    number = count = count + 1
                    store(table, place, number)
                    store(keys, number, key)
                weight = item(parts, (corners + corner, i))
                store(index, (block, first + corner, i), number)
                store(mass, number, item(mass, number) + weight)
        point += LANES
    return point, count


@kernel
def link(
    start: int, stop: int, table: ndarray, keys: ndarray, steps: ndarray, neighbours: ndarray
) -> None:
    """Find each vertex's two neighbours along a range of axes."""
    vertices = neighbours.shape[1] // 2
    for axis in range(start, stop):
        step = item(steps, axis)
        for vertex in range(1, vertices):
            if vertex + 16 < vertices:
                prefetch(table, _home(table, item(keys, vertex + 16) + step))
            other = _find(table, keys, item(keys, vertex) + step)[0]
            store(neighbours, (axis, 2 * vertex), other)
            store(neighbours, (axis, 2 * other + 1), vertex)


@kernel
def blur(
    slots: ndarray,
    vertex_of: ndarray,
    neighbours: ndarray,
    gain: Any,
    old: ndarray,
    new: ndarray,
    out: ndarray,
) -> None:
    """Add up each vertex's slots, blur by (½, 1, ½) along every axis, and write to `out`'s slots.

    Rows are numbers or vectors. `old` and `new` are scratch, with a row of zeros for no vertex.
    """
    seen = 0
    for slot in range(len(slots)):
        vertex = item(vertex_of, slot)
        value = row(slots, slot)
        store(old, vertex, value if vertex > seen else value + row(old, vertex))
        seen = max(seen, vertex)
    half = np.float32(0.5)
    for axis in range(len(neighbours)):
        for vertex in range(1, len(old)):
            after = row(old, item(neighbours, (axis, 2 * vertex)))
            before = row(old, item(neighbours, (axis, 2 * vertex + 1)))
            store(new, vertex, row(old, vertex) + half * (after + before))
        old, new = new, old
    for slot in range(len(slots)):
        store(out, slot, gain * row(old, item(vertex_of, slot)))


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
