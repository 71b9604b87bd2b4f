"""The mask under a correction, which the last release kept in a text chunk of its strokes file."""

import io
from base64 import b64decode
from pathlib import Path

import numpy as np
from PIL import Image

from maskwright.files.images import open_image

_KEY = "maskwright underlay"


def read_underlay(path: Path) -> np.ndarray | None:
    """Return the label map that a strokes file carries, if any."""
    with open_image(path) as image:
        if _KEY not in image.info:
            return None
        return np.array(Image.open(io.BytesIO(b64decode(image.info[_KEY]))).convert("L"))
