"""A photo set with its OUT: the marks, the settings, and which masks follow from them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from maskwright.errors import InputError
from maskwright.files.images import read_photo
from maskwright.files.photos import PREVIEW_SIDE, PhotoSet
from maskwright.objects import Category, Mark, Objects
from maskwright.pipelines.legs import sources
from maskwright.tracking.footage import is_footage
from maskwright.workspace import legacy
from maskwright.workspace.classes import classes_of, set_class
from maskwright.workspace.exports import Exports
from maskwright.workspace.marks import RETOUCHES, MarkBook, MarkState, painted_digest
from maskwright.workspace.results import MASKS, Results
from maskwright.workspace.source import (
    Pixels,
    Source,
    check_same_video,
    choose_frames,
    list_photos,
    open_clips,
)
from maskwright.workspace.store import Store, digest_of


@dataclass(frozen=True)
class Settings:
    """What the masks depend on, beside the photos and the marks."""

    quality: str = "balanced"
    cut: str = "deep"
    track: bool | None = None  # None decides from the photos
    instances: bool = False
    everywhere: bool = False
    min_area: int = 0
    largest: bool = False
    automatic: bool = False  # while no mark shows an object, the common one is chosen
    config: str | None = None
    checkpoint: str | None = None
    model: str | None = None  # the digest of those two files


@dataclass(frozen=True)
class Status:
    """What is known of one photo. `version` changes with its mask, and is `None` without one."""

    is_marked: bool
    is_retouched: bool
    is_stale: bool
    confidence: float | None
    is_doubtful: bool
    is_empty: bool
    classes: tuple[int, ...]
    version: str | None
    photo_version: str
    error: str | None


@dataclass(frozen=True)
class Part:
    """Photos that are masked together, and the marked photos from elsewhere that they need."""

    own: tuple[int, ...]
    lent: tuple[int, ...]

    @property
    def cuts(self) -> range:
        """The lent frames are tracked first, and each is a shot of its own."""
        return range(1, len(self.lent) + 1)


@contextmanager
def open_workspace(
    source: Path, out: Path, *, every: int | None = None, count: int | None = None, **changes: Any
) -> Iterator["Workspace"]:
    """Open OUT as its one writer, for photos, a video or a folder of clips.

    `changes` are fields of `Settings`. What is not given, or is `None`, stays as OUT has it.
    """
    clips = open_clips(source, [out], every, count)
    with Store.writing(out) as store:
        legacy.adopt_files(store)
        if clips:
            check_same_video(store, clips)
            photos = choose_frames(store, clips, every, count)
        else:
            photos = list_photos(store, source, [out])
        workspace = Workspace(Source(store, photos, clips))
        workspace.check_same_set()
        workspace.protect([])
        store.commit()
        legacy.adopt_results(workspace)
        workspace.configure(**changes)
        workspace.refresh()
        yield workspace


class Workspace:
    """Marks are the only truth. Masks, the report and exports are derived. Threads may share it."""

    def __init__(self, source: Source) -> None:
        self.source, self.store = source, source.store
        self.photos: PhotoSet = source.photos
        self.out, self.clips = self.store.out, source.clips
        self.results = Results(source, self.origin)
        self.exporter = Exports(self.results)
        self._marks: MarkBook | None = None
        self._origins: tuple[Any, list[str]] | None = None

    @property
    def marks(self) -> MarkBook:
        with self.store.lock:
            self._marks = self._marks or MarkBook(self.results)
            return self._marks

    @property
    def revision(self) -> int:
        """A number that grows whenever anything changes."""
        return sum(one.revision for one in (self.store, self.source, self.results, self.exporter))

    @property
    def settings(self) -> Settings:
        return Settings(**self.store["run"].get("settings", {}))

    @property
    def classes(self) -> dict[int, Category]:
        return classes_of(self.store)

    def configure(self, **changes: Any) -> None:
        """Change some of the settings. `None` leaves one as it is."""
        given = {name: value for name, value in changes.items() if value is not None}
        self.store.put("run", "settings", asdict(replace(self.settings, **given)))

    def protect(self, inputs: list[Path], results: Iterable[int] | None = None) -> None:
        """Refuse to write masks, strokes or the report over the photos or other `inputs`."""
        indices = range(len(self.photos)) if results is None else results
        names = [self.results.name_of(index) for index in indices]
        own = [] if self.clips else [photo.path for photo in self.photos]
        frames = [f"frames/{photo.name}" for photo in self.photos] if self.clips else []
        self.store.protect([*names, *frames, "report.json", "report.html"], [*inputs, *own])

    def check_same_set(self) -> None:
        """Refuse other photos than OUT's own, or a part of them, as its masks would be removed."""
        frames = self.store["frames"] if self.clips else {}  # the choice among them may change
        if names := [name for name in self.results.elsewhere() if name not in frames]:
            raise InputError(
                f"{self.out}: it holds the masks of other photos, such as {names[0]}; "
                "give those photos, choose another folder, or start again with segment --overwrite"
            )

    def refresh(self, indices: Iterable[int] | None = None) -> None:
        """Catch up with the disk. A mask that has been retouched becomes a mark."""
        with self.store.lock:
            if indices is None:
                self.marks.find_new_strokes()
                self.exporter.look()
            for index in range(len(self.photos)) if indices is None else indices:
                self.source.look(index)
                self.results.look(index)
                if self.marks.needs_look(index):
                    self.marks.look(index, learn_retouch=True)

    def stale(self) -> list[int]:
        """Return the photos whose masks do not follow from the photos, marks and settings."""
        with self.store.lock:
            return [index for index in range(len(self.photos)) if self._is_stale(index)]

    def is_current(self) -> bool:
        """Tell whether the masks, the report's list of them and the exports are up to date."""
        return not (self.stale() or self.results.orphans()) and all(self.exports().values())

    def exports(self) -> dict[str, bool]:
        """Return, for the folder of each export, whether it is up to date."""
        with self.store.lock:
            current = self.exporter.current()
            return dict.fromkeys(current, False) if current and self.stale() else current

    def status(self, index: int) -> Status:
        with self.store.lock:
            name, is_shown = self.photos[index].name, self._is_shown(index)
            record = (is_shown and self.results.record(index)) or {}
            facts, classes = record.get("facts", {}), record.get("classes", ())
            if self.marks.kind(index) == RETOUCHES:
                classes = self.store[RETOUCHES][name]["classes"]
                facts = {"confidence": 1.0, "empty": not classes}
            gone = f"{name}: the photo is gone" if self.source.is_gone(index) else None
            return Status(
                self.marks.kind(index) is not None or index in self.marks.problems,
                self.results.is_retouched(index),
                self._is_stale(index),
                facts.get("confidence"),
                facts.get("doubtful", False),
                facts.get("empty", False),
                tuple(classes),
                self.results.version(index) if is_shown else None,
                self.source.version(index),
                gone or self.results.failure(index) or self.marks.problems.get(index),
            )

    def objects(self, index: int) -> Objects | None:
        """Return a photo's result, unless the photo has changed or its own mark was taken back."""
        with self.store.lock:
            return self.results.objects(index) if self._is_shown(index) else None

    def mark(self, index: int) -> Mark | None:
        with self.store.lock:
            return self.marks.mark(index)

    def strokes_path(self, index: int) -> Path:
        return self.marks.strokes_path(index)

    def set_strokes(self, index: int, data: bytes | None) -> None:
        """Write or remove a photo's strokes file. It outranks the photo's other marks."""
        with self.store.lock:
            self.marks.set_strokes(index, data)

    def unmark(self, index: int) -> None:
        """Take away a photo's strokes, its prior and its retouch, which goes to OUT/retouched."""
        with self.store.lock:
            self.marks.unmark(index)

    def mark_state(self, index: int) -> MarkState:
        with self.store.lock:
            return self.marks.state(index)

    def restore_mark(self, index: int, state: MarkState) -> None:
        with self.store.lock:
            self.marks.restore(index, state)

    def set_class(self, category: Category) -> None:
        """Add a class, or give one another name or colour."""
        set_class(self.store, category)

    def remove_class(self, number: int) -> None:
        with self.store.lock:
            if number in self.marked_classes():
                name = self.classes[number].name
                raise InputError(f"{name}: a mark shows it; delete or reclass its objects first")
            self.store.put("classes", str(number), None)

    def marked_classes(self) -> list[int]:
        """Return the numbers of the classes that the marks show."""
        return self.marks.classes()

    def has_instances(self) -> bool:
        entries = self.marks.entries().values()
        return self.settings.instances or any(entry["instances"] for entry in entries)

    def is_tracked(self) -> bool:
        """Tell whether the photos are followed as the frames of a video."""
        settings = self.settings
        if settings.config or not self.marked_classes():
            return False
        if settings.track is not None:
            return settings.track
        names = digest_of([photo.name for photo in self.photos])
        if self.store["run"].get("footage", [None])[0] != names:
            self.store.put("run", "footage", [names, bool(self.clips) or self._is_footage()])
        return bool(self.store["run"]["footage"][1])

    def parts(self) -> list[Part]:
        """Split the work. An unordered set is one part, and so is each clip of a video."""
        entries, count = self.marks.entries(), len(self.photos)
        present = [index for index in range(count) if not self.source.is_gone(index)]
        if not self.is_tracked():
            return [Part(tuple(present), tuple(index for index in entries if index >= count))]
        clips = defaultdict(list)
        for index in present:
            clips[self.photos[index].name.rpartition("/")[0]].append(index)
        parts = []
        for own in clips.values():
            inside = entries.keys() & own
            shown = {number for index in inside for number in entries[index]["classes"]}
            lent = [index for index, entry in entries.items() if set(entry["classes"]) - shown]
            parts.append(Part(tuple(own), tuple(lent)))
        return parts

    def read(self, index: int, longer: int | None = None) -> np.ndarray:
        """Return a photo of the set, or a marked one from outside it."""
        if index < len(self.photos):
            return self.source.read(index, longer)
        return read_photo(self.marks.outside_photo(index), longer)

    def origin(self, index: int) -> str:
        """Return a digest of all that a photo's mask must be made from, beside that photo."""
        with self.store.lock:
            run = self.store["run"]
            key = self.marks.revision, self.source.revision, run.get("settings"), run.get(MASKS)
            if self._origins is None or self._origins[0] != key:
                self._origins = key, self._all_origins()
            return self._origins[1][index]

    def _all_origins(self) -> list[str]:
        run, count = self.store["run"].get(MASKS, {}), len(self.photos)
        if run.get("origin") and run["painted"] == painted_digest(self.store):
            return [run["origin"]] * count  # another command made the masks, and nothing is mended
        classes, is_tracked = self.marked_classes(), self.is_tracked()
        settings = replace(self.settings, track=is_tracked, instances=self.has_instances())
        settings = replace(settings, config=None, checkpoint=None)  # `model` stands for them
        shared = digest_of(asdict(settings), classes, run.get("start"))
        marks = {
            i: (
                entry["digest"],
                entry.get("copy") or f"{self.photos[i].name} {self.source.digest(i)}",
            )
            for i, entry in self.marks.entries().items()
        }
        if is_tracked:
            return self._tracked_origins(shared, marks)
        # With no marks, other photos could mean another object.
        names = None if classes else [photo.name for photo in self.photos]
        return [digest_of(shared, sorted(marks.values()), names)] * count

    def _tracked_origins(self, shared: str, marks: dict[int, tuple[str, str]]) -> list[str]:
        """A frame depends on its clip, and on the marks that it is tracked from."""
        entries, origins = self.marks.entries(), [""] * len(self.photos)
        for part in self.parts():
            order, frames = [*part.lent, *part.own], map(self.source.digest, part.own)
            # An object is known by its id and its class. The first class with an id keeps that id.
            shown = {at: entries[i]["objects"] for at, i in enumerate(order) if i in entries}
            ids = {at: [256 * id + number for id, number in shown[at]] for at in shown}
            owners = dict(pair for at in reversed(shown) for pair in shown[at])
            clip = digest_of(shared, list(frames), [marks[index] for index in part.lent], owners)
            reach = sources(ids, len(order), part.cuts)[len(part.lent) :]
            known = {
                used: digest_of(clip, [marks[order[at]] for at in used]) for used in set(reach)
            }
            for index, used in zip(part.own, reach, strict=True):
                origins[index] = known[used]
        return origins

    def _is_stale(self, index: int) -> bool:
        if self.source.is_gone(index) or self.results.failure(index):
            return False
        return self.results.is_stale(index)

    def _is_shown(self, index: int) -> bool:
        if self.results.is_retouched(index):
            return True
        record = self.results.record(index)
        return record is not None and record["mark"] in (None, self.marks.digest(index))

    def _is_footage(self) -> bool:
        """Judge by the photos that can be read."""
        readable = list(range(len(self.photos)))

        def read(index: int, longer: int | None) -> np.ndarray:
            try:
                return self.source.read(index, longer)
            except InputError:
                readable.remove(index)
                raise

        while True:
            with suppress(InputError):
                return is_footage(Pixels(read, readable, PREVIEW_SIDE))
