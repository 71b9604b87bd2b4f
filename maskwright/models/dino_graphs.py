"""DINOv2-S as graphs, from timm's layers."""

from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from maskwright.models.graph import Graph, normalised
from maskwright.models.weights import DINO


class _TokenScaled(nn.Module):
    """The same linear layer, but each token is brought to one range before it is multiplied.

    A few of DINOv2's tokens are a hundred times larger than the rest, and would otherwise leave
    those no int8 steps.
    """

    def __init__(self, linear: nn.Linear):
        super().__init__()
        self.linear = linear

    def forward(self, tokens: Tensor) -> Tensor:
        peak = tokens.amax(-1, keepdim=True).clamp(min=1)
        return nn.functional.linear(tokens / peak, self.linear.weight) * peak + self.linear.bias


def graphs(weights: Path) -> dict[str, Graph]:
    vit: Any = timm.create_model(DINO, dynamic_img_size=True)
    vit.load_state_dict(load_file(weights))
    for block in vit.blocks:
        block.mlp.fc2 = _TokenScaled(block.mlp.fc2)
    inputs: dict[str, Any] = {"pixels": [(1,), (28,), (42,), 3], "positions": [(6,), 384]}
    return {"positions": Graph(vit, _positions, {}), "encode": Graph(vit, _encode, inputs, True)}


def _positions(vit: Any) -> tuple[Tensor]:
    """Return the learnt position embedding, (37, 37, width)."""
    return (vit.pos_embed.reshape(*vit.patch_embed.grid_size, -1),)


def _encode(vit: Any, pixels: Tensor, positions: Tensor) -> tuple[Tensor, ...]:
    """Return every block's normalised patch tokens, (N, patches, width)."""
    patches = vit.patch_embed(normalised(pixels)).flatten(1, 2) + positions
    prefix = torch.cat([vit.cls_token, vit.reg_token], 1).expand(pixels.shape[0], -1, -1)
    tokens, outputs = torch.cat([prefix, patches], 1), []
    for block in vit.blocks:
        tokens = block(tokens)
        outputs.append(vit.norm(tokens[:, vit.num_prefix_tokens :]))
    return tuple(outputs)
