"""COCO's scores, and those that the paper adds: boundary AP, precision, recall and speed."""

import copy
import io
import time
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from detectron2.evaluation import COCOEvaluator
from detectron2.utils import comm
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from maskwright.files.coco_results import decode_mask, encode_rle
from maskwright.metrics import inner_band

Record = dict[str, Any]


class BoundaryEval(COCOeval):
    """Boundary AP (Cheng et al. 2021): match by the lesser of mask IoU and boundary IoU."""

    def computeIoU(self, imgId: int, catId: int) -> Any:
        ious = super().computeIoU(imgId, catId)
        if len(ious) == 0:
            return ious
        truths = self._gts[imgId, catId]
        found = sorted(self._dts[imgId, catId], key=lambda entry: -entry["score"])
        for row, column in np.argwhere(ious >= min(self.params.iouThrs)):  # others cannot match
            if not truths[column]["iscrowd"]:
                band_iou = rle.iou([_band(found[row])], [_band(truths[column])], [0])[0, 0]
                ious[row, column] = min(ious[row, column], band_iou)
        return ious


def _band(entry: Record) -> Record:
    if "band" not in entry:
        size = entry["segmentation"]["size"]
        mask = decode_mask(entry["segmentation"], size)
        entry["band"] = encode_rle(inner_band(mask, max(1, round(0.02 * np.hypot(*size)))))
    return entry["band"]


def paper_scores(truth: COCO, results: list[Record], confident: float) -> dict[str, float]:
    """Return boundary AP, and the precision and recall of confident masks at IoU 0.5, in %."""
    if not results:
        return {"boundary AP": 0.0, "precision": 0.0, "recall": 0.0}
    with redirect_stdout(io.StringIO()):
        found = truth.loadRes([copy.copy(entry) for entry in results])
        boundary, plain = BoundaryEval(truth, found, "segm"), COCOeval(truth, found, "segm")
        plain.params.iouThrs = np.array([0.5])
        for run in (boundary, plain):
            run.params.areaRng, run.params.areaRngLbl = run.params.areaRng[:1], ["all"]
            run.evaluate()
        boundary.accumulate()

    hits = detections = objects = 0
    for image in filter(None, plain.evalImgs):
        counted = (np.array(image["dtScores"]) >= confident) & ~image["dtIgnore"][0].astype(bool)
        hits += int(np.count_nonzero(image["dtMatches"][0][counted]))
        detections += int(counted.sum())
        objects += int(np.sum(image["gtIgnore"] == 0))
    curves = boundary.eval["precision"][..., -1]  # -1 marks a class with no object
    return {
        "boundary AP": 100 * float(curves.clip(0).sum() / max(np.sum(curves > -1), 1)),
        "precision": 100 * hits / max(detections, 1),
        "recall": 100 * hits / max(objects, 1),
    }


class PaperEvaluator(COCOEvaluator):
    """Detectron2's COCO evaluator, with one more table, named "paper"."""

    def __init__(self, dataset: str, output_dir: str, confident: float) -> None:
        super().__init__(dataset, tasks=("bbox", "segm"), output_dir=output_dir)
        self._confident = confident

    def reset(self) -> None:
        super().reset()
        self._seconds: list[float] = []  # to load and predict each image
        self._since = time.perf_counter()

    def process(self, inputs: list[Record], outputs: list[Record]) -> None:
        self._seconds += [(time.perf_counter() - self._since) / len(inputs)] * len(inputs)
        super().process(inputs, outputs)
        self._since = time.perf_counter()

    def evaluate(self, img_ids: list[int] | None = None) -> dict[str, dict[str, float]]:
        warm = self._seconds[1:] or self._seconds
        rates = comm.gather(len(warm) / sum(warm) if warm else 0.0)
        results = super().evaluate(img_ids)
        if "paper" in results:
            results["paper"]["images/s"] = sum(rates)
        return results

    def _eval_predictions(self, predictions: list[Record], img_ids: Any = None) -> None:
        super()._eval_predictions(predictions, img_ids)  # this also restores the category ids
        if self._do_evaluation:
            results = [entry for image in predictions for entry in image["instances"]]
            self._results["paper"] = {
                **{key: self._results["segm"][key] for key in ("AP", "APm")},
                **paper_scores(self._coco_api, results, self._confident),
            }
