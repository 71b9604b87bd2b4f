"""The mask that a correction was drawn over, kept as a text chunk of its strokes file.

With it, one strokes file says all that is needed to make the corrected mask again.
"""

import io
from base64 import b64decode, b64encode
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from maskwright.files.images import open_image
from maskwright.files.masks import encode_strokes

_KEY = "maskwright underlay"


def pack_underlay(labels: np.ndarray) -> str:
    """Return a label map as text for `encode_correction`. Slow on large masks: keep the result."""
    buffer = io.BytesIO()
    Image.fromarray(labels).save(buffer, "PNG", compress_level=3)
    return b64encode(buffer.getvalue()).decode()


def encode_correction(strokes: np.ndarray, underlay: str | None) -> bytes:
    """Return a strokes file that carries a packed underlay, if there is one."""
    chunks = PngImagePlugin.PngInfo()
    if underlay is not None:
        chunks.add_text(_KEY, underlay)
    return encode_strokes(strokes, pnginfo=chunks)


def read_underlay(path: Path) -> np.ndarray | None:
    """Return the label map that a strokes file carries, if any."""
    with open_image(path) as image:
        if _KEY not in image.info:
            return None
        return np.array(Image.open(io.BytesIO(b64decode(image.info[_KEY]))).convert("L"))
