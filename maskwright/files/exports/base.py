"""What all formats share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import numpy as np

from maskwright.errors import InputError
from maskwright.files.exports.options import ExportOptions, grown, grown_objects, is_called
from maskwright.files.images import read_opaque, to_stored
from maskwright.files.pairing import NameIndex
from maskwright.files.photos import PhotoSet, fold
from maskwright.objects import Category, Object, Objects

Files = dict[str, bytes]  # by name inside the export's folder
Matte = Callable[[np.ndarray, np.ndarray], np.ndarray]

_BACKGROUND = Category(1, "background")


@dataclass
class Export:
    """One format's files for a photo set. Wherever `classes` is asked for, give all that exist.

    Attributes:
        folder: What the export's folder is called.
        inputs: The files that it is made from, besides photos and objects.
    """

    format: str
    photos: PhotoSet
    options: ExportOptions
    matte: Matte | None = None
    times: Sequence[float] | None = None
    folder: str = field(init=False)
    inputs: list[Path] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        self.folder = self.format

    def names(self, index: int) -> list[str]:
        """Return the names of one photo's files."""
        return []

    def photo_files(self, index: int, objects: Objects, classes: Sequence[Category]) -> Files:
        """Return one photo's files. Several threads may call this."""
        return {}

    def set_files(self, results: Mapping[int, Objects], classes: Sequence[Category]) -> Files:
        """Return the files that describe the whole set, given the photos that were exported."""
        return {}

    def advice(self, folder: Path) -> str:
        """Return the flag or setting that the tool needs next."""
        raise NotImplementedError

    def check_names(self) -> None:
        owners: dict[str, str] = {}
        for index, photo in enumerate(self.photos):
            for name in self.names(index):
                if (other := owners.setdefault(fold(name), photo.name)) != photo.name:
                    raise InputError(
                        f"{other} and {photo.name}: {self.format} would read "
                        f"{PurePosixPath(name).name} for both; "
                        "rename one, or export each folder by itself"
                    )

    def check_classes(self, classes: Sequence[Category]) -> None:
        for word in self.options.classes:
            if not any(is_called(category, word) for category in classes):
                known = ", ".join(category.name for category in classes)
                raise InputError(f"--class {word}: there is no such class; choose from {known}")

    def _region(self, index: int, objects: Objects) -> np.ndarray:
        """Return where the tool should look, as one upright boolean mask."""
        inside = self.options.select(objects).class_map() > 0
        region = grown(inside, self.options.grow) ^ self.options.invert
        opaque = read_opaque(self.photos[index].path)
        return region if opaque is None else region & opaque

    def _stored_mask(self, index: int, objects: Objects) -> np.ndarray:
        """Return `_region` as 0 and 255, turned as the photo's file stores its pixels."""
        mask = self._region(index, objects) * np.uint8(255)
        return to_stored(mask, self.photos[index].orientation)

    def _objects(self, index: int, objects: Objects) -> Objects:
        """Return the objects as the options shape them, for the formats that keep them apart."""
        if self.options.invert:
            rest = Object.from_mask(1, _BACKGROUND, self._region(index, objects))
            return Objects.of(objects.shape, [rest])
        shaped = grown_objects(self.options.select(objects), self.options.grow)
        return shaped.inside(read_opaque(self.photos[index].path))

    def _classes(self, classes: Sequence[Category]) -> list[Category]:
        if self.options.invert:
            return [_BACKGROUND]
        wanted = filter(self.options.wants, classes or [Category.numbered(1)])
        return sorted(wanted, key=lambda category: category.number)

    def _match(self, names: Iterable[str], source: Path) -> dict[int, str]:
        """Return {photo index: name} for the photos that another tool's file lists."""
        index, found = NameIndex(photo.name for photo in self.photos), {}
        for name in names:
            plain = name.replace("\\", "/")
            matches = index.find(f"{plain}.png", loose=True) or index.find(plain, loose=True)
            if len(matches) != 1 or matches[0] in found:
                raise InputError(
                    f"{source}: it lists {name}, which is not one readable photo in "
                    f"{self.photos.root}; give the photos that it was made from"
                )
            found[matches[0]] = name
        return found
