"""A trained Detectron2 model as a function from a photo to its objects."""

from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.data import transforms as T
from detectron2.layers import paste_masks_in_image
from detectron2.modeling import GeneralizedRCNN

from maskwright.errors import InputError
from maskwright.objects import Box, Category, Object, Objects
from maskwright.resampling import shrink

from .checkpointer import trained_model
from .mapper import as_input


class Predictor:
    """Keep the detections of `TEST.CONFIDENT_SCORE` or more, each with a mask inside its box."""

    def __init__(self, cfg: CfgNode, classes: list[Category]) -> None:
        self.cfg, self.classes = cfg, classes
        self._model: Any = trained_model(cfg)
        if not (cfg.MODEL.MASK_ON and isinstance(self._model, GeneralizedRCNN)):
            raise InputError(
                f"{cfg.MODEL.WEIGHTS}: this model predicts no instance masks. "
                "Give an R-CNN with MODEL.MASK_ON"
            )
        self._resize = T.ResizeShortestEdge(cfg.INPUT.MIN_SIZE_TEST, cfg.INPUT.MAX_SIZE_TEST)

    @torch.no_grad()
    def __call__(self, photo: np.ndarray) -> tuple[Objects, float]:
        """Return the objects, the surest last, and the overlap expected with the true ones."""
        small = shrink(photo, self.cfg.INPUT.MAX_SIZE_TEST)
        small = self._resize.get_transform(small).apply_image(small)
        inputs = [{"image": as_input(small, self.cfg.INPUT.FORMAT)}]
        # Detectron2's own last step would make every mask as large as the photo.
        found = self._model.inference(inputs, do_postprocess=False)[0].to("cpu")
        found.pred_boxes.scale(photo.shape[1] / small.shape[1], photo.shape[0] / small.shape[0])
        is_kept = found.scores >= self.cfg.TEST.CONFIDENT_SCORE
        kept = found[is_kept]
        items = []
        for id, row in enumerate(kept.scores.argsort(descending=True).tolist(), 1):
            window, mask = _pasted(kept.pred_masks[row], kept.pred_boxes.tensor[row], photo.shape)
            category = self.classes[kept.pred_classes[row]]
            items.append(Object.from_mask(id, category, mask, window, float(kept.scores[row])))
        union = len(kept) + float(found.scores[~is_kept].sum())
        confidence = float(kept.scores.sum()) / union if items else 0.0
        return Objects.of(photo.shape, reversed(items)), confidence


def _pasted(
    probabilities: torch.Tensor, box: torch.Tensor, shape: tuple[int, ...]
) -> tuple[Box, np.ndarray]:
    """Enlarge a box's mask (1, S, S) to the pixels that the box touches."""
    window = Box(*box.int().tolist()).widened(1, shape)
    inside = box - box.new_tensor([window.left, window.top] * 2)
    return window, paste_masks_in_image(probabilities, inside[None], window.shape)[0].numpy()
