"""The two jobs of `maskwright refine`: a file per photo, and a COCO file."""

import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from maskwright.arrays import (
    MAX_LABELS,
    UNSCORED,
    Legend,
    fit_labels,
)
from maskwright.cli.console import say
from maskwright.cli.job import Job
from maskwright.cli.processes import rank
from maskwright.errors import InputError
from maskwright.files.coco_results import (
    Entry,
    area_and_box,
    decode_mask,
    encode_rle,
    entries_of,
    read_image_names,
)
from maskwright.files.images import read_opaque, to_stored
from maskwright.files.masks import encode_mask, encode_png, label_colour
from maskwright.files.output import protect_inputs, read_json
from maskwright.files.pairing import NameIndex, pair_folder
from maskwright.files.photos import PhotoSet
from maskwright.files.reader import MarkReader, MaskSet
from maskwright.files.scores import encode_array, read_array
from maskwright.files.sources import list_sources
from maskwright.pipelines.refine import Refiner, labels_of, winners
from maskwright.report.pictures import outlined
from maskwright.scores import as_scores
from maskwright.workspace.results import Outcome

Start = Callable[..., Job]
SHOWN_SCORE = 0.5  # the report draws the detections from this score up, or else the best one


def read_coco(path: Path) -> Any:
    """Return a COCO file's list of results or its data set, and `None` for any other mask."""
    if not path.exists():
        raise InputError(f"{path}: no such folder or file; check the path")
    if path.suffix.lower() != ".json" or path.is_dir():
        return None
    document = read_json(path)
    return None if isinstance(document, dict) and "shapes" in document else document


def refine_files(
    start: Start,
    refiner: Refiner,
    photos: PhotoSet,
    out: Path,
    source: Path,
    background: str | None,
) -> None:
    """Write OUT/masks/<stem>.png for each prediction, and OUT/scores/<stem>.npy for an array."""
    arrays, masks, strays = _open_predictions(photos, source, background)
    names = {index: f"scores/{photos[index].stem}.npy" for index in arrays}
    inputs = [*arrays.values(), *masks.paths]
    protect_inputs([out / name for name in names.values()], inputs)
    # Reading all masks first gives a colour one label, whichever process or run meets it.
    legend, are_binary = masks.reader.legend, True
    for index in masks:
        with suppress(InputError):
            reading = masks[index]
            are_binary &= reading.is_binary or reading.unscored is None
    are_binary &= legend.used <= {1}

    def work(index: int, photo: np.ndarray) -> Callable[[], Outcome]:
        binary = are_binary
        details: dict[str, Any] = {}
        opaque = read_opaque(photos[index].path)
        if index in arrays:
            before, after, refined, binary = _refine_array(refiner, photo, arrays[index], opaque)
            details["extra"] = {names[index]: encode_array(refined)}
        elif (reading := masks[index]).names_instances:
            objects = refiner.objects(photo, reading.objects, reading.crowds).inside(opaque)
            before, after = reading.objects.class_map(), objects.class_map()
            details = {"objects": objects, "palette": [*map(legend.category, sorted(legend.used))]}
        else:
            before = reading.objects.class_map() if binary else reading.labels
            after = refiner.labels(photo, before, opaque)
        colours = None if binary else legend if len(legend.used) > 1 else _many_colours()
        return lambda: Outcome(
            encode_mask(after) if binary else _encode_labels(after, legend),
            _before_and_after(photo, before, after, colours),
            {"changed": _changed(before, after), "empty": not after.any()},
            **details,
        )

    only = sorted({*arrays, *masks})
    notes = _warn(
        (len(photos) - len(only), "Photos with no prediction"),
        (len(strays), f"Predictions with no photo, such as {strays[0] if strays else ''}"),
    )
    with start(inputs=inputs, only=only, notes=notes, legend=legend) as job:
        job.map(work)


def _open_predictions(
    photos: PhotoSet, source: Path, background: str | None
) -> tuple[dict[int, Path], MaskSet, list[str]]:
    """Return the photos' `.npy` files, their other masks, and the names that match no photo."""
    reader, is_array = MarkReader(background=background), source.suffix.lower() == ".npy"
    arrays, lost = (
        pair_folder(photos, source, {".npy"}) if is_array or source.is_dir() else ({}, [])
    )
    if is_array and not arrays:
        raise InputError(f"{source}: not named after a photo; name it as in {photos[0].stem}.npy")
    has_others = not arrays or (source.is_dir() and list_sources(source))
    masks = reader.open(photos, [source] if has_others else [])
    if twice := sorted(arrays.keys() & set(masks)):
        raise InputError(
            f"{arrays[twice[0]]}: {masks.files(twice[0])[0]} also belongs to "
            f"{photos[twice[0]].name}; keep one of the two"
        )
    return arrays, masks, [path.name for path in (*lost, *map(Path, masks.strays))]


def _refine_array(
    refiner: Refiner, photo: np.ndarray, file: Path, opaque: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Return the labels before and after, the refined array, and whether it has one object."""
    stored, name = read_array(file), str(file)
    if stored.dtype.kind != "f" and stored.ndim in (2, 3):
        refined = refiner.array(photo, stored, name, opaque)
        before, after = (_as_one_map(array, photo.shape, name) for array in (stored, refined))
        return before, after, refined, stored.dtype == bool and stored.ndim == 2
    scores = as_scores(stored, photo.shape, name)
    before = winners(scores, name)
    refined = refiner.scores(photo, scores, opaque)
    return before, winners(refined), refined.reshape(stored.shape), len(scores) <= 2


def _as_one_map(array: np.ndarray, shape: tuple[int, ...], name: str) -> np.ndarray:
    """Return a mask's labels, or number instances (N, H, W) from 1, with the first on top."""
    if array.ndim == 2 or len(array) == 1 or array.shape[1:] != shape[:2]:
        plane = array[0] if array.ndim == 3 and len(array) == 1 else array
        return fit_labels(labels_of(plane, name)[0], shape, name)
    masks = array != 0
    return ((1 + masks.argmax(axis=0) % MAX_LABELS) * masks.any(axis=0)).astype(np.uint8)


def refine_results(
    start: Start,
    refiner: Refiner,
    photos: PhotoSet,
    out: Path,
    source: Path,
    document: Any,
    annotations: Path | None,
    min_score: float | None,
) -> None:
    """Write the same COCO entries in the same order, with new segmentations.

    Results go to OUT/results.json. A data set goes to OUT/annotations.json, with new areas and
    boxes, since there those describe the mask.
    """
    entries, is_data_set = entries_of(document, source), isinstance(document, dict)
    file = "annotations.json" if is_data_set else "results.json"
    annotations = source if is_data_set else annotations
    inputs = list(dict.fromkeys(filter(None, [source, annotations])))
    protect_inputs([out / file], inputs)
    numbers, lost = _entries_by_photo(entries, photos, source, annotations)

    def work(index: int, photo: np.ndarray) -> Outcome:
        wanted = [n for n in numbers[index] if min_score is None or _score(entries[n]) >= min_score]
        wanted = [number for number in wanted if entries[number].get("iscrowd") != 1]
        wanted.sort(key=lambda number: _score(entries[number]))
        opaque = read_opaque(photos[index].path)
        if _ignores_exif(entries[numbers[index][0]], photo.shape):
            turn = photos[index].orientation
            photo = np.ascontiguousarray(to_stored(photo, turn))
            opaque = None if opaque is None else to_stored(opaque, turn)
        drawn, refined, moved, total = np.zeros((2, *photo.shape[:2]), np.uint8), [], 0, 0
        for place, number in enumerate(wanted):
            try:
                before = decode_mask(entries[number]["segmentation"], photo.shape)
            except InputError as error:
                raise InputError(f"{source}: entry {number}: {error}") from None
            after = refiner.labels(photo, before.view(np.uint8), opaque) > 0
            fields = {"segmentation": encode_rle(after)}
            refined.append((number, fields | area_and_box(after) if is_data_set else fields))
            moved += int(np.count_nonzero(before ^ after))
            total += int(np.count_nonzero(before | after))
            if _score(entries[number]) >= SHOWN_SCORE or number == wanted[-1]:
                drawn[0][before] = drawn[1][after] = 1 + (len(wanted) - 1 - place) % MAX_LABELS
        facts = {"changed": round(moved / max(total, 1), 4), "objects": len(wanted)}
        return Outcome(
            None, _before_and_after(photo, drawn[0], drawn[1], _many_colours()), facts, refined
        )

    notes = _warn((lost, "Detections whose photo is not among the photos, and so not refined"))
    with start(inputs=inputs, only=sorted(numbers), notes=notes) as job:
        job.map(work)
        if (payloads := job.finish()) is not None:
            for refined in payloads.values():
                for number, fields in refined:
                    entries[number].update(fields)
            job.write(file, json.dumps(document) + "\n")


def _entries_by_photo(
    entries: list[Entry], photos: PhotoSet, source: Path, annotations: Path | None
) -> tuple[dict[int, list[int]], int]:
    """Return the numbers of each photo's entries with a mask, and how many have no photo."""
    index = NameIndex(photo.name for photo in photos)
    if annotations:
        names = read_image_names(annotations)
    else:  # COCO names each file by its id, in 12 digits; other numbers need not be ids
        stems = {photo.path.stem: photo.name for photo in photos}
        names = {str(int(s)): name for s, name in stems.items() if len(s) == 12 and s.isdecimal()}
    by_image: dict[str, list[int]] = defaultdict(list)
    for number, entry in enumerate(entries):
        if entry.get("segmentation"):
            by_image[str(entry["image_id"])].append(number)
    numbers: dict[int, list[int]] = defaultdict(list)
    for image, own in by_image.items():
        if image not in names:
            if not annotations and not names.keys().isdisjoint(by_image):
                continue  # the folder holds some of COCO's photos, and not this one
            raise InputError(
                f"{annotations or source}: no photo has the image id {image}; "
                "give the --annotations FILE that these results were made for"
            )
        found = index.find(f"{names[image]}.png", loose=True)
        if len(found) > 1:
            first, second = (photos[i].name for i in found[:2])
            raise InputError(f"{names[image]}: it fits both {first} and {second}; give one folder")
        for photo in found:
            numbers[photo] += own
    if by_image and not numbers:
        raise InputError(
            f"{photos.root}: it holds no photo of {source.name}, such as "
            f"{names[next(iter(by_image))]}; give the folder that the model read"
        )
    return dict(numbers), sum(map(len, by_image.values())) - sum(map(len, numbers.values()))


def _ignores_exif(entry: Entry, shape: tuple[int, ...]) -> bool:
    """Tell whether a mask was made for the photo lying on its side."""
    size = isinstance(entry["segmentation"], dict) and entry["segmentation"].get("size")
    return bool(size != list(shape[:2]) and size == list(shape[1::-1]))


def _score(entry: Entry) -> float:
    score = entry.get("score")
    return score if isinstance(score, int | float) else 1.0


def _changed(before: np.ndarray, after: np.ndarray) -> float:
    """Return the share of the objects' pixels, old or new, whose label changed."""
    objects = int(np.count_nonzero((before | after) * (before != UNSCORED)))
    return round(int(np.count_nonzero(before != after)) / max(objects, 1), 4)


def _encode_labels(labels: np.ndarray, legend: Legend) -> bytes:
    """Keep the class numbers, even where a single class appears."""
    return encode_png(labels, [label_colour(label, legend) for label in range(256)])


def _many_colours() -> Legend:
    return Legend(used={1, 2})


def _before_and_after(
    photo: np.ndarray, before: np.ndarray, after: np.ndarray, legend: Legend | None
) -> dict[str, bytes]:
    return {"before": outlined(photo, before, legend), "after": outlined(photo, after, legend)}


def _warn(*counted: tuple[int, str]) -> list[str]:
    """Say on stderr, and return for the report, each kind of input that was left out."""
    notes = [f"{what}: {count}." for count, what in counted if count]
    for note in notes if rank() == 0 else ():
        say(note)
    return notes
