"""Functions of vectors that are made from the operations of `simd`."""

from typing import Any

import numpy as np

from maskwright.crf.simd import (
    LANES,
    float_bits,
    from_bits,
    full,
    inline,
    item,
    lane,
    lane_bits,
    load,
    store,
    to_float,
    truncate,
    where,
    with_lane,
)


@inline
def any_lane(mask: Any) -> bool:
    """Tell whether a comparison held in any lane."""
    return lane_bits(mask) != 0


@inline
def maximum(a: Any, b: Any) -> Any:
    """Return the larger, lane by lane."""
    return where(a > b, a, b)


@inline
def minimum(a: Any, b: Any) -> Any:
    """Return the smaller, lane by lane."""
    return where(a < b, a, b)


@inline
def absolute(x: Any) -> Any:
    """Return |x|."""
    return maximum(x, 0 - x)


@inline
def exp(x: Any) -> Any:
    """Return eˣ for x ≤ 0, to 1 part in 10⁶. Below −60 it is 0, as denormals would be slow."""
    power = truncate(maximum(x, full(-60.0)) * 1.4426950409 - 0.5)
    r = x - to_float(power) * 0.6931471806
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))))
    return where(x > -60, series * from_bits((power + 127) << 23), 0)


@inline
def log(x: Any) -> Any:
    """Return ln x for normal positive x, from the series of artanh."""
    power = (float_bits(x) - 0x3F3504F3) >> 23  # leaves a mantissa between √½ and √2
    mantissa = from_bits(float_bits(x) - (power << 23))
    r = (mantissa - 1) / (mantissa + 1)
    square = r * r
    series = r * (2 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))
    return series + to_float(power) * 0.6931471806


@inline
def gather(values: np.ndarray, index: np.ndarray, block: int, corner: int) -> Any:
    """Return `values[index[block, corner]]`."""
    result = full(item(values, 0))
    for i in range(LANES):
        result = with_lane(result, i, item(values, item(index, (block, corner, i))))
    return result


@inline
def load_clipped(array: np.ndarray, line: int, start: int) -> Any:
    """Return `array[line, start : start + 16]`, with zeros past the line's end."""
    if start + LANES <= array.shape[1]:
        return load(array, (line, start))
    result = full(0.0)
    for i in range(array.shape[1] - start):
        result = with_lane(result, i, item(array, (line, start + i)))
    return result


@inline
def store_clipped(array: np.ndarray, line: int, start: int, value: Any) -> None:
    """Write as much of the vector as fits in `array[line, start:]`."""
    if start + LANES <= array.shape[1]:
        store(array, (line, start), value)
    else:
        for i in range(array.shape[1] - start):
            store(array, (line, start + i), lane(value, i))
