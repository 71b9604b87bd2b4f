"""The core's trainable CRF as a post-processor (Zheng et al. 2015)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmseg.registry import MODELS
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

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
    ) -> Tensor:
        """Return the loss of (channels, H, W) logits, once refined, against (1, H, W) labels."""
        losses = []
        for photo, scores, truth in zip(photos, logits, truths, strict=True):
            if len(scores) == 1:
                scores = torch.cat([torch.zeros_like(scores), scores])
            refined = self.layer(photo, scores[None])
            losses.append(
                cross_entropy(refined, truth, ignore_index=self.ignore_index, reduction="sum")
            )
        scored = sum(int((truth != self.ignore_index).sum()) for truth in truths)
        return torch.stack(losses).sum() / max(1, scored)
