"""Masks whose values are class numbers, and the palettes that are known to colour such."""

import cv2
import numpy as np

from maskwright.errors import InputError
from maskwright.legend import BLACK, Legend, distance
from maskwright.objects import MAX_CLASS, Category, Colour
from maskwright.rules.pixels import border_of, depth, grown, sampled, square

UNSCORED = 255
VISIBLE = 32  # grey levels that lie closer together were not chosen to be seen
_COLOURS = [
    *((0, 200, 255), (255, 176, 0), (255, 64, 160), (120, 230, 60), (160, 110, 255)),
    *((255, 100, 50), (0, 220, 170), (250, 240, 80), (60, 110, 255), (200, 140, 100)),
]


def histogram(plane: np.ndarray) -> np.ndarray:
    """Count each value of a `uint8` (H, W) array."""
    return cv2.calcHist([np.ascontiguousarray(plane)], [0], None, [256], [0, 256]).ravel()


def own_colour(label: int) -> Colour:
    """Return the colour in which we draw a class that has none."""
    if label == 0:
        return BLACK
    lap, place = divmod(label - 1, len(_COLOURS))
    red, green, blue = (value * (32 - lap) // 32 for value in _COLOURS[place])
    return red, green, blue


def voc_colour(label: int) -> tuple[int, int, int]:
    """Return a class's colour in PASCAL VOC, which deals the number's bits out to the channels."""
    red, green, blue = (
        sum((label >> (3 * place + channel) & 1) << (7 - place) for place in range(3))
        for channel in range(3)
    )
    return red, green, blue


def is_class_palette(colours: dict[int, Colour], legend: Legend) -> bool:
    """Tell whether each index has the colour that VOC, we, or the job give that class."""
    return all(
        colour in (voc_colour(index), own_colour(index), legend.colours.get(index))
        for index, colour in colours.items()
        if index != UNSCORED
    )


def width_of_band(grey: np.ndarray, middle: int) -> float | None:
    """Return how wide a mid-grey is, if it runs between the black and the white as in a trimap.

    The width is a share of the side of a square that is as large as the grey and the white.
    """
    band, white = grey == middle, grey == 255
    on_white, bare = (np.count_nonzero(one & grown(white, 1)) for one in (band, grey == 0))
    is_thin = np.count_nonzero(cv2.erode(band.view(np.uint8), square(1))) < 0.4 * band.sum()
    if is_thin and on_white:
        return 0
    if not bare < on_white / 8:
        return None
    return float(np.percentile(depth(~white)[band], 95) / np.sqrt(np.count_nonzero(grey)))


def is_gradual(grey: np.ndarray) -> bool:
    """Tell whether greys are a dark photo's: they move in small steps, and leave many specks."""
    grey = sampled(grey)
    values, steps = np.flatnonzero(histogram(grey)), abs(np.diff(grey.astype(np.int16)))
    edges = np.count_nonzero(steps)
    # Among three or four classes, many edges join neighbouring numbers by chance.
    share = max(0.5, 2.55 / len(values))
    if np.count_nonzero(steps > 1 + (len(values) >= 8)) > (1 - share) * edges:
        return False
    pieces = (cv2.connectedComponentsWithStats((grey == v).view(np.uint8))[2] for v in values)
    specks = sum(np.count_nonzero(one[1:, cv2.CC_STAT_AREA] <= 4) for one in pieces)
    return bool(specks >= max(30, edges / 200))


def white_is_an_object(grey: np.ndarray, values: list[int]) -> bool:
    """Tell whether 255 is the last of some shades of grey, and not "unknown" among classes.

    Shades are evenly spaced. Or they are all bright, and the white is a solid island.
    """
    if distance(tuple(values), tuple(np.linspace(0, 255, len(values)).astype(int))) <= 2:
        return True
    white = (grey == 255).view(np.uint8)
    is_solid = np.count_nonzero(cv2.erode(white, square(2))) >= 0.3 * np.count_nonzero(white)
    touched = grey[cv2.dilate(white, square(1)) > white]
    is_island = not border_of(white).any() and np.mean(touched > 0) < 0.5
    return bool(values[1] >= 50 and is_solid and is_island)


def renumbered(numbers: np.ndarray, legend: Legend, name: str) -> np.ndarray:
    """Return wide class numbers as labels. Those over 254 get free labels, and keep their name."""
    values = np.unique(numbers).tolist()
    unknown = (-1, UNSCORED, 2**16 - 1, 2**31 - 1)
    classes = [value for value in values if value > 0 and value not in unknown]
    if len(classes) > MAX_CLASS:
        raise InputError(f"{name}: it has {len(classes)} labels; use up to {MAX_CLASS}")
    legend.used.update(value for value in classes if value <= MAX_CLASS)
    labels = {0: 0} | {value: legend.declare(Category.numbered(value)) for value in classes}
    table = np.array([labels.get(value, UNSCORED) for value in values], np.uint8)
    return table[np.searchsorted(values, numbers)]
