"""labelme files: shapes with a label, where a group of shapes is one object."""

import base64
import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from maskwright.arrays import check_pixels
from maskwright.errors import InputError
from maskwright.files.annotations.coco import distinct_ids
from maskwright.files.annotations.polygons import box_of_points
from maskwright.files.annotations.text import identifier, score_of, whole
from maskwright.files.output import read_json
from maskwright.legend import Legend, is_unnamed, tidy_name
from maskwright.objects import Category, Object, Objects

_POLYGONS = ("polygon", "rotation", "oriented_rectangle")
_SHAPES = (*_POLYGONS, "rectangle", "circle", "mask")


def read_labelme(
    path: Path, shape: Sequence[int] | None, legend: Legend
) -> tuple[Objects, np.ndarray | None]:
    """Return the objects at the size that the file gives, and the pixels that it ignores.

    A `_background_` or `__ignore__` shape erases what was drawn before it.
    """
    document = read_json(path)
    try:
        shapes = document["shapes"]
        if document.get("imageHeight") or not shape:
            shape = whole(document["imageHeight"]), whole(document["imageWidth"])
        check_pixels(tuple(shape), str(path))
        return _draw_all(shapes, shape[:2], legend, path)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, OSError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: not a labelme file ({cause}); save it from labelme") from None


def _draw_all(
    shapes: list[dict[str, Any]], size: Sequence[int], legend: Legend, path: Path
) -> tuple[Objects, np.ndarray | None]:
    groups: dict[tuple[str, Any], Object] = {}
    ignored = None
    for place, shape in enumerate(shapes):
        label = shape["label"]
        name = tidy_name(label) if isinstance(label, str) else str(identifier(label))
        if label is None or not name:
            raise ValueError("a shape has no label")
        if (kind := (shape.get("shape_type") or "polygon").strip().lower()) not in _SHAPES:
            raise InputError(
                f"{path}: {name!r} is a shape of type {kind!r}, which covers no area; "
                "draw it as a polygon, rectangle or circle"
            )
        erases = name in ("_background_", "__ignore__")
        category = Category(0, name) if erases else _category(name, shape, legend)
        piece = _draw(kind, shape, size, category)
        if name == "__ignore__" and ignored is None:
            ignored = np.zeros(size, bool)
        if ignored is not None:
            piece.box.of(ignored)[piece.mask] = name == "__ignore__"
        if erases:
            groups = {key: item - piece for key, item in groups.items()}
        else:
            group = shape.get("group_id")
            key = name, (place,) if group in (None, "") else identifier(group)
            groups[key] = groups[key] | piece if key in groups else piece
    ids = distinct_ids([group for _, group in groups])
    items = zip(ids, groups.values(), strict=True)
    return Objects.of(size, (replace(item, id=id) for id, item in items)), ignored


def _category(name: str, shape: dict[str, Any], legend: Legend) -> Category:
    """Number a label. Our own export says which number it had."""
    if is_unnamed(name):
        return legend.category(legend.declare(Category(int(name.split()[1]), name)))
    return legend.category(legend.declare(Category(whole(shape.get("class_number") or -1), name)))


def _draw(kind: str, shape: dict[str, Any], size: Sequence[int], category: Category) -> Object:
    points = np.array([(float(x), float(y)) for x, y in shape["points"]])
    if kind == "circle":
        centre, rim = points
        points = centre + np.linalg.norm(rim - centre) * np.array([[-1], [1]])
    if kind == "mask":
        with Image.open(io.BytesIO(base64.b64decode(shape["mask"]))) as picture:
            patch = Image.fromarray(np.asarray(picture.convert("L")) > 0)
        points = points.min(axis=0).astype(int) + np.array([(0, 0), patch.size])
    box = box_of_points(points, size)
    points, canvas = points - box[:2], Image.new("1", box.shape[::-1])
    pen, corners = ImageDraw.Draw(canvas), [*points.min(axis=0), *points.max(axis=0)]
    if kind in _POLYGONS:
        pen.polygon(points.ravel().tolist(), fill=1, outline=1)
    elif kind == "mask":
        pen.bitmap(points[0].tolist(), patch, fill=1)
    else:
        (pen.ellipse if kind == "circle" else pen.rectangle)(corners, fill=1)
    mask = np.asarray(canvas.convert("L")) > 0 if box.area else np.zeros((0, 0), bool)
    return Object.from_mask(0, category, mask, box, score_of(shape))
