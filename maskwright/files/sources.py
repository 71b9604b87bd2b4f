"""Listing the marks in a file or folder, of any format, without decoding them."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from maskwright.errors import InputError
from maskwright.files.annotations import class_lists
from maskwright.files.annotations.coco import CocoFile, CocoImage
from maskwright.files.annotations.yolo import is_yolo
from maskwright.files.images import IMAGE_SUFFIXES
from maskwright.files.output import read_json
from maskwright.files.pairing import MASK_SUFFIXES, pair_names, results_in
from maskwright.files.photos import (
    LOCKED,
    fold,
    list_files,
    masks_among,
    natural_key,
    without_mask_tag,
    without_suffix,
)

_YAML = (".yaml", ".yml")
_UNREAD = {
    ".xcf": "export the mask's layer as PNG",
    ".xml": "export the annotations as COCO, YOLO or masks",
    ".zip": "unpack it, and give the folder",
}


@dataclass(frozen=True)
class Source:
    """What one file says about one photo.

    Attributes:
        name: The name by which it is paired, such as "cam1/a.png".
        classes_at: The data file that names its classes, or the folder up to which to look for one.
        coco: The COCO file and the photo's part of it.
        instances: A picture that numbers the instances, as VOC's SegmentationObject does.
    """

    path: Path
    name: str
    classes_at: Path | None = None
    coco: tuple[CocoFile, CocoImage] | None = None
    instances: Path | None = None

    @property
    def is_yolo(self) -> bool:
        return self.path.suffix.lower() == ".txt"

    @property
    def is_picture(self) -> bool:
        return self.path.suffix.lower() not in (".txt", ".json")

    @property
    def title(self) -> str:
        """The name to show to the user."""
        return self.coco[1].file_name if self.coco else self.name


def list_sources(path: Path, data_set: CocoFile | None = None) -> list[Source]:
    """List one file's marks, or a folder's. `data_set` names the photos of COCO results."""
    if not path.exists():
        raise InputError(f"{path}: no such folder or file; check the path")
    if path.is_dir():
        return _in_folder(results_in(path))
    if remedy := _UNREAD.get(path.suffix.lower()):
        raise InputError(f"{path}: marks are not read from {path.suffix} files; {remedy}")
    if path.suffix.lower() in _YAML:
        return _yolo_labels(path.parent, path)
    if path.suffix.lower() == ".json":
        document = read_json(path)
        if not isinstance(document, dict) or ("images" in document and "shapes" not in document):
            return _in_coco(CocoFile.parse(path, document, data_set))
    return [Source(path, path.name)]


def pair_with_truth(
    predictions: Path, truth: Path
) -> tuple[dict[str, tuple[list[Source], list[Source]]], list[str], list[str]]:
    """Return {name: (predictions, truth)}, the predictions with no truth, and the reverse."""
    true = _by_photo(list_sources(truth))
    data_set = next((one[0].coco[0] for one in true.values() if one[0].coco), None)
    ours = _by_photo(list_sources(predictions, data_set))
    is_lone, is_true_lone = (
        path.is_file() and len(side) == 1 for path, side in ((predictions, ours), (truth, true))
    )
    matches = dict(zip(ours, true, strict=True)) if is_lone and is_true_lone else {}
    matches = matches or pair_names(list(ours), list(true))
    if not matches and not all(one[0].is_picture for one in ours.values()):
        matches = pair_names(list(ours), list(true), loose=True)  # as for train/a.txt
    if not matches:
        is_by_id = not data_set and any(one[0].coco for one in ours.values())
        remedy = "give the COCO file that lists its photos" if is_by_id else "name them alike"
        raise InputError(f"{predictions}: no file has a namesake in {truth}; {remedy}")
    paired = set(matches.values())
    return (
        {ours[name][0].title: (ours[name], true[other]) for name, other in matches.items()},
        [one[0].title for name, one in ours.items() if name not in matches and not is_true_lone],
        [one[0].title for name, one in true.items() if name not in paired and not is_lone],
    )


def _by_photo(sources: list[Source]) -> dict[str, list[Source]]:
    """Group the files of one photo, such as a.json and a_mask.png, under the first one's name."""
    groups: dict[str, list[Source]] = {}
    for source in sorted(sources, key=lambda one: natural_key(one.name)):
        stem = without_suffix(source.name)
        is_tagged = without_mask_tag(stem) != fold(stem)
        groups.setdefault(stem[: -len("_mask")] if is_tagged else stem, []).append(source)
    return {group[0].name: group for group in groups.values()}


def _in_coco(file: CocoFile) -> list[Source]:
    images = file.images.values()
    return [Source(file.path, f"{i.file_name}.png", coco=(file, i)) for i in images]


def _yolo_labels(root: Path, classes_at: Path) -> list[Source]:
    folder = root / "labels" if (root / "labels").is_dir() else root
    names = list_files(folder, {".txt"})[0]
    return [Source(folder / name, name, classes_at) for name in names if is_yolo(folder / name)]


def _in_folder(folder: Path) -> list[Source]:
    if class_lists.data_file_in(folder) and (labels := _yolo_labels(folder, folder)):
        return labels
    if (classes := folder / "SegmentationClass").is_dir():
        names = list_files(classes, IMAGE_SUFFIXES)[0]
        twins = [folder / "SegmentationObject" / name for name in names]
        return [
            Source(classes / name, name, folder, instances=twin if twin.is_file() else None)
            for name, twin in zip(names, twins, strict=True)
        ]
    names, skipped = list_files(folder, MASK_SUFFIXES | {".txt"})
    if locked := [name for name, reason in skipped.items() if reason == LOCKED]:
        raise InputError(f"{folder / locked[0]}: {LOCKED}; allow it, or move it away")
    sources, photos, others = [], set(), []
    for name in names:
        source = Source(folder / name, name, folder)
        if source.is_yolo and is_yolo(source.path):
            sources.append(source)
            photos.add(fold(without_suffix(name)))
        elif source.path.suffix.lower() == ".json":
            found, shown = _in_json(source)
            sources += found
            photos |= shown
            others += [] if found else [source]
    pictures = [name for name in names if PurePosixPath(name).suffix.lower() in IMAGE_SUFFIXES]
    sources += [Source(folder / name, name, folder) for name in _without_photos(pictures, photos)]
    return sources or others


def _in_json(source: Source) -> tuple[list[Source], set[str]]:
    """Return the marks in a folder's JSON file, and the names of the photos that it describes."""
    try:
        document = read_json(source.path)
    except InputError:
        return [source], set()  # It is reported if it is named after a photo.
    if isinstance(document, dict) and "shapes" in document:
        stem = fold(without_suffix(source.name))
        shown = PurePosixPath(str(document.get("imagePath")).replace("\\", "/")).suffix
        return [source], {stem + suffix for suffix in (".jpg", ".jpeg", fold(shown))}
    with suppress(KeyError, TypeError):
        if isinstance(document["images"], list) and isinstance(document["annotations"], list):
            found = _in_coco(CocoFile.parse(source.path, document))
            return found, {fold(PurePosixPath(one.title).name) for one in found}
    return [], set()


def _without_photos(pictures: list[str], described: set[str]) -> list[str]:
    """Leave out the photos that lie among their marks: those that an annotation or mask is of."""
    masks = masks_among(pictures)
    owners = {fold(without_suffix(name)) for name in masks}

    def is_photo(name: str) -> bool:
        whole, stem = fold(name), fold(without_suffix(name))
        if not described.isdisjoint({whole, stem, PurePosixPath(whole).name}):
            return True
        tags = (
            f"{start}{tag}" for start in (whole, stem) for tag in ("", "_mask", ".mask", "-mask")
        )
        return name not in masks and not whole.endswith(".png") and not owners.isdisjoint(tags)

    return [name for name in pictures if not is_photo(name)]
