"""COCO files as marks: a data set, or the results of a model on one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from maskwright.arrays import check_pixels
from maskwright.errors import InputError
from maskwright.files.annotations.class_lists import is_background
from maskwright.files.annotations.polygons import fill_polygons
from maskwright.files.annotations.text import identifier, score_of, whole
from maskwright.files.coco_results import decode_mask
from maskwright.legend import Legend
from maskwright.objects import MAX_CLASS, Category, Object, Objects

_DAMAGE = AttributeError, KeyError, OverflowError, TypeError, ValueError


@dataclass
class CocoImage:
    """One photo's part of a COCO file."""

    file_name: str
    shape: tuple[int, int] | None
    annotations: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class CocoFile:
    """A COCO file's photos and classes, each by its id."""

    path: Path
    images: dict[int | str, CocoImage]
    classes: dict[int | str, Category]

    @classmethod
    def parse(cls, path: Path, document: Any, data_set: "CocoFile | None" = None) -> "CocoFile":
        """Index a document. A list of results takes its photos and classes from `data_set`."""
        try:
            by_image = defaultdict(list)
            for entry in document if isinstance(document, list) else document["annotations"]:
                by_image[identifier(entry["image_id"])].append(entry)
            if not isinstance(document, list):
                images = {identifier(one["id"]): _image(one) for one in document["images"]}
                if len(images) < len(document["images"]):
                    raise ValueError("two images have the same id")
                classes = {identifier(c["id"]): _class(c) for c in document.get("categories", [])}
            elif data_set:
                images = {id: CocoImage(i.file_name, i.shape) for id, i in data_set.images.items()}
                classes = data_set.classes
            else:  # COCO names each photo by its id, in 12 digits
                images, classes = {id: CocoImage(f"{id:0>12}.jpg", None) for id in by_image}, {}
        except _DAMAGE as error:
            raise InputError(f"{path}: not a COCO file ({_cause(error)}); save it again") from None
        for id, entries in by_image.items():
            if id not in images:
                raise InputError(f"{path}: no photo has the image id {id}; list it under images")
            images[id].annotations = entries
        return cls(path, images, classes)

    def declare(self, legend: Legend) -> None:
        """Enter the classes in `legend`, first those whose ids can serve as their numbers."""
        if len(self.classes) <= MAX_CLASS:  # of a longer list, only those that occur are entered
            classes = [one for one in self.classes.values() if not is_background(one.name)]
            for category in sorted(classes, key=lambda one: not 1 <= one.number <= MAX_CLASS):
                legend.declare(category)

    def read(
        self, image: CocoImage, shape: Sequence[int] | None, legend: Legend
    ) -> tuple[Objects, frozenset[int]]:
        """Return a photo's objects at the size that the file gives, and the ids of its crowds."""
        entries, items, crowds = image.annotations, [], set()
        try:
            forms = (entry.get("segmentation") for entry in entries)
            stated = next((_size(*f["size"]) for f in forms if isinstance(f, dict)), None)
            if not (size := image.shape or stated or shape):
                raise InputError("it has no width and height; add them")
            check_pixels(tuple(size), "its size")
            tracks = [identifier(entry.get("track_id")) for entry in entries]
            for id, entry in zip(distinct_ids(tracks), entries, strict=True):
                category = self.classes.get(identifier(entry["category_id"]))
                if category and is_background(category.name):
                    continue
                items.append(self._object(id, entry, size, legend))
                crowds |= {id} if identifier(entry.get("iscrowd")) in (1, "true") else set()
        except InputError as error:
            raise InputError(f"{self.path}: {image.file_name}: {error}") from None
        except _DAMAGE as error:
            raise InputError(
                f"{self.path}: {image.file_name}: an annotation is damaged ({_cause(error)}); "
                "save the file again"
            ) from None
        return Objects.of(size, items), frozenset(crowds)

    def _object(self, id: int, entry: dict[str, Any], shape: Any, legend: Legend) -> Object:
        key, form = identifier(entry["category_id"]), entry.get("segmentation")
        if self.classes and key not in self.classes:
            raise InputError(f"no category has the id {key}; list it under categories")
        if not form:
            raise InputError("an annotation has a box and no outline; give polygons or RLE")
        if isinstance(form, list):
            mask, box = fill_polygons(form if isinstance(form[0], list) else [form], shape)
        else:
            counts = form["counts"]
            counts = [whole(run) for run in counts] if isinstance(counts, list) else counts
            mask, box = decode_mask({"size": _size(*form["size"]), "counts": counts}, shape), None
        label = legend.declare(self.classes.get(key) or Category.numbered(whole(key)))
        return Object.from_mask(id, legend.category(label), mask, box, score_of(entry))


def distinct_ids(wishes: list[Any]) -> list[int]:
    """Return the ids that a file gave its objects if they are distinct, or else count from 1."""
    are_ids = all(isinstance(id, int) and 0 < id < 2**31 for id in wishes)
    return wishes if are_ids and len(set(wishes)) == len(wishes) else [*range(1, len(wishes) + 1)]


def _image(entry: dict[str, Any]) -> CocoImage:
    # LVIS gives each file's address in place of its name.
    name = (entry.get("file_name") or entry["coco_url"]).strip().replace("\\", "/")
    return CocoImage(name, _size(entry.get("height"), entry.get("width")))


def _size(height: Any, width: Any) -> tuple[int, int] | None:
    size = whole(height or 0), whole(width or 0)
    return size if min(size) > 0 else None


def _class(entry: dict[str, Any]) -> Category:
    id, colour = identifier(entry["id"]), entry.get("color")
    is_rgb = isinstance(colour, list) and len(colour) == 3 and set(colour) <= set(range(256))
    rgb = (int(colour[0]), int(colour[1]), int(colour[2])) if colour and is_rgb else None
    name = f"object {id}" if entry.get("name") in (None, "") else str(entry["name"])
    return Category(id if isinstance(id, int) else -1, name, rgb)


def _cause(error: Exception) -> str:
    return f"it lacks {error}" if isinstance(error, KeyError) else str(error)
