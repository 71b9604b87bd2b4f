"""The flat colours of a mask with soft edges, dither or JPEG noise.

A colour is real if it fills a level area, or if it is the crest of something thin and no mix of
the other colours. All other colours are shades, and go to a real colour nearby.
"""

from copy import copy
from itertools import combinations
from math import ceil

import cv2
import numpy as np

from maskwright.rules.runs import Regions, Runs

SIDE = 800  # level areas are looked for at no more than this size
LEVEL = 5  # the most by which a pixel of a level area differs from its colour
APART = 14  # colours that differ by less are one
NEW = 40  # a crest must differ by this much from every mix to be a colour of its own
MAX_COLOURS = 64
MAX_THIN = 12  # the most colours that are found only in thin or small objects
STRAY = 15  # the most pixels in a crest that may be left without a colour
FLAT = 0.8  # the share of the objects' level pixels and crests that must have a real colour


def flat_regions(picture: np.ndarray, runs: Runs, is_dithered: bool = False) -> Regions | None:
    """Return the real colours of a `uint8` (H, W, C) mask, or `None` if it is shaded."""
    picture, perceived = _perceived(picture), copy(runs)
    perceived.colours = _perceived(runs.colours.astype(np.uint8)[None])[0].astype(np.int16)
    small = reduced(picture)
    smooth = np.atleast_3d(cv2.GaussianBlur(small, (0, 0), 1.2))
    levels = _level_colours(smooth)
    if not levels:
        return None
    crests = _crest_colours(picture, perceived, np.array(levels))
    if len(crests) > MAX_THIN:
        return None
    crests = [crest for crest in crests if not _is_step(smooth, [crest, *levels], 0)]
    table = np.array([*levels, *crests], np.int16)
    if len(table) == 1 and near(smooth, table[0], 2).mean() < 0.99:  # a dark or faint photo
        return None
    if not (_is_flat(smooth, table) or (len(table) == 2 and _is_blurred(small, smooth, table))):
        return None
    if (len(table) > 2 or is_dithered) and _has_stray_crest(smooth, table):
        return None
    indices = perceived.paint(_nearest(perceived.colours, table)[0])
    if len(table) > 2:
        nearest = indices.copy()
        _hand_back_fringes(picture, perceived, indices, table)
        if _has_lump(indices != nearest):
            return None
    # Each colour is named by the commonest of the picture's own that is all but the same.
    areas = np.log(np.bincount(runs.which, runs.lengths))
    gaps = (abs(perceived.colours - colour).max(1).clip(2) for colour in table)
    colours = [tuple(runs.colours[(areas - 100.0 * gap).argmax()].tolist()) for gap in gaps]
    return Regions(indices, colours, False)


def is_clearly_shaded(sample: np.ndarray) -> bool:
    """Tell a large photo or cut-out from its `sampled` copy, which spares the work at full size."""
    runs = Runs(sample)
    return len(runs.colours) > 4096 and flat_regions(sample, runs) is None


def is_painted(colours: np.ndarray, opaque: np.ndarray) -> bool:
    """Tell whether much of the opaque part lies in level areas of several colours."""
    spread = cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, _square(1))
    inner = cv2.erode(opaque.view(np.uint8), _square(2)).view(bool)
    samples = colours[inner & near(spread, np.zeros(3), LEVEL - 1)].astype(np.int16)
    if not len(samples) > inner.sum() / 2:
        return False
    left = samples = samples[:: 1 + len(samples) // 20_000]
    paints: list[np.ndarray] = []
    while len(left) > 0.05 * len(samples) and len(paints) < MAX_THIN:
        paints.append(_commonest(left))
        left = left[abs(left - paints[-1]).max(1) > NEW]
    return bool(len(paints) > 1 and np.mean(_nearest(samples, np.array(paints))[1] < LEVEL) > 0.9)


def sampled(picture: np.ndarray) -> np.ndarray:
    """Return a large picture's pixels at even steps, and a small picture as it is."""
    step = max(picture.shape) // SIDE
    return np.ascontiguousarray(picture[::step, ::step]) if step > 1 else picture


def reduced(picture: np.ndarray) -> np.ndarray:
    """Return a picture at no more than `SIDE` pixels, with its axis of channels."""
    if (factor := ceil(max(picture.shape[:2]) / SIDE)) == 1:
        return picture
    size = [max(1, side // factor) for side in picture.shape[1::-1]]
    return np.atleast_3d(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))


def near(picture: np.ndarray, colour: np.ndarray, tolerance: int) -> np.ndarray:
    """Mark the pixels that are within `tolerance` of a colour in every channel."""
    low, high = ([float(value + sign * tolerance) for value in colour] for sign in (-1, 1))
    return cv2.inRange(picture, tuple(low), tuple(high)) > 0


def _square(radius: int) -> np.ndarray:
    return np.ones((2 * radius + 1,) * 2, np.uint8)


def _grown(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), _square(radius)).view(bool)


def _thick(mask: np.ndarray, radius: int) -> np.ndarray:
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, _square(radius)).view(bool)


def _is_level(picture: np.ndarray) -> np.ndarray:
    spread = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, _square(1))
    return near(spread, np.zeros(picture.shape[2]), LEVEL + 1)


def is_crest(picture: np.ndarray) -> np.ndarray:
    """Mark ridges, valleys and level areas: all but the slopes between two colours."""
    above = cv2.subtract(picture, cv2.erode(picture, _square(2)))
    below = cv2.subtract(cv2.dilate(picture, _square(2)), picture)
    return near(cv2.min(above, below), np.zeros(picture.shape[2]), LEVEL - 1)


def _commonest(samples: np.ndarray) -> np.ndarray:
    cells = (samples // 4).astype(np.int32) @ (64 ** np.arange(samples.shape[1]))
    _, first, counts = np.unique(cells, return_index=True, return_counts=True)
    return _median_near(samples, samples[first[counts.argmax()]], LEVEL)


def _median_near(samples: np.ndarray, colour: np.ndarray, tolerance: int) -> np.ndarray:
    return np.median(samples[abs(samples - colour).max(1) <= tolerance], axis=0).astype(np.int16)


def _is_plateau(picture: np.ndarray, colour: np.ndarray, level: np.ndarray) -> bool:
    """Tell whether a colour fills more pixels than its shades do around it."""
    own = near(picture, colour, LEVEL)
    around = _grown(own & level, 4)
    core = np.count_nonzero(own & around)
    shoulder = np.count_nonzero(near(picture, colour, 5 * LEVEL) & around) - core
    return bool(np.count_nonzero(own & level) >= 9 and core >= 1.5 * shoulder)


def _level_colours(smooth: np.ndarray) -> list[np.ndarray]:
    """Return the colours of the level areas, the largest first."""
    level = _is_level(smooth)
    samples = smooth[level]
    samples = samples[:: 1 + len(samples) // 20_000].astype(np.int16)
    colours: list[np.ndarray] = []
    for _ in range(MAX_COLOURS):
        if not len(samples):
            break
        colour = _commonest(samples)
        # Black and white are where a soft edge ends, however wide it is.
        is_end = not colours and not LEVEL < colour[0] < 255 - LEVEL
        if is_end or _is_plateau(smooth, colour, level):
            colours.append(colour)
        samples = samples[abs(samples - colour).max(1) > APART]
    return [c for k, c in enumerate(colours) if not (k and _is_sliver(smooth, colours, k))]


def _is_sliver(smooth: np.ndarray, colours: list[np.ndarray], place: int) -> bool:
    """Tell whether a level area is only a narrow step in the edge between two others."""
    own = near(smooth, colours[place], LEVEL) & _is_level(smooth)
    if cv2.erode(own.view(np.uint8), _square(2), borderValue=0).any():
        return False
    return bool(_mixed_from(colours, place))


def _is_step(smooth: np.ndarray, colours: list[np.ndarray], place: int) -> bool:
    """Tell whether a colour occurs only between two others, of which it is a mix."""
    own = near(smooth, colours[place], APART)
    return bool(own.any()) and any(
        np.all([_grown(near(smooth, end, APART), 12)[own] for end in pair], axis=0).mean() > FLAT
        for pair in _mixed_from(colours, place)
    )


def _mixed_from(colours: list[np.ndarray], place: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the pairs of other colours that can be mixed to give one."""
    others = np.array(colours[:place] + colours[place + 1 :], np.float32)
    starts, ends = (others[side] for side in np.triu_indices(len(others), 1))
    is_mix = _off_segment(colours[place], starts, ends) <= APART
    return list(zip(starts[is_mix], ends[is_mix], strict=True))


def _crest_colours(picture: np.ndarray, runs: Runs, known: np.ndarray) -> list[np.ndarray]:
    """Return the colours of objects too thin, small or soft to have shown a level area."""
    limit = NEW if len(known) > 1 else APART
    which, gaps = _nearest(runs.colours, known)
    if gaps.max() <= limit:
        return []
    odd = runs.paint(gaps > limit) & is_crest(picture)
    if len(known) > 1 and odd.any():  # The edge between two areas may have any blend of them.
        cores = runs.paint(np.where(gaps <= APART, which + 1, 0).astype(np.uint8))
        edges = odd & _between_areas(cores)
        odd[edges] = ~_are_blends(picture[edges], known)
    samples = picture[odd]
    samples = samples[:: 1 + len(samples) // 20_000].astype(np.int16)
    colours: list[np.ndarray] = []
    while len(samples) and len(colours) <= MAX_THIN:
        gaps = _off_mixes(samples, np.array([*known, *colours]))
        if np.count_nonzero(gaps > limit) < 3:
            break
        # The farthest sample leads, but may overshoot. Those that it explains give the colour.
        is_its = _off_mixes(samples, np.array([*known, *colours, samples[gaps.argmax()]])) <= limit
        is_its &= gaps > limit
        tops = samples[is_its & (gaps >= 0.6 * gaps.max())]
        colours.append(tops[np.argsort(gaps[is_its & (gaps >= 0.6 * gaps.max())])[len(tops) // 2]])
        samples, limit = samples[~is_its], NEW
    # A mix, such as grey beside black and white, needs a level area at full size.
    level = odd & _is_level(picture) if len(samples) else odd
    samples = picture[level].astype(np.int16)
    samples = samples[_nearest(samples, np.array([*known, *colours]))[1] > NEW]
    for _ in range(MAX_THIN):
        if len(samples) < 9:
            break
        if _is_plateau(picture, colour := _commonest(samples), level):
            colours.append(colour)
        samples = samples[abs(samples - colour).max(1) > APART]
    return colours


def _are_blends(samples: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Mark the samples that lie between some two colours in each channel, give or take `NEW`."""
    are_blends = np.zeros(len(samples), bool)
    for pair in combinations(colours, 2):
        low, high = np.min(pair, axis=0) - NEW, np.max(pair, axis=0) + NEW
        are_blends |= ((low <= samples) & (samples <= high)).all(axis=1)
    return are_blends


def _between_areas(cores: np.ndarray) -> np.ndarray:
    """Mark the pixels that have two areas nearby. `cores` numbers the areas from 1."""
    cores = cores * (cv2.morphologyEx(cores, cv2.MORPH_GRADIENT, _square(1)) == 0)
    reach = _square(8)  # the size of a JPEG block
    return cv2.dilate(cores, reach) > cv2.erode(np.where(cores, cores, np.uint8(255)), reach)


def _perceived(picture: np.ndarray) -> np.ndarray:
    """Return a picture as brightness, which JPEG keeps well, then hue, and then any alpha."""
    if picture.shape[2] == 1:
        return picture
    colours = cv2.cvtColor(np.ascontiguousarray(picture[..., :3]), cv2.COLOR_RGB2YCrCb)
    return colours if picture.shape[2] == 3 else np.dstack([colours, picture[..., 3]])


def _nearest(samples: np.ndarray, colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's nearest colour, and its largest difference from it in any channel."""
    centres = colours.astype(np.float32)
    which = (samples @ centres.T - (centres**2).sum(1) / 2).argmax(1).astype(np.uint8)
    return which, abs(samples - colours[which]).max(1)


def _off_segment(points: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    along, offsets = end - start, points - start
    share = ((offsets * along).sum(-1) / np.maximum((along**2).sum(-1), 1)).clip(0, 1)
    return np.linalg.norm(offsets - share[:, None] * along, axis=1)


def _off_mixes(samples: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """Return each sample's distance from the nearest mix of the first colour with another.

    JPEG blurs hue further than brightness, so the two need not be mixed in equal shares.
    """
    if len(colours) == 1:
        return abs(samples - colours[0]).max(1)
    points, gaps = samples.astype(np.float32), np.full(len(samples), np.inf)
    first, *others = colours.astype(np.float32)
    for second in others:
        luma = _off_segment(points[:, :1], first[:1], second[:1])
        gaps = np.minimum(gaps, luma + 1.5 * _off_segment(points[:, 1:], first[1:], second[1:]))
    return gaps


def _is_flat(smooth: np.ndarray, colours: np.ndarray) -> bool:
    """Tell whether what is thick enough to have an inside is filled with the real colours."""
    inside = _thick(~near(smooth, colours[0], APART), 5) & is_crest(smooth)
    if not inside.any():
        return True
    # A dim photo has little shading too, so the closer the colours, the flatter they must be.
    gaps = abs(colours[:, None] - colours).max(2)
    tolerance = int(np.clip(gaps[gaps > 0].min(initial=255) // 8, 2, LEVEL + 1))
    own = np.any([near(smooth, colour, tolerance) for colour in colours], axis=0)
    return bool(own[inside].mean() >= FLAT)


def _has_stray_crest(smooth: np.ndarray, colours: np.ndarray) -> bool:
    """Tell whether something large has none of the colours, and so could be one more object."""
    cores = np.zeros(smooth.shape[:2], np.uint8)
    for number, colour in enumerate(colours, 1):
        cores[near(smooth, colour, APART)] = number
    crests = is_crest(smooth)
    stray = crests & ~_grown(crests & (cores > 0), 3)
    pieces = cv2.connectedComponents(_grown(stray, 2).view(np.uint8))[1]
    areas = np.bincount(cores[crests], minlength=len(colours) + 1)[2:]
    return bool(np.bincount(pieces[stray]).max(initial=0) > max(STRAY, 0.02 * np.median(areas)))


def _is_blurred(small: np.ndarray, smooth: np.ndarray, colours: np.ndarray) -> bool:
    """Tell whether a picture has no sharp edge and no texture, as a much blurred mask has none."""
    detail = np.atleast_3d(cv2.absdiff(small, smooth)).max(axis=2)
    slopes = ~near(smooth, colours[0], LEVEL) & ~near(smooth, colours[1], LEVEL)
    contrast = abs(colours[0] - colours[1]).max()
    return bool(np.percentile(detail[slopes], 99) <= contrast / 16)


def _has_lump(fringes: np.ndarray) -> bool:
    """Tell whether a fringe is much thicker than the others, and so could be part of an object."""
    depth = cv2.distanceTransform(fringes.view(np.uint8), cv2.DIST_L1, 3, dstType=cv2.CV_8U)
    middles = depth[fringes & (depth == cv2.dilate(depth, _square(1)))]
    return len(middles) > 0 and bool(middles.max() >= 2 * np.median(middles) + 2)


def _hand_back_fringes(
    picture: np.ndarray, runs: Runs, indices: np.ndarray, colours: np.ndarray
) -> None:
    """Relabel the edges between two colours that happen to be nearest to a third."""
    is_core = is_crest(picture) & runs.paint(_nearest(runs.colours, colours)[1] <= APART)
    if not len(at := np.flatnonzero(~is_core)):
        return
    outsides = ((~is_core | (indices != k)).view(np.uint8) for k in range(len(colours)))
    ways = np.array(
        [cv2.distanceTransform(o, cv2.DIST_L1, 3, dstType=cv2.CV_8U).ravel()[at] for o in outsides]
    )
    # Each pixel lies between the two colours whose cores are closest.
    first, second = np.argsort(ways, axis=0, kind="stable")[:2]
    points = picture.reshape(-1, picture.shape[2])[at].astype(np.float32)
    own, centres, each = indices.ravel()[at], colours.astype(np.float32), np.arange(len(at))
    to_own, to_first, to_second = (
        np.linalg.norm(points - centres[k], axis=1) for k in (own, first, second)
    )
    has_core = np.bincount(indices[is_core], minlength=len(colours)) > 0
    is_fringe = has_core[own] & (ways[own, each] > ways[second, each])
    is_fringe &= _off_segment(points, centres[first], centres[second]) <= to_own + APART
    indices.ravel()[at[is_fringe]] = np.where(to_first <= to_second, first, second)[is_fringe]
