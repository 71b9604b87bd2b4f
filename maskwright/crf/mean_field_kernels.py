"""Numba kernels for mean field. One pass over the points slices, takes the softmax and splats."""

from typing import Any, NamedTuple

from numpy import ndarray

from maskwright.crf.field_kernels import (
    LOWEST,
    Band,
    clear_slots,
    corners_of,
    slice_vectors,
    splat_row,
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
    where,
    with_lane,
)
from maskwright.crf.simd_functions import (
    absolute,
    any_lane,
    exp,
    gather,
    log,
    maximum,
    minimum,
    store_clipped,
)

_SETTLED = 4e-6  # so small a change of a probability is not worth splatting
_FAINT = 1e-3  # where the unfiltered labels have less than this together, they are not measured


class Channels(NamedTuple):
    """A grid that holds some of the labels. The others count as zeros.

    Attributes:
        labels: The labels that the grid holds, in its order. Channels after those are padding.
        rest: (blocks, 16), the other labels as one score: ln Σ exp(−unary).
    """

    grid: ndarray
    labels: ndarray
    rest: ndarray


@inline
def _add_square(sums: ndarray, at: Any, value: Any) -> None:
    value = where(value > 1e-15, value, 0)  # a denormal square would be slow
    store(sums, at, load(sums, at) + value * value)


@inline
def _without_padding(band: Band, block: int, value: Any) -> Any:
    for i in range(band.points - block * LANES, LANES):
        value = with_lane(value, i, 0)
    return value


@kernel
def survey_pass(band: Band, unary: ndarray, pull: float, softmax: ndarray, sums: ndarray) -> None:
    """Measure each label's p = softmax(−unary).

    Args:
        softmax: (blocks, 2, 16), gets each point's least unary and its highest p.
        sums: (3, labels, 16) zeros. They get the highest p, the sum of p², and that sum for
            p exp(−pull × the point's highest p), which is about what a losing label will keep.
    """
    tile, labels = band.tile, unary.shape[1]
    for block in range(band.start, band.start + len(band.blocks)):
        low, mass = full(-LOWEST), full(0.0)
        for label in range(labels):
            prefetch(unary, (block + 2, label))
            low = minimum(load(unary, (block, label)), low)
        for label in range(labels):
            value = exp(low - load(unary, (block, label)))
            store(tile, label, value)
            mass += value
        top = _without_padding(band, block, 1 / mass)
        store(softmax, (block, 0), low)
        store(softmax, (block, 1), top)
        fall = exp(top * -pull)
        for label in range(labels):
            value = load(tile, label) * top
            store(sums, (0, label), maximum(value, load(sums, (0, label))))
            _add_square(sums, (1, label), value)
            _add_square(sums, (2, label), value * fall)


@inline
def _rest(block: int, unary: ndarray, softmax: ndarray, labels: ndarray) -> Any:
    """Return the score of all other labels, from what these leave of the softmax's sum."""
    if len(labels) == unary.shape[1]:
        return full(LOWEST)
    low, mass = load(softmax, (block, 0)), 1 / load(softmax, (block, 1))
    for i in range(len(labels)):
        mass = mass - exp(low - load(unary, (block, item(labels, i))))
    return log(maximum(mass, full(1e-20))) - low


@inline
def _splat_changes(
    band: Band, block: int, chunk: int, scale: Any, splatted: ndarray, out: Channels
) -> None:
    """Bring one chunk from `splatted` to the tile's vectors × scale, where those have changed."""
    tile, first, most = band.tile, chunk * ROW, full(0.0)
    last = min(first + ROW, len(out.labels))
    for i in range(first, last):
        change = load(tile, i) * scale - load(splatted, i)
        store(tile, i, change)
        most = maximum(absolute(change), most)
    points = lane_bits(most > _SETTLED)
    if not points:
        return
    for i in range(first, last):
        store(splatted, i, load(splatted, i) + where(most > _SETTLED, load(tile, i), 0))
    for i in range(last, first + ROW):
        store(tile, i, full(0.0))
    to_rows(tile, first)
    while points:
        i = lowest_bit(points)
        points &= points - 1
        splat_row(band, block, i, row(tile, chunk * LANES + i), out.grid[chunk])


@kernel
def update_pass(
    band: Band,
    unary: ndarray,
    softmax: ndarray,
    order: ndarray,
    messages: Channels,
    is_new: bool,
    out: Channels,
    values: ndarray,
    squares: ndarray,
) -> None:
    """Bring `out` up to date with y = softmax(sliced messages − unary).

    Args:
        softmax: From `survey_pass`.
        order: All labels. `messages` has the first ones, and `out` the same or fewer.
        is_new: Whether to begin `out` and `values`, and not go on from the last call.
        values: (blocks, labels of `out`, 16), the y that `out` holds. Empty, if none is to be kept.
        squares: (labels, 16) zeros. They get Σ y² of the labels that `out` lacks, unless there
            are no messages.
    """
    tile, labels, has_messages = band.tile, messages.labels, len(messages.grid) > 0
    if is_new:
        clear_slots(band, out.grid)
    for turn in range(len(band.blocks)):
        block, coming = take_block(band, turn)
        prefetch(messages.rest, (coming, 0))
        splatted = values[block] if len(values) else band.scores
        for i in range(len(out.labels)):
            prefetch(values, (coming, i))
            if is_new:
                store(splatted, i, full(0.0))
        if is_new:
            prefetch(softmax, (coming, 0))
            prefetch(softmax, (coming, 1))
            store(out.rest, block, _rest(block, unary, softmax, out.labels))
        slice_vectors(band, block, messages.grid)
        peak = rest = load(messages.rest, block)
        for i in range(len(labels)):
            prefetch(unary, (coming, item(labels, i)))
            message = load(tile, i) if has_messages else full(0.0)
            score = message - load(unary, (block, item(labels, i)))
            store(tile, i, score)
            peak = maximum(score, peak)
        mass = rest = exp(rest - peak)
        for i in range(len(labels)):
            value = exp(load(tile, i) - peak)
            store(tile, i, value)
            mass += value
        scale = _without_padding(band, block, 1 / mass)
        for i in range(len(out.labels), len(labels)):
            _add_square(squares, item(order, i), load(tile, i) * scale)
        if has_messages and any_lane(rest * scale > _FAINT):
            for i in range(len(labels), len(order)):
                label = item(order, i)
                _add_square(squares, label, exp(0 - load(unary, (block, label)) - peak) * scale)
        for chunk in range(len(out.grid)):
            _splat_changes(band, block, chunk, scale, splatted, out)


@inline
def _score(band: Band, block: int, coming: int, unary: ndarray, messages: tuple) -> Any:
    """Put sliced messages − unary in `band.scores`. Return each point's highest."""
    scores, peak, (grid, labels) = band.scores, full(LOWEST), messages
    slice_vectors(band, block, grid)
    for label in range(unary.shape[1]):
        prefetch(unary, (coming, label))
        store(scores, label, 0 - load(unary, (block, label)))
    for i in range(len(labels)):
        label = item(labels, i)
        store(scores, label, load(scores, label) + load(band.tile, i))
    for label in range(unary.shape[1]):
        peak = maximum(load(scores, label), peak)
    return peak


@kernel
def marginals_pass(
    band: Band, unary: ndarray, messages: tuple, by_point: bool, out: ndarray
) -> None:
    """Write softmax(sliced messages − unary), as (labels, N) or `by_point` as (N, labels).

    In the second form, N is padded to whole blocks. `messages` is a grid and its labels.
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
def _two_marginals(
    band: Band, block: int, coming: int, unary: ndarray, messages: ndarray
) -> tuple[Any, Any]:
    """Return both labels' y. `messages` is (slots,), for the second label's lead, or empty."""
    prefetch(unary, (coming, 0))
    prefetch(unary, (coming, 1))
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

    Only the points that have changed touch it, and after two iterations those are few. With no
    messages, both arrays begin as zeros.
    """
    if not len(messages):
        for block in range(band.start, band.start + len(band.blocks)):
            store(splatted, block, full(0.0))
        for term in range(len(band.owned)):
            for slot in range(band.owned[term, 0], band.owned[term, 1]):
                store(grid, slot, 0)
    for turn in range(len(band.blocks)):
        block, coming = take_block(band, turn)
        first, second = _two_marginals(band, block, coming, unary, messages)
        prefetch(splatted, (coming, 0))
        change = second - first - load(splatted, block)
        moved = absolute(change) > _SETTLED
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
        block, coming = take_block(band, turn)
        first, second = _two_marginals(band, block, coming, unary, messages)
        if by_point:
            store(out, (block * LANES, 0), first)
            store(out, (block * LANES, LANES), second)
            to_pairs(out, (block * LANES, 0))
        else:
            store_clipped(out, 0, block * LANES, first)
            store_clipped(out, 1, block * LANES, second)
