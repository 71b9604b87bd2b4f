"""Mean-shift superpixels (Comaniciu and Meer 2002)."""

import numpy as np
from numpy import ndarray
from skimage.color import rgb2lab

from maskwright.crf.simd import LANES, full, inline, item, kernel, load, store, total, where
from maskwright.threads import run_each

_MOST_SHIFTS = 20
_SETTLED = 0.01  # a squared shift, in units of the two radii
_OUTSIDE = 1e6  # the colour around the photo, too far for any window to take in


def superpixels(photo: ndarray, radius: int, colour_radius: float, smallest: int) -> ndarray:
    """Return an (H, W) map of connected regions, numbered from 0.

    Each pixel climbs to a mode of the density in position and CIELAB colour. Neighbours whose
    modes are close join up, and a region under `smallest` pixels joins its most alike neighbour.
    """
    height, width = photo.shape[:2]
    radius = min(radius, max(height, width))
    lab = np.full((height, 3, width + 2 * radius + LANES), _OUTSIDE, np.float32)
    modes = np.empty((height * width, 5), np.float32)
    bands = [(top, min(top + 32, height)) for top in range(0, height, 32)]

    def convert(band: tuple[int, int]) -> None:
        rows = slice(*band)
        colours = rgb2lab(photo[rows] / np.float32(255)) / colour_radius
        lab[rows, :, radius : radius + width] = colours.swapaxes(1, 2)

    run_each(convert, bands)
    offsets = np.arange(LANES, dtype=np.float32)
    run_each(
        lambda band: _seek_modes(*band, lab.reshape(3 * height, -1), width, radius, offsets, modes),
        bands,
    )
    regions = np.arange(height * width)
    _group(modes, width, regions)
    _number(regions)
    return _absorb_small(regions.reshape(height, width), modes[:, 2:], smallest)


@inline
def _window_mean(lab: ndarray, radius: int, offsets: ndarray, point: tuple) -> tuple:
    """Return the shift to the mean of the pixels within both radii of (x, y, L, a, b)."""
    x, y, light, a, b = point
    left, top = int(x + 1), int(y + 1) - radius  # x is shifted by the margin
    count = sum_x = sum_y = sum_light = sum_a = sum_b = full(0.0)
    for column in range(left, left + 2 * radius, LANES):
        dx = load(offsets, 0) + (np.float32(column - radius) - x)
        room = radius * radius - dx * dx
        for line in range(max(top, 0), min(top + 2 * radius, len(lab) // 3)):
            dy = full(np.float32(line) - y)
            d_light = load(lab, (3 * line, column)) - light
            da, db = load(lab, (3 * line + 1, column)) - a, load(lab, (3 * line + 2, column)) - b
            inside = where(dy * dy < room, d_light * d_light + da * da + db * db, 2) <= 1
            count = where(inside, count + 1, count)
            sum_x, sum_y = where(inside, sum_x + dx, sum_x), where(inside, sum_y + dy, sum_y)
            sum_light = where(inside, sum_light + d_light, sum_light)
            sum_a, sum_b = where(inside, sum_a + da, sum_a), where(inside, sum_b + db, sum_b)
    n = max(total(count), np.float32(1))
    return (
        total(sum_x) / n,
        total(sum_y) / n,
        total(sum_light) / n,
        total(sum_a) / n,
        total(sum_b) / n,
    )


@kernel
def _seek_modes(
    start: int, stop: int, lab: ndarray, width: int, radius: int, offsets: ndarray, modes: ndarray
) -> None:
    for line in range(start, stop):
        for column in range(width):
            x, y = np.float32(column), np.float32(line)
            light = item(lab, (3 * line, column + radius))
            a, b = (
                item(lab, (3 * line + 1, column + radius)),
                item(lab, (3 * line + 2, column + radius)),
            )
            for _ in range(_MOST_SHIFTS):
                dx, dy, d_light, da, db = _window_mean(lab, radius, offsets, (x, y, light, a, b))
                x, y, light, a, b = x + dx, y + dy, light + d_light, a + da, b + db
                moved = (dx * dx + dy * dy) / (radius * radius)
                if moved + d_light * d_light + da * da + db * db < _SETTLED:
                    break
            mode = (x / np.float32(radius), y / np.float32(radius), light, a, b)
            for i in range(5):
                store(modes, (line * width + column, i), mode[i])


@inline
def _root(parents: ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@inline
def _join(parents: ndarray, first: int, second: int) -> None:
    first, second = _root(parents, first), _root(parents, second)
    parents[max(first, second)] = min(first, second)


@inline
def _distance(rows: ndarray, first: int, second: int, start: int, stop: int) -> float:
    result = 0.0
    for column in range(start, stop):
        result += (item(rows, (first, column)) - item(rows, (second, column))) ** 2
    return result


@kernel
def _group(modes: ndarray, width: int, parents: ndarray) -> None:
    """Join the neighbours whose modes lie within the spatial radius and half the colour radius."""
    for top in range(0, len(modes), width):
        for pixel in range(top, top + width):
            for other in (pixel - 1 if pixel > top else -1, pixel - width):
                if (
                    other >= 0
                    and _distance(modes, pixel, other, 2, 5) < 0.25
                    and _distance(modes, pixel, other, 0, 2) < 1
                ):
                    _join(parents, pixel, other)


@kernel
def _join_nearest(
    edges: ndarray,
    colours: ndarray,
    small: ndarray,
    least: ndarray,
    nearest: ndarray,
    parents: ndarray,
) -> None:
    """Join each small region to the neighbour nearest in colour."""
    for edge in range(edges.shape[1]):
        first, second = edges[0, edge], edges[1, edge]
        distance = _distance(colours, first, second, 0, 3)
        for own, other in ((first, second), (second, first)):
            if distance < least[own]:
                least[own], nearest[own] = distance, other
    for region in range(len(parents)):
        if small[region]:
            _join(parents, region, nearest[region])


@kernel
def _number(parents: ndarray) -> None:
    """Replace each node's parent, an earlier node, by the number of its tree."""
    count = 0
    for node in range(len(parents)):
        if parents[node] == node:
            parents[node] = count
            count += 1
        else:
            parents[node] = parents[parents[node]]


def _absorb_small(regions: ndarray, colours: ndarray, smallest: int) -> ndarray:
    """Join small regions to their neighbours, round by round, until none is left."""
    pairs = [(regions[:, :-1], regions[:, 1:]), (regions[:-1], regions[1:])]
    edges = np.hstack([np.stack([a[a != b], b[a != b]]) for a, b in pairs])
    joined, sums = regions.ravel(), [np.ones(regions.size), *colours.T]
    final = np.arange(regions.max() + 1)
    while True:
        sums = [np.bincount(joined, column) for column in sums]
        small = sums[0] < smallest
        if len(small) == 1 or not small.any():
            return final[regions]
        means = np.stack(sums[1:], axis=1) / sums[0][:, None]
        joined = np.arange(len(small))
        _join_nearest(edges, means, small, np.full(len(small), np.inf), joined.copy(), joined)
        _number(joined)
        final, edges = joined[final], joined[edges]
        edges = edges.compress(edges[0] != edges[1], axis=1)
