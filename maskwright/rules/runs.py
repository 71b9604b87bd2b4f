"""A picture as runs of equal pixels, which tell exact colours from soft edges and noise."""

from dataclasses import dataclass

import cv2
import numpy as np

from maskwright.objects import Colour
from maskwright.rules.numbers import is_gradual

STEP = 8  # the longest run that can be a step of a soft edge
NOISE = 56  # the most by which noise or dither moves a pixel from its neighbours
CLASSES = 48  # the most class numbers in a mask whose thin ones may look like shades
SHADES = 0.25  # the share of shades among the colours from which a picture is not exact


@dataclass(frozen=True)
class Regions:
    """A picture in few colours.

    Attributes:
        indices: `uint8` (H, W), which points into `colours`.
        is_exact: Every pixel had its colour exactly.
        is_sure: The regions explain the whole picture.
    """

    indices: np.ndarray
    colours: list[Colour]
    is_exact: bool
    is_sure: bool = True


class Runs:
    """A `uint8` (H, W, C) picture by rows. Work on it grows with its edges, not with its area.

    Attributes:
        colours: The distinct colours, (N, C).
        which, lengths: The colour and the length of each run.
    """

    def __init__(self, picture: np.ndarray) -> None:
        self.shape, channels = picture.shape[:2], picture.shape[2]
        padded = cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA) if channels == 3 else picture
        packed = np.ascontiguousarray(padded).view("<u4" if channels > 1 else "u1").ravel()
        starts = np.append(0, np.flatnonzero(packed[1:] != packed[:-1]) + 1)
        values, self.which = np.unique(packed[starts], return_inverse=True)
        self.colours = values.view(np.uint8).reshape(len(values), -1)[:, :channels].astype(np.int16)
        self.lengths = np.diff(starts, append=packed.size)

    def paint(self, values: np.ndarray) -> np.ndarray:
        """Return the (H, W) picture that has `values[k]` in place of colour k."""
        return np.repeat(values[self.which], self.lengths).reshape(self.shape)

    def steps_and_specks(self) -> np.ndarray:
        """Count each colour's runs that are steps of an edge, and those that are specks: (2, N)."""
        colours, lengths = self.colours[self.which].astype(np.float32), self.lengths[1:-1]
        before, after = colours[1:-1] - colours[:-2], colours[2:] - colours[1:-1]
        first, second, rise = (np.linalg.norm(v, axis=1) for v in (before, after, before + after))
        is_step = (lengths <= STEP) & (first + second <= 1.3 * rise)
        is_speck = (
            (lengths <= STEP / 2) & (np.maximum(abs(before), abs(after)).max(1) <= NOISE) & ~is_step
        )
        return np.array(
            [np.bincount(self.which[1:-1], v, len(self.colours)) for v in (is_step, is_speck)]
        )


def exact_regions(picture: np.ndarray, rows: Runs) -> Regions | None:
    """Return the picture's own colours, unless many of them are only shades of the others."""
    count = len(rows.colours)
    if count > 256 or (count > 2 and _has_shades(picture, rows)):
        return None
    colours = [tuple(colour) for colour in rows.colours.tolist()]
    return Regions(rows.paint(np.arange(count).astype(np.uint8)), colours, True)


def _has_shades(picture: np.ndarray, rows: Runs) -> bool:
    """Tell whether some colours come from soft edges, noise or dither."""
    columns, is_grey = Runs(np.atleast_3d(cv2.transpose(picture))), picture.shape[2] == 1
    runs = np.bincount(rows.which) + np.bincount(columns.which)
    steps, specks = rows.steps_and_specks() + columns.steps_and_specks()
    is_shade = steps + specks > 0.5 * runs
    # A lone shade may be a thin class, unless it is dither or the edge that halving leaves.
    is_hairline = np.bincount(rows.which, rows.lengths) <= runs
    is_dither = not is_grey and (specks[is_shade] > 0.2 * runs.sum()).any()
    if is_dither or _are_halfway(rows.colours, is_shade & is_hairline).any():
        return True
    # Class numbers lie so close together that thin classes and outlines look like noise.
    are_close = (np.diff(rows.colours[~is_shade & ~is_hairline, 0]) <= STEP).any()
    are_numbers = is_grey and are_close and len(runs) <= CLASSES and not is_gradual(picture[..., 0])
    return bool(is_shade.sum() >= max((1 - SHADES if are_numbers else SHADES) * len(runs), 2))


def runs_together(grey: np.ndarray) -> bool:
    """Tell whether close greys are no classes, as they are gradual or only steps of edges."""
    if is_gradual(grey):
        return True
    rows, columns = (Runs(one[..., None]) for one in (grey, cv2.transpose(grey)))
    runs = np.bincount(rows.which) + np.bincount(columns.which)
    steps = rows.steps_and_specks()[0] + columns.steps_and_specks()[0]
    is_step = (steps > 0.6 * runs) & (np.bincount(rows.which, rows.lengths) <= 2 * runs)
    return bool(is_step.sum() >= max(3, SHADES * len(runs)) and runs[is_step].sum() > 100)


def _are_halfway(colours: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Mark those of the `asked` colours that lie halfway between two distant ones.

    Black and white do not count, since the grey between them is a trimap's.
    """
    first, second = (colours[side] for side in np.triu_indices(len(colours), 1))
    gaps = abs(first - second)
    sums = (first + second)[(gaps.max(1) > 2 * NOISE) & (gaps.min(1) < 255)]
    return np.array(
        [
            is_asked and (abs(sums - 2 * colour).max(1) <= 2).any()
            for colour, is_asked in zip(colours, asked, strict=True)
        ]
    )


def is_dithered(picture: np.ndarray, count: int) -> bool:
    """Tell whether many pixels of an (H, W, C) picture in `count` colours stand alone, as dots."""
    step = 1 + len(picture) // 256
    rows, above, below = (picture[s].astype(np.int16) for s in np.s_[1:-1:step, :-2:step, 2::step])
    middle, left = rows[:, 1:-1], rows[:, :-2]
    contrast = abs(middle - left).max(2, initial=0)
    dots = (contrast > 0) & (left == rows[:, 2:]).all(2)
    dots &= (middle != above[:, 1:-1]).any(2) & (middle != below[:, 1:-1]).any(2)
    if count <= 2 and dots.size > 1000 and dots.mean() > 0.01:
        return True
    faint = np.count_nonzero(dots & (contrast <= NOISE))
    return bool(faint > max(16, 0.05 * np.count_nonzero(contrast)))
