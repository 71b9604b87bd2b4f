"""Masks under the names, and in the orientation, that other tools read."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image

from maskwright.arrays import Legend, labels_in
from maskwright.errors import InputError
from maskwright.files.coco_results import encode_rle
from maskwright.files.images import open_image, read_photo, to_stored
from maskwright.files.masks import encode_png, read_prior
from maskwright.files.output import protect_inputs, quoted, write_atomic, write_json
from maskwright.files.photos import PhotoSet, fold
from maskwright.threads import thread_count

MAX_GROW = 10_000
COCO_FILE = "annotations.json"

# For each format: the name of a photo's file, and what the user does with the export.
FORMATS = {
    "colmap": (
        "{folder}/{name}.png",
        "COLMAP: give feature_extractor --ImageReader.mask_path {word}",
    ),
    "meshroom": (
        "{stem}.png",
        "Meshroom: set Masks Folder of FeatureExtraction, and Masks Folders of PrepareDenseScene, "
        "to {out}, with png as the mask file extension",
    ),
    "openmvs": (
        "{stem}.mask.png",
        "OpenMVS: give DensifyPointCloud --ignore-mask-label 0 --mask-path {word}",
    ),
    "realitycapture": (
        "{folder}/{name}.mask.png",
        "RealityCapture: copy the files in {out} beside the photos, and import both together",
    ),
    "metashape": (
        "{folder}/{stem}_mask.png",
        "Metashape: import masks From File, with the template {{filename}}_mask.png, from {out}",
    ),
    "rgba": ("{result}.png", "Give your trainer or editor {out} in place of the photos"),
    "coco": (COCO_FILE, f"Load {{out}}/{COCO_FILE} with pycocotools.coco.COCO"),
}


@dataclass
class Export:
    """One format's files for a photo set. Making it checks the names, and writes nothing."""

    photos: PhotoSet
    format: str
    folder: Path
    grow: int = 0
    invert: bool = False
    smooth: bool = False  # for rgba: a soft edge to the alpha

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise InputError(f"{self.format}: no such format; choose from {', '.join(FORMATS)}")
        if abs(self.grow) > MAX_GROW:
            raise InputError(f"--grow {self.grow}: that is over the limit; stay within {MAX_GROW}")
        owners: dict[str, str] = {}
        for index, photo in enumerate(self.photos):
            path = self.path_of(index)
            other = owners.setdefault(fold(str(path)), photo.name)
            if other != photo.name and self.format != "coco":
                raise InputError(
                    f"{other} and {photo.name}: {self.format} would read {path.name} for both; "
                    "rename one, or export each folder by itself"
                )

    @property
    def advice(self) -> str:
        """The flag or setting that the tool needs next."""
        return FORMATS[self.format][1].format(out=self.folder, word=quoted(self.folder))

    def path_of(self, index: int) -> Path:
        photo = self.photos[index]
        name = PurePosixPath(photo.name)
        parts = {"folder": name.parent, "name": name.name, "stem": name.stem, "result": photo.stem}
        return self.folder / FORMATS[self.format][0].format(**parts)

    def protect(self, inputs: list[Path]) -> None:
        """Refuse to write over the photos or `inputs`."""
        outputs = {self.path_of(index) for index in range(len(self.photos))}
        protect_inputs(outputs, [*inputs, *(photo.path for photo in self.photos)])

    def write(
        self,
        masks: Mapping[int, Path],
        legend: Legend | None = None,
        progress: Callable[[str, int, int], None] | None = None,
    ) -> dict[str, str]:
        """Export {photo index: mask file}. Return {photo's name: reason} for those that failed."""
        self.protect(list(masks.values()))
        legend = Legend() if legend is None else legend
        failed, objects = {}, {}
        pool = ThreadPoolExecutor(min(thread_count(), 4))
        try:
            tasks: dict[int, Callable[[], Any]] = {}
            for index, path in masks.items():
                # COCO keeps labels apart, and the legend must meet new ones in a fixed order.
                if self.format == "coco":
                    tasks[index] = partial(self._objects, index, path, legend)
                else:
                    tasks[index] = pool.submit(self._write_one, index, path).result
            for done, (index, task) in enumerate(tasks.items(), 1):
                try:
                    objects[index] = task()
                except InputError as error:
                    failed[self.photos[index].name] = str(error)
                if progress:
                    progress(f"Exporting {self.format}", done, len(tasks))
        finally:
            pool.shutdown(cancel_futures=True)
        if self.format == "coco" and objects:
            write_json(self.folder / COCO_FILE, self._coco(objects, legend), indent=None)
        return failed

    def _write_one(self, index: int, mask: Path) -> None:
        photo = self.photos[index]
        keep = grown(read_prior(mask, photo.shape) > 0, self.grow) ^ self.invert
        stored = to_stored(keep * np.uint8(255), photo.orientation)
        if self.format == "rgba":
            alpha = cv2.GaussianBlur(stored, (0, 0), 1) if self.smooth else stored
            data = _cut_out(photo.path, photo.orientation, alpha)
        else:
            data = encode_png(stored)
        write_atomic(self.path_of(index), data)

    def _objects(self, index: int, mask: Path, legend: Legend) -> list[dict[str, Any]]:
        labels = read_prior(mask, self.photos[index].shape, legend)
        if self.invert:
            labels = (~grown(labels > 0, self.grow)).view(np.uint8)
        objects = []
        for label in labels_in(labels):
            inside = grown(labels == label, 0 if self.invert else self.grow)
            if area := int(np.count_nonzero(inside)):
                box = list(cv2.boundingRect(inside.view(np.uint8)))
                shape = {"segmentation": encode_rle(inside), "area": area, "bbox": box}
                objects.append({"category_id": label, **shape, "iscrowd": 0})
        return objects

    def _coco(self, objects: dict[int, Any], legend: Legend) -> dict[str, Any]:
        images, annotations = [], []
        for index, found in objects.items():
            name, (height, width) = self.photos[index].name, self.photos[index].shape
            images.append({"id": index + 1, "file_name": name, "width": width, "height": height})
            annotations += [{"image_id": index + 1, **entry} for entry in found]
        names = {label: legend.names.get(label, f"object {label}") for label in sorted(legend.used)}
        names = {1: "background"} if self.invert else names
        return {
            "info": {"description": "Masks exported by Maskwright"},
            "licenses": [],
            "images": images,
            "annotations": [{"id": i, **entry} for i, entry in enumerate(annotations, 1)],
            "categories": [{"id": label, "name": name} for label, name in names.items()],
        }


def grown(mask: np.ndarray, pixels: int) -> np.ndarray:
    """Move a boolean mask's outline outwards, or inwards. The picture's edge is no outline."""
    if pixels == 0 or mask.all() or not mask.any():
        return mask
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    reach = max(pixels, 1)
    box = np.s_[
        max(0, top - reach) : top + height + reach, max(0, left - reach) : left + width + reach
    ]
    far_side = ~mask[box] if pixels > 0 else mask[box]
    distance = cv2.distanceTransform(far_side.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    result = np.zeros_like(mask)
    result[box] = distance <= pixels if pixels > 0 else distance > -pixels
    return result


def _cut_out(path: Path, orientation: int, alpha: np.ndarray) -> bytes:
    with open_image(path) as image:
        bare = Image.Exif()
        bare[ExifTags.Base.Orientation] = orientation
        exif = image.info.get("exif") or (bare if orientation > 1 else None)
        profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA") else None
    pixels = cv2.merge([to_stored(read_photo(path), orientation), alpha])
    return encode_png(pixels, exif=exif, icc_profile=profile)
