"""Reading all the priors and strokes of a job."""

import pickle
import zlib
from collections.abc import Iterable, Iterator, MutableMapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from maskwright.arrays import fit_labels, values_in
from maskwright.errors import InputError
from maskwright.files.drawing import Drawing, read_drawing
from maskwright.files.masks import looks_like_strokes, read_strokes
from maskwright.files.pairing import STRAY
from maskwright.files.photos import Photo, PhotoSet
from maskwright.files.reader import MarkReader, MaskSet
from maskwright.files.underlay import read_underlay
from maskwright.legend import Legend
from maskwright.objects import Category, Mark, Objects
from maskwright.rules.background import NEARLY_ALL
from maskwright.rules.pixels import border_of

T = TypeVar("T")


class PackedMaps(MutableMapping[int, T]):
    """Marks by photo, kept compressed: a folder of 24-megapixel priors fits in memory."""

    def __init__(self) -> None:
        self._packed: dict[int, bytes] = {}

    def __setitem__(self, index: int, value: T) -> None:
        self._packed[index] = zlib.compress(pickle.dumps(value), 1)

    def __getitem__(self, index: int) -> T:
        return pickle.loads(zlib.decompress(self._packed[index]))

    def __contains__(self, index: object) -> bool:
        return index in self._packed

    def __delitem__(self, index: int) -> None:
        del self._packed[index]

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._packed))

    def __len__(self) -> int:
        return len(self._packed)


@dataclass
class Marks:
    """What the user said about each photo, by index.

    Attributes:
        sources: The files of each mark.
        outside: Marked photos that are not in the set. They are numbered after its own.
        names_instances: Some mark tells the objects of one class apart.
        lines: What was understood, one line per mark.
    """

    legend: Legend
    outside: list[Photo]
    marks: PackedMaps[Mark] = field(default_factory=PackedMaps)
    sources: dict[int, list[Path]] = field(default_factory=dict)
    names_instances: bool = False
    lines: list[str] = field(default_factory=list)

    @property
    def categories(self) -> dict[int, Category]:
        return self.legend.categories

    @property
    def files(self) -> list[Path]:
        """Every input: the marks, and the photos outside the set."""
        marks = dict.fromkeys(path for paths in self.sources.values() for path in paths)
        return [*marks, *(photo.path for photo in self.outside)]


def read_marks(
    photos: PhotoSet,
    priors: Iterable[str],
    strokes: Iterable[str],
    classes: Iterable[Category] = (),
    background: str | None = None,
) -> Marks:
    """Read the arguments of `--prior` and `--strokes`, and check that they show something.

    Files that match no photo are added to the set's skipped files.
    """
    reader = MarkReader(classes, background)
    masks = reader.open(photos, priors)
    drawn = MarkReader().open(photos, strokes, masks.outside)
    photos.skipped |= dict.fromkeys([*masks.strays, *drawn.strays], STRAY)
    marks = Marks(reader.legend, masks.outside)
    values = _add_priors(marks, masks)
    for index in drawn:
        values |= _add_strokes(marks, index, drawn.photo(index), drawn.files(index))
    marks.legend.used = values - {0}
    if values == {0}:
        remedy = "paint the object white" if masks else "paint a green stroke on the object"
        raise InputError(f"{marks.files[0]}: it marks no object, nor does another mark; {remedy}")
    if len(values) == 1:
        raise InputError(
            f"{marks.files[0]}: the object fills it, and no prior shows any background; "
            "paint the background black"
        )
    return marks


def _add_priors(marks: Marks, masks: MaskSet) -> set[int]:
    """Return the class numbers that the priors show, with 0 for the background."""
    values: set[int] = set()
    surround: dict[Path, bool] = {}
    for index, reading in masks.items():
        files, labels = masks.files(index), reading.objects.class_map()
        if not reading.names_instances and looks_like_strokes(labels, marks.legend):
            raise InputError(
                f"{files[0]}: it holds green and red strokes; give it as --strokes, "
                "or paint thin objects in other colours"
            )
        if reading.objects and not labels.all():
            is_white = reading.is_binary and reading.how == "on black"
            surround[files[0]] = is_white and bool((border_of(labels) > 0).mean() > NEARLY_ALL)
        marks.marks[index], marks.sources[index] = Mark(reading.objects), files
        marks.names_instances |= reading.names_instances
        marks.lines.append(reading.text)
        values.update(values_in(labels))
    # Exports may keep all but an object. A prior that does so was more likely painted in reverse.
    if surround and all(surround.values()) and marks.legend.background is None:
        raise InputError(
            f"{next(iter(surround))}: white runs all around its black part; add --background white "
            "if the object is black, or --background black if it is white"
        )
    return values


def _add_strokes(marks: Marks, index: int, photo: Photo, files: list[Path]) -> set[int]:
    """Add strokes to a photo's mark. Return the class numbers that it then shows, and 0."""
    mark = marks.marks.get(index) or Mark()
    for path in files:
        drawing = read_drawing(path) if mark.strokes is None else None
        # The page's drawing holds the prior as it was mended there, so it takes the prior's place.
        if drawing and (mark.is_blank or not drawing.awaits_object):
            mark = _drawn_mark(drawing, marks, photo)
            continue
        strokes = read_strokes(path, photo.shape)
        if mark.strokes is not None:
            strokes = np.where(strokes > 0, strokes, fit_labels(mark.strokes, photo.shape))
        if mark.objects is None and (underlay := read_underlay(path)) is not None:
            mark = Mark(Objects.from_labels(underlay, marks.categories).resized(photo.shape))
        mark = replace(mark, strokes=strokes)
    marks.marks[index] = mark
    marks.sources[index] = [*marks.sources.get(index, []), *files]
    painted = set() if mark.strokes is None else set(values_in(mark.strokes))
    ids = {max(1, value - 1) for value in painted - {0, 2}}
    marks.lines.append(_describe_strokes(files, mark, len(ids), 2 in painted, photo))
    shown = {item.id: item.category.number for item in mark.objects or []}
    return {0, *shown.values(), *(ids - shown.keys())}


def _drawn_mark(drawing: Drawing, marks: Marks, photo: Photo) -> Mark:
    """Return the mark in a strokes file of the page, with its classes under the job's numbers."""
    mark, legend = drawing.mark, marks.legend
    marks.names_instances |= drawing.names_instances
    if mark.objects is None:
        return mark
    items = [replace(o, category=legend.category(legend.declare(o.category))) for o in mark.objects]
    return replace(mark, objects=Objects.of(mark.objects.shape, items).resized(photo.shape))


def _describe_strokes(
    files: list[Path], mark: Mark, count: int, on_background: bool, photo: Photo
) -> str:
    title = " and ".join(path.name for path in files)
    count = len(mark.objects or []) if mark.strokes is None else count
    objects = f"{count} object{'s' * (count > 1)}" if count else ""
    if mark.strokes is None:
        return f"{title}: {objects or 'no object'} in {photo.name}, as drawn on the page"
    places = " and ".join(filter(None, [objects, "the background" * on_background]))
    return f"{title}: strokes on {places or 'no part'} of {photo.name}"
