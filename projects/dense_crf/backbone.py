"""The core's frozen DINOv2 as a backbone, which makes a coarse segmentor cheap to train."""

import numpy as np
import torch
from mmseg.registry import MODELS
from torch import Tensor, nn

from maskwright.models.dino import PATCH, load_backbone


@MODELS.register_module()
class FrozenDINOv2(nn.Module):
    """Map RGB images in levels 0 to 255 to one grid of 384 channels per block, at stride 14.

    It has no parameters of its own, so checkpoints hold the head alone.
    """

    def __init__(self, blocks: tuple[int, ...] = (8, 11), weights: str | None = None):
        super().__init__()
        self.blocks, self.weights = tuple(blocks), weights

    def forward(self, images: Tensor) -> tuple[Tensor]:
        backbone = load_backbone(str(images.device), self.weights)
        patches = max(1, round(images.shape[2] * images.shape[3] / PATCH**2))
        photos = images.permute(0, 2, 3, 1).byte().contiguous().cpu().numpy()
        grids = np.stack([backbone.encode(photo, patches, self.blocks) for photo in photos])
        grids *= grids.shape[-1] ** 0.5  # from unit length to unit variance
        return (torch.from_numpy(grids).permute(0, 3, 1, 2).to(images.device),)
