"""Objects as polygons, (N, 2) arrays of x and y.

A polygon has no holes, so each is tied to the outline by a cut without width.
"""

from collections import defaultdict

import cv2
import numpy as np

from maskwright.objects import Object


def exact_polygons(item: Object) -> list[np.ndarray]:
    """Return a polygon for each piece, a quarter of a pixel inside the pixels' edges.

    A pixel's centre is at +0.5. Rounding the points moves them onto the edges.
    """
    doubled = item.mask.repeat(2, axis=0).repeat(2, axis=1)
    return [(joined(rings) + 0.5) / 2 + item.box[:2] for rings in _pieces(doubled)]


def editable_polygons(item: Object) -> list[np.ndarray]:
    """Return a polygon with few points for each piece. The points name pixels of the object."""
    polygons = []
    for rings in _pieces(item.mask):
        length = sum(cv2.arcLength(ring, True) for ring in rings)
        area = cv2.contourArea(rings[0]) - sum(map(cv2.contourArea, rings[1:]))
        # Stray by a pixel, or more from a large object, and by less where that would show.
        slack = min(max(1, max(item.box.shape) / 1000), 0.03 * max(area, 0) / max(length, 1))
        simple = [cv2.approxPolyDP(ring, slack, True)[:, 0] for ring in rings] if slack else rings
        points = joined(simple) + item.box[:2]
        polygons.append(np.pad(points, ((0, max(0, 3 - len(points))), (0, 0)), "edge"))
    return polygons


def joined(rings: list[np.ndarray]) -> np.ndarray:
    """Make one polygon of several, by going from one to a near point of the next, and back."""
    points, starts = np.concatenate(rings), np.cumsum([0, *map(len, rings)])
    detours: dict[int, list[np.ndarray]] = defaultdict(list)  # by the point that they leave from

    def nearest(among: np.ndarray, point: np.ndarray) -> int:
        return int(np.abs(among - point).sum(axis=1).argmin())

    def tour(number: int, first: int) -> np.ndarray:
        order = starts[number] + np.roll(np.arange(len(rings[number])), -first)
        stops = np.flatnonzero(np.isin(order, list(detours)))
        parts = np.split(points[order], stops + 1)
        for part, stop in enumerate(order[stops]):
            parts[part] = np.concatenate([parts[part], *detours.pop(stop)])
        return np.concatenate(parts)

    for number in range(len(rings) - 1, 0, -1):
        earlier, ring = points[: starts[number]], rings[number]
        first = nearest(ring, earlier[nearest(earlier, ring[0])])
        anchor = nearest(earlier, ring[first])
        detours[anchor] += [tour(number, first), ring[[first]], points[[anchor]]]
    return tour(0, 0)


def _pieces(mask: np.ndarray) -> list[list[np.ndarray]]:
    """Return each connected piece's outline followed by its holes, from the top down."""
    rings, links = cv2.findContours(mask.astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    pieces = defaultdict(list)
    order = sorted(range(len(rings)), key=lambda n: (links[0, n, 3] >= 0, rings[n][0, 0, 1]))
    for number in order:
        parent = links[0, number, 3]
        pieces[number if parent < 0 else parent].append(rings[number][:, 0])
    return list(pieces.values())
