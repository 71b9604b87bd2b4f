"""The marks in force: the command's priors and strokes, the page's strokes, and retouched masks.

A photo has one mark. A retouch outranks strokes, and strokes outrank what the command was given,
unless the lower one was made over that very retouch.
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from maskwright.arrays import check_proportions, values_in
from maskwright.errors import InputError
from maskwright.files.drawing import pack_object, read_drawing, unpack_object
from maskwright.files.marks import Marks
from maskwright.files.masks import read_strokes
from maskwright.files.output import read_json, write_atomic
from maskwright.files.pairing import pair_folder
from maskwright.files.underlay import read_underlay
from maskwright.objects import Category, Mark, Objects
from maskwright.workspace.classes import add_classes, classes_of, renamed
from maskwright.workspace.results import Results
from maskwright.workspace.store import Store, data_digest, digest_of, file_digest

GIVEN, STROKES, RETOUCHES, OUTSIDE = "given", "strokes", "retouches", "outside"
Entry = dict[str, Any]


@dataclass(frozen=True)
class MarkState:
    """Everything that marks one photo, so that a step can be undone."""

    strokes: bytes | None
    strokes_entry: Entry | None
    given: Entry | None
    retouch: bytes | None


class MarkBook:
    """Each mark has an entry in a table: its digest, its classes and the view that it marks.

    Photos from outside the set are copied into OUT, and are numbered after the set's own.
    """

    def __init__(self, results: Results) -> None:
        self.results, self.source, self.store = results, results.source, results.store
        self.photos = results.photos
        self.problems: dict[int, str] = {}  # why a photo's mark is ignored
        self.revision = 0  # it grows when the marks in force change
        self._in_force: dict[int, tuple[str, Entry]] = {}
        self._files = self._find_strokes()
        for index, photo in enumerate(self.photos):
            if index in self._files or any(photo.name in self.store[t] for t in (GIVEN, RETOUCHES)):
                self.look(index)

    def entries(self) -> dict[int, Entry]:
        """Return the entry of each mark in force, by photo."""
        inside = {index: self._in_force[index][1] for index in sorted(self._in_force)}
        return inside | dict(enumerate(self._outside(), len(self.photos)))

    def kind(self, index: int) -> str | None:
        """Return the table of the photo's mark, if it has one."""
        return self._in_force[index][0] if index in self._in_force else None

    def digest(self, index: int) -> str | None:
        return self._in_force[index][1]["digest"] if index in self._in_force else None

    def mark(self, index: int) -> Mark | None:
        """Return a photo's mark, with OUT's present classes."""
        if index >= len(self.photos):
            mark = self._unpack(self._outside()[index - len(self.photos)])
        elif (kind := self.kind(index)) is None:
            return None
        elif kind == RETOUCHES:
            mark = Mark(self.results.objects(index))
        elif kind == STROKES:
            mark = self._read_strokes(index)[0]
        else:
            mark = self._unpack(self._in_force[index][1])
        classes = classes_of(self.store)
        objects = None if mark.objects is None else renamed(mark.objects, classes)
        started = {
            id: classes.get(number, Category.numbered(number))
            for id, number in _started(mark).items()
        }
        return replace(mark, objects=objects, classes=started)

    def outside_photo(self, index: int) -> Path:
        return self.store.hidden / "marks" / self._outside()[index - len(self.photos)]["copy"]

    def strokes_path(self, index: int) -> Path:
        return self.store.out / self._strokes_name(index)

    def look(self, index: int, learn_retouch: bool = False) -> None:
        """Work out which mark holds for a photo. A new retouch is one only if `learn_retouch`."""
        self.problems.pop(index, None)
        chosen = None if self.source.is_gone(index) else self._choose(index, learn_retouch)
        self.revision += chosen != self._in_force.pop(index, None)
        if chosen:
            self._in_force[index] = chosen

    def _choose(self, index: int, learn_retouch: bool) -> tuple[str, Entry] | None:
        name, chosen = self.photos[index].name, None
        for table, entry in ((GIVEN, self.store[GIVEN].get(name)), (STROKES, self._strokes(index))):
            if entry and chosen and chosen[1].get("strokes") == entry["digest"]:
                continue  # the command was given these strokes too, to mend its prior
            if entry and self.source.shows(index, entry["view"]):
                chosen = table, entry
                if table == STROKES:  # they take the place of a prior that no longer fits
                    self.problems.pop(index, None)
            elif entry:
                self.problems[index] = (
                    f"{name}: the photo has changed since it was marked, so its mark is ignored; "
                    "mark it again, or unmark it"
                )
        is_retouched = self.results.is_retouched(index)
        if is_retouched and chosen and chosen[1].get("over") == self.results.content(index):
            is_retouched = False
        if not is_retouched:
            self.store.put(RETOUCHES, name, None)
        elif (learn_retouch or name in self.store[RETOUCHES]) and (entry := self._retouch(index)):
            chosen = RETOUCHES, entry
        return chosen

    def needs_look(self, index: int) -> bool:
        """Tell quickly whether a photo could have a mark, or have lost one."""
        is_known = index in self._in_force or index in self.problems or index in self._files
        return (
            is_known
            or self.photos[index].name in self.store[GIVEN]
            or self.results.is_foreign(index)
        )

    def find_new_strokes(self) -> None:
        self._files |= self._find_strokes()

    def give(self, marks: Marks, replaces_strokes: bool = True) -> None:
        """Take these as the command's marks, instead of its earlier ones.

        The page's strokes on a photo were painted over its old prior, so a new one replaces them.
        """
        given, outside, files = self._entries_of(marks)
        folder, earlier = self.store.hidden / "marks", self.store[GIVEN]
        for name, data in files.items():
            if not (folder / name).exists():
                write_atomic(folder / name, data)
        add_classes(self.store, marks.categories.values() if files else ())
        for index, strokes in self._files.items() if replaces_strokes else ():
            name = self.photos[index].name
            is_new = name in given and given[name]["digest"] != earlier.get(name, {}).get("digest")
            if is_new and not self._has_own_strokes(marks, index):
                self.store.keep(strokes)
        before = _classes_in([*earlier.values(), *self._outside()])
        now = _classes_in([*given.values(), *outside.values()])
        for number in before | now:
            self.store.put("unused", str(number), None if number in now else True)
        for table, entries in ((GIVEN, given), (OUTSIDE, outside)):
            for name in {*self.store[table], *entries}:
                self.store.put(table, name, entries.get(name))
        self.revision += 1
        for path in folder.glob("*"):
            if path.name not in files:
                path.unlink()
        for index in filter(self.needs_look, range(len(self.photos))):
            self.look(index)

    def classes(self) -> list[int]:
        """Return the numbers of the classes that the marks in force show."""
        return sorted(_classes_in(self.entries().values()))

    def set_strokes(self, index: int, data: bytes | None) -> None:
        """Write or remove the page's strokes file of a photo."""
        name, path = self._strokes_name(index), self.strokes_path(index)
        earlier = self.store[STROKES].get(self.photos[index].name)
        if not self.store.is_ours(name, self.store.content(name)) or index in self.problems:
            self.store.keep(name)
        if data is None:
            self.store.remove(name)
        else:
            self._files[index] = name
            self.store.write(name, data)
        self.store.put(STROKES, self.photos[index].name, None)
        if path.exists() and (entry := self._strokes(index, earlier)):
            over = self.results.content(index) if self.results.is_foreign(index) else None
            self.store.put(STROKES, self.photos[index].name, entry | {"over": over})
        self.look(index, learn_retouch=True)

    def unmark(self, index: int) -> None:
        self.store.put(GIVEN, self.photos[index].name, None)
        self.take_retouch_away(index)
        self.set_strokes(index, None)

    def state(self, index: int) -> MarkState:
        name, path = self.photos[index].name, self.strokes_path(index)
        mask = self.store.out / self.results.name_of(index)
        return MarkState(
            path.read_bytes() if path.exists() else None,
            self.store[STROKES].get(name),
            self.store[GIVEN].get(name),
            mask.read_bytes() if self.kind(index) == RETOUCHES else None,
        )

    def restore(self, index: int, state: MarkState) -> None:
        name = self.photos[index].name
        if state.retouch is None and self.kind(index) == RETOUCHES and not state.strokes:
            self.take_retouch_away(index)
        elif state.retouch is not None and not self.results.is_foreign(index):
            write_atomic(self.store.out / self.results.name_of(index), state.retouch)
            self.results.look(index)
        self.store.put(GIVEN, name, state.given)
        self.set_strokes(index, state.strokes)
        if state.strokes_entry and name in self.store[STROKES]:
            over = self.store[STROKES][name]["over"] if state.retouch is None else None
            self.store.put(STROKES, name, state.strokes_entry | {"over": over})
        self.look(index, learn_retouch=True)

    def clear_outranked(self) -> None:
        """Move away each retouched mask that has since been painted on."""
        for index, (table, entry) in self._in_force.items():
            if table == STROKES and entry["over"] == self.results.content(index):
                self.take_retouch_away(index)

    def take_retouch_away(self, index: int) -> None:
        if self.results.is_foreign(index):
            self.store.remove(self.results.name_of(index))
            self.results.look(index)

    def _entries_of(self, marks: Marks) -> tuple[Entry, Entry, dict[str, bytes]]:
        """Return the entries for photos inside and outside the set, and the files behind them."""
        given, outside, files = {}, {}, {}
        for index, sources in marks.sources.items():
            if are_painted(self.store, sources):
                continue
            data = _pack(mark := marks.marks[index])
            entry = _summary(mark, data_digest(data), marks.names_instances)
            entry["source"] = ", ".join(path.name for path in sources)
            files[f"{entry['digest']}.json"] = data
            if index < len(self.photos):
                entry["over"] = self.results.content(index) if self.results.is_held(index) else None
                if self._has_own_strokes(marks, index) and not read_drawing(
                    self.strokes_path(index)
                ):
                    entry["strokes"] = self.store.content(self._strokes_name(index))
                given[self.photos[index].name] = entry | {"view": self.source.view(index)}
            else:
                photo = marks.outside[index - len(self.photos)]
                copy = file_digest(photo.path) + photo.path.suffix
                files[copy] = photo.path.read_bytes()
                outside[copy] = entry | {"copy": copy, "name": photo.name}
        return given, outside, files

    def _has_own_strokes(self, marks: Marks, index: int) -> bool:
        """Tell whether the photo's file in OUT/strokes is among those that were given for it."""
        return self.strokes_path(index).resolve() in map(Path.resolve, marks.sources[index])

    def _outside(self) -> list[Entry]:
        return [self.store[OUTSIDE][key] for key in sorted(self.store[OUTSIDE])]

    def _strokes_name(self, index: int) -> str:
        return self._files.get(index) or f"{STROKES}/{self.photos[index].stem}.png"

    def _find_strokes(self) -> dict[int, str]:
        folder = self.store.out / STROKES
        names = {path.relative_to(self.store.out).as_posix() for path in folder.rglob("*.png")}
        usual = {f"{STROKES}/{photo.stem}.png": i for i, photo in enumerate(self.photos) if names}
        found = {}
        if names - usual.keys():  # a user may add files under any name that a mark can have
            pairs = pair_folder(self.photos, folder, {".png"})[0]
            found = {i: path.relative_to(self.store.out).as_posix() for i, path in pairs.items()}
        return found | {usual[name]: name for name in names & usual.keys()}

    def _strokes(self, index: int, earlier: Entry | None = None) -> Entry | None:
        """Return the entry of a photo's strokes file, which is read only if it has changed."""
        name, content = self.photos[index].name, self.store.content(self._strokes_name(index))
        entry = self.store[STROKES].get(name)
        if content is None:
            self._files.pop(index, None)
            entry = None
        elif entry is None or entry["digest"] != content:
            try:
                mark, names_instances = self._read_strokes(index)
                is_same = earlier and earlier["view"]["photo"] == self.source.digest(index)
                view = earlier["view"] if earlier and is_same else self.source.view(index)
            except InputError as error:
                self.problems[index] = str(error)
                return None
            entry = _summary(mark, content, names_instances) | {"view": view, "over": None}
            entry["source"] = self._strokes_name(index)
            self._add_classes(mark, entry)
        self.store.put(STROKES, name, entry)
        return entry

    def _read_strokes(self, index: int) -> tuple[Mark, bool]:
        path, shape = self.strokes_path(index), self.photos[index].shape
        if drawing := read_drawing(path):
            check_proportions(drawing.objects.shape, shape, str(path))
            return drawing.mark, drawing.names_instances
        strokes, underlay = read_strokes(path), read_underlay(path)
        check_proportions(strokes.shape, shape, str(path))
        return Mark(None if underlay is None else Objects.from_labels(underlay), strokes), False

    def _retouch(self, index: int) -> Entry | None:
        name, digest = self.photos[index].name, f"retouched {self.results.content(index)}"
        entry = self.store[RETOUCHES].get(name)
        if entry is None or entry["digest"] != digest:
            try:
                mark = Mark(self.results.objects(index))
            except InputError as error:
                self.problems[index] = str(error)
                return None
            entry = _summary(mark, digest, False) | {"source": self.results.name_of(index)}
            self._add_classes(mark, entry)
            self.store.put(RETOUCHES, name, entry)
        return entry

    def _add_classes(self, mark: Mark, entry: Entry) -> None:
        shown = mark.objects.categories if mark.objects else {}
        new = set(entry["classes"]) - classes_of(self.store).keys()
        add_classes(self.store, (shown.get(n) or Category.numbered(n) for n in new))

    def _unpack(self, entry: Entry) -> Mark:
        packed = read_json(self.store.hidden / "marks" / f"{entry['digest']}.json")
        objects = strokes = None
        if packed["objects"]:
            shape, items = packed["objects"]
            objects = Objects.of(shape, map(unpack_object, items))
        if packed["strokes"]:
            shape, text = packed["strokes"]
            values = bytearray(zlib.decompress(b64decode(text)))
            strokes = np.frombuffer(values, np.uint8).reshape(shape)
        classes = {id: Category.numbered(number) for id, number in packed["classes"]}
        return Mark(objects, strokes, classes, absent=frozenset(packed["absent"]))


def are_painted(store: Store, sources: list[Path]) -> bool:
    """Tell whether a mark's files lie in OUT/strokes, and so are in force anyway."""
    folder = (store.out / STROKES).resolve()
    return all(path.resolve().is_relative_to(folder) for path in sources)


def painted_digest(store: Store) -> str:
    """Return a digest of the marks that were made in OUT itself."""
    return digest_of(*({n: e["digest"] for n, e in store[t].items()} for t in (STROKES, RETOUCHES)))


def _classes_in(entries: Iterable[Entry]) -> set[int]:
    return {number for entry in entries for number in entry["classes"]}


def _pack(mark: Mark) -> bytes:
    """Return a mark as a file. Classes go by number, as OUT keeps their names and colours."""
    objects = strokes = None
    if mark.objects is not None:
        plain = renamed(mark.objects, {n: Category.numbered(n) for n in mark.objects.categories})
        objects = plain.shape, [pack_object(item) for item in plain]
    if mark.strokes is not None:
        values = zlib.compress(mark.strokes.tobytes(), 1)
        strokes = mark.strokes.shape, b64encode(values).decode()
    classes = sorted(_started(mark).items())
    packed = {"objects": objects, "strokes": strokes, "classes": classes}
    return json.dumps(packed | {"absent": sorted(mark.absent)}).encode()


def _started(mark: Mark) -> dict[int, int]:
    """Return the class number of each object that has strokes, by its id."""
    values = [] if mark.strokes is None else values_in(mark.strokes)
    known = {item.id: item.category for item in mark.objects or ()} | dict(mark.classes)
    ids = [max(1, int(value) - 1) for value in values if value not in (0, 2)]
    return {id: known[id].number if id in known else id for id in ids}


def _summary(mark: Mark, digest: str, names_instances: bool) -> Entry:
    classes = {item.id: item.category.number for item in mark.objects or ()} | _started(mark)
    return {
        "digest": digest,
        "objects": sorted([int(id), int(number)] for id, number in classes.items()),
        "classes": sorted(set(map(int, classes.values()))),
        "instances": names_instances,
        "drawn": mark.is_drawn,
    }
