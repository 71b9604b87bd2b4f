"""The names of class numbers, from the lists that tools keep beside their masks and labels."""

import csv
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from maskwright.errors import InputError
from maskwright.files.annotations.text import read_text, whole
from maskwright.files.output import read_json
from maskwright.legend import BLACK, tidy_name
from maskwright.objects import Category

NAME_LISTS = (
    "class_names.txt",
    "label_names.txt",
    "labels.txt",
    "classes.txt",
    "labelmap.txt",
    "obj.names",
)


def is_background(name: str) -> bool:
    return name.strip("_").lower() == "background"


def classes_of_masks(folders: list[Path]) -> list[Category]:
    """Return the classes that our report or a list of names gives, in the first such folder."""
    for folder in folders:
        if (folder / "report.json").is_file() and (classes := _from_report(folder / "report.json")):
            return classes
        if path := _find(folder, NAME_LISTS):
            return _from_list(path)
        if path := _find(folder, ["_classes.csv"]):
            return _from_table(path)
    return []


def classes_of_yolo(folders: list[Path]) -> list[Category]:
    """Return the classes in the nearest data.yaml or list of names. Index k is number k + 1."""
    for folder in folders:
        if path := data_file_in(folder):
            return from_data_file(path)
        if path := _find(folder, NAME_LISTS):
            return [Category(number, name) for number, name in enumerate(_lines(path), 1)]
    return []


def data_file_in(folder: Path) -> Path | None:
    """Return a YOLO data set's YAML file: data.yaml, or one named after the folder."""
    stems = "data", "dataset", folder.resolve().name.lower()
    return _find(folder, [stem + suffix for stem in stems for suffix in (".yaml", ".yml")])


def _find(folder: Path, names: Sequence[str]) -> Path | None:
    """Return the first of these files that is there, in any case of letters."""
    with suppress(OSError):
        present = {name.lower(): name for name in os.listdir(folder)}
        return next((folder / present[name] for name in names if name in present), None)
    return None


def from_data_file(path: Path) -> list[Category]:
    """Return the classes in a YOLO data set's YAML file."""
    try:
        # The base loader leaves names such as "no" and "007" as text.
        content: Any = yaml.load(read_text(path), yaml.BaseLoader)
        names = content["names"]
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        classes = [Category(whole(index) + 1, tidy_name(name)) for index, name in pairs]
    except InputError:
        raise
    except (yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):
        raise InputError(f"{path}: its `names` cannot be read; list the classes there") from None
    if "kpt_shape" in content:
        raise InputError(f"{path}: its labels are key points; give labels with polygons")
    return classes


def _lines(path: Path) -> list[str]:
    lines = map(tidy_name, read_text(path).splitlines())
    has_comments = path.name.lower() == "labelmap.txt"
    return [line for line in lines if line and not (has_comments and line.startswith("#"))]


def _from_list(path: Path) -> list[Category]:
    """Number a list's names from 1, after any lines for unknown pixels and the background."""
    rows = [line for line in _lines(path) if line != "__ignore__"]
    # CVAT writes "name:red,green,blue::".
    fields = [row.split(":") if path.name.lower() == "labelmap.txt" else [row] for row in rows]
    if any(len(row) > 1 for row in fields) and (
        odd := [r for r in fields if len(r) < 2 or r[0][:1] == '"']
    ):
        raise InputError(f"{path}: {odd[0][0]!r} is no class; write each as in dog:128,0,0::")
    classes = []
    for number, (name, *more) in enumerate(
        fields, 0 if fields and is_background(fields[0][0]) else 1
    ):
        colour = None
        with suppress(IndexError, ValueError):
            red, green, blue = map(int, more[0].split(","))
            colour = red, green, blue
        classes += [Category(number, name, colour)] if number and colour != BLACK else []
    return classes


def _from_table(path: Path) -> list[Category]:
    """Read Roboflow's table, which has a header and then a pixel value and a name in each row."""
    try:
        rows = list(csv.reader(_lines(path)[1:], skipinitialspace=True))
        classes = [Category(whole(number), tidy_name(name)) for number, name in rows]
    except (csv.Error, ValueError):
        raise InputError(f"{path}: a row is not a number and a name; write 1, dog") from None
    return [category for category in classes if category.number]


def _from_report(path: Path) -> list[Category]:
    with suppress(InputError, AttributeError, KeyError, TypeError, ValueError):  # not one of ours
        return [
            Category(row["label"], row["name"], _rgb(row.get("colour")), row.get("coco_id"))
            for row in read_json(path)["labels"]
        ]
    return []


def _rgb(text: str | None) -> tuple[int, int, int] | None:
    if not text:
        return None
    red, green, blue = bytes.fromhex(text[1:])
    return red, green, blue
