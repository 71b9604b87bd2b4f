"""Masks whose values are class numbers, and the palettes that are known to colour such."""

import cv2
import numpy as np

from maskwright.errors import InputError
from maskwright.legend import BLACK, Colour, Legend, distance
from maskwright.objects import MAX_CLASS, Category
from maskwright.rules.background import border_of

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


def is_trimap(grey: np.ndarray, middle: int) -> bool:
    """Tell whether a mid-grey is a band that runs between the black and the white."""
    band, square = grey == middle, np.ones((3, 3), np.uint8)
    on_white = np.count_nonzero(band & (cv2.dilate(grey, square) == 255))
    on_black = np.count_nonzero(band & (cv2.erode(grey, square) == 0))
    is_thin = np.count_nonzero(cv2.erode(band.view(np.uint8), square)) < 0.4 * band.sum()
    bare = np.count_nonzero((grey == 0) & (cv2.dilate(grey, square) == 255))
    surrounds = bare < on_white / 2 and on_white < 2 * on_black
    return bool(surrounds or (is_thin and on_white))


def white_is_an_object(grey: np.ndarray, values: list[int]) -> bool:
    """Tell whether 255 is the last of some shades of grey, and not "unknown" among classes.

    Shades are evenly spaced. Or they are all bright, and the white is a solid island.
    """
    white = (grey == 255).view(np.uint8)
    square = np.ones((3, 3), np.uint8)
    if np.count_nonzero(cv2.erode(white, square, iterations=2)) < 0.3 * np.count_nonzero(white):
        return False
    if distance(tuple(values), tuple(np.linspace(0, 255, len(values)).astype(int))) <= 2:
        return True
    touched = grey[cv2.dilate(white, square) > white]
    return values[1] >= 50 and not border_of(white).any() and np.mean(touched > 0) < 0.5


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
