"""Numba kernels that pass over the points: slice, decide and splat, 16 points at a time.

Probabilities are (labels, N), the unary is (blocks, labels, 16), and a grid is (chunks, slots, 8)
for chunks of 8 labels.
"""

from typing import Any, NamedTuple

from numpy import float32, inf, int32, ndarray

from maskwright.crf.simd import (
    LANES,
    ROW,
    column,
    full,
    inline,
    item,
    kernel,
    lane,
    load,
    prefetch,
    row,
    store,
    to_rows,
    to_vectors,
    total,
    where,
)
from maskwright.crf.simd_functions import absolute, load_clipped, log, maximum, store_clipped

LOWEST = -3e38
_RUN = 32  # how many blocks `to_blocks` copies from one label before it turns to the next


class Band(NamedTuple):
    """A range of blocks of the lattice, with scratch arrays of its own.

    Attributes:
        start: The first block of the range.
        blocks: In the order in which to visit them.
        owned: (terms, 2), the ranges of slots that this band alone splats on.
        points: How many the lattice has. The rest of its last block is padding.
        corners: As long as a point has corners. That makes their count a constant of the code.
        tile: (chunks × 8, 16), one block's values. Softmax wants a vector for each label and the
            lattice a row for each point, so each chunk is transposed between them.
        scores: (chunks × 8, 16), one block's scores, a vector for each label.
    """

    start: int
    blocks: ndarray
    owned: ndarray
    points: int
    corners: tuple
    slots: ndarray
    weights: ndarray
    slice_weights: ndarray
    tile: ndarray
    scores: ndarray


@inline
def take_block(band: Band, turn: int) -> tuple[int, int]:
    """Return the block of that turn and a coming one, whose corners are fetched meanwhile."""
    coming = item(band.blocks, min(turn + 3, len(band.blocks) - 1))
    for k in range(len(band.corners)):
        prefetch(band.slots, (coming, k))
        prefetch(band.weights, (coming, k))
    return item(band.blocks, turn), coming


@inline
def corners_of(band: Band, weights: ndarray, block: int, i: int) -> tuple:
    """Return the slots and weights of a block's point."""
    at = block, 0, i
    return column(band.slots, at, band.corners), column(weights, at, band.corners)


@inline
def slice_block(band: Band, block: int, grid: ndarray) -> None:
    """Read the grid at a block's points, into the rows of the tile."""
    for chunk in range(len(grid)):
        rows = grid[chunk]
        for i in range(LANES):
            slots, weights = corners_of(band, band.slice_weights, block, i)
            value = row(rows, slots[0]) * weights[0]
            for k in range(1, len(slots)):
                value += row(rows, slots[k]) * weights[k]
            store(band.tile, chunk * LANES + i, value)


@inline
def slice_vectors(band: Band, block: int, grid: ndarray) -> None:
    """Read the grid at a block's points, into the tile as a vector for each label."""
    slice_block(band, block, grid)
    for chunk in range(len(grid)):
        to_vectors(band.tile, chunk * ROW)


@inline
def splat_row(band: Band, block: int, i: int, value: Any, rows: ndarray) -> None:
    """Add the row of a block's point to one chunk of the grid."""
    slots, weights = corners_of(band, band.weights, block, i)
    for k in range(len(slots)):
        store(rows, slots[k], row(rows, slots[k]) + value * weights[k])


@inline
def clear_slots(band: Band, grid: ndarray) -> None:
    """Zero the band's part of a grid here, so that it is in this core's cache for the splat."""
    for chunk in range(len(grid)):
        for term in range(len(band.owned)):
            for i in range(band.owned[term, 0] * ROW, band.owned[term, 1] * ROW):
                store(grid[chunk], (0, i), 0)


@kernel
def splat_pass(band: Band, values: ndarray, grid: ndarray) -> None:
    """Splat (labels, N) values on the grid."""
    clear_slots(band, grid)
    for turn in range(len(band.blocks)):
        block, coming = take_block(band, turn)
        for label in range(len(values)):
            prefetch(values, (label, coming * LANES))
            store(band.tile, label, load_clipped(values, label, block * LANES))
        for label in range(len(values), len(grid) * ROW):
            store(band.tile, label, full(0.0))
        for chunk in range(len(grid)):
            to_rows(band.tile, chunk * ROW)
            for i in range(LANES):
                splat_row(band, block, i, row(band.tile, chunk * LANES + i), grid[chunk])


@kernel
def slice_pass(band: Band, grid: ndarray, out: ndarray) -> None:
    """Read the grid at the points."""
    for turn in range(len(band.blocks)):
        block, _ = take_block(band, turn)
        slice_vectors(band, block, grid)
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
    for turn in range(len(band.blocks)):
        block, coming = take_block(band, turn)
        point = block * LANES
        size = min(LANES, len(labels) - point)
        slice_block(band, block, messages)
        for chunk in range(len(grid)):
            for i in range(size if len(bonus) else 0):
                extra = row(bonus, (chunk, item(cliques, point + i)))
                store(tile, chunk * LANES + i, row(tile, chunk * LANES + i) + extra)
            to_vectors(tile, chunk * ROW)
        peak, best, best_cost = full(LOWEST), full(int32(0)), full(0.0)
        for label in range(unary.shape[1]):
            prefetch(unary, (coming, label))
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
    slots, weights = corners_of(band, band.weights, block, i)
    chunk = grid[label // ROW]
    for k in range(len(slots)):
        at = slots[k], label % ROW
        store(chunk, at, item(chunk, at) + float32(sign) * weights[k])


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
                away = absolute(value - 0.5)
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
    """Move a range of rows of an (n, 8) array by `step` towards another's."""
    for i in range(start, stop):
        store(old, i, row(old, i) * (1 - step) + row(new, i) * step)


@kernel
def dot(a: ndarray, b: ndarray) -> float:
    """Return the inner product of two (n, 8) arrays, summed in float64."""
    result = 0.0
    for i in range(len(a)):
        result += total(row(a, i) * row(b, i))
    return result
