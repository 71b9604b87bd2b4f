"""Numba kernels for mean field. One pass over the points slices, takes the softmax and splats."""

from typing import Any, NamedTuple

from numpy import ndarray

from maskwright.crf.field_kernels import (
    LOWEST,
    Band,
    clear_slots,
    corners_of,
    slice_block,
    splat_block,
    take_block,
)
from maskwright.crf.simd import (
    LANES,
    ROW,
    full,
    inline,
    item,
    kernel,
    lane_bits,
    load,
    lowest_bit,
    prefetch,
    row,
    store,
    to_pairs,
    to_rows,
    to_vectors,
    where,
    with_lane,
)
from maskwright.crf.simd_functions import any_lane, exp, gather, maximum, store_clipped

_HOPELESS = -13.8  # labels that trail the winner by a factor of 10⁶ are not worth splatting
_SETTLED = 4e-6  # nor is so small a change of a probability


class Channels(NamedTuple):
    """A grid that holds some of the labels. The others count as zeros.

    Attributes:
        labels: All labels in some order, padded to whole chunks. The grid holds the first ones.
    """

    grid: ndarray
    labels: ndarray


@inline
def _score(band: Band, block: int, coming: int, unary: ndarray, messages: Channels) -> Any:
    """Put sliced messages − unary in `band.scores`. Return each point's highest."""
    scores, labels = band.scores, unary.shape[1]
    slice_block(band, block, messages.grid)
    for label in range(labels):
        prefetch(unary, (coming, label))
        store(scores, label, 0 - load(unary, (block, label)))
    for label in range(labels, len(scores)):
        store(scores, label, full(LOWEST))
    for chunk in range(len(messages.grid)):
        to_vectors(band.tile, chunk * ROW)
        for i in range(ROW):
            label = item(messages.labels, chunk * ROW + i)
            store(scores, label, load(scores, label) + load(band.tile, chunk * ROW + i))
    peak = full(LOWEST)
    for label in range(labels):
        peak = maximum(load(scores, label), peak)
    return peak


@kernel
def update_pass(
    band: Band, unary: ndarray, messages: Channels, out: Channels, squares: ndarray
) -> None:
    """Splat y = softmax(sliced messages − unary) on `out`, and add up y² in `squares`.

    `squares` has a vector for each of `out.labels`, in their order, and comes as zeros.
    """
    tile, scores = band.tile, band.scores
    clear_slots(band, out.grid)
    for turn in range(len(band.blocks)):
        block, coming = take_block(band, turn)
        peak = _score(band, block, coming, unary, messages)
        mass, live, held = full(0.0), 0, 0
        for chunk in range(len(tile) // ROW):
            first, high = chunk * ROW, full(LOWEST)
            for i in range(ROW):
                high = maximum(load(scores, item(out.labels, first + i)), high)
            if any_lane(high - peak > _HOPELESS):
                store(band.live, live, chunk)
                live, held = live + 1, held + (chunk < len(out.grid))
                for i in range(ROW):
                    value = exp(load(scores, item(out.labels, first + i)) - peak)
                    store(tile, first + i, value)
                    mass += value
        scale = 1 / mass
        for i in range(band.points - block * LANES, LANES):
            scale = with_lane(scale, i, 0)
        for number in range(live):
            chunk = item(band.live, number)
            for i in range(ROW):
                at = chunk * ROW + i
                value = load(tile, at) * scale
                store(tile, at, value)
                value = where(value > 1e-15, value, 0)  # a denormal square would be slow
                store(squares, at, load(squares, at) + value * value)
        splat_block(band, block, out.grid, held)


@kernel
def marginals_pass(
    band: Band, unary: ndarray, messages: Channels, by_point: bool, out: ndarray
) -> None:
    """Write softmax(sliced messages − unary), as (labels, N) or `by_point` as (N, labels).

    In the second form, N is padded to whole blocks.
    """
    tile, scores, labels = band.tile, band.scores, unary.shape[1]
    for turn in range(len(band.blocks)):
        block, coming = take_block(band, turn)
        peak, mass = _score(band, block, coming, unary, messages), full(0.0)
        for label in range(labels):
            value = exp(load(scores, label) - peak)
            store(tile, label, value)
            mass += value
        scale = 1 / mass
        if not by_point:
            for label in range(labels):
                prefetch(out, (label, coming * LANES))
                store_clipped(out, label, block * LANES, load(tile, label) * scale)
            continue
        for label in range(labels):
            store(tile, label, load(tile, label) * scale)
        # A point's last row runs into the next point's first, so the last rows are written first.
        for chunk in range(len(tile) // ROW - 1, -1, -1):
            to_rows(tile, chunk * ROW)
            for i in range(LANES):
                store(scores, (0, i * labels + chunk * ROW), row(tile, chunk * LANES + i))
        for i in range(labels):
            prefetch(out, (coming * LANES, i * LANES))
            store(out, (block * LANES, i * LANES), load(scores, i))


@inline
def _two_marginals(band: Band, block: int, unary: ndarray, messages: ndarray) -> tuple[Any, Any]:
    """Return both labels' y. `messages` is (slots,), for the second label's lead, or empty."""
    lead = load(unary, (block, 0)) - load(unary, (block, 1))
    for k in range(len(band.corners) if len(messages) else 0):
        lead += load(band.slice_weights, (block, k)) * gather(messages, band.slots, block, k)
    odds = exp(where(lead > 0, 0 - lead, lead))
    winner = 1 / (1 + odds)
    return where(lead > 0, odds * winner, winner), where(lead > 0, winner, odds * winner)


@kernel
def two_label_update_pass(
    band: Band, unary: ndarray, messages: ndarray, splatted: ndarray, grid: ndarray
) -> None:
    """Bring a (slots,) grid of y₁ − y₀ up to date. It holds the splat of (blocks, 16) `splatted`.

    Only the points that have changed touch it, and after two iterations those are few.
    """
    for turn in range(len(band.blocks)):
        block, _ = take_block(band, turn)
        first, second = _two_marginals(band, block, unary, messages)
        change = second - first - load(splatted, block)
        moved = maximum(change, 0 - change) > _SETTLED
        store(splatted, block, where(moved, second - first, load(splatted, block)))
        store(band.tile, 0, change)
        points = lane_bits(moved)
        while points:
            i = lowest_bit(points)
            points &= points - 1
            value = item(band.tile, (0, i))
            slots, weights = corners_of(band, band.weights, block, i)
            for k in range(len(slots)):
                store(grid, slots[k], item(grid, slots[k]) + value * weights[k])


@kernel
def two_label_marginals_pass(
    band: Band, unary: ndarray, messages: ndarray, by_point: bool, out: ndarray
) -> None:
    """Do as `marginals_pass`, with the messages of `_two_marginals`."""
    for turn in range(len(band.blocks)):
        block, _ = take_block(band, turn)
        first, second = _two_marginals(band, block, unary, messages)
        if by_point:
            store(out, (block * LANES, 0), first)
            store(out, (block * LANES, LANES), second)
            to_pairs(out, (block * LANES, 0))
        else:
            store_clipped(out, 0, block * LANES, first)
            store_clipped(out, 1, block * LANES, second)
