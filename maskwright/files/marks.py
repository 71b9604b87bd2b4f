"""Reading all the priors and strokes of a job."""

import zlib
from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from maskwright.arrays import Legend, values_in
from maskwright.errors import InputError
from maskwright.files.masks import looks_like_strokes, read_prior, read_strokes
from maskwright.files.pairing import pair_marks
from maskwright.files.photos import Photo, PhotoSet
from maskwright.files.underlay import read_underlay


class PackedMaps(MutableMapping[int, np.ndarray]):
    """Label maps by photo, kept compressed: a folder of 24-megapixel priors fits in memory."""

    def __init__(self) -> None:
        self._packed: dict[int, tuple[tuple[int, ...], bytes]] = {}

    def __setitem__(self, index: int, labels: np.ndarray) -> None:
        self._packed[index] = labels.shape, zlib.compress(np.ascontiguousarray(labels).data, 1)

    def __getitem__(self, index: int) -> np.ndarray:
        shape, data = self._packed[index]
        return np.frombuffer(bytearray(zlib.decompress(data)), np.uint8).reshape(shape)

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
    """Priors and strokes by photo index. Photos `outside` the set are numbered after its own."""

    prior_files: dict[int, Path]
    stroke_files: dict[int, Path]
    outside: list[Photo]
    priors: PackedMaps = field(default_factory=PackedMaps)
    strokes: PackedMaps = field(default_factory=PackedMaps)
    legend: Legend = field(default_factory=Legend)

    @property
    def files(self) -> list[Path]:
        photos = [photo.path for photo in self.outside]
        return [*self.prior_files.values(), *self.stroke_files.values(), *photos]


def read_marks(photos: PhotoSet, priors: list[str], strokes: list[str]) -> Marks:
    """Read the arguments of `--prior` and `--strokes`, and check that they show something."""
    outside: list[Photo] = []
    marks = Marks(
        pair_marks(photos, priors, outside), pair_marks(photos, strokes, outside), outside
    )
    everyone = [*photos, *outside]
    values: set[int] = set()
    for index, path in marks.prior_files.items():
        marks.priors[index] = labels = read_prior(path, everyone[index].shape, marks.legend)
        if looks_like_strokes(labels, marks.legend):
            raise InputError(
                f"{path}: it holds green and red strokes; give it as --strokes, "
                "or paint thin objects in other colours"
            )
        values.update(values_in(labels))
    for index, path in marks.stroke_files.items():
        marks.strokes[index] = drawn = read_strokes(path, everyone[index].shape)
        values.update([0], (max(1, value - 1) for value in values_in(drawn) if value not in (0, 2)))
        if index not in marks.priors and (underlay := read_underlay(path)) is not None:
            marks.priors[index] = underlay
            values.update(values_in(underlay))
    marks.legend.used = values - {0}
    if values == {0}:
        remedy = "paint the object white" if priors else "paint a green stroke on the object"
        raise InputError(f"{marks.files[0]}: it marks no object, nor does another mark; {remedy}")
    if len(values) == 1:
        raise InputError(
            f"{marks.files[0]}: the object fills it, and no prior shows any background; "
            "paint the background black"
        )
    return marks
