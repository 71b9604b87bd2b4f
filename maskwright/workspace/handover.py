"""The work of `maskwright export`: masks from an OUT, or from any files, into an OUT's exports."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from maskwright.errors import InputError
from maskwright.files.output import STATE, check_out
from maskwright.files.photos import PhotoSet, find_photos
from maskwright.files.reader import MarkReader
from maskwright.objects import Category, Progress
from maskwright.workspace import legacy
from maskwright.workspace.batch import check_finished, kept_files
from maskwright.workspace.exports import (
    Exports,
    Masks,
    Request,
    exported_classes,
    present_masks,
    write_export,
)
from maskwright.workspace.results import MASKS, Results
from maskwright.workspace.source import FRAMES, Source, open_clips, video_digests
from maskwright.workspace.store import Store, digest_of, file_digest


@dataclass
class Exported:
    """How many photos were exported, which failed, and which masks matched no photo."""

    count: int = 0
    failed: dict[str, str] = field(default_factory=dict)
    strays: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def export_masks(
    source: Path,
    masks: Path,
    out: Path,
    requests: Sequence[Request],
    background: str | None,
    overwrite: bool,
    progress: Progress,
) -> Exported:
    """Write each request's files into `out`."""
    if not (out / STATE).is_dir():
        check_out(out, overwrite)
    with Store.writing(out) as store:
        legacy.adopt_files(store)
        home = _home_of(masks, store)
        photos = _photos_of(source, masks, out, home)
        done = Exported(failed=dict(photos.failed))
        inputs: list[Path] = []
        if results := _own_results(home, photos) if home else None:
            found, classes = present_masks(results), exported_classes(results)
        else:
            found, classes, inputs = _read_files(photos, masks, background, done)
        for index, photo in enumerate(photos):
            if index not in found:
                done.failed.setdefault(photo.name, _why_missing(index, photos, masks, results))
        if not found:
            raise InputError(done.failed[photos[0].name])
        for request in requests:
            export = request.make(store, photos)
            export.check_classes(classes)
            check_out(out / export.folder, overwrite)  # a new format may join an earlier run's
            names = (f"{export.folder}/{name}" for i in found for name in export.names(i))
            store.protect(names, [*inputs, *export.inputs, *(photo.path for photo in photos)])
        store.commit()
        origin = Exports(results).origin(found) if results and home is store else None
        pictures = results.source if results and home is store else Source(store, photos)
        for request in requests:
            advice, failed = write_export(pictures, request, found, classes, progress, origin)
            done.remarks.append(advice)
            done.failed |= failed
        done.count = sum(photo.name not in done.failed for photo in photos)
        if not done.count:
            raise InputError(done.failed[photos[next(iter(found))].name])
        done.remarks += kept_files(store)
        return done


def _home_of(masks: Path, store: Store) -> Store | None:
    """Return the OUT whose masks these are, if they are an OUT's."""
    folder = masks.resolve().parent if masks.resolve().name == MASKS else masks
    if not ((folder / STATE).is_dir() and (folder / MASKS).is_dir()):
        return None
    home = store if folder.samefile(store.out) else Store.reading(folder)
    check_finished(home, legacy.is_mixed(home))
    return home


def _photos_of(source: Path, masks: Path, out: Path, home: Store | None) -> PhotoSet:
    if not (clips := open_clips(source, [masks, out], None, None)):
        return find_photos(source, exclude=[masks, out])
    if not home or home["run"].get("frames", {}).get("videos") != video_digests(home, clips):
        raise InputError(
            f"{source}: {masks} is not an OUT of this video; give the frames, such as OUT/frames"
        )
    return find_photos(home.out / FRAMES)


def _own_results(home: Store, photos: PhotoSet) -> Results | None:
    """Return OUT's records, unless these are other copies of its photos, such as larger ones."""
    results = Results(Source(home, photos), lambda _: "")
    is_same_folder = home["run"].get("photos") == str(photos.root.resolve())
    is_known = any(photo.name in home[results.records] for photo in photos)
    return (
        results
        if is_known and (is_same_folder or any(map(results.record, results.indices)))
        else None
    )


def _read_files(
    photos: PhotoSet, masks: Path, background: str | None, done: Exported
) -> tuple[Masks, list[Category], list[Path]]:
    """Read every mask once, so that all classes are known and numbered before any is written."""
    reader = MarkReader(background=background)
    readings, versions, digest = reader.open(photos, [masks]), {}, cache(file_digest)
    for index in readings:
        try:
            readings[index]
        except InputError as error:
            done.failed[photos[index].name] = str(error)
        else:
            versions[index] = digest_of(list(map(digest, readings.files(index))), background)
    done.strays = readings.strays
    found = Masks(versions, lambda index: readings[index].objects)
    return found, list(reader.categories.values()), readings.paths


def _why_missing(index: int, photos: PhotoSet, masks: Path, results: Results | None) -> str:
    photo = photos[index]
    if results and (reason := results.failure(index)):
        return reason
    if results and results.content(index):
        return (
            f"{photo.path}: it has changed since its mask was made; run that command with --resume"
        )
    remedy = "run that folder's command with --resume" if results else f"add {photo.stem}.png"
    return f"{photo.path}: it has no mask in {masks}; {remedy}"
