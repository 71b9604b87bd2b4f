"""Attach a post-processor to any segmentor, with or without test-time augmentation."""

import inspect
from collections.abc import Hashable
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np
from mmengine.model import BaseTTAModel
from mmseg.models.segmentors import BaseSegmentor
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from mmseg.utils import add_prefix
from torch import Tensor, nn

from maskwright.errors import InputError
from maskwright.files.images import read_photo

from .learned import LearnedCRF


@MODELS.register_module()
class WithCRF(BaseSegmentor):
    """The registered `segmentor`, built from `settings`, with the post-processor `crf` after it.

    An instance inherits from that segmentor too, and does not wrap it, so that its checkpoints
    and attributes stay the same. The CRF runs last: on scores that are joined from windows,
    unpadded, unflipped and at full size.
    """

    def __new__(cls, crf: Any = None, segmentor: str = "EncoderDecoder", **_: Any) -> "WithCRF":
        is_joined = not inspect.isabstract(cls)  # as when a model is copied
        return super().__new__(cls if is_joined else _joined(cast(Hashable, cls), segmentor))

    def __init__(self, crf: dict, segmentor: str = "EncoderDecoder", **settings: Any):
        super().__init__(**settings)
        self.crf = MODELS.build(crf)
        self.refines = True  # `CRFTTAModel` turns this off, and refines the mean of the views
        for module in self._frozen():
            module.requires_grad_(False)

    def train(self, mode: bool = True) -> "WithCRF":
        super().train(mode)
        for module in self._frozen():
            module.eval()
        return self

    def loss(self, inputs: Tensor, data_samples: list[SegDataSample]) -> dict[str, Tensor]:
        """Return the segmentor's own losses or, with a CRF that learns, only those after it."""
        if not isinstance(self.crf, LearnedCRF):
            return super().loss(inputs, data_samples)
        batch = self.encode_decode(inputs, [{"img_shape": inputs.shape[2:]} for _ in inputs])
        photos, logits, truths = [], [], []
        for image, scores, sample in zip(inputs, batch, data_samples, strict=True):
            _, right, _, bottom = sample.get("padding_size", (0, 0, 0, 0))
            unpadded = ..., slice(image.shape[1] - bottom), slice(image.shape[2] - right)
            photos.append(_as_photo(self._in_own_colours(image)[unpadded]))
            logits.append(scores[unpadded])
            truths.append(sample.gt_sem_seg.data[unpadded])
        return add_prefix(self.crf.loss(photos, logits, truths), "crf")

    def predict(self, inputs: Tensor, data_samples: Any = None) -> list[SegDataSample]:
        samples = super().predict(inputs, data_samples)
        if self.refines and self.crf is not None:
            for image, sample in zip(inputs, samples, strict=True):
                photo = photo_of(sample)
                if photo is None:
                    photo = self._photo_from_input(image, sample)
                self.crf(sample, photo, probabilities(sample), _threshold(self))
        return samples

    def _frozen(self) -> list[nn.Module]:
        """Return the parts that the loss after a learning CRF does not train."""
        if not isinstance(self.crf, LearnedCRF):
            return []
        if self.crf.end_to_end:
            return [self.auxiliary_head] if self.with_auxiliary_head else []
        return [module for module in self.children() if module is not self.crf]

    def _in_own_colours(self, image: Tensor) -> Tensor:
        preprocessor = self.data_preprocessor
        return image * getattr(preprocessor, "std", 1) + getattr(preprocessor, "mean", 0)

    def _photo_from_input(self, image: Tensor, sample: SegDataSample) -> np.ndarray:
        """Undo the normalisation, padding, flip and resizing of an image that came as an array."""
        like = [SegDataSample(metainfo=sample.metainfo)] if "ori_shape" in sample else None
        images = self._in_own_colours(image).expand(1, 3, -1, -1)
        return _as_photo(self.postprocess_result(images, like)[0].seg_logits.data)


@cache
def _joined(cls: type, segmentor: str) -> Any:
    base = MODELS.get(segmentor)
    if base is None:
        raise InputError(f"model.segmentor is {segmentor!r}. Give the base config's model.type")
    return type(cls.__name__, (cls, base), {"__module__": cls.__module__})


@MODELS.register_module()
class CRFTTAModel(BaseTTAModel):
    """Average the views' probabilities, then run the CRF of a `WithCRF` model once."""

    def __init__(self, module: dict, data_preprocessor: dict | None = None):
        super().__init__(module, data_preprocessor)
        self.module.refines = False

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
            self.module.crf(sample, photo, probs, _threshold(self.module))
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


def _as_photo(image: Tensor) -> np.ndarray:
    return image.round().clamp(0, 255).byte().expand(3, -1, -1).permute(1, 2, 0).cpu().numpy()


def _threshold(model: BaseSegmentor) -> float:
    return getattr(getattr(model, "decode_head", None), "threshold", None) or 0.5
