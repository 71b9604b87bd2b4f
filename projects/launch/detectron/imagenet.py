"""Start Detectron2's ResNet from timm's ImageNet weights: `MODEL.WEIGHTS: timm://NAME`."""

import re

from safetensors.torch import load_file
from torch import Tensor

from maskwright.models.weights import find_weights

PREFIX = "timm://"
_RENAMES = [
    (r"^(conv1|bn1)", r"stem.\1"),
    (r"^layer(\d)", lambda stage: f"res{int(stage[1]) + 1}"),
    (r"bn(\d)", r"conv\1.norm"),
    (r"downsample\.0", "shortcut"),
    (r"downsample\.1", "shortcut.norm"),
]


def resnet_weights(model: str) -> dict[str, Tensor]:
    """Return a plain timm ResNet's weights under the names of an FPN's bottom-up network.

    They take RGB with ImageNet's mean and deviation, and `MODEL.RESNETS.STRIDE_IN_1X1: False`.
    """
    weights = {}
    for name, tensor in load_file(find_weights(model)).items():
        if not name.startswith("fc.") and not name.endswith("num_batches_tracked"):
            for pattern, replacement in _RENAMES:
                name = re.sub(pattern, replacement, name)  # type: ignore[call-overload]
            weights[f"backbone.bottom_up.{name}"] = tensor
    return weights
