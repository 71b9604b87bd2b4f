"""Reading a labelme annotation as a label map."""

import base64
import io
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from maskwright.arrays import UNSCORED, Legend, check_pixels
from maskwright.errors import InputError
from maskwright.files.output import read_json

_RESERVED = {"_background_": 0, "__ignore__": UNSCORED}
_SHAPES = ("polygon", "rectangle", "circle", "mask")


def read_labelme(path: Path, legend: Legend) -> np.ndarray:
    """Draw the file's shapes in order. `legend` gives one name one label across files."""
    document = read_json(path)
    try:
        height, width = int(document["imageHeight"]), int(document["imageWidth"])
        check_pixels((height, width), str(path))
        canvas = Image.new("L", (width, height))
        for shape in document["shapes"]:
            name = unicodedata.normalize("NFC", str(shape["label"])).strip()
            if shape["label"] is None or not name:
                raise ValueError("a shape has no label")
            kind = shape.get("shape_type") or "polygon"
            if kind not in _SHAPES:
                raise InputError(
                    f"{path}: {name!r} is a shape of type {kind!r}, which covers no area; "
                    "draw it as a polygon, rectangle or circle"
                )
            label = _RESERVED[name] if name in _RESERVED else legend.label_of_name(name)
            _draw(ImageDraw.Draw(canvas), kind, shape, label)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, OSError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: not a labelme file ({cause}); save it from labelme") from None
    return np.array(canvas)


def _draw(pen: ImageDraw.ImageDraw, kind: str, shape: dict[str, Any], label: int) -> None:
    points = np.array([(float(x), float(y)) for x, y in shape["points"]])
    if not np.isfinite(points).all():
        raise ValueError("a point is not a number")
    if kind == "polygon":
        pen.polygon(points.ravel().tolist(), fill=label)
    elif kind == "rectangle":
        pen.rectangle([*points.min(axis=0), *points.max(axis=0)], fill=label)
    elif kind == "circle":
        centre, rim = points
        radius = np.linalg.norm(rim - centre)
        pen.ellipse([*(centre - radius), *(centre + radius)], fill=label)
    else:
        with Image.open(io.BytesIO(base64.b64decode(shape["mask"]))) as patch:
            inside = Image.fromarray(np.asarray(patch.convert("L")) > 0)
        pen.bitmap(points.min(axis=0).astype(int).tolist(), inside, fill=label)
