"""The flat colours of a mask with soft edges, dither or JPEG noise.

A colour is real if it fills an area that is wider than an edge, or if it stands free and is no mix
of the others. Every other pixel mixes two real colours, and goes to the one that it has more of.
`rendering` then checks that this explains the picture.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from maskwright.rules.pixels import (
    at,
    depth,
    grown,
    is_crest,
    near,
    off_segment,
    resized,
    sampled,
    share_of,
    square,
    thinned,
)
from maskwright.rules.rendering import Rendering, gaps_between
from maskwright.rules.runs import Regions, Runs
from maskwright.rules.view import View

APART = 14  # colours that differ by less are one
NEW = 36  # a colour that differs by this much from another is not that one with noise
MAX_COLOURS = 64
MAX_THIN = 12  # the most colours that are found only in thin or small objects
MAX_SHADES = 12  # the search for solid colours ends after so many that are not
HESITATION = 0.9  # the share of its steepness to which an edge must fall to hide a thin part
TOP = 0.42  # the least share of its area over which a colour is level
GRAIN = 0.15  # the share of an object's inside that may be specks, in a lossless file
NOISE = 5  # the most by which a typical pixel of an object differs from its colour
FLAT = 0.8  # the least share of the objects' pauses that have a real colour


@dataclass(frozen=True)
class Mixes:
    """The two colours that each pixel mixes, as `uint8` (H, W). They are equal in a core.

    Attributes:
        free: The flat indices of the mixed pixels that have only one colour's core nearby.
    """

    first: np.ndarray
    second: np.ndarray
    free: np.ndarray

    def decide(self, picture: np.ndarray, colours: np.ndarray) -> np.ndarray:
        """Give each pixel of a picture of any size the colour that it has more of."""
        first, second = (
            resized(one, picture.shape, cv2.INTER_NEAREST_EXACT).ravel()
            for one in (self.first, self.second)
        )
        mixed, indices = np.flatnonzero(first != second), first.copy()
        shares = share_of(at(picture, mixed), colours[first[mixed]], colours[second[mixed]])
        indices[mixed[shares > 0.5]] = second[mixed[shares > 0.5]]
        return indices.reshape(picture.shape[:2])


def flat_regions(
    picture: np.ndarray, shape: tuple[int, ...] | None = None, is_lossy: bool = True
) -> Regions | None:
    """Return the real colours of a `uint8` (H, W, C) mask, or `None` if it is shaded.

    The edges between several objects are placed at the photo's `shape`, if that is larger.
    """
    view = View(perceived := _perceived(picture))
    if not len(colours := _solid_colours(view)):
        return None
    cores = _cores(view, colours)
    if len(colours) > 1 and not _is_flat(
        view, cores, colours, FLAT / 2
    ):  # This spares a photo the rest.
        return None
    for _ in range(MAX_THIN + 1):
        mixes = _mixes(view, cores, colours)
        if not len(thin := _thin_object(view, mixes, colours)):
            break
        colours = np.vstack([colours, np.median(at(view.smooth, thin), axis=0)])
        cores.ravel()[thin] = len(colours)
    else:
        return None
    inks = _medians(view.small, cores, len(colours))
    is_blank = len(colours) == 1 and near(view.small, inks[0], 0).mean() >= 0.99
    if not (is_blank or (len(colours) > 1 and _is_flat(view, cores, colours, FLAT))):
        return None
    if not is_lossy and _has_grain(view, cores):
        return None
    rendering = Rendering(view, mixes.decide(view.small, inks), inks)
    if len(colours) > 2 and _add_missed_cores(cores, rendering):
        mixes = _mixes(view, cores, colours)
        rendering = Rendering(view, mixes.decide(view.small, inks), inks)
    if len(colours) > 2 and shape and shape[0] > len(picture):
        perceived = resized(perceived, shape, cv2.INTER_LINEAR)
    originals = resized(picture, cores.shape, cv2.INTER_NEAREST_EXACT)
    names = [tuple(map(int, colour)) for colour in _medians(originals, cores, len(colours))]
    return Regions(mixes.decide(perceived, inks), names, False, rendering.explains_picture())


def is_clearly_shaded(sample: np.ndarray) -> bool:
    """Tell a large photo or cut-out from its `sampled` copy, which spares the work at full size."""
    return len(Runs(sample).colours) > 4096 and flat_regions(sample) is None


def is_painted(colours: np.ndarray, opaque: np.ndarray) -> bool:
    """Tell whether the inside of the opaque part is level, and has several colours."""
    inner = cv2.erode(opaque.view(np.uint8), square(2)).view(bool)
    is_level = near(cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, square(1)), np.zeros(3), 4)
    if not np.count_nonzero(inner & is_level) > np.count_nonzero(inner) / 2:
        return False
    rest = samples = at(colours, thinned(np.flatnonzero(inner & is_level)))
    paints: list[np.ndarray] = []
    while len(rest) > 0.02 * len(samples) and len(paints) < MAX_THIN:
        paints.append(_commonest(rest))
        rest = rest[abs(rest - paints[-1]).max(1) > NEW]
    gaps = np.min([abs(samples - paint).max(1) for paint in paints], axis=0)
    return bool(len(paints) > 1 and np.mean(gaps < NOISE) > 0.9)


def is_outlined(grey: np.ndarray, counts: np.ndarray) -> bool:
    """Tell quickly that a large picture is black and white, and has greys only on narrow edges."""
    if sampled(grey) is grey or not counts[APART:-APART].sum() < counts[-APART:].sum() / 20:
        return False
    is_level = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square(1)) <= APART / 2
    return bool(np.count_nonzero(is_level & (grey >= NEW) & (grey <= 255 - NEW)) < 9)


def _perceived(picture: np.ndarray) -> np.ndarray:
    """Return a picture as brightness, which JPEG keeps well, then hue, and then any alpha."""
    if picture.shape[2] == 1:
        return picture
    colours = cv2.cvtColor(np.ascontiguousarray(picture[..., :3]), cv2.COLOR_RGB2YCrCb)
    return colours if picture.shape[2] == 3 else np.dstack([colours, picture[..., 3]])


def _solid_colours(view: View) -> np.ndarray:
    """Return the commonest colour, and each that fills a level area wider than an edge: (N, C)."""
    places = thinned(np.flatnonzero(view.pauses), 200_000)
    samples, shades = at(view.smooth, places), 0
    colours: list[np.ndarray] = []
    while len(samples) >= 3 and shades < MAX_SHADES and len(colours) < MAX_COLOURS:
        colour = _commonest(thinned(samples))
        gaps = abs(samples - colour).max(1)
        if is_solid := not colours or _is_solid(view, colour, colours, places, gaps):
            colours.append(colour)
        shades += not is_solid
        rest = gaps > (APART if is_solid else APART / 2)
        samples, places = samples[rest], places[rest]
    return np.array(colours, np.float32)


def _commonest(samples: np.ndarray) -> np.ndarray:
    cells = (samples // 6).astype(np.int32) @ (64 ** np.arange(samples.shape[1]))
    _, first, counts = np.unique(cells, return_index=True, return_counts=True)
    is_near = abs(samples - samples[first[counts.argmax()]]).max(1) <= APART / 2
    return np.median(samples[is_near], axis=0)


def _is_solid(
    view: View, colour: np.ndarray, known: list[np.ndarray], places: np.ndarray, gaps: np.ndarray
) -> bool:
    """Tell whether some pauses lie deep in an area of the colour, and in a level part of it."""
    gap = min(abs(colour - other).max() for other in known)
    own = places[gaps <= (tolerance := max(5, gap / 8))]
    # JPEG leaves blotches of a slightly wrong colour, so a colour near a known one needs more room.
    least, level = (1.5 * view.sigma + 0.5, 0.4) if gap >= NEW else (4 * view.sigma + 2, 0.7)
    top = near(view.small, colour, tolerance)
    levels = depth(top, True)
    if len(own := own[levels.ravel()[own] >= max(level * least, 1.3)]) < 3:
        return False
    area = near(view.smooth, colour, 0.45 * gap)
    deep = (depth(area, True) >= least) | (levels >= max(1.5 * level * least, 1.9))
    if np.count_nonzero(deep.ravel()[own]) < 3:
        return False
    # A third colour could be a swelling in a matte, or part of a wide edge. Those have no flat top.
    return len(known) < 2 or bool(top[area & grown(deep, round(least))].mean() >= TOP)


def _cores(view: View, colours: np.ndarray) -> np.ndarray:
    """Number the colours from 1, at the pixels that have them for certain."""
    cores = np.zeros(view.pauses.shape, np.uint8)
    for number, (colour, tolerance) in enumerate(_with_tolerances(colours), 1):
        own = near(view.smooth, colour, tolerance)
        inner = cv2.erode(own.view(np.uint8), square(round(view.sigma))).view(bool)
        cores[inner | (own & grown(own & view.pauses, 1))] = number
    return cores


def _is_flat(view: View, cores: np.ndarray, colours: np.ndarray, share: float) -> bool:
    """Tell flat colours from the shading of a photo, which pauses at all sorts of colours."""
    places = thinned(np.flatnonzero(view.pauses & (cores != 1)))
    numbers = cores.ravel()[places]
    if not numbers.any() or np.mean(numbers > 0) < share:
        return False
    noise = abs(at(view.smooth, places) - colours[numbers.clip(1) - 1]).max(1)[numbers > 0]
    return bool(np.median(noise) <= NOISE)


def _has_grain(view: View, cores: np.ndarray) -> bool:
    """Tell whether the objects are grainy far from any edge, as a photo of a flat thing is."""
    inside = np.flatnonzero(cv2.erode((cores > 1).view(np.uint8), square(8)))
    medians = np.atleast_3d(cv2.medianBlur(view.small, 3))
    is_grain = (at(view.small, thinned(inside)) != at(medians, thinned(inside))).any(axis=1)
    return bool(len(inside) > 100 and is_grain.mean() > GRAIN)


def _mixes(view: View, cores: np.ndarray, colours: np.ndarray) -> Mixes:
    """Pair the colour of the nearest core with the one that fits best and lies closest."""
    places = np.flatnonzero(cores == 0)
    points = at(view.small, places)
    ways = np.array([depth(cores != k + 1).ravel()[places] for k in range(len(colours))]).clip(
        0, 999
    )
    nearest, each = ways.argmin(0), np.arange(len(places))
    errors = np.array([_off_mix(points, colours[nearest], colour) for colour in colours])
    ways[nearest, each] = 1e6
    costs = errors + 1.5 * NEW * ways / (ways + 8)
    costs[nearest, each] = np.inf
    first, second, partner = cores - np.uint8(1), cores - np.uint8(1), costs.argmin(0)
    first.ravel()[places], second.ravel()[places] = nearest, partner
    return Mixes(first, second, places[ways.min(0) > 2 * view.reach])


def _off_mix(points: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """JPEG blurs hue further than brightness, so the two need not be mixed in equal shares."""
    parts = (np.s_[..., :1], np.s_[..., 1:])
    return np.maximum(*(off_segment(points[p], first[p], second[p]) for p in parts))


def _thin_object(view: View, mixes: Mixes, colours: np.ndarray) -> np.ndarray:
    """Return the core of the free-standing crest that is least like a mix, as flat indices."""
    points, around = at(view.smooth, mixes.free), colours[mixes.first.ravel()[mixes.free]]
    errors = np.min([_off_mix(points, around, colour) for colour in colours], axis=0)
    is_odd = errors > (NEW if len(colours) > 1 else APART)
    if is_odd.any():
        is_odd &= is_crest(view.smooth).ravel()[mixes.free]
    places, points, errors = mixes.free[is_odd], points[is_odd], errors[is_odd]
    if len(places) < 3:
        return places[:0]
    colour, tolerance = points[errors.argmax()], max(APART, errors.max() / 3)
    crest = np.zeros(view.pauses.shape, bool)
    crest.ravel()[places[abs(points - colour).max(1) <= tolerance]] = True
    # A colour map gives edges a colour that is no mix. That one shows mostly away from its crests.
    own = near(view.smooth, colour, tolerance) & (mixes.first != mixes.second)
    is_edge = own.any() and grown(crest, 2 * view.reach)[own].mean() < 1 / 3
    return places[:0] if is_edge else np.flatnonzero(crest)


def _add_missed_cores(cores: np.ndarray, rendering: Rendering) -> bool:
    """Give a colour the thin parts that the rendering lacks. Return whether there were any."""
    view, before = rendering.view, np.count_nonzero(cores)
    is_open = view.slows_to(HESITATION) & (cores == 0)
    for number, (colour, tolerance) in enumerate(_with_tolerances(rendering.colours)):
        missed = is_open & near(view.smooth, colour, tolerance) & (rendering.misfit(number) > 0)
        cores[missed] = number + 1
    return bool(np.count_nonzero(cores) > before)


def _with_tolerances(colours: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    return zip(colours, np.clip(gaps_between(colours) / 4, 4, 24), strict=True)


def _medians(picture: np.ndarray, cores: np.ndarray, count: int) -> np.ndarray:
    places = (thinned(np.flatnonzero(cores == number + 1)) for number in range(count))
    return np.array([np.median(at(picture, one), axis=0) for one in places], np.float32)
