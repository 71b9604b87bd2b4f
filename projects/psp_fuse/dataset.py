"""A user's data: a folder of photos of which some have a mask, and the `voc` export."""

from pathlib import Path
from typing import Any

from mmseg.datasets import BaseSegDataset
from mmseg.registry import DATASETS

from maskwright.arrays import Legend, labels_in
from maskwright.errors import InputError
from maskwright.files.images import open_image, read_photo
from maskwright.files.masks import read_mask
from maskwright.files.pairing import pair_folder
from maskwright.files.photos import find_photos

from ..launch.mmsegmentation.predictor import as_results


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


@DATASETS.register_module()
class ExportedVOCDataset(BaseSegDataset):
    """What `--format voc` wrote, with the classes of its `class_names.txt`.

    Line k of that file names label k. Labels that stand for no class get no output, and
    `metainfo.numbers` holds each output's label, which `maskwright predict` gives back.
    """

    def __init__(self, data_root: str, **dataset: Any):
        file = Path(data_root, "class_names.txt")
        if not file.is_file():
            raise InputError(f"{file}: not found. Give --data the folder that --format voc wrote")
        lines = file.read_text(encoding="utf-8-sig").strip().splitlines()
        names = {k: name for k, name in enumerate(lines) if name.strip() not in ("", f"unused {k}")}
        self.numbers = list(names)
        classes = ["background", *list(names.values())[1:]]
        known = {"classes": classes, "numbers": self.numbers, **self._palette(Path(data_root))}
        dataset["metainfo"] = known
        super().__init__(data_root=data_root, **dataset)

    def get_label_map(self, new_classes: Any = None) -> dict[int, int] | None:
        outputs = {number: output for output, number in enumerate(self.numbers)}
        return None if self.numbers == list(outputs.values()) else outputs

    def _palette(self, root: Path) -> dict[str, list[list[int]]]:
        """Return the classes' colours, which every label file has in its palette."""
        for path in root.glob("SegmentationClass/[!.]*.png"):
            with open_image(path) as image:
                flat = image.getpalette() or []
            if len(flat) > 3 * max(self.numbers, default=0):
                return {"palette": [flat[3 * k : 3 * k + 3] for k in self.numbers]}
            break
        return {}
