"""The saliency metrics as an evaluator."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmengine.logging import MMLogger, print_log
from mmseg.registry import METRICS

from maskwright.files.masks import encode_png
from maskwright.files.output import write_atomic, write_json
from maskwright.metrics.saliency import (
    MapScore,
    plot_pr_curve,
    pr_curve,
    score_map,
    summarise,
    to_levels,
)


@METRICS.register_module()
class SaliencyMetric(BaseMetric):
    """`max_f`, `max_mean_f`, `adaptive_f` and `mae` of any segmentor with one or two channels.

    The precision-recall curve goes to `pr_curve.png` and `pr_curve.json`, beside the run's log.

    Args:
        output_dir: If given, it takes the curve instead, and each map as `maps/<stem>.png`.
    """

    default_prefix = "saliency"

    def __init__(
        self, output_dir: str | None = None, collect_device: str = "cpu", prefix: str | None = None
    ):
        super().__init__(collect_device, prefix)
        self.output_dir = output_dir

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            scores = sample["seg_logits"]["data"].float()
            saliency = scores[0] if len(scores) == 1 else scores.softmax(dim=0)[1]
            levels = to_levels(saliency.cpu().numpy())
            truth = sample["gt_sem_seg"]["data"][0].cpu().numpy() == 1
            self.results.append(score_map(levels, truth))
            if self.output_dir:
                path, stems = sample["img_path"], (self.dataset_meta or {}).get("stems", {})
                name = f"{stems.get(path, Path(path).stem)}.png"
                write_atomic(Path(self.output_dir, "maps", name), encode_png(levels))

    def compute_metrics(self, results: list[MapScore]) -> dict[str, float]:
        log = MMLogger.get_current_instance().log_file
        if folder := self.output_dir or (log and os.path.dirname(log)):
            precision, recall = np.array(pr_curve(results)).tolist()
            write_json(Path(folder, "pr_curve.json"), {"precision": precision, "recall": recall})
            write_atomic(Path(folder, "pr_curve.png"), plot_pr_curve(results))
            print_log(f"The precision-recall curve is {Path(folder, 'pr_curve.png')}", "current")
        return summarise(results)
