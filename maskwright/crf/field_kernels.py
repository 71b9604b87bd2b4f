"""Numba kernels that pass over the points: slice, decide and splat, 16 points at a time.

Probabilities are (labels, N), the unary is (blocks, labels, 16), and a grid is (chunks, slots, 16)
for chunks of 16 labels. An empty array in place of an input or output turns that step off.
"""

from typing import Any, NamedTuple

from numpy import float32, inf, int32, ndarray

from maskwright.crf.simd import (
    LANES,
    any_lane,
    column,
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
    total,
    transpose,
    where,
)

_HOPELESS = -13.8  # labels that trail the winner by a factor of 10⁶ are not worth splatting
_LOWEST = -3e38
_RUN = 32  # how many blocks `to_blocks` copies from one label before it turns to the next


class Band(NamedTuple):
    """A range of blocks of the lattice, with scratch arrays of its own.

    Attributes:
        owned: (terms, 2), the ranges of slots that this band alone splats on.
        corners: As long as a point has corners. That makes their count a constant of the code.
        tile: (chunks × 16, 16), one block's scores. Softmax wants a vector per label and the
            lattice a vector per point, so each chunk is transposed between them.
        highs: (chunks, 16), each point's highest score in each chunk.
        live: (chunks,), the chunks to splat.
    """

    start: int
    stop: int
    owned: ndarray
    corners: tuple
    slots: ndarray
    weights: ndarray
    slice_weights: ndarray
    tile: ndarray
    highs: ndarray
    live: ndarray


@inline
def _corners(band: Band, weights: ndarray, block: int, i: int) -> tuple:
    at = block, 0, i
    return column(band.slots, at, band.corners), column(weights, at, band.corners)


@inline
def _labels_of(chunk: int, labels: int) -> range:
    return range(chunk * LANES, min(labels, (chunk + 1) * LANES))


@inline
def _slice(band: Band, block: int, grid: ndarray) -> None:
    for i in range(LANES):
        slots, weights = _corners(band, band.slice_weights, block, i)
        for chunk in range(len(grid)):
            value = full(0.0)
            for k in range(len(slots)):
                value += load(grid, (chunk, slots[k])) * weights[k]
            store(band.tile, chunk * LANES + i, value)


@inline
def _splat(band: Band, block: int, live: int, grid: ndarray) -> None:
    for i in range(LANES):
        slots, weights = _corners(band, band.weights, block, i)
        for turn in range(live):
            chunk = item(band.live, turn)
            value = load(band.tile, chunk * LANES + i)
            for k in range(len(slots)):
                store(grid, (chunk, slots[k]), load(grid, (chunk, slots[k])) + value * weights[k])


@inline
def _clear_slots(band: Band, grid: ndarray) -> None:
    """Zero the band's part of a grid here, so that it is in this core's cache for the splat."""
    for chunk in range(len(grid)):
        for term in range(len(band.owned)):
            for slot in range(band.owned[term, 0], band.owned[term, 1]):
                store(grid, (chunk, slot), full(0.0))


@inline
def _clear(tile: ndarray, chunk: int) -> None:
    for i in range(LANES):
        store(tile, chunk * LANES + i, full(0.0))


@inline
def _score(band: Band, block: int, unary: ndarray, messages: ndarray) -> Any:
    """Put sliced messages − unary in the tile, a vector per label. Return each point's highest."""
    _slice(band, block, messages)
    peak = full(_LOWEST)
    for chunk in range(len(band.highs)):
        if len(messages):
            transpose(band.tile, chunk * LANES)
        else:
            _clear(band.tile, chunk)
        high = full(_LOWEST)
        for label in _labels_of(chunk, unary.shape[1]):
            prefetch(unary, (block + 2, label))
            score = load(band.tile, label) - load(unary, (block, label))
            store(band.tile, label, score)
            high = maximum(score, high)
        store(band.highs, chunk, high)
        peak = maximum(high, peak)
    return peak


@kernel
def mean_field_pass(
    band: Band, unary: ndarray, messages: ndarray, grid: ndarray, out: ndarray
) -> None:
    """Take y = softmax(sliced messages − unary), and write it to `out` or splat it on `grid`."""
    tile = band.tile
    _clear_slots(band, grid)
    for block in range(band.start, band.stop):
        peak = _score(band, block, unary, messages)
        mass, live = full(0.0), 0
        for chunk in range(len(band.highs)):
            if len(out) or any_lane(load(band.highs, chunk) - peak > _HOPELESS):
                store(band.live, live, chunk)
                live += 1
                for label in _labels_of(chunk, unary.shape[1]):
                    value = exp(load(tile, label) - peak)
                    store(tile, label, value)
                    mass += value
        scale = 1 / mass
        for label in range(len(out)):
            prefetch(out, (label, (block + 4) * LANES))
            store_clipped(out, label, block * LANES, load(tile, label) * scale)
        if len(grid):
            for turn in range(live):
                first = item(band.live, turn) * LANES
                for i in range(LANES):
                    store(tile, first + i, load(tile, first + i) * scale)
                transpose(tile, first)
            _splat(band, block, live, grid)


@kernel
def two_label_pass(
    band: Band, unary: ndarray, messages: ndarray, grid: ndarray, out: ndarray
) -> None:
    """Do as `mean_field_pass` on (slots,) grids of the second label's lead over the first."""
    for block in range(band.start, band.stop):
        lead = load(unary, (block, 0)) - load(unary, (block, 1))
        if len(messages):
            for k in range(len(band.corners)):
                message = gather(messages, band.slots, block, k)
                lead += load(band.slice_weights, (block, k)) * message
        odds = exp(where(lead > 0, 0 - lead, lead))
        winner = 1 / (1 + odds)
        first = where(lead > 0, odds * winner, winner)
        second = where(lead > 0, winner, odds * winner)
        if len(out):
            store_clipped(out, 0, block * LANES, first)
            store_clipped(out, 1, block * LANES, second)
        if len(grid):
            store(band.tile, 0, second - first)
            for i in range(LANES):
                value = item(band.tile, (0, i))
                slots, weights = _corners(band, band.weights, block, i)
                for k in range(len(slots)):
                    store(grid, slots[k], item(grid, slots[k]) + value * weights[k])


@kernel
def splat_pass(band: Band, values: ndarray, grid: ndarray) -> None:
    """Splat (labels, N) values on the grid."""
    _clear_slots(band, grid)
    for block in range(band.start, band.stop):
        for chunk in range(len(grid)):
            _clear(band.tile, chunk)
            for label in _labels_of(chunk, len(values)):
                prefetch(values, (label, (block + 4) * LANES))
                store(band.tile, label, load_clipped(values, label, block * LANES))
            transpose(band.tile, chunk * LANES)
            store(band.live, chunk, chunk)
        _splat(band, block, len(grid), grid)


@kernel
def slice_pass(band: Band, grid: ndarray, out: ndarray) -> None:
    """Read the grid at the points."""
    for block in range(band.start, band.stop):
        _slice(band, block, grid)
        for chunk in range(len(grid)):
            transpose(band.tile, chunk * LANES)
        for label in range(len(out)):
            store_clipped(out, label, block * LANES, load(band.tile, label))


@kernel
def vertex_pass(
    band: Band,
    unary: ndarray,
    messages: ndarray,
    cliques: ndarray,
    bonus: ndarray,
    grid: ndarray,
    labels: ndarray,
) -> float:
    """Give each point its best label, and move its splat there. Return the labels' unary cost.

    `grid` comes holding the splat of `labels`, where −1 is no label, so only the few points that
    change touch it. `bonus` has a slot per clique, which adds to the messages of its points.
    """
    tile, cost = band.tile, 0.0
    for block in range(band.start, band.stop):
        point = block * LANES
        size = min(LANES, len(labels) - point)
        _slice(band, block, messages)
        for chunk in range(len(grid)):
            for i in range(size if len(bonus) else 0):
                extra = load(bonus, (chunk, item(cliques, point + i)))
                store(tile, chunk * LANES + i, load(tile, chunk * LANES + i) + extra)
            transpose(tile, chunk * LANES)
        peak, best, best_cost = full(_LOWEST), full(int32(0)), full(0.0)
        for label in range(unary.shape[1]):
            prefetch(unary, (block + 2, label))
            own = load(unary, (block, label))
            score = load(tile, label) - own
            best = where(score > peak, full(int32(label)), best)
            best_cost = where(score > peak, own, best_cost)
            peak = maximum(score, peak)
        cost += total(best_cost)
        for i in range(size):
            old, new = item(labels, point + i), lane(best, i)
            if new != old:
                store(labels, point + i, new)
                _splat_one(band, block, i, new, 1, grid)
                if old >= 0:
                    _splat_one(band, block, i, old, -1, grid)
    return cost


@inline
def _splat_one(band: Band, block: int, i: int, label: int, sign: int, grid: ndarray) -> None:
    slots, weights = _corners(band, band.weights, block, i)
    for k in range(len(slots)):
        at = label // LANES, slots[k], label % LANES
        store(grid, at, item(grid, at) + float32(sign) * weights[k])


@kernel
def to_blocks(start: int, stop: int, values: ndarray, floor: float, out: ndarray) -> float:
    """Copy (labels, N) values to blocks, as −ln max(value, floor) if there is a floor.

    Return how far the values stray from ½ at most, or infinity if one is NaN.
    """
    reach = full(0.0)
    for first in range(start, stop, _RUN):
        for label in range(len(values)):
            for block in range(first, min(first + _RUN, stop)):
                prefetch(values, (label + 1, block * LANES))
                value = load_clipped(values, label, block * LANES)
                value = where(value > 1e30, full(1e30), value)  # infinite costs would give NaN
                away = maximum(value - 0.5, 0.5 - value)
                reach = maximum(where(away >= 0, away, inf), reach)
                store(out, (block, label), 0 - log(maximum(value, full(floor))) if floor else value)
    result = 0.0
    for i in range(LANES):
        result = max(result, lane(reach, i))
    return result


@kernel
def move_towards(start: int, stop: int, y: ndarray, labels: ndarray, step: float) -> None:
    """Move a range of y's points by `step` towards one-hot labels."""
    share, rest = float32(step), float32(1 - step)
    for label in range(len(y)):
        for point in range(start, stop):
            gain = share if item(labels, point) == label else float32(0)
            store(y, (label, point), item(y, (label, point)) * rest + gain)


@kernel
def blend(start: int, stop: int, old: ndarray, new: ndarray, step: float) -> None:
    """Move a range of rows of an (n, 16) array by `step` towards another's."""
    for i in range(start, stop):
        store(old, i, load(old, i) * (1 - step) + load(new, i) * step)


@kernel
def dot(a: ndarray, b: ndarray) -> float:
    """Return the inner product of two (n, 16) arrays, summed in float64."""
    result = 0.0
    for i in range(len(a)):
        result += total(load(a, i) * load(b, i))
    return result
