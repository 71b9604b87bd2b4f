"""The absorbing chain as a segmentor with nothing to train."""

from typing import Any, NoReturn

import numpy as np
import torch
from mmseg.models.segmentors import BaseSegmentor
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from torch import Tensor

from maskwright.errors import InputError
from maskwright.markov.parameters import Features, choose_parameters
from maskwright.pipelines.saliency import saliency


@MODELS.register_module()
class MarkovSaliency(BaseSegmentor):
    """Predicts one channel of `seg_logits`, the saliency in [0, 1], and the mask above one half.

    Args:
        features: "deep" or "lab".
        weights: A folder that holds DINOv2's weights, in place of the download.
        data_preprocessor: It must leave RGB levels from 0 to 255, as the default does.
        changes: Other fields of `maskwright.markov.parameters.SaliencyParameters`.
    """

    align_corners = False

    def __init__(
        self,
        features: Features = "deep",
        weights: str | None = None,
        data_preprocessor: dict | None = None,
        train_cfg: None = None,  # the framework's `init_model` sets these two
        pretrained: None = None,
        **changes: Any,
    ):
        super().__init__(data_preprocessor or {"type": "SegDataPreProcessor", "bgr_to_rgb": True})
        choose_parameters(features, **changes)  # a bad config fails here, not at the first photo
        self.settings = {"features": features, "weights": weights, **changes}

    def predict(self, inputs: Tensor, data_samples: Any = None) -> list[SegDataSample]:
        maps = self.encode_decode(inputs)
        # The framework unpads, unflips and resizes. Given one channel, it would add a sigmoid.
        samples = self.postprocess_result(torch.cat([1 - maps, maps], dim=1), data_samples)
        for sample in samples:
            sample.seg_logits.data = sample.seg_logits.data[1:]
        return samples

    def encode_decode(self, inputs: Tensor, batch_data_samples: Any = None) -> Tensor:
        """Map photos (N, 3, H, W) to their saliency (N, 1, H, W)."""
        photos = inputs.permute(0, 2, 3, 1).round().byte().cpu().numpy()
        maps = [saliency(photo, device=str(inputs.device), **self.settings) for photo in photos]
        return torch.from_numpy(np.stack(maps)[:, None]).to(inputs.device)

    _forward = extract_feat = encode_decode

    def loss(self, inputs: Tensor, data_samples: Any) -> NoReturn:
        raise InputError("MarkovSaliency has nothing to train. Run it with tools/test.py")
