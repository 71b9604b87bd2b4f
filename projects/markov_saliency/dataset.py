"""Salient-object data sets: a folder of photos and a folder of masks."""

from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.datasets import BaseSegDataset
from mmseg.registry import DATASETS, TRANSFORMS

from maskwright.arrays import UNSCORED
from maskwright.errors import InputError
from maskwright.files.masks import read_mask
from maskwright.files.pairing import pair_folder
from maskwright.files.photos import find_photos


@DATASETS.register_module()
class SaliencyDataset(BaseSegDataset):
    """The photos in `data_prefix.img_path` that have a mask in `data_prefix.seg_map_path`.

    They are paired by name, whatever their formats, and subfolders count.
    """

    METAINFO: ClassVar[dict] = {
        "classes": ("background", "salient"),
        "palette": [[0, 0, 0], [255, 255, 255]],
    }

    def load_data_list(self) -> list[dict]:
        folder = Path(self.data_prefix["seg_map_path"])
        photos = find_photos(Path(self.data_prefix["img_path"]), [folder])
        masks = pair_folder(photos, folder)[0]
        if not masks:
            raise InputError(f"{folder}: no mask is named after a photo, like {photos[0].stem}.png")
        # The metric names maps by these, so that cam1/a.jpg and cam2/a.jpg stay apart.
        self._metainfo["stems"] = {str(photo.path): photo.stem for photo in photos}
        return [
            {"img_path": str(photos[index].path), "seg_map_path": str(masks[index])}
            for index in sorted(masks)
        ]


@TRANSFORMS.register_module()
class LoadSaliencyMask(BaseTransform):
    """Load a true mask as 0 and 1, after the photo. Its objects all count as salient."""

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        labels = read_mask(results["seg_map_path"], results["ori_shape"])
        salient = ((labels > 0) & (labels != UNSCORED)).view(np.uint8)
        return results | {"gt_seg_map": salient, "seg_fields": ["gt_seg_map"]}
