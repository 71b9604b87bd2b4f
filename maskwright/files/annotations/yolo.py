"""YOLO labels: a line per object, with its class and its outline in shares of the photo."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from maskwright.errors import InputError
from maskwright.files.annotations.class_lists import NAME_LISTS
from maskwright.files.annotations.polygons import fill_polygons
from maskwright.files.annotations.text import read_text, whole
from maskwright.files.images import IMAGE_SUFFIXES, read_header
from maskwright.legend import Legend
from maskwright.objects import Category, Object, Objects


def is_yolo(path: Path) -> bool:
    """Tell a text file of labels from a caption or a list: it is empty or starts with numbers."""
    with path.open("rb") as file:
        start = file.read(80).translate(None, b"\xef\xbb\xbf\xff\xfe\0").strip()
    is_labels = not start or re.match(rb"-?[\d.e+]+[\s,;]+-?[\d.][\d.,e+-]*[\s,;]+-?[\d.]", start)
    return path.name.lower() not in NAME_LISTS and bool(is_labels)


def shape_of_photo(path: Path) -> tuple[int, int]:
    """Return the size of the labels' photo, which lies beside them or in the folder of images."""
    twin = Path(*("images" if part == "labels" else part for part in path.absolute().parent.parts))
    for folder, suffix in product((twin, path.parent), sorted(IMAGE_SUFFIXES)):
        for photo in (folder / f"{path.stem}{case}" for case in (suffix, suffix.upper())):
            if photo.is_file():
                return read_header(photo)[0]
    raise InputError(f"{path}: YOLO labels have no size; put their photos in {twin}")


def read_yolo(
    path: Path, shape: Sequence[int], legend: Legend, classes: Mapping[int, Category]
) -> Objects:
    """Return the objects. `classes` are those of the data set by number, if it lists any."""
    items: list[Object] = []
    for row, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            index, points, score = _parse(line)
            if classes and index + 1 not in classes:
                raise InputError(f"class {index} is not among the names; add it to their list")
            mask, box = fill_polygons([points * (shape[1], shape[0])], shape)
        except InputError as error:
            raise InputError(f"{path}: line {row}: {error}") from None
        label = legend.declare(classes.get(index + 1) or Category.numbered(index + 1))
        items.append(Object.from_mask(len(items) + 1, legend.category(label), mask, box, score))
    return Objects.of(shape, items)


def _parse(line: str) -> tuple[int, np.ndarray, float]:
    first, *rest = line.split()
    try:
        index, values = whole(first), np.array(rest, float)
    except ValueError:
        raise InputError("it is not a class and points; write 0 0.1 0.2 0.3 0.2 …") from None
    if len(values) < 6:
        raise InputError("it holds a box or less, and no outline; give labels with polygons")
    if index < 0 or not (np.abs(values - 0.5) < 1).all():
        raise InputError("a number is out of range; give points as shares of the photo, 0 to 1")
    score = values[-1] if len(values) % 2 else 1.0  # a prediction may end with its confidence
    return index, values[: len(values) // 2 * 2].reshape(-1, 2), float(score)
