"""Which of a mask's colours is the background."""

import numpy as np
from PIL import ImageColor

from maskwright.errors import InputError
from maskwright.legend import Colour

TRANSPARENT: Colour = ()


class DoubtError(InputError):
    """A picture that can be read in two ways. Naming its background settles it."""


def parse_colour(text: str) -> Colour:
    """Read a colour that is written as white, 16, 68,1,84, #440154 or transparent."""
    if (text := text.strip().lower()) == "transparent":
        return TRANSPARENT
    spelling = f"rgb({text},{text},{text})" if text.isdecimal() else text
    try:
        colour = ImageColor.getrgb(
            f"rgb({text})" if text[:1].isdecimal() and "," in text else spelling
        )
    except ValueError:
        colour = (256, 0, 0)
    if max(colour) > 255:
        raise InputError(
            f"--background {text}: not a colour; give a name such as white, a grey from 0 to 255, "
            "or red, green and blue as in 68,1,84"
        )
    return colour[:3]


def border_of(picture: np.ndarray) -> np.ndarray:
    """Return the pixels along a picture's four edges."""
    return np.concatenate([picture[0], picture[-1], picture[1:-1, 0], picture[1:-1, -1]])
