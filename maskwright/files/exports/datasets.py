"""Data sets for training and annotation tools. They are upright, and keep the classes' numbers."""

import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml
from PIL import Image

from maskwright.arrays import UNSCORED
from maskwright.files.coco_results import encode_rle
from maskwright.files.exports.base import Export, Files
from maskwright.files.exports.polygons import editable_polygons, exact_polygons, joined
from maskwright.files.images import HEIF_SUFFIXES, open_image, read_photo, read_samples
from maskwright.files.masks import encode_png, label_colour
from maskwright.files.output import quoted
from maskwright.files.photos import Photo
from maskwright.objects import MAX_CLASS, Box, Category, Object, Objects

VALIDATE_EVERY = 5
_COCO_FILE = "annotations.json"
_LOSSY = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", *HEIF_SUFFIXES}


class Coco(Export):
    """One file with an annotation for each object, as RLE or as polygons."""

    def set_files(self, results: Mapping[int, Objects], classes: Sequence[Category]) -> Files:
        categories = {category.number: category for category in self._classes(classes)}
        images, annotations = [], []
        for index in sorted(results):
            name, (height, width) = self.photos[index].name, self.photos[index].shape
            images.append({"id": index + 1, "file_name": name, "width": width, "height": height})
            for item in self._objects(index, results[index]):
                category = categories.setdefault(item.category.number, item.category)
                place = {"image_id": index + 1, "category_id": _coco_id(category)}
                annotations.append(place | self._annotation(item, (height, width)))
        document = {
            "info": {"description": "Masks exported by Maskwright"},
            "licenses": [],
            "images": images,
            "annotations": [{"id": id, **entry} for id, entry in enumerate(annotations, 1)],
            "categories": [
                {"id": _coco_id(c), "name": c.name} | ({"color": c.colour} if c.colour else {})
                for c in categories.values()
            ],
        }
        return {_COCO_FILE: json.dumps(document).encode()}

    def advice(self, folder: Path) -> str:
        return f"Load {folder / _COCO_FILE} with pycocotools.coco.COCO"

    def _annotation(self, item: Object, shape: tuple[int, int]) -> dict[str, Any]:
        segmentation: Any
        if self.options.polygons:
            segmentation = [_corners(points).ravel().tolist() for points in exact_polygons(item)]
        else:
            segmentation = encode_rle(item.mask_in(Box.whole(shape)))
        return {
            "segmentation": segmentation,
            "area": item.area,
            "bbox": [*item.box[:2], *item.box.shape[::-1]],
            "iscrowd": 0,
            "score": round(float(item.score), 4),
            "track_id": int(item.id),
        }


class Yolo(Export):
    """Ultralytics' layout, with one polygon for each object. It counts classes from 0."""

    def names(self, index: int) -> list[str]:
        photo, part = self.photos[index], _part(index, len(self.photos))
        return [f"images/{part}/{_copy_name(photo)}", f"labels/{part}/{photo.stem}.txt"]

    def photo_files(self, index: int, objects: Objects, classes: Sequence[Category]) -> Files:
        (picture, labels), lines = self.names(index), []
        for item in self._objects(index, objects):
            shares = joined(exact_polygons(item)) / objects.shape[::-1]
            numbers = " ".join(f"{share:.6f}" for share in shares.ravel())
            lines.append(f"{item.category.number - 1} {numbers}")
        return {picture: _upright_copy(self.photos[index], picture), labels: _text(lines)}

    def set_files(self, results: Mapping[int, Objects], classes: Sequence[Category]) -> Files:
        parts = sorted({_part(index, len(self.photos)) for index in results}) or ["train"]
        names = dict(enumerate(_names_by_number(self._classes(classes))))
        data = {"train": f"images/{parts[0]}", "val": f"images/{parts[-1]}", "names": names}
        return {"data.yaml": yaml.safe_dump(data, sort_keys=False, allow_unicode=True).encode()}

    def advice(self, folder: Path) -> str:
        return f"YOLO: train a segmentation model with data={quoted(folder / 'data.yaml')}"


class Labelme(Export):
    """A file beside a copy of each photo. The pieces of one object share a group."""

    def names(self, index: int) -> list[str]:
        return [_copy_name(self.photos[index]), f"{self.photos[index].stem}.json"]

    def photo_files(self, index: int, objects: Objects, classes: Sequence[Category]) -> Files:
        picture, name = self.names(index)
        shapes = [
            {
                "label": item.category.name,
                "points": points.astype(float).tolist(),
                "group_id": int(item.id),
                "description": "",
                "shape_type": "polygon",
                "flags": {},
                "class_number": item.category.number,
                "score": round(float(item.score), 4),
            }
            for item in self._objects(index, objects)
            for points in editable_polygons(item)
        ]
        document: dict[str, Any] = {
            "version": "5.0.1",
            "flags": {},
            "shapes": shapes,
            "imagePath": PurePosixPath(picture).name,
            "imageData": None,
            "imageHeight": objects.shape[0],
            "imageWidth": objects.shape[1],
        }
        data = json.dumps(document).encode()
        return {picture: _upright_copy(self.photos[index], picture), name: data}

    def set_files(self, results: Mapping[int, Objects], classes: Sequence[Category]) -> Files:
        return _class_names(self._classes(classes))

    def advice(self, folder: Path) -> str:
        return f"Correct the outlines with: labelme {quoted(folder)}"


class Voc(Export):
    """PASCAL VOC's layout: maps of classes and of instances, boxes, and lists of names."""

    def names(self, index: int) -> list[str]:
        stem = self.photos[index].stem
        maps = [f"Segmentation{kind}/{stem}.png" for kind in ("Class", "Object")]
        return [f"JPEGImages/{stem}.jpg", *maps, f"Annotations/{stem}.xml"]

    def photo_files(self, index: int, objects: Objects, classes: Sequence[Category]) -> Files:
        picture, class_map, object_map, boxes = self.names(index)
        objects = self._objects(index, objects)
        palette = [label_colour(number) for number in range(256)]
        colours = {category.number: category.colour for category in self._classes(classes)}
        places = np.zeros(objects.shape, np.uint8)
        for place, item in enumerate(objects, 1):  # the k-th object of the XML file has value k
            item.box.of(places)[item.mask] = place if place <= MAX_CLASS else UNSCORED
        class_palette = [colours.get(number) or usual for number, usual in enumerate(palette)]
        return {
            picture: _upright_copy(self.photos[index], picture),
            class_map: encode_png(objects.class_map(), class_palette),
            object_map: encode_png(places, palette),
            boxes: _voc_boxes(picture.removeprefix("JPEGImages/"), objects),
        }

    def set_files(self, results: Mapping[int, Objects], classes: Sequence[Category]) -> Files:
        files, done = _class_names(self._classes(classes)), sorted(results)
        for part in ("train", "val", "trainval"):
            chosen = [index for index in done if _part(index, len(self.photos)) in part] or done
            stems = (self.photos[index].stem for index in chosen)
            files[f"ImageSets/Segmentation/{part}.txt"] = _text(stems)
        return files

    def advice(self, folder: Path) -> str:
        return (
            "Train on it with: python tools/train.py configs/psp_fuse/psp_fuse_dinov2_my_data.py "
            f"--data {quoted(folder)}"
        )


def _coco_id(category: Category) -> int:
    return category.number if category.coco_id is None else category.coco_id


def _corners(points: np.ndarray) -> np.ndarray:
    corners = np.rint(points).astype(int)
    return corners[(corners != np.roll(corners, 1, axis=0)).any(axis=1)]


def _part(index: int, count: int) -> str:
    """Hold back every fifth photo for validation, or the last of two to four."""
    step = min(VALIDATE_EVERY, max(count, 2))
    return "val" if index % step == step - 1 else "train"


def _names_by_number(classes: Sequence[Category]) -> list[str]:
    """Return the names of classes 1, 2 and so on, with a stand-in for each unused number."""
    names = {category.number: " ".join(category.name.splitlines()) for category in classes}
    return [names.get(n, f"unused {n}") for n in range(1, max(names, default=0) + 1)]


def _class_names(classes: Sequence[Category]) -> Files:
    return {"class_names.txt": _text(["_background_", *_names_by_number(classes)])}


def _text(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")


def _copy_name(photo: Photo) -> str:
    return photo.stem + (".jpg" if photo.path.suffix.lower() in _LOSSY else ".png")


def _upright_copy(photo: Photo, name: str) -> bytes:
    """Return the photo's own file if all tools show it alike, or else an upright 8-bit copy."""
    format = "JPEG" if name.endswith(".jpg") else "PNG"
    with open_image(photo.path) as image:
        is_plain = image.format == format and image.mode in ("RGB", "L", "RGBA")
    if is_plain and photo.orientation == 1 and read_samples(photo.path) is None:
        return photo.path.read_bytes()
    if format == "PNG":
        return encode_png(read_photo(photo.path))
    buffer = io.BytesIO()
    Image.fromarray(read_photo(photo.path)).save(buffer, format, quality=95, subsampling=0)
    return buffer.getvalue()


def _voc_boxes(name: str, objects: Objects) -> bytes:
    def add(parent: ElementTree.Element, **children: Any) -> None:
        for tag, value in children.items():  # XML cannot hold control characters
            ElementTree.SubElement(parent, tag).text = re.sub(r"[\x00-\x1f]", " ", str(value))

    root, (height, width) = ElementTree.Element("annotation"), objects.shape
    add(root, filename=name, segmented=1)
    add(ElementTree.SubElement(root, "size"), width=width, height=height, depth=3)
    for item in objects:
        entry, (left, top, right, bottom) = ElementTree.SubElement(root, "object"), item.box
        add(entry, name=item.category.name, pose="Unspecified", truncated=0, difficult=0)
        corners = {"xmin": left + 1, "ymin": top + 1, "xmax": right, "ymax": bottom}  # from 1
        add(ElementTree.SubElement(entry, "bndbox"), **corners)
    ElementTree.indent(root)
    return ElementTree.tostring(root)
