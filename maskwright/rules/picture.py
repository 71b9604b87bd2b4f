"""From a mask picture's pixels to its labels."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Understood:
    """A label map, how it was read, and whether its object came without a class."""

    labels: np.ndarray
    how: str
    is_binary: bool = False
