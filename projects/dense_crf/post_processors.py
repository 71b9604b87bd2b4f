"""One registered post-processor per solver."""

from dataclasses import fields, replace
from typing import Any, ClassVar

import numpy as np
import torch
from mmengine.structures import PixelData
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from torch import Tensor

from maskwright.crf import CrfParameters, dense_crf
from maskwright.errors import InputError
from maskwright.pipelines.tune import read_tuned


class PostProcessor:
    """Turns a photo and its class probabilities into a sample's prediction.

    Args:
        file: Parameters that `maskwright tune` wrote.
        background: A factor from 0 to 1 on the probability of class 0. Under 1, the CRF keeps the
            doubtful parts of an object, which it otherwise tends to give to the background.
        changes: Fields of `maskwright.crf.CrfParameters`. They override the file's.
    """

    solver: ClassVar[str]

    def __init__(self, file: str | None = None, background: float = 1.0, **changes: Any):
        known = [field.name for field in fields(CrfParameters)]
        if unknown := sorted(changes.keys() - known):
            raise InputError(f"model.crf.{unknown[0]}: no such setting. Use {', '.join(known)}")
        if not 0 < background <= 1:
            raise InputError(f"model.crf.background is {background}. Give a number in (0, 1]")
        self.background = background
        self.settings = replace(read_tuned(file)[1] if file else CrfParameters(), **changes)

    def __call__(
        self, sample: SegDataSample, photo: np.ndarray, probs: Tensor, threshold: float
    ) -> None:
        """Set `pred_sem_seg` and `seg_logits` from `probs` (channels, H, W).

        As in a stock segmentor, the `seg_logits` of one channel are probabilities, and the object
        is where they pass `threshold`.
        """
        if len(probs) == 1:
            # The CRF decides at one half, so that is where the threshold is moved meanwhile.
            odds = threshold / (1 - threshold)
            probs = _scale_odds(probs, 1 / (odds * self.background))
            refined = self.refine(photo, probs)
            labels, scores = (refined > 0.5).to(probs), _scale_odds(refined, odds)
        else:
            if self.background != 1:
                probs = torch.cat([probs[:1] * self.background, probs[1:]])
            refined = self.refine(photo, probs)
            labels = refined.max(dim=0, keepdim=True).indices
            scores = refined.clamp_(min=torch.finfo(refined.dtype).tiny).log_()
        sample.pred_sem_seg = PixelData(data=labels)
        sample.seg_logits = PixelData(data=scores)

    def refine(self, photo: np.ndarray, probs: Tensor) -> Tensor:
        """Return the refined (channels, H, W) probabilities."""
        return dense_crf(photo, probs, self.solver, self.settings)


def _scale_odds(probs: Tensor, factor: float) -> Tensor:
    return probs if factor == 1 else probs * factor / (probs * factor + (1 - probs))


@MODELS.register_module()
class MeanFieldCRF(PostProcessor):
    """Mean-field inference (Krähenbühl and Koltun 2011)."""

    solver = "mean_field"


@MODELS.register_module()
class QPCRF(PostProcessor):
    """The quadratic relaxation, solved by Frank-Wolfe."""

    solver = "qp"


@MODELS.register_module()
class QPHCRF(PostProcessor):
    """The quadratic relaxation with superpixels as higher-order cliques."""

    solver = "qp_h"
