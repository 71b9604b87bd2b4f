"""Numba kernels that pass over the points: slice, decide and splat, 16 points at a time.

Scores are (labels, N). A `tile` holds one block's scores, a vector per label, padded to whole
chunks of 16 labels, and as many rows again for cliques. The lattice wants a vector per point, so
chunks are transposed on the way.
An empty array in place of an input or output turns that step off.
"""

from typing import Any

from numpy import int32, ndarray

from maskwright.crf.simd import (
    LANES,
    any_lane,
    exp,
    full,
    gather,
    inline,
    item,
    kernel,
    lane,
    load,
    load_clipped,
    log,
    maximum,
    prefetch,
    store,
    store_clipped,
    to_float,
    total,
    transpose,
    where,
)

# A probability this small moves no sum that float32 can hold beside the winning label's.
_NEGLIGIBLE = 1e-7


@inline
def _slice(block: int, index: ndarray, weights: ndarray, grid: ndarray, tile: ndarray) -> None:
    for chunk in range(len(grid)):
        for i in range(0, LANES, 4):  # four sums at once hide the latency of each
            a = b = c = d = full(0.0)
            for k in range(index.shape[1]):
                a += _weighted(grid, chunk, index, weights, (block, k, i))
                b += _weighted(grid, chunk, index, weights, (block, k, i + 1))
                c += _weighted(grid, chunk, index, weights, (block, k, i + 2))
                d += _weighted(grid, chunk, index, weights, (block, k, i + 3))
            store(tile, chunk * LANES + i, a)
            store(tile, chunk * LANES + i + 1, b)
            store(tile, chunk * LANES + i + 2, c)
            store(tile, chunk * LANES + i + 3, d)
        transpose(tile, chunk * LANES)


@inline
def _weighted(grid: ndarray, chunk: int, index: ndarray, weights: ndarray, at: Any) -> Any:
    return load(grid, (chunk, item(index, at))) * item(weights, at)


@inline
def _splat(block: int, index: ndarray, weights: ndarray, tile: ndarray, grid: ndarray) -> None:
    for chunk in range(len(grid)):
        peak = full(0.0)
        for i in range(LANES):
            peak = maximum(peak, load(tile, chunk * LANES + i))
        if not any_lane(peak > _NEGLIGIBLE):
            continue
        transpose(tile, chunk * LANES)
        for i in range(LANES):
            value = load(tile, chunk * LANES + i)
            for k in range(index.shape[1]):
                at = (chunk, item(index, (block, k, i)))
                store(grid, at, load(grid, at) + value * item(weights, (block, k, i)))


@inline
def _subtract_unary(block: int, unary: ndarray, sliced: bool, tile: ndarray) -> Any:
    """Turn the tile's messages into scores. Return the highest score of each point."""
    peak = full(-3e38)
    for label in range(len(unary)):
        prefetch(unary, (label, (block + 4) * LANES))
        message = load(tile, label) if sliced else full(0.0)
        score = message - load_clipped(unary, label, block * LANES)
        store(tile, label, score)
        peak = maximum(peak, score)
    return peak


@kernel
def mean_field_pass(
    start: int,
    stop: int,
    index: ndarray,
    weights: ndarray,
    slice_weights: ndarray,
    unary: ndarray,
    messages: ndarray,
    tile: ndarray,
    grid: ndarray,
    out: ndarray,
) -> None:
    """Take y = softmax(sliced messages − unary), write it to `out` and splat it on `grid`."""
    labels = len(unary)
    for block in range(start, stop):
        _slice(block, index, slice_weights, messages, tile)
        peak = _subtract_unary(block, unary, len(messages) > 0, tile)
        mass = full(0.0)
        for label in range(labels):
            value = exp(load(tile, label) - peak)
            store(tile, label, value)
            mass += value
        scale = 1 / mass
        for label in range(len(tile) // 2):
            store(tile, label, load(tile, label) * scale if label < labels else full(0.0))
        for label in range(len(out)):
            prefetch(out, (label, (block + 4) * LANES))
            store_clipped(out, label, block * LANES, load(tile, label))
        _splat(block, index, weights, tile, grid)


@kernel
def two_label_pass(
    start: int,
    stop: int,
    index: ndarray,
    weights: ndarray,
    slice_weights: ndarray,
    unary: ndarray,
    messages: ndarray,
    tile: ndarray,
    grid: ndarray,
    out: ndarray,
) -> None:
    """Do as `mean_field_pass` on one channel, the second label's lead over the first."""
    corners = index.shape[1]
    for block in range(start, stop):
        point = block * LANES
        lead = load_clipped(unary, 0, point) - load_clipped(unary, 1, point)
        if len(messages):
            for k in range(corners):
                lead += load(slice_weights, (block, k)) * gather(messages, index, block, k)
        odds = exp(where(lead > 0, 0 - lead, lead))
        winner = 1 / (1 + odds)
        first = where(lead > 0, odds * winner, winner)
        second = where(lead > 0, winner, odds * winner)
        if len(out):
            store_clipped(out, 0, point, first)
            store_clipped(out, 1, point, second)
        if len(grid):
            store(tile, 0, second - first)
            for i in range(LANES):
                value = item(tile, (0, i))
                for k in range(corners):
                    slot = item(index, (block, k, i))
                    store(grid, slot, item(grid, slot) + value * item(weights, (block, k, i)))


@kernel
def splat_pass(
    start: int,
    stop: int,
    index: ndarray,
    weights: ndarray,
    values: ndarray,
    tile: ndarray,
    grid: ndarray,
) -> None:
    """Splat non-negative values on the grid."""
    for block in range(start, stop):
        for label in range(len(grid) * LANES):
            inside = label < len(values)
            store(tile, label, load_clipped(values, label, block * LANES) if inside else full(0.0))
        _splat(block, index, weights, tile, grid)


@kernel
def slice_pass(
    start: int,
    stop: int,
    index: ndarray,
    weights: ndarray,
    grid: ndarray,
    tile: ndarray,
    out: ndarray,
) -> None:
    """Read the grid at the points."""
    for block in range(start, stop):
        _slice(block, index, weights, grid, tile)
        for label in range(len(out)):
            store_clipped(out, label, block * LANES, load(tile, label))


@kernel
def vertex_pass(
    start: int,
    stop: int,
    index: ndarray,
    weights: ndarray,
    unary: ndarray,
    messages: ndarray,
    cliques: ndarray,
    bonus: ndarray,
    tile: ndarray,
    grid: ndarray,
    labels: ndarray,
) -> float:
    """Give each point its best label, and splat those labels. Return their unary cost.

    `bonus` is a grid with a slot per clique, which adds to the messages of that clique's points.
    """
    cost = 0.0
    for block in range(start, stop):
        point = block * LANES
        size = min(LANES, len(labels) - point)
        _slice(block, index, weights, messages, tile)
        for chunk in range(len(bonus)):
            first = len(tile) // 2 + chunk * LANES
            for i in range(size):
                store(tile, first + i, load(bonus, (chunk, item(cliques, point + i))))
            transpose(tile, first)
        peak, best, best_cost = full(-3e38), full(0.0), full(0.0)
        for label in range(len(unary)):
            prefetch(unary, (label, point + 4 * LANES))
            own = load_clipped(unary, label, point)
            score = load(tile, label) + load(tile, len(tile) // 2 + label) - own
            best = where(score > peak, to_float(full(int32(label))), best)
            best_cost = where(score > peak, own, best_cost)
            peak = maximum(peak, score)
        cost += total(best_cost)
        for i in range(size):
            label = int(lane(best, i))
            store(labels, point + i, label)
            for k in range(index.shape[1]):
                at = (label // LANES, item(index, (block, k, i)), label % LANES)
                store(grid, at, item(grid, at) + item(weights, (block, k, i)))
    return cost


@kernel
def negative_log(
    start: int, stop: int, probs: ndarray, floor: float, slack: float, out: ndarray
) -> bool:
    """Write −ln max(p, floor). Tell whether every p lies from 0 to 1, give or take `slack`."""
    faults = full(0.0)
    for label in range(len(probs)):
        for point in range(start * LANES, stop * LANES, LANES):
            p = load_clipped(probs, label, point)
            faults = where(p >= -slack, where(p <= 1 + slack, faults, 1), 1)
            store_clipped(out, label, point, 0 - log(maximum(p, full(floor))))
    return not any_lane(faults > 0)


@kernel
def dot(a: ndarray, b: ndarray) -> float:
    """Return the inner product of two matrices, summed in float64."""
    result = 0.0
    for line in range(len(a)):
        for column in range(0, a.shape[1], LANES):
            result += total(load_clipped(a, line, column) * load_clipped(b, line, column))
    return result
