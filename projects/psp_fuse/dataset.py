"""A folder of photos, some of which have a mask."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from mmseg.datasets import BaseSegDataset
from mmseg.registry import DATASETS

from maskwright.arrays import Legend, labels_in
from maskwright.errors import InputError
from maskwright.files.images import read_photo
from maskwright.files.masks import read_mask
from maskwright.files.pairing import pair_folder
from maskwright.files.photos import find_photos


def as_results(photo: np.ndarray, labels: np.ndarray | None, training: bool) -> dict[str, Any]:
    """Return what the framework's loading transforms would, for an RGB photo and its labels."""
    shape = photo.shape[:2]
    results = {"img": cv2.cvtColor(photo, cv2.COLOR_RGB2BGR), "ori_shape": shape}
    if labels is not None:
        results["gt_seg_map"] = labels
    # Transforms change only the maps named here, and tests are scored at the photo's own size.
    return results | {"img_shape": shape, "seg_fields": ["gt_seg_map"] if training else []}


@DATASETS.register_module()
class PhotoSetDataset(BaseSegDataset):
    """The photos in `data_prefix.img_path` that have a mask in `data_prefix.seg_map_path`.

    Without that folder, all the photos. Files are found, paired and read as `maskwright segment`
    does it, so pipelines start with no loading transform. For several objects, list them after
    the background in `metainfo.classes`.
    """

    def __init__(self, metainfo: dict | None = None, **dataset: Any):
        self.legend = Legend()
        super().__init__(metainfo=metainfo or {"classes": ("background", "object")}, **dataset)

    def load_data_list(self) -> list[dict]:
        folder = self.data_prefix.get("seg_map_path")
        photos = find_photos(Path(self.data_prefix["img_path"]), [Path(folder)] if folder else [])
        if not folder:
            return [{"img_path": str(photo.path)} for photo in photos]
        masks = pair_folder(photos, Path(folder))[0]
        if not masks:
            raise InputError(f"{folder}: no mask is named after a photo, like {photos[0].stem}.png")
        classes = len(self.metainfo["classes"])
        for mask in masks.values():  # here, so that all loader processes number colours alike
            if (label := max(labels_in(read_mask(mask, None, self.legend)), default=0)) >= classes:
                raise InputError(
                    f"{mask}: it has label {label}, but the data set has {classes} classes; "
                    "extend its metainfo.classes and the head's num_classes"
                )
        return [{"img_path": str(photos[i].path), "seg_map_path": str(m)} for i, m in masks.items()]

    def prepare_data(self, idx: int) -> Any:
        info = self.get_data_info(idx)
        photo, mask = read_photo(info["img_path"]), info.get("seg_map_path")
        labels = read_mask(mask, photo.shape, self.legend) if mask else None
        return self.pipeline(info | as_results(photo, labels, training=not self.test_mode))
