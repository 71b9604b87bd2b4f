"""Save a test's scores in the form that `maskwright tune` and `maskwright refine` read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmseg.registry import HOOKS
from mmseg.structures import SegDataSample

from maskwright.files.masks import encode_png, label_colour
from maskwright.files.output import write_atomic
from maskwright.files.scores import encode_array

from .segmentor import probabilities


@HOOKS.register_module()
class SaveScoresHook(Hook):
    """Write `scores/<stem>.npy` and, in the model's numbering, `truth/<stem>.png` in `folder`."""

    def __init__(self, folder: str):
        self.folder = Path(folder)

    def after_test_iter(
        self, runner: Any, batch_idx: int, data_batch: Any, outputs: Sequence[SegDataSample]
    ) -> None:
        root = getattr(runner.test_dataloader.dataset, "data_prefix", {}).get("img_path")
        for sample in outputs:
            path, scores = Path(sample.img_path), probabilities(sample).half().cpu().numpy()
            name = path.relative_to(root if root and path.is_relative_to(root) else path.parent)
            stem = name.with_suffix("")  # with its subfolders, as two cameras share file names
            write_atomic(self.folder / "scores" / f"{stem}.npy", encode_array(scores))
            if "gt_sem_seg" in sample:
                truth = sample.gt_sem_seg.data[0].byte().cpu().numpy()
                palette = [label_colour(label) for label in range(256)]
                write_atomic(self.folder / "truth" / f"{stem}.png", encode_png(truth, palette))
