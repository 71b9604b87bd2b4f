"""The one reader of marks: from a picture, labelme, YOLO or COCO file to `Objects`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from maskwright.arrays import UNSCORED, check_proportions, fill_unscored, fit_labels
from maskwright.errors import InputError
from maskwright.files.annotations import class_lists
from maskwright.files.annotations.labelme import read_labelme
from maskwright.files.annotations.yolo import read_yolo, shape_of_photo
from maskwright.files.images import read_opaque
from maskwright.files.masks import read_picture
from maskwright.files.output import read_json
from maskwright.files.pairing import NameIndex, find_owner, only_match, split_mark
from maskwright.files.photos import Photo, PhotoSet, without_suffix
from maskwright.files.sources import Source, list_sources
from maskwright.legend import Legend, is_unnamed
from maskwright.objects import Category, Object, Objects
from maskwright.rules.background import DoubtError, parse_colour
from maskwright.rules.numbers import voc_colour
from maskwright.rules.picture import FULL

SAME_OBJECT = 0.8  # the IoU from which two files of one photo show the same instance
SURVEY = 8  # so many other masks are asked for their background, when one leaves it in doubt
_INSTANCES = {n: Category(n, "", voc_colour(n)) for n in range(1, UNSCORED)}


@dataclass(frozen=True, eq=False)
class Reading:
    """What was understood of one photo's marks.

    Attributes:
        objects: The objects. Unknown pixels belong to their nearest neighbour.
        title, how: The files' names, and how their contents were read, such as "on black".
        names_instances: The format tells the objects of one class apart.
        is_binary: No class was given, as in a mask of 0 and 255.
        unscored: The pixels whose class is unknown, if there are any.
        crowds: The ids of objects that stand for many, as COCO's `iscrowd` says.
        photo: The photo's name, where it is known.
    """

    objects: Objects
    title: str
    how: str = ""
    names_instances: bool = False
    is_binary: bool = False
    unscored: np.ndarray | None = None
    crowds: frozenset[int] = frozenset()
    photo: str = "the picture"

    @property
    def labels(self) -> np.ndarray:
        """The `uint8` map of class numbers, with `UNSCORED` where the class is unknown."""
        labels = self.objects.class_map()
        if self.unscored is not None:
            labels[self.unscored] = UNSCORED
        return labels

    @property
    def coverage(self) -> float:
        """The share of the photo that the objects cover."""
        labels = self.objects.class_map()
        return np.count_nonzero(labels) / labels.size

    @property
    def text(self) -> str:
        """One line for the user, such as "a.png: 2 objects on black, 12% of a.jpg"."""
        if not (count := len(self.objects)):
            return f"{self.title}: no object in {self.photo}"
        names = [name for name in dict.fromkeys(self.objects.classes) if not is_unnamed(name)]
        words = [
            f"{count} object{'s' * (count > 1)}",
            f"({_listed(names)})" * bool(names),
            self.how,
        ]
        line = f"{self.title}: {' '.join(filter(None, words))}"
        line += f", {_percent(self.coverage)} of {self.photo}"
        if self.unscored is not None:
            line += f", with {_percent(self.unscored.mean())} unknown"
        return line


class MarkReader:
    """Reads the marks of one job, so that a colour or a name has one number in all of them.

    Args:
        classes: Classes that are known already. They keep their numbers.
        background: The background of mask pictures, such as "white", "16" or "#440154".
    """

    def __init__(self, classes: Iterable[Category] = (), background: str | None = None) -> None:
        self.legend = Legend.of(classes := list(classes))
        self.legend.background = None if background is None else parse_colour(background)
        self._known = {category.number: category for category in classes}
        self._lists: dict[tuple[Path, bool], dict[int, Category]] = {}

    @property
    def categories(self) -> dict[int, Category]:
        """The classes that were declared or met so far, by number."""
        return self.legend.categories

    def read(self, path: Path, shape: Sequence[int] | None = None) -> Reading:
        """Read a file that marks one photo, and scale it to that photo's upright `shape`."""
        sources = _marked(list_sources(Path(path)))
        if len(sources) != 1:
            raise InputError(f"{path}: it marks {len(sources)} photos; give the mask of one")
        self.declare(sources)
        return self.read_sources(sources, shape)

    def open(
        self, photos: PhotoSet, arguments: Iterable[str | Path], outside: list[Photo] | None = None
    ) -> "MaskSet":
        """Pair files, folders and `PHOTO=FILE` with their photos. Nothing is decoded yet."""
        masks = MaskSet(self, photos, outside=[] if outside is None else outside)
        for argument in arguments:
            owner, path = split_mark(str(argument))
            sources = _marked(list_sources(path))
            if owner is None:
                masks.add(sources, path)
            else:
                masks.add_to(owner, sources, path)
        self.declare(source for sources in masks.sources.values() for source in sources)
        return masks

    def declare(self, sources: Iterable[Source]) -> None:
        """Enter the classes that these files list, before any colour or name takes their number."""
        files = {}
        for source in sources:
            if source.coco:
                files[source.path] = source.coco[0]
            else:
                self._classes_of(source)
        for file in files.values():
            file.declare(self.legend)

    def read_sources(
        self, sources: Sequence[Source], shape: Sequence[int] | None, other: str = "its photo"
    ) -> Reading:
        """Read and join the marks of one photo. With no `shape`, the first one's size holds."""
        readings: list[Reading] = []
        for source in sources:
            readings.append(self._read(source, shape, other))
            shape = readings[0].objects.shape
        self.legend.used.update(n for one in readings for n in one.objects.categories)
        return readings[0] if len(readings) == 1 else _joined(readings)

    def _read(self, source: Source, shape: Sequence[int] | None, other: str) -> Reading:
        if source.is_picture:
            return self._read_picture(source, shape, other)
        path, unscored, crowds = source.path, None, frozenset[int]()
        if source.coco:
            objects, crowds = source.coco[0].read(source.coco[1], shape, self.legend)
        elif not source.is_yolo:
            objects, unscored = read_labelme(path, shape, self.legend)
        else:
            size = shape or shape_of_photo(path)
            objects = read_yolo(path, size, self.legend, self._classes_of(source))
        if shape:
            name = f"{path}: {source.title}" if source.coco else str(path)
            check_proportions(objects.shape, tuple(shape), name, other)
            objects = objects.resized(shape)
        return Reading(objects, path.name, "", True, False, _fit(unscored, objects.shape), crowds)

    def _read_picture(self, source: Source, shape: Sequence[int] | None, other: str) -> Reading:
        listed, path = self._classes_of(source), source.path
        picture = read_picture(path, self.legend, listed, tuple(shape) if shape else None, other)
        labels, sole = picture.labels, listed or self._known
        size = labels.shape if shape is None else tuple(shape[:2])
        filled = fit_labels(fill_unscored(labels), size, str(path), other)
        objects = Objects.from_labels(filled, self.legend.categories)
        is_binary = picture.is_binary
        if is_binary and len(sole) == 1 and len(objects):  # it can only be of that one class
            category = self.legend.category(self.legend.declare(*sole.values()))
            objects = Objects.of(size, [replace(objects[0], id=category.number, category=category)])
        if source.instances:
            ids = fill_unscored(read_picture(source.instances, Legend(), _INSTANCES).labels)
            objects = _split(objects, fit_labels(ids, size, str(source.instances), other))
        unscored = _fit(labels == UNSCORED, size) if labels.max() == UNSCORED else None
        return Reading(objects, path.name, picture.how, bool(source.instances), is_binary, unscored)

    def _classes_of(self, source: Source) -> dict[int, Category]:
        """Return the classes that a list near the file gives, by their numbers in that list."""
        at, key = source.classes_at, (source.path.parent, source.is_yolo)
        if key not in self._lists:
            parents = source.path.absolute().parents
            depth = source.name.count("/") + (3 if source.is_yolo else 2)
            if at and at.is_file():
                classes = class_lists.from_data_file(at)
            elif source.is_yolo:
                classes = class_lists.classes_of_yolo(list(parents[:depth]))
            else:
                classes = class_lists.classes_of_masks(list(parents[:depth]))
            self._lists[key] = {category.number: category for category in classes}
            for category in classes if len(classes) < UNSCORED else ():
                self.legend.declare(category)
        return self._lists[key]


@dataclass(eq=False)
class MaskSet(Mapping[int, Reading]):
    """The marks of a set by photo index, decoded each time that they are asked for.

    Attributes:
        outside: Marked photos that are not in the set. They are numbered after its own.
        strays: The marks that match no photo.
    """

    reader: MarkReader
    photos: PhotoSet
    sources: dict[int, list[Source]] = field(default_factory=dict)
    outside: list[Photo] = field(default_factory=list)
    strays: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.sources)

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self.sources))

    def __contains__(self, index: object) -> bool:
        return index in self.sources

    def __getitem__(self, index: int) -> Reading:
        sources, photo, legend = self.sources[index], self.photo(index), self.reader.legend
        with suppress(DoubtError):
            reading = self.reader.read_sources(sources, photo.shape)
            if reading.how != FULL or legend.usual_background:
                return self._on_photo(reading, photo)
        # A mask of one colour, or a close-up, has the same background as the other masks.
        for other in [i for i in self if i != index][:SURVEY]:
            if legend.usual_background is None:
                with suppress(InputError):
                    self.reader.read_sources(self.sources[other], self.photo(other).shape)
        return self._on_photo(self.reader.read_sources(sources, photo.shape), photo)

    def photo(self, index: int) -> Photo:
        count = len(self.photos)
        return self.photos[index] if index < count else self.outside[index - count]

    def files(self, index: int) -> list[Path]:
        """Return the files that mark a photo."""
        paths = (path for one in self.sources[index] for path in (one.path, one.instances))
        return list(dict.fromkeys(filter(None, paths)))

    @property
    def paths(self) -> list[Path]:
        """Every input: the marks, and the photos outside the set."""
        marks = (path for index in self for path in self.files(index))
        return [*dict.fromkeys(marks), *(photo.path for photo in self.outside)]

    def add(self, sources: list[Source], path: Path) -> None:
        """Pair the marks that were found at `path` with the photos of the same names."""
        own = {photo.path.absolute() for photo in self.photos}
        sources = [one for one in sources if path.is_file() or one.path.absolute() not in own]
        index, pairs = NameIndex(photo.name for photo in self.photos), defaultdict(list)
        for source, found in zip(sources, self._matches(index, sources, path), strict=True):
            if found:
                pairs[only_match(found, index.names, source.path)].append(source)
            else:
                self.strays.append(source.title if source.coco else str(source.path))
        if not pairs:
            for source in sources:
                if source.path.suffix.lower() == ".json" and not source.coco:
                    read_json(source.path)  # It may be a COCO file that is damaged.
            raise InputError(
                f"{path}: no mask matches the name of a readable photo in {self.photos.root}; "
                f"name each after its photo, as in {self.photos[0].stem}.png, or write PHOTO=FILE"
            )
        for number, found_sources in pairs.items():
            # Of a.png and a_mask.png in a folder of marks, the first is a copy of the photo a.png.
            marks = [one for one in found_sources if one.name != self.photos[number].name]
            _refuse_namesakes(marks, self.photos[number])
            self._append(number, marks or found_sources)

    def add_to(self, owner: str, sources: list[Source], path: Path) -> None:
        """Give the marks at `path` to the photo that the user named."""
        number = find_owner(self.photos, owner, self.outside)
        if len(sources) != 1 and (sources and sources[0].coco):
            index = NameIndex([self.photo(number).name])
            sources = [source for source in sources if index.find(source.name, loose=True)]
        if not sources:
            raise InputError(f"{path}: it holds no mask of {owner}; give that photo's mask")
        self._append(number, sources)

    def _append(self, index: int, sources: list[Source]) -> None:
        known = self.sources.setdefault(index, [])
        paths = {one.path.resolve() for one in known}
        known += [one for one in sources if not paths or one.path.resolve() not in paths]

    def _matches(self, index: NameIndex, sources: list[Source], path: Path) -> list[list[int]]:
        """Match whole names. If none matches, a data set's first folders may be others."""
        if len(sources) == 1 and sources[0].path == path and not sources[0].coco:
            return [index.find(path.absolute().as_posix(), loose=True)]
        found = [index.find(source.name) for source in sources]
        is_lone = len(self.photos) == 1 and "/" not in self.photos[0].name
        if any(found) or not (is_lone or any(not source.is_picture for source in sources)):
            return found
        root = self.photos.root.resolve()
        inner = NameIndex(f"{root.name}/{name}" for name in index.names)
        outer = NameIndex(f"{root.parent.name}/{name}" for name in index.names)
        for names in (inner, outer):  # as for images/train, and for train/images
            keys = (source.name.replace("/labels/", "/") for source in sources)
            if any(found := [names.find(key) for key in keys]):
                return found
        # A COCO file may list a.jpg where the photo has since become a.png.
        return [index.find(s.name, loose=True) or index.find(s.title, loose=True) for s in sources]

    def _on_photo(self, reading: Reading, photo: Photo) -> Reading:
        # A video's frames are not files yet.
        opaque = read_opaque(photo.path) if photo.path.exists() else None
        return replace(reading, objects=reading.objects.inside(opaque), photo=photo.name)


def _marked(sources: list[Source]) -> list[Source]:
    """Leave out the photos that a COCO file lists without annotations, as tools list them all."""
    return [source for source in sources if not source.coco or source.coco[1].annotations]


def _refuse_namesakes(sources: list[Source], photo: Photo) -> None:
    """Refuse marks that share a name but lie in different folders, such as train and val."""
    for first, second in pairwise(sources):
        one, other = (without_suffix(source.name).rpartition("/") for source in (first, second))
        if one[0] != other[0] and one[2] == other[2]:
            raise InputError(
                f"{first.path}: both {first.title} and {second.title} fit {photo.name}; "
                "give the folder that holds the photos' subfolders"
            )


def _joined(readings: list[Reading]) -> Reading:
    """Unite several files' objects: the regions of a class are one, and instances stay apart."""
    names_instances = any(reading.names_instances for reading in readings)
    items: list[Object] = []
    crowds = set()
    for reading in sorted(readings, key=lambda one: not one.names_instances):
        earlier = list(enumerate(items))
        for item in reading.objects:
            same = [(i, one) for i, one in earlier if one.category.number == item.category.number]
            if same and not names_instances:
                items[same[0][0]] = same[0][1] | item
            elif not _repeats(item, [one for _, one in same], reading.names_instances):
                ids = {one.id for one in items}
                items.append(replace(item, id=max(ids) + 1) if item.id in ids else item)
                crowds |= {items[-1].id} if item.id in reading.crowds else set()
    unknown = [reading.unscored for reading in readings if reading.unscored is not None]
    return Reading(
        Objects.of(readings[0].objects.shape, items),
        " and ".join(reading.title for reading in readings),
        readings[0].how if len({reading.how for reading in readings}) == 1 else "",
        names_instances,
        all(reading.is_binary for reading in readings),
        np.any(unknown, axis=0) if unknown else None,
        frozenset(crowds),
    )


def _repeats(item: Object, others: list[Object], is_instance: bool) -> bool:
    """Tell whether an instance is one of `others`, or a class's region is made up of them."""
    if is_instance:
        shared = [(one, (item & one).area) for one in others]
        return any(both >= SAME_OBJECT * (item.area + one.area - both) for one, both in shared)
    return sum((item & one).area for one in others) >= SAME_OBJECT * item.area


def _split(classes: Objects, ids: np.ndarray) -> Objects:
    """Give each numbered instance the class that covers most of it."""
    pieces = Objects.from_labels(ids) if len(classes) else classes
    items = (
        replace(piece, category=max(classes, key=lambda one: (piece & one).area).category)
        for piece in pieces
    )
    return Objects.of(classes.shape, items)


def _fit(region: np.ndarray | None, shape: Sequence[int]) -> np.ndarray | None:
    return None if region is None else fit_labels(region.view(np.uint8), tuple(shape)).view(bool)


def _listed(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _percent(share: float) -> str:
    return "under 1%" if share < 0.005 else "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"
