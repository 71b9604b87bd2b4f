"""The two jobs of `maskwright refine`: a file per photo, and a COCO results file."""

import codecs
import json
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from maskwright.arrays import (
    MAX_LABELS,
    UNSCORED,
    Legend,
    fill_unscored,
    fit_labels,
)
from maskwright.cli.console import say
from maskwright.cli.job import Job
from maskwright.cli.processes import rank
from maskwright.errors import InputError
from maskwright.files.coco_results import (
    Entry,
    decode_mask,
    encode_rle,
    read_image_names,
    read_results,
)
from maskwright.files.images import open_image, to_stored
from maskwright.files.masks import encode_mask, encode_png, label_colour, read_mask
from maskwright.files.output import protect_inputs
from maskwright.files.pairing import MASK_SUFFIXES, NameIndex, pair_folder
from maskwright.files.photos import PhotoSet
from maskwright.files.scores import encode_array, read_array
from maskwright.pipelines.refine import Refiner, labels_of, winners
from maskwright.report.pictures import outlined
from maskwright.scores import as_scores
from maskwright.workspace.results import Outcome

Start = Callable[..., Job]
SHOWN_SCORE = 0.5  # the report draws the detections from this score up, or else the best one


def is_coco_results(path: Path) -> bool:
    """Tell a results file from a labelme mask, which is JSON too but starts with a brace."""
    if not path.exists():
        raise InputError(f"{path}: no such folder or file; check the path")
    if path.suffix.lower() != ".json" or path.is_dir():
        return False
    content = path.read_bytes()
    is_object = content.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{")
    return not (is_object and b'"shapes"' in content)


def refine_files(start: Start, refiner: Refiner, photos: PhotoSet, out: Path, source: Path) -> None:
    """Write OUT/masks/<stem>.png for each prediction, and OUT/scores/<stem>.npy for an array."""
    files, strays = pair_folder(photos, source, MASK_SUFFIXES | {".npy"})
    if not files:
        raise InputError(
            f"{source}: no prediction is named after a photo in {photos.root}; "
            f"name each as in {photos[0].stem}.png or {photos[0].stem}.npy"
        )
    arrays = {
        index: out / "scores" / f"{photos[index].stem}.npy"
        for index, file in files.items()
        if file.suffix.lower() == ".npy"
    }
    protect_inputs(arrays.values(), files.values())
    # Reading all masks first gives a colour one label, whichever process or run meets it.
    legend, has_unscored = Legend(), False
    for index in sorted(files.keys() - arrays.keys()):
        with suppress(InputError):
            if read_mask(files[index], None, legend).max() == UNSCORED:
                with open_image(files[index]) as image:  # class 1, and no trimap's white
                    has_unscored |= bool((np.asarray(image) == 1).any())
    are_binary = legend.used <= {1} and not has_unscored

    def work(index: int, photo: np.ndarray) -> Callable[[], Outcome]:
        extra = {}
        if index in arrays:
            before, after, refined, binary = _refine_array(refiner, photo, files[index])
            extra[arrays[index].relative_to(out).as_posix()] = encode_array(refined)
        else:
            before, binary = read_mask(files[index], photo.shape, legend), are_binary
            before = fill_unscored(before) if binary else before
            after = refiner.labels(photo, before)
        colours = None if binary else legend if len(legend.used) > 1 else _many_colours()
        return lambda: Outcome(
            encode_mask(after) if binary else _encode_labels(after, legend),
            _before_and_after(photo, before, after, colours),
            {"changed": _changed(before, after), "empty": not after.any()},
            extra=extra,
        )

    notes = _warn(
        (len(photos) - len(files), "Photos with no prediction"),
        (len(strays), f"Predictions with no photo, such as {strays[0].name if strays else ''}"),
    )
    with start(inputs=files.values(), only=files, notes=notes, legend=legend) as job:
        job.map(work)


def _refine_array(
    refiner: Refiner, photo: np.ndarray, file: Path
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Return the labels before and after, the refined array, and whether it has one object."""
    stored, name = read_array(file), str(file)
    if stored.dtype.kind != "f" and stored.ndim in (2, 3):
        refined = refiner.array(photo, stored, name)
        before, after = (_as_one_map(array, photo.shape, name) for array in (stored, refined))
        return before, after, refined, stored.dtype == bool and stored.ndim == 2
    scores = as_scores(stored, photo.shape, name)
    before = winners(scores, name)
    refined = refiner.scores(photo, scores)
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
    annotations: Path | None,
    min_score: float | None,
) -> None:
    """Write OUT/results.json: the same entries in the same order, with new segmentations."""
    entries = read_results(source)
    inputs = [source, *filter(None, [annotations])]
    protect_inputs([out / "results.json"], inputs)
    numbers, lost = _entries_by_photo(entries, photos, source, annotations)

    def work(index: int, photo: np.ndarray) -> Outcome:
        wanted = [n for n in numbers[index] if min_score is None or _score(entries[n]) >= min_score]
        wanted.sort(key=lambda number: _score(entries[number]))
        photo = _as_the_model_saw(photo, photos[index].orientation, entries[numbers[index][0]])
        drawn, refined, moved, total = np.zeros((2, *photo.shape[:2]), np.uint8), [], 0, 0
        for place, number in enumerate(wanted):
            try:
                before = decode_mask(entries[number]["segmentation"], photo.shape)
            except InputError as error:
                raise InputError(f"{source}: entry {number}: {error}") from None
            after = refiner.labels(photo, before.view(np.uint8)) > 0
            refined.append((number, encode_rle(after)))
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
                for number, segmentation in refined:
                    entries[number]["segmentation"] = segmentation
            job.write("results.json", json.dumps(entries) + "\n")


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


def _as_the_model_saw(photo: np.ndarray, orientation: int, entry: Entry) -> np.ndarray:
    """Turn a photo back on its side if its masks show that the model ignored EXIF."""
    size = isinstance(entry["segmentation"], dict) and entry["segmentation"].get("size")
    if size != list(photo.shape[:2]) and size == list(photo.shape[1::-1]):
        return np.ascontiguousarray(to_stored(photo, orientation))
    return photo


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
