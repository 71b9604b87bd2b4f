"""Move a mask's outline by comparing each boundary pixel's colour with its neighbours'."""

import math
from dataclasses import dataclass

import numpy as np

from maskwright.errors import InputError
from maskwright.threads import compiled, run_ranges

_STAY = -1


@dataclass(frozen=True)
class RuleParams:
    """The threshold t, a distance between 8-bit colours, and its factor from round to round.

    The rule stops once t is below 1, so a threshold of 0 switches it off.
    """

    threshold: float = 20.0
    decay: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= self.threshold < math.inf:
            raise InputError(f"the rule's threshold is {self.threshold}: give a number from 0 up")
        if not 0 <= self.decay < 1:
            raise InputError(f"the rule's decay is {self.decay}: give 0 or more, and less than 1")


def grow_and_shrink(
    colours: np.ndarray, masks: np.ndarray, params: RuleParams | None = None
) -> np.ndarray:
    """Apply the rule to all instances of an image, and return new boolean masks (N, H, W).

    Take a mask pixel of colour a that has one of its 8 neighbours outside the mask. Let b be the
    mean colour of its neighbours outside and c of those inside. If |a − b| < t, then the outside
    neighbour nearest to b joins the mask when |a − c| < t, and otherwise the pixel leaves it.
    All pixels decide from the same state. Then t decays, until nothing changes or t < 1.

    Args:
        colours: on the scale 0 to 255, either one photo (H, W, 3) or one crop per mask
            (N, H, W, 3). Places beyond the edge of the grid are not neighbours.
        masks: (N, H, W), non-zero inside.

    >>> photo = np.zeros((1, 4, 3), np.uint8)
    >>> grow_and_shrink(photo, np.array([[[1, 1, 0, 0]]]), RuleParams(threshold=1)).astype(int)
    array([[[1, 1, 1, 0]]])
    """
    params = params or RuleParams()
    if masks.ndim != 3 or colours.shape not in [(*masks.shape, 3), (*masks.shape[1:], 3)]:
        raise InputError(
            f"masks {masks.shape} do not fit colours {colours.shape}: "
            "give masks (N, H, W) with colours (H, W, 3) or (N, H, W, 3)"
        )
    if colours.dtype != np.uint8:
        colours = colours.astype(np.float32, copy=False)
    result = masks.astype(bool, order="C")
    colours = np.broadcast_to(colours, (*masks.shape, 3))
    run_ranges(_apply, len(result), colours, result, float(params.threshold), float(params.decay))
    return result


@compiled
def _apply(
    start: int, stop: int, colours: np.ndarray, masks: np.ndarray, threshold: float, decay: float
) -> None:
    width = masks.shape[2]
    for n in range(start, stop):
        mask, t = masks[n], threshold
        pixels = mask.reshape(-1)
        boundary = _find_boundary(mask)
        while t >= 1:
            flips = np.empty_like(boundary)
            for k, pixel in enumerate(boundary):
                flips[k] = _decide(colours[n], mask, pixel // width, pixel % width, t)
            flips = flips[flips != _STAY]
            if len(flips) == 0:
                break
            after = ~pixels[flips]  # read first: two pixels may grow into the same neighbour
            for k, pixel in enumerate(flips):
                pixels[pixel] = after[k]
            boundary = _follow_boundary(mask, boundary, flips)
            t *= decay


@compiled
def _decide(colours: np.ndarray, mask: np.ndarray, y: int, x: int, t: float) -> int:
    """Return the flat index of the pixel that boundary pixel (y, x) flips, or `_STAY`."""
    height, width = mask.shape
    outside = inside = 0
    b0 = b1 = b2 = c0 = c1 = c2 = 0.0
    for v in range(max(y - 1, 0), min(y + 2, height)):
        for u in range(max(x - 1, 0), min(x + 2, width)):
            if not mask[v, u]:
                outside += 1
                b0, b1, b2 = b0 + colours[v, u, 0], b1 + colours[v, u, 1], b2 + colours[v, u, 2]
            elif v != y or u != x:
                inside += 1
                c0, c1, c2 = c0 + colours[v, u, 0], c1 + colours[v, u, 1], c2 + colours[v, u, 2]
    b = (b0, b1, b2)
    if not _gap(colours, y, x, b, outside) < (t * outside) ** 2:
        return _STAY
    if inside == 0 or _gap(colours, y, x, (c0, c1, c2), inside) >= (t * inside) ** 2:
        return y * width + x
    nearest, least = _STAY, np.inf
    for v in range(max(y - 1, 0), min(y + 2, height)):
        for u in range(max(x - 1, 0), min(x + 2, width)):
            gap = np.inf if mask[v, u] else _gap(colours, v, u, b, outside)
            if gap < least:
                nearest, least = v * width + u, gap
    return nearest


@compiled
def _gap(
    colours: np.ndarray, y: int, x: int, total: tuple[float, float, float], count: int
) -> float:
    """Return (count × the distance to the mean `total / count`)², exact for 8-bit colours."""
    scale = float(count)
    return (
        (scale * colours[y, x, 0] - total[0]) ** 2
        + (scale * colours[y, x, 1] - total[1]) ** 2
        + (scale * colours[y, x, 2] - total[2]) ** 2
    )


@compiled
def _find_boundary(mask: np.ndarray) -> np.ndarray:
    """List the flat indices of boundary pixels: the only pass over the whole mask."""
    height, width = mask.shape
    solid = np.ones(width + 2, np.bool_)  # is a column of three pixels all inside?
    found = np.empty(mask.size, np.int64)
    count = 0
    for y in range(height):
        above, row, below = mask[max(y - 1, 0)], mask[y], mask[min(y + 1, height - 1)]
        for x in range(width):
            solid[x + 1] = above[x] & row[x] & below[x]
        for x in range(width):
            if row[x] & ~(solid[x] & solid[x + 1] & solid[x + 2]):
                found[count] = y * width + x
                count += 1
    return found[:count]


@compiled
def _follow_boundary(mask: np.ndarray, boundary: np.ndarray, flips: np.ndarray) -> np.ndarray:
    """List the new boundary, which lies on the old one or beside a flipped pixel."""
    height, width = mask.shape
    listed = np.zeros(mask.shape, np.bool_)
    found = np.empty(len(boundary) + 9 * len(flips), np.int64)
    count = 0
    for pixels, reach in ((boundary, 0), (flips, 1)):
        for pixel in pixels:
            y, x = pixel // width, pixel % width
            for v in range(max(y - reach, 0), min(y + reach + 1, height)):
                for u in range(max(x - reach, 0), min(x + reach + 1, width)):
                    if mask[v, u] and not listed[v, u] and _touches_outside(mask, v, u):
                        listed[v, u] = True
                        found[count] = v * width + u
                        count += 1
    return found[:count]


@compiled
def _touches_outside(mask: np.ndarray, y: int, x: int) -> bool:
    for v in range(max(y - 1, 0), min(y + 2, mask.shape[0])):
        for u in range(max(x - 1, 0), min(x + 2, mask.shape[1])):
            if not mask[v, u]:
                return True
    return False
