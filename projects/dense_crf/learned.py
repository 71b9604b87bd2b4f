"""The core's trainable CRF as a post-processor (Zheng et al. 2015)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmseg.registry import MODELS
from torch import Tensor, nn

from maskwright.crf.layer import DenseCRF
from maskwright.crf.scores import FLOOR

from .post_processors import PostProcessor


@MODELS.register_module()
class LearnedCRF(PostProcessor, nn.Module):
    """Mean field whose weights and label compatibility are learnt, and saved in the checkpoint.

    Args:
        num_classes: As in the decode head.
        end_to_end: Whether the segmentor learns too. Otherwise it is frozen.
        ignore_index: The true label of pixels that are not scored.
        settings: As for `PostProcessor`. Its two weights are where learning starts.
    """

    def __init__(
        self, num_classes: int, end_to_end: bool = False, ignore_index: int = 255, **settings: Any
    ):
        nn.Module.__init__(self)
        PostProcessor.__init__(self, **settings)
        self.end_to_end, self.ignore_index = end_to_end, ignore_index
        self.layer = DenseCRF(max(2, num_classes), self.settings)

    def refine(self, photo: np.ndarray, probs: Tensor) -> Tensor:
        if len(probs) == 1:
            return self.layer(photo, probs.logit(FLOOR)).sigmoid()
        return self.layer(photo, probs.clamp(min=FLOOR).log()).softmax(dim=0)

    def loss(
        self, photos: Sequence[np.ndarray], logits: Sequence[Tensor], truths: Sequence[Tensor]
    ) -> dict[str, Tensor]:
        """Return the losses of (channels, H, W) logits, once refined, against (1, H, W) labels.

        They are the cross-entropy, and the relaxed mean IoU of the labels in the batch
        (Krähenbühl and Koltun 2013), in which a rare label counts as much as the background.
        """
        refined = [self.layer(*pair).flatten(1) for pair in zip(photos, logits, strict=True)]
        scores, truth = torch.cat(refined, dim=1), torch.cat([t.flatten() for t in truths])
        if len(scores) == 1:
            scores = torch.cat([torch.zeros_like(scores), scores])
        scored, log_probs = truth != self.ignore_index, scores.log_softmax(dim=0)
        truth, probs = truth * scored, log_probs.exp() * scored
        log_right = log_probs.gather(0, truth[None])[0][scored]
        areas = torch.bincount(truth[scored], minlength=len(scores))
        overlaps = probs.new_zeros(len(scores)).index_add(0, truth[scored], log_right.exp())
        ious = overlaps[areas > 0] / (probs.sum(dim=1) + areas - overlaps)[areas > 0]
        return {
            "loss_ce": -log_right.sum() / max(1, len(log_right)),
            "loss_iou": (1 - ious).sum() / max(1, len(ious)),
        }
