"""COCO results files: a list of detections, each with an image id and a mask."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from maskwright.errors import InputError
from maskwright.files.output import read_json
from maskwright.objects import Box

Entry = dict[str, Any]


def entries_of(document: Any, path: Path) -> list[Entry]:
    """Return the entries of a list of results, or the annotations of a data set."""
    is_data_set = isinstance(document, dict) and "images" in document
    entries = document.get("annotations") if is_data_set else document
    if not isinstance(entries, list):
        raise InputError(f"{path}: not a COCO results file or data set; give one of those")
    for number, entry in enumerate(entries):
        if not isinstance(entry, dict) or not isinstance(entry.get("image_id"), int | str):
            raise InputError(f"{path}: entry {number} has no image_id; give COCO results")
    if entries and not any(entry.get("segmentation") for entry in entries):
        raise InputError(f"{path}: no entry has a segmentation; give results with masks")
    return entries


def read_image_names(path: Path) -> dict[str, str]:
    """Return {image id, as text: file name} from a COCO annotation or image-info file."""
    content = read_json(path)
    try:
        # LVIS gives each file's address in place of its name.
        return {
            str(image["id"]): (image.get("file_name") or image["coco_url"]).replace("\\", "/")
            for image in content["images"]
        }
    except (AttributeError, KeyError, TypeError):
        raise InputError(
            f'{path}: lists no "images" with an id and a file_name each; give COCO annotations'
        ) from None


def decode_mask(segmentation: Any, shape: Sequence[int]) -> np.ndarray:
    """Return polygons or an RLE, compressed or not, as a boolean mask of `shape` (H, W)."""
    height, width = shape[:2]
    try:
        if isinstance(segmentation, list):
            encoded = _fill_polygons(segmentation, height, width)
        else:
            encoded = _checked_rle(segmentation, height, width)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # of pycocotools under NumPy 2
            mask = np.ascontiguousarray(rle.decode(encoded) != 0)
    except InputError:
        raise
    except (KeyError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"its segmentation is damaged ({error}); give polygons or RLE") from None
    return mask


def encode_rle(mask: np.ndarray) -> Entry:
    """Return a mask as a compressed RLE that JSON can hold."""
    encoded = rle.encode(np.asfortranarray(mask != 0).view(np.uint8))
    return {"size": list(mask.shape), "counts": encoded["counts"].decode("ascii")}


def area_and_box(mask: np.ndarray) -> Entry:
    """Return the fields of a data set's annotation that follow from its mask."""
    box = Box.around(mask)
    return {"area": int(np.count_nonzero(mask)), "bbox": [*box[:2], *box.shape[::-1]]}


def _fill_polygons(polygons: list[Any], height: int, width: int) -> Entry:
    outlines = [np.asarray(polygon, float).reshape(-1, 2) for polygon in polygons]
    # Filling takes memory in proportion to the outline's length, also outside the photo.
    if not all((np.abs(points) < 10 * max(height, width)).all() for points in outlines):
        raise InputError(f"a polygon lies far outside its {width}×{height} photo; check the ids")
    areas = [points.ravel().tolist() for points in outlines if len(points) >= 3]
    if not areas:
        return rle.frPyObjects({"size": [height, width], "counts": [height * width]}, height, width)
    return rle.merge(rle.frPyObjects(areas, height, width))


def _checked_rle(encoded: Entry, height: int, width: int) -> Entry:
    rows, columns = encoded["size"]
    if (rows, columns) != (height, width):
        raise InputError(
            f"its mask is {columns}×{rows} but the photo is {width}×{height}; "
            "give the photos that the model saw"
        )
    counts = encoded["counts"]
    runs = counts if isinstance(counts, list) else _runs(counts)
    # pycocotools trusts the runs, and would leave the rest of a short mask as it found it.
    if sum(runs) != height * width or min(runs) < 0:
        raise ValueError("the runs do not add up to the photo's size")
    return rle.frPyObjects({"size": [height, width], "counts": runs}, height, width)


def _runs(text: str | bytes) -> list[int]:
    """Unpack compressed runs: signed groups of 5 bits, from the fourth on as differences."""
    runs: list[int] = []
    value = shift = 0
    for letter in text.encode() if isinstance(text, str) else text:
        bits = letter - ord("0")
        value, shift = value | (bits & 31) << shift, shift + 5
        if not bits & 32:
            value -= (1 << shift) if bits & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs
