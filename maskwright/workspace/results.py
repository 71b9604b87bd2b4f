"""One result per photo in a folder of OUT, each with a record of what it was made from."""

import shutil
from base64 import b64decode, b64encode
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from maskwright.errors import InputError
from maskwright.files.drawing import pack_object, unpack_object
from maskwright.files.masks import encode_mask
from maskwright.files.output import read_json, write_json
from maskwright.objects import Category, Objects
from maskwright.pipelines.quality import DOUBTFUL
from maskwright.report.pictures import SIDE, outlined_objects
from maskwright.workspace.classes import classes_of, legend_of, pack_class, renamed, unpack_class
from maskwright.workspace.retouch import read_result
from maskwright.workspace.source import Source
from maskwright.workspace.store import Store, digest_of

MASKS = "masks"


@dataclass
class Outcome:
    """What a command made of one photo."""

    file: bytes | None  # the result's contents
    pictures: dict[str, bytes]  # JPEG files for the report, by caption
    facts: dict[str, Any] = field(default_factory=dict)  # shown in the report; true ones as tags
    payload: Any = None  # JSON that the command wants back at the end
    extra: dict[str, bytes] = field(default_factory=dict)  # further files, by their names in OUT
    objects: Objects | None = None  # what the file shows, with instances and scores
    palette: Sequence[Category] = ()  # the classes that the file was written with


def objects_outcome(
    photo: np.ndarray,
    objects: Objects,
    palette: Sequence[Category],
    confidence: float | None,
    is_prior: bool = False,
) -> Outcome:
    """Return the outcome of finding objects in a photo, which may be given at a smaller size."""
    labels, legend = objects.class_map(), legend_of(palette)
    pixels = int(np.count_nonzero(labels))
    facts = {
        "confidence": None if confidence is None else round(float(confidence), 4),
        "coverage": round(pixels / labels.size, 4),
        "objects": len(objects),
        "prior": bool(is_prior),
        "empty": pixels == 0,
        "doubtful": confidence is not None and bool(confidence < DOUBTFUL),
    }
    pictures = {"mask": outlined_objects(photo, objects, legend)}
    return Outcome(encode_mask(labels, legend), pictures, facts, objects=objects, palette=palette)


class Results:
    """The results in OUT/folder, as they were when `look` last saw each.

    Args:
        origin: It gives a digest of the marks and settings that a photo's result must come from.
        only: The photos that should have a result, if not all.
    """

    def __init__(
        self,
        source: Source,
        origin: Callable[[int], str],
        folder: str = MASKS,
        suffix: str | Mapping[int, str] = ".png",
        only: Iterable[int] | None = None,
    ) -> None:
        self.source, self.store, self.photos = source, source.store, source.photos
        self.origin, self.folder, self._suffix = origin, folder, suffix
        self.indices = list(range(len(self.photos)) if only is None else only)
        self.records, self._failures = f"results of {folder}", f"failures of {folder}"
        self.revision = 0  # it grows when a file changes
        self._root = str(self.photos.root.resolve())
        self._contents: dict[int, str | None] = {}

    def name_of(self, index: int) -> str:
        """Return the path of a photo's result inside OUT."""
        suffix = self._suffix if isinstance(self._suffix, str) else self._suffix[index]
        return f"{self.folder}/{self.photos[index].stem}{suffix}"

    def look(self, index: int) -> None:
        """Notice that a result was changed or deleted."""
        content = self.store.content(self.name_of(index))
        self.revision += self._contents.get(index, content) != content
        self._contents[index] = content

    def forget_files(self) -> None:
        """Look at each result again when it is next needed."""
        self._contents.clear()

    def content(self, index: int) -> str | None:
        """Return the digest of the result's file, or `None` if there is none."""
        if index not in self._contents:
            self.look(index)
        return self._contents[index]

    def record(self, index: int) -> dict[str, Any] | None:
        """Return a photo's record, if the result is there and was made from the photo as it is."""
        record = self.store[self.records].get(self.photos[index].name)
        if record is None or record["photo"] != self.source.digest(index):
            return None
        is_there = self.content(index) == record["content"] or self.is_retouched(index)
        return record if is_there or record["content"] is None else None

    def is_stale(self, index: int) -> bool:
        """Tell whether a result is missing, or comes from another photo, marks or settings."""
        record = self.record(index)
        if record is None or record["origin"] != self.origin(index):
            return True
        return any(self.store.content(name) is None for name in record["extra"])

    def is_retouched(self, index: int) -> bool:
        """Tell whether the result is a file of the user's, made for the photo as it is."""
        return self.is_foreign(index) and not self._has_changed(index)

    def is_foreign(self, index: int) -> bool:
        content = self.content(index)
        return content is not None and not self.store.is_ours(self.name_of(index), content)

    def is_held(self, index: int) -> bool:
        """Tell whether the result's file must stay as it is: it is the user's, or an input."""
        return self.is_foreign(index) or self.store.is_input(self.name_of(index))

    def failure(self, index: int) -> str | None:
        """Return why the photo, as it is now, got no result."""
        failure = self.store[self._failures].get(self.photos[index].name)
        return failure[1] if failure and failure[0] == self.source.digest(index) else None

    def failures(self) -> dict[str, str]:
        """Return the reason for each photo that has no result, by its name."""
        found = {self.photos[index].name: self.failure(index) for index in self.indices}
        return self.photos.failed | {name: why for name, why in found.items() if why}

    def orphans(self) -> list[str]:
        """Return the names of photos that have a result and have left the set."""
        present = {self.photos[i].name for i in self.indices if not self.source.is_gone(i)}
        with self.store.lock:
            return [name for name in self.store[self.records] if name not in present]

    def elsewhere(self) -> list[str]:
        """Return the orphans whose photos still exist, and were only not given this time."""
        records, roots = self.store[self.records], self.store["roots"]
        listed = self.photos.skipped.keys() | self.photos.failed.keys()
        return [
            name
            for name in self.orphans()
            if name not in listed and (root := roots.get(records[name].get("root")))
            if Path(root, name).exists()
        ]

    def clear_up(self, replace_retouched: bool = False, spare: Collection[str] = ()) -> None:
        """Remove the results of photos that have changed or gone. The user's files are kept."""
        gone = set(self.orphans()) - set(spare)
        if gone or any(map(self._has_changed, self.indices)):
            # A picture can be read back from its features, and no entry says whose they are.
            shutil.rmtree(self.store.cache, ignore_errors=True)
        for name in gone:
            self._drop(name)
            self.forget_files()
        for index in self.indices:
            if self.record(index) is None and not self.is_retouched(index):
                self._drop(self.photos[index].name)
                self.look(index)
            if replace_retouched and self.is_foreign(index):
                self.store.remove(self.name_of(index))
                self.look(index)
        wanted = {
            *map(self.name_of, self.indices),
            *(self.store[self.records][n]["file"] for n in spare),
        }
        for name in set(self.store.files_in(self.folder)) - wanted:
            self.store.remove(name)

    def save(self, index: int, outcome: Outcome, origin: str, mark: str | None = None) -> None:
        """Write a result, then its record. `mark` is the digest of the photo's own mark."""
        name, photo = self.name_of(index), self.photos[index]
        objects = outcome.objects
        details = {
            "pictures": {key: b64encode(jpeg).decode() for key, jpeg in outcome.pictures.items()},
            "payload": outcome.payload,
            "objects": None if objects is None else [pack_object(item) for item in objects],
        }
        palette = [pack_class(one) for one in outcome.palette]
        record = {
            "photo": self.source.digest(index),
            "root": digest_of(self._root)[:8],
            "shape": list(photo.shape),
            "origin": origin,
            "mark": mark,
            "file": None if outcome.file is None else name,
            "content": None,
            "extra": list(outcome.extra),
            "facts": outcome.facts,
            "classes": sorted(objects.categories) if objects else [],
            "palette": digest_of(palette)[:8],
            "details": digest_of(self.folder, photo.name),
            "objects": digest_of(details["objects"]),
        }
        with self.store.lock:
            earlier = self.store[self.records].get(photo.name, {})
            self.look(index)
            if outcome.file is not None and self.is_held(index):
                record["content"] = self.content(index)
                record["palette"] = earlier.get("palette", record["palette"])
            self.store.put("palettes", digest_of(palette)[:8], palette)
            self.store.put("roots", digest_of(self._root)[:8], self._root)
            if earlier:  # it must not vouch for the files that follow
                self.store.put(self.records, photo.name, earlier | {"origin": None})
            write_json(_details_file(self.store, record), details, indent=None)
            if outcome.file is not None and not self.is_held(index):
                record["content"] = self._contents[index] = self.store.write(name, outcome.file)
            for other, data in outcome.extra.items():
                self.store.write(other, data)
            for other in {earlier.get("file"), *earlier.get("extra", ())}:
                if other and other != record["file"] and other not in outcome.extra:
                    self.store.remove(other)
            self.store.put(self.records, photo.name, record)
            self.store.put(self._failures, photo.name, None)

    def fail(self, index: int, reason: str) -> None:
        """Note why a photo has no result. An earlier one is removed."""
        name = self.photos[index].name
        with self.store.lock:
            if not self.is_retouched(index):
                self._drop(name)
                self.look(index)
            self.store.put(self._failures, name, [self.source.digest(index), reason])

    def details(self, index: int) -> dict[str, Any]:
        """Return the bulky part of a photo's record: its pictures, payload and objects."""
        record = self.record(index)
        try:
            return read_json(_details_file(self.store, record)) if record else {}
        except InputError:
            return {}

    def objects(self, index: int) -> Objects:
        """Return the objects of a mask that is there. If it was retouched, they follow the file."""
        with self.store.lock:
            record, packed = self.record(index), self.details(index).get("objects")
            follows_file = packed is None or self.is_foreign(index)
        shape, classes = self.photos[index].shape, classes_of(self.store)
        objects = None if packed is None else Objects.of(shape, map(unpack_object, packed))
        if objects is None or follows_file:
            rows = self.store["palettes"].get(record["palette"], []) if record else []
            path, palette = self.store.out / self.name_of(index), list(map(unpack_class, rows))
            objects = read_result(path, shape, palette, classes, objects)
        return renamed(objects, classes)

    def version(self, index: int) -> str:
        """Return a digest that changes whenever `objects` does."""
        record = self.record(index) or {}
        return f"{self.content(index)}{record.get('objects', '')[:8]}"

    def shown(self, index: int) -> tuple[dict[str, Any], dict[str, bytes]]:
        """Return the facts and the pictures of a result as it is now, retouched or not."""
        facts = (self.record(index) or {}).get("facts", {})
        if self.folder == MASKS and self.is_retouched(index):
            try:
                objects, photo = self.objects(index), self.source.read(index, SIDE)
            except InputError:
                return facts, {}
            palette = list(classes_of(self.store).values())
            outcome = objects_outcome(photo, objects, palette, 1.0, facts.get("prior", False))
            return outcome.facts, outcome.pictures
        pictures = self.details(index).get("pictures", {})
        return facts, {caption: b64decode(text) for caption, text in pictures.items()}

    def _has_changed(self, index: int) -> bool:
        """Tell whether a photo is no longer the one that its result was made from."""
        record = self.store[self.records].get(self.photos[index].name)
        return record is not None and record["photo"] != self.source.digest(index)

    def _drop(self, name: str) -> None:
        if record := self.store[self.records].get(name):
            for file in filter(None, [record["file"], *record["extra"]]):
                self.store.remove(file)
            _details_file(self.store, record).unlink(missing_ok=True)
            self.store.put(self.records, name, None)


def stored_objects(out: Path) -> Callable[[Path], Objects | None]:
    """Return a function from a mask file in OUT to its instances and scores. It writes nothing.

    It gives `None` for a file that has been retouched, or that says all there is to know.
    """
    store = Store.reading(out)
    records, classes = store[f"results of {MASKS}"].values(), classes_of(store)
    by_file = {(out / r["file"]).resolve(): r for r in records if r["file"] and "shape" in r}

    def read(path: Path) -> Objects | None:
        record = by_file.get(path.resolve())
        if not record or store.content(record["file"]) != record["content"]:
            return None
        if (packed := read_json(_details_file(store, record))["objects"]) is None:
            return None
        return renamed(Objects.of(record["shape"], map(unpack_object, packed)), classes)

    return read


def _details_file(store: Store, record: dict[str, Any]) -> Path:
    return store.hidden / "photos" / f"{record['details']}.json"
