"""Attach a post-processor to any segmentor, with or without test-time augmentation."""

from pathlib import Path
from typing import Any

import numpy as np
from mmengine.model import BaseTTAModel
from mmengine.structures import PixelData
from mmseg.models.segmentors import BaseSegmentor
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from torch import Tensor

from maskwright.errors import InputError
from maskwright.files.images import read_photo


@MODELS.register_module("WithCRF")
def with_crf(crf: dict, segmentor: str = "EncoderDecoder", **settings: Any) -> BaseSegmentor:
    """Build the registered `segmentor` from `settings`, with the post-processor `crf` after it.

    The result is a subclass of the segmentor and not a wrapper, so its checkpoints stay the same.
    The CRF runs last: on scores that are joined from windows, unpadded, unflipped and full size.
    """

    class WithCRF(MODELS.get(segmentor)):  # type: ignore[misc]
        def predict(self, inputs: Tensor, data_samples: Any = None) -> list[SegDataSample]:
            samples = super().predict(inputs, data_samples)
            if self.crf is not None:
                for image, sample in zip(inputs, samples, strict=True):
                    photo = photo_of(sample)
                    if photo is None:
                        photo = _photo_from_input(self, image, sample)
                    self.crf(sample, photo, probabilities(sample), _threshold(self))
            return samples

    model = WithCRF(**settings)
    model.crf = MODELS.build(crf)
    return model


@MODELS.register_module()
class CRFTTAModel(BaseTTAModel):
    """Average the views' probabilities, then run the CRF of a `WithCRF` model once."""

    def __init__(self, module: dict, data_preprocessor: dict | None = None):
        super().__init__(module, data_preprocessor)
        self.crf, self.module.crf = self.module.crf, None

    def merge_preds(self, data_samples_list: list[list[SegDataSample]]) -> list[SegDataSample]:
        merged = []
        for views in data_samples_list:
            sample, photo = views[0], photo_of(views[0])
            if photo is None:
                raise InputError(
                    f"{sample.get('img_path')}: the CRF cannot read a photo of the scores' size "
                    "there. Test-time augmentation needs the photos as local files"
                )
            probs = sum(map(probabilities, views[1:]), probabilities(sample)) / len(views)
            self.crf(sample, photo, probs, _threshold(self.module))
            merged.append(sample)
        return merged


def probabilities(sample: SegDataSample) -> Tensor:
    """Return a prediction's probabilities (channels, H, W). One channel already holds them."""
    scores = sample.seg_logits.data.float()
    return scores if len(scores) == 1 else scores.softmax(dim=0)


def photo_of(sample: SegDataSample) -> np.ndarray | None:
    """Return the photo as it was before the pipeline: the sample's `photo`, or else its file."""
    photo, path = sample.get("photo"), sample.get("img_path")
    if photo is None and path and Path(path).is_file():
        photo = read_photo(Path(path))
    return photo if photo is not None and photo.shape[:2] == sample.seg_logits.shape else None


def _photo_from_input(model: BaseSegmentor, image: Tensor, sample: SegDataSample) -> np.ndarray:
    """Undo the normalisation, padding, flip and resizing of an image that came as an array."""
    preprocessor = model.data_preprocessor
    image = image * getattr(preprocessor, "std", 1) + getattr(preprocessor, "mean", 0)
    like = [SegDataSample(metainfo=sample.metainfo)] if "ori_shape" in sample else None
    restored: PixelData = model.postprocess_result(image.expand(1, 3, -1, -1), like)[0].seg_logits
    return restored.data.round().clamp(0, 255).byte().permute(1, 2, 0).cpu().numpy()


def _threshold(model: BaseSegmentor) -> float:
    return getattr(getattr(model, "decode_head", None), "threshold", None) or 0.5
