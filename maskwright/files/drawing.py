"""The page's strokes files, which also carry the finished objects of their photo.

The picture shows the strokes, as in any strokes file. A text chunk holds the objects at full
size, and what each stroke did to them, so the mask never has to be cut again.
"""

import json
import zlib
from base64 import b64decode, b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import PngImagePlugin

from maskwright.errors import InputError
from maskwright.files.images import open_image
from maskwright.files.masks import encode_strokes
from maskwright.objects import Box, Category, Mark, Object, Objects

STROKES_SIDE = 1024  # the longer side of the picture
_KEY = "maskwright drawing"

Tool = Literal["object", "background", "box"]


@dataclass(frozen=True)
class Stroke:
    """One stroke or box, and what it changed.

    `paint` holds the painted pixels, with the id and class of the object that they are meant for.
    That object gained the pixels `added`, and each object in `removed` lost the pixels given there.
    """

    tool: Tool
    paint: Object
    is_exact: bool = False
    added: Object | None = None
    removed: tuple[Object, ...] = ()


@dataclass(frozen=True)
class Drawing:
    """A photo's objects as the user left them. With none, it says that the object is absent.

    `is_checked` means that the user vouched for the mask itself, so it stays a mark even when its
    last stroke is erased. `absent` holds the numbers of classes that the user took out of the
    photo, which must not be found there again. `mends_instances` means that the drawing stands in
    for a mark whose format tells instances apart.
    """

    objects: Objects
    strokes: tuple[Stroke, ...] = ()
    is_checked: bool = False
    absent: frozenset[int] = frozenset()
    mends_instances: bool = False

    @property
    def awaits_object(self) -> bool:
        """Tell whether there are only background strokes, painted before the photo had a mask."""
        return not (self.is_checked or self.objects or self.absent)

    @property
    def mark(self) -> Mark:
        """What the drawing says about its photo."""
        if self.awaits_object:
            return Mark(strokes=self.picture())
        return Mark(self.objects, absent=self.absent)

    @property
    def names_instances(self) -> bool:
        """Tell whether the objects of one class are meant to be kept apart."""
        return self.mends_instances or len(self.objects.categories) < len(self.objects)

    def picture(self) -> np.ndarray:
        """Return the strokes at a reduced size: 1 class 1, 2 background, k + 1 class k."""
        scale = min(1, STROKES_SIDE / max(self.objects.shape))
        shape = [max(1, round(side * scale)) for side in self.objects.shape]
        values = np.zeros(shape, np.uint8)
        for stroke in self.strokes:
            number = stroke.paint.category.number
            value = 2 if stroke.tool == "background" else number + (number > 1)
            if stroke.tool != "box":
                for paint in Objects.of(self.objects.shape, [stroke.paint]).resized(shape):
                    paint.box.of(values)[paint.mask] = value
        return values


def encode_drawing(drawing: Drawing) -> bytes:
    """Return a strokes file that `read_drawing` reads back as it is."""
    picture = drawing.picture()
    record = {
        "shape": drawing.objects.shape,
        "picture": zlib.crc32(picture.data),
        "checked": drawing.is_checked,
        "absent": sorted(drawing.absent),
        "instances": drawing.mends_instances,
        "objects": [pack_object(item) for item in drawing.objects],
        "strokes": [
            {
                "tool": stroke.tool,
                "exact": stroke.is_exact,
                "paint": pack_object(stroke.paint),
                "added": stroke.added and pack_object(stroke.added),
                "removed": [pack_object(item) for item in stroke.removed],
            }
            for stroke in drawing.strokes
        ],
    }
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text(_KEY, json.dumps(record))
    return encode_strokes(picture, pnginfo=chunks)


def read_drawing(path: Path) -> Drawing | None:
    """Return what a strokes file of the page carries.

    Any other strokes file gives `None`, and so does one on which another program has painted.
    """
    with open_image(path) as image:
        if _KEY not in image.info:
            return None
        text, checksum = image.info[_KEY], zlib.crc32(image.tobytes())
    try:
        record = json.loads(text)
        if record["picture"] != checksum:
            return None
        strokes = tuple(
            Stroke(
                one["tool"],
                unpack_object(one["paint"]),
                one["exact"],
                one["added"] and unpack_object(one["added"]),
                tuple(map(unpack_object, one["removed"])),
            )
            for one in record["strokes"]
        )
        objects = Objects.of(record["shape"], map(unpack_object, record["objects"]))
        absent = frozenset(record["absent"])
        return Drawing(objects, strokes, record["checked"], absent, record["instances"])
    except (ValueError, KeyError, TypeError, zlib.error):
        raise InputError(f"{path}: the mask in it is damaged; mark that photo again") from None


def pack_object(item: Object) -> dict[str, Any]:
    """Return an object as JSON can hold it."""
    return {
        "id": int(item.id),
        "class": [item.category.number, item.category.name, item.category.colour],
        "box": [int(side) for side in item.box],
        "score": float(item.score),
        "mask": b64encode(zlib.compress(np.packbits(item.mask).data, 1)).decode(),
    }


def unpack_object(record: dict[str, Any]) -> Object:
    """Undo `pack_object`."""
    (number, name, colour), box = record["class"], Box(*record["box"])
    bits = np.unpackbits(np.frombuffer(zlib.decompress(b64decode(record["mask"])), np.uint8))
    category = Category(number, name, colour and tuple(colour))
    mask = bits[: box.area].reshape(box.shape).view(bool)
    return Object(record["id"], category, box, mask, record["score"])
