"""OUT's exports. Each records what it was made from, and is renewed when its masks change."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from maskwright.errors import InputError
from maskwright.files.exports import Export, ExportOptions, make_export
from maskwright.files.photos import PhotoSet
from maskwright.objects import Category, Objects, Progress
from maskwright.threads import thread_count
from maskwright.workspace.classes import classes_of
from maskwright.workspace.results import Results
from maskwright.workspace.source import Source
from maskwright.workspace.store import Store, digest_of

_PATHS = ("colmap_model", "undistorted", "transforms")
_ASKED = "asked exports"  # the table of those that a run has yet to begin, by format


@dataclass(frozen=True)
class Request:
    """An export that was asked for."""

    format: str
    options: ExportOptions

    def make(self, store: Store, photos: PhotoSet) -> Export:
        """Check the request against the photos' names. Nothing is written."""
        times = store["run"].get("frames", {}).get("times", {})
        shown = [times.get(photo.stem) for photo in photos]
        return make_export(
            self.format, photos, self.options, _matte, None if None in shown else shown
        )

    def pack(self) -> dict[str, Any]:
        options: dict[str, Any] = asdict(self.options) | {"classes": list(self.options.classes)}
        options |= {key: str(Path(options[key]).absolute()) for key in _PATHS if options[key]}
        return {"format": self.format, "options": options}

    @classmethod
    def unpack(cls, record: dict[str, Any]) -> "Request":
        options = record["options"] | {"classes": tuple(record["options"]["classes"])}
        options |= {key: Path(options[key]) for key in _PATHS if options[key]}
        return cls(record["format"], ExportOptions(**options))


@dataclass
class Masks(Mapping[int, Objects]):
    """Objects by photo, read when they are asked for. `versions` change when they do."""

    versions: dict[int, str]
    read: Callable[[int], Objects]

    def __getitem__(self, index: int) -> Objects:
        if index not in self.versions:
            raise KeyError(index)
        return self.read(index)

    def __contains__(self, index: object) -> bool:
        return index in self.versions

    def __iter__(self) -> Iterator[int]:
        return iter(self.versions)

    def __len__(self) -> int:
        return len(self.versions)


def present_masks(results: Results) -> Masks:
    """Return the masks that belong to the photos as they are."""
    indices = (i for i in results.indices if results.record(i) or results.is_retouched(i))
    return Masks({index: results.version(index) for index in indices}, results.objects)


def exported_classes(results: Results) -> list[Category]:
    """Return OUT's classes, except those that only an earlier run had."""
    store = results.store
    found = {n for record in store[results.records].values() for n in record["classes"]}
    classes = classes_of(store).items()
    return [one for number, one in classes if number in found or str(number) not in store["unused"]]


def write_export(
    source: Source,
    request: Request,
    masks: Masks,
    classes: Sequence[Category],
    progress: Progress,
    origin: str | None = None,
) -> tuple[str, dict[str, str]]:
    """Bring one export in line with `masks`. Return its advice, and the photos that failed.

    What is out of date goes first, so a kill never leaves two runs' files side by side. With an
    `origin`, the masks are OUT's own, and the export is renewed when they change.
    """
    store, photos = source.store, source.photos
    export = request.make(store, photos)
    export.check_classes(classes)
    folder, table = export.folder, f"files of {export.folder}"
    inputs = _digests(store, export.inputs)
    shared = digest_of(request.pack(), classes, list(inputs.values()))
    wanted = {
        photos[i].name: digest_of(shared, export.names(i), source.digest(i), masks.versions[i])
        for i in masks
    }
    wanted[""] = digest_of(shared, wanted)  # the files that speak of the whole set
    record = request.pack() | {"is_renewed": origin is not None, "origin": None, "inputs": inputs}
    store.put("exports", folder, record)
    if origin is not None:
        store.put(_ASKED, request.format, None)
    store.put("run", folder, None)  # `cutout` writes to rgba/ too
    _remove_outdated(store, folder, wanted)

    def save(key: str, files: Mapping[str, bytes]) -> None:
        for name, data in files.items():
            store.write(f"{folder}/{name}", data)
        store.put(table, key, [wanted[key], *(f"{folder}/{name}" for name in files)])

    def export_one(index: int) -> None:
        save(photos[index].name, export.photo_files(index, masks[index], classes))

    failed: dict[str, str] = {}
    todo = [index for index in masks if photos[index].name not in store[table]]
    pool = ThreadPoolExecutor(min(thread_count(), 4))
    try:
        tasks = [pool.submit(export_one, index) for index in todo]
        for done, (index, task) in enumerate(zip(todo, tasks, strict=True), 1):
            try:
                task.result()
            except InputError as error:
                failed[photos[index].name] = str(error)
            progress(f"Exporting {request.format}", done, len(todo))
    finally:
        pool.shutdown(cancel_futures=True)
    good = {i: version for i, version in masks.versions.items() if photos[i].name not in failed}
    if good and (todo or "" not in store[table]):
        save("", export.set_files(Masks(good, masks.read), classes))
    store.put("exports", folder, record | {"origin": origin})
    return export.advice(store.out / folder), failed


class Exports:
    """The exports that are made from OUT's own masks."""

    def __init__(self, results: Results) -> None:
        self.results, self.store = results, results.store
        self.revision = 0  # it grows when a model or scene changes
        self._inputs: dict[str, str] = {}

    def look(self) -> None:
        """Notice that a model or scene that an export was made from has changed."""
        paths = (path for record in self._records().values() for path in record.get("inputs", ()))
        inputs = _digests(self.store, paths)
        self.revision += inputs != self._inputs
        self._inputs = inputs

    def current(self) -> dict[str, bool]:
        """Return, for each export's folder, whether it follows from what is there now."""
        records = self._records()
        origin = self.origin(present_masks(self.results)) if records else None
        return {folder: self._is_current(record, origin) for folder, record in records.items()}

    def renew(
        self, requests: Sequence[Request], progress: Progress
    ) -> tuple[list[str], dict[str, str]]:
        """Write `requests` and those of a stopped run, and renew the earlier exports.

        Returns what to say, and the failures.
        """
        results = self.results
        failed: dict[str, str] = {}
        if not (requests or self.store[_ASKED] or self._records()):
            return [], {}
        with self.store.lock:
            masks, classes = present_masks(results), exported_classes(results)
            origin = self.origin(masks)

        def write(request: Request) -> str:
            advice, errors = write_export(results.source, request, masks, classes, progress, origin)
            failed.update(errors)
            return advice

        remarks = list(map(write, requests))
        for format, record in list(self.store[_ASKED].items()):
            try:
                remarks.append(write(Request.unpack(record)))
            except InputError as error:
                self.store.put(_ASKED, format, None)
                remarks.append(f"The stopped run's --format {format} is left out. {error}")
        for folder, record in self._records().items():
            if self._is_current(record, origin):
                continue
            request, place = Request.unpack(record), self.store.out / folder
            try:
                write(request)
                remarks.append(f"The export in {place} was renewed.")
            except InputError as error:
                remove_export(self.store, folder)
                remarks.append(f"The export in {place} was out of date, and is removed. {error}")
        return remarks, failed

    def _is_current(self, record: dict[str, Any], origin: str | None) -> bool:
        """Compare the masks, and the model or scene. One that was moved away is not a change."""
        earlier = record.get("inputs")
        if record["origin"] != origin or earlier == {}:
            return bool(record["origin"] == origin)
        try:
            export = Request.unpack(record).make(self.store, self.results.photos)
        except InputError:
            return _digests(self.store, earlier or ()).items() <= (earlier or {}).items()
        return [*_digests(self.store, export.inputs).values()] == [*(earlier or {}).values()]

    def _records(self) -> dict[str, dict[str, Any]]:
        """Return the exports to keep up to date. A finished one that the user deleted is not."""
        with self.store.lock:
            return {
                folder: record
                for folder, record in self.store["exports"].items()
                if record["is_renewed"]
                if record["origin"] is None or (self.store.out / folder).is_dir()
            }

    def origin(self, masks: Masks) -> str:
        """Return a digest of all that an export of these masks is made from."""
        photos, digest = self.results.photos, self.results.source.digest
        shown = [(photos[i].name, digest(i), version) for i, version in masks.versions.items()]
        return digest_of(shown, self.store["classes"])


def note_requests(store: Store, requests: Sequence[Request], resume: bool) -> None:
    """Record a run's exports as it begins, so that whatever finishes the run writes them."""
    for format in () if resume else list(store[_ASKED]):
        store.put(_ASKED, format, None)
    for request in requests:
        store.put(_ASKED, request.format, request.pack())


def remove_export(store: Store, folder: str) -> None:
    """Remove the export that is in a folder of OUT, if there is one."""
    if folder in store["exports"]:
        _remove_outdated(store, folder, {})
        store.put("exports", folder, None)


def _digests(store: Store, paths: Iterable[Path | str]) -> dict[str, str]:
    """Return the digest of each file that exists, by its absolute path."""
    found = {os.path.abspath(path): store.input_digest(path) for path in paths}
    return {path: digest for path, digest in found.items() if digest}


def _remove_outdated(store: Store, folder: str, wanted: dict[str, str]) -> None:
    """Remove an export's files, except those that were made from what is `wanted`."""
    table, good = f"files of {folder}", set()
    for key, (origin, *names) in list(store[table].items()):
        if origin == wanted.get(key) and all(map(store.content, names)):
            good.update(names)
        else:
            store.put(table, key, None)
    for name in set(store.files_in(folder)) - good:
        store.remove(name)


def _matte(photo: np.ndarray, mask: np.ndarray) -> np.ndarray:
    from maskwright.edges.matting import soft_cutout

    return soft_cutout(photo, mask)
