"""Numba kernels that place the points in the permutohedral lattice (Adams et al. 2010).

Points go in blocks of 16. `index` and `weights` are (blocks, corners, 16): the vertices that
enclose each point, and its barycentric weights. Vertices are numbered from 1.

A band's hash table is an array of 2ⁿ entries. An entry is 0, or a vertex's key with its number in
place of the low n bits.
"""

from typing import Any

import numpy as np
from numpy import ndarray

from maskwright.crf.simd import (
    LANES,
    column,
    full,
    inline,
    item,
    kernel,
    lane_bits,
    load,
    lowest_bit,
    narrow,
    prefetch,
    sqrt,
    store,
    to_float,
    truncate,
    where,
    widen,
    with_lane,
)
from maskwright.crf.simd_functions import any_lane, gather

_ORIGIN = 2**62  # the origin's key, which must not look like a free entry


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
    """Put the keys of 16 points' simplices in `found[0]`, and their weights in `parts[corners:]`.

    From the floor of a point's coordinates, step along the axes in order of falling fractional
    part. Each step reaches a vertex, whose weight is the drop to the next fractional part.
    """
    corners = len(steps)
    base = full(_ORIGIN)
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
        store(found, (0, i), key)
        store(parts, corners + i, own - below)


@inline
def _home(table: ndarray, key: Any) -> Any:
    return (key ^ key >> 32) & len(table) - 1


@inline
def _number(table: ndarray, key: int, unused: int) -> int:
    """Return the key's number, or give it the unused one.

    The entry moves to its home, where the next points will find it without a search.
    """
    low = len(table) - 1
    place = home = _home(table, key)
    entry = ousted = item(table, home)
    while (entry != 0) & ((entry ^ key) & ~low != 0):
        place = place + 1 & low
        entry = item(table, place)
    entry = entry if entry else key & ~low | unused
    store(table, place, ousted)
    store(table, home, entry)
    return entry & low


@inline
def _look_at_homes(table: ndarray, found: ndarray, corner: int) -> tuple[Any, int]:
    """Return the numbers at the homes of one corner's keys, and a bit for each that is right."""
    low = len(table) - 1
    entries = gather(table, found, 1, corner)
    return narrow(entries & low), lane_bits((entries ^ load(found, (0, corner))) & ~low == 0)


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
    table: ndarray,
    keys: ndarray,
    mass: ndarray,
    first: int,
    index: ndarray,
    weights: ndarray,
) -> tuple[int, int]:
    """Fill one term's corners, from `first` on, and list each vertex's key and summed weights.

    Stop early when `keys` is nearly full. Return the counts of blocks done and of vertices, with
    which a call on a larger table goes on.
    """
    corners = len(steps)
    for place in range(len(table)):
        store(table, place, 0)
    for number in range(1, count + 1):
        _number(table, item(keys, number), number)
    while done < len(blocks) and count + corners * LANES < len(keys):
        block, coming = item(blocks, done), item(blocks, min(done + 3, len(blocks) - 1))
        size = min(LANES, len(values) - block * LANES)
        _read_features(values, width, block * LANES, features)
        _enclose(features, lifting, steps, parts, found)
        for corner in range(corners):
            prefetch(index, (coming, first + corner))
            prefetch(weights, (coming, first + corner))
            store(weights, (block, first + corner), load(parts, corners + corner))
            store(found, (1, corner), _home(table, load(found, (0, corner))))
        for group in range(0, corners, 4):  # as many corners as have a bit for each point in 64
            missing = 0
            for corner in range(group, min(group + 4, corners)):
                numbers, right = _look_at_homes(table, found, corner)
                store(index, (block, first + corner), numbers)
                missing |= (~right & (1 << size) - 1) << (corner - group) * LANES
            while missing:
                i = lowest_bit(missing)
                missing &= missing - 1
                key = item(found, (0, group, i))
                store(keys, count + 1, key)
                store(mass, count + 1, 0)
                number = _number(table, key, count + 1)
                store(index, (block, first + group, i), number)
                count = max(count, number)
        for i in range(size):
            vertices = column(index, (block, first, i), steps)
            shares = column(weights, (block, first, i), steps)
            for k in range(corners):
                store(mass, vertices[k], item(mass, vertices[k]) + shares[k])
        for i in range(size, LANES):
            for corner in range(first, first + corners):
                store(index, (block, corner, i), 1)
                store(weights, (block, corner, i), 0)
        done += 1
    return done, count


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
