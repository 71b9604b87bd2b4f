"""Feed a few large photos to a small model without decoding them at every step."""

import copy
from pathlib import Path

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.data import DatasetMapper
from detectron2.data import transforms as T
from detectron2.structures import BoxMode

from maskwright.files.coco_results import decode_mask, encode_rle
from maskwright.files.images import read_photo
from maskwright.resampling import resize, shrink

from .data import Record


class CachingMapper(DatasetMapper):
    """Detectron2's mapper for boxes and masks, on photos that are read and shrunk once.

    It reads photos as `maskwright predict` does, so also HEIC and 16-bit files.
    """

    def __init__(self, cfg: CfgNode, is_train: bool, **mapper: object) -> None:
        super().__init__(cfg, is_train, **mapper)
        self._longer = cfg.INPUT.MAX_SIZE_TRAIN if is_train else cfg.INPUT.MAX_SIZE_TEST
        self._room = cfg.INPUT.CACHED_PHOTOS if is_train else 0
        self._cache: dict[tuple[str, object], tuple[np.ndarray, Record]] = {}

    def __call__(self, record: Record) -> Record:
        key = record["file_name"], record.get("image_id")
        photo, small = loaded = self._cache.get(key) or self._load(record)
        if len(self._cache) < self._room:
            self._cache[key] = loaded
        record, view = copy.deepcopy(small), T.AugInput(photo)
        transforms = self.augmentations(view)
        record["image"] = as_input(view.image, self.image_format)
        if self.is_train:
            self._transform_annotations(record, transforms, view.image.shape[:2])
        return record

    def _load(self, record: Record) -> tuple[np.ndarray, Record]:
        photo = shrink(read_photo(Path(record["file_name"]), self._longer), self._longer)
        old = record["height"], record["width"]
        entries = record.get("annotations", []) if self.is_train else []
        return photo, {**record, "annotations": [_scaled(e, old, photo.shape) for e in entries]}


def as_input(photo: np.ndarray, order: str) -> torch.Tensor:
    """Turn an RGB photo into a model's input (3, H, W), whose `order` is "RGB" or "BGR"."""
    planes = photo.transpose(2, 0, 1)
    return torch.from_numpy((planes[::-1] if order == "BGR" else planes).copy())


def _scaled(entry: Record, old: tuple[int, int], new: tuple[int, ...]) -> Record:
    factors = np.array([new[1] / old[1], new[0] / old[0]])
    box = BoxMode.convert(list(entry["bbox"]), entry["bbox_mode"], BoxMode.XYXY_ABS)
    entry = {**entry, "bbox": (box * np.tile(factors, 2)).tolist(), "bbox_mode": BoxMode.XYXY_ABS}
    if isinstance(outline := entry.get("segmentation"), list):
        entry["segmentation"] = [(np.reshape(p, (-1, 2)) * factors).ravel() for p in outline]
    elif outline:
        cover = resize(decode_mask(outline, old) * np.uint8(255), new[0], new[1])
        entry["segmentation"] = encode_rle(cover > 127)
    return entry
