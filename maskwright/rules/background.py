"""Which of a mask's colours is the background.

Custom says black, or else white. The picture says whichever colour lies along its border. Where
the two disagree, or neither speaks, the mask is refused.
"""

import numpy as np
from PIL import ImageColor

from maskwright.errors import InputError
from maskwright.legend import BLACK, WHITE, Legend, distance
from maskwright.objects import Colour
from maskwright.rules.pixels import border_of
from maskwright.rules.runs import Regions

TRANSPARENT: Colour = ()
ALIKE = 24  # colours that differ by no more look the same, and are called the same
MOST, NEARLY_ALL = 0.75, 0.95  # shares of the border
# Zero in the colour maps viridis, plasma, cividis, turbo and parula.
MAP_ZEROS = [(68, 1, 84), (13, 8, 135), (0, 34, 78), (48, 18, 59), (62, 38, 168)]


class DoubtError(InputError):
    """A picture that can be read in two ways. Naming its background settles it."""

    def __init__(self, name: str, cause: str, colours: list[Colour], remedy: str = "") -> None:
        self.cause = f"{name}: {cause}"
        choices = " or ".join(f"--background {spelled(colour)}" for colour in colours)
        super().__init__(f"{self.cause}; add {choices}{remedy}")

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return InputError, (str(self),)


def parse_colour(text: str) -> Colour:
    """Read a colour that is written as white, 16, 68,1,84, #440154 or transparent."""
    if (text := text.strip().lower()) == "transparent":
        return TRANSPARENT
    spelling = f"{text},{text},{text}" if text.isdecimal() else text
    try:
        colour = ImageColor.getrgb(f"rgb({spelling})" if text[:1].isdecimal() else spelling)
    except ValueError:
        colour = (256, 0, 0)
    if max(colour) > 255:
        raise InputError(
            f"--background {text}: not a colour; give a name such as white, a grey from 0 to 255, "
            "or red, green and blue as in 68,1,84"
        )
    return colour[:3]


def spelled(colour: Colour) -> str:
    """Write a colour as `--background` takes it."""
    names = {BLACK: "black", WHITE: "white", TRANSPARENT: "transparent"}
    return names.get(colour) or ",".join(map(str, colour[: 1 if len(set(colour)) == 1 else 3]))


def border_shares(regions: Regions) -> np.ndarray:
    """Return each colour's share of the border."""
    border = border_of(regions.indices)
    return np.bincount(border, minlength=len(regions.colours)) / len(border)


def find_colour(colour: Colour | None, colours: list[Colour], tolerance: int = ALIKE) -> int | None:
    """Return the place of the nearest of `colours`, if that is within `tolerance`."""
    gaps = [distance(colour, other) for other in colours] if colour else []
    return gaps.index(min(gaps)) if gaps and min(gaps) <= tolerance else None


def choose_background(
    regions: Regions, legend: Legend, name: str, first: int | None = None
) -> int | None:
    """Return the place of the background among the RGB colours, or `None` if it has no pixel.

    `first` is a palette's first entry, which counts if nothing speaks against it.
    """
    colours, shares = regions.colours, border_shares(regions)
    if (told := find_colour(legend.background, colours)) is not None:
        return told
    if len(colours) == 1:
        return _of_one_colour(colours[0], legend, name)
    choice = _by_custom_and_border(regions, shares, first)
    if choice is not None:
        legend.usual_background = colours[choice]
    elif (choice := find_colour(legend.usual_background, colours)) is None:
        order = np.argsort(-shares, kind="stable")
        custom = [k for k in order if min(distance(colours[k], c) for c in (BLACK, WHITE)) <= ALIKE]
        likely = [colours[k] for k in dict.fromkeys([order[0], *custom, order[1]])]
        cause = f"either {spelled(likely[0])} or {spelled(likely[1])} could be its background"
        raise DoubtError(name, cause, likely[:2])
    return choice


def _by_custom_and_border(regions: Regions, shares: np.ndarray, first: int | None) -> int | None:
    colours, holder = regions.colours, int(shares.argmax())
    black, white = find_colour(BLACK, colours), find_colour(WHITE, colours)
    # An object in close-up can have most of the border, but it leaves the corners.
    corners = np.count_nonzero(regions.indices[[0, 0, -1, -1], [0, -1, 0, -1]] == holder)
    is_close_up = corners < 2 and shares[holder] < NEARLY_ALL
    held, is_pair = 0 if is_close_up else shares[holder], len(colours) == 2
    if black is not None:
        if is_pair and (colours[black], colours[1 - black]) == (BLACK, WHITE):
            return black
        is_custom = max(colours[black]) <= ALIKE / 3 and holder != white
        return black if holder == black or held < (MOST if is_custom else 0.5) else None
    for zero in MAP_ZEROS:
        if (found := find_colour(zero, colours, ALIKE // 3)) is not None:
            return found
    if all(len(set(colour)) == 1 for colour in colours):  # Among greys, the object is brighter.
        is_darkest = colours[holder] == min(colours) and held >= 0.5
        return holder if is_darkest or (holder == white and held >= MOST) else None
    areas = np.bincount(regions.indices[::4, ::4].ravel(), minlength=len(colours))
    if white is not None:
        if holder == white and is_close_up and corners == 0:
            return None
        is_wide = is_pair and held < MOST and areas[white] >= 0.4 * areas.sum()
        if holder == white or held < 0.5 or is_wide:
            return white
        return holder if is_pair and held >= NEARLY_ALL else None
    is_backed = held >= MOST and corners > 2 and areas.argmax() == holder
    return holder if held >= NEARLY_ALL or is_backed or holder == first else None


def _of_one_colour(colour: Colour, legend: Legend, name: str) -> int | None:
    """Decide whether a picture of one colour is empty or full."""
    zeros = [BLACK, *MAP_ZEROS, *filter(None, [legend.usual_background])]
    if find_colour(colour, zeros, ALIKE // 3) is not None:
        return 0
    objects = [WHITE, *legend.colours.values()]
    if legend.background is not None or find_colour(colour, objects, ALIKE // 3) is not None:
        return None
    cause = f"it is all {spelled(colour)}, which could be the background or an object"
    raise DoubtError(name, cause, [colour], " if it shows no object")
