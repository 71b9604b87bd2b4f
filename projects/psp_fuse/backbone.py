"""A ResNet that also returns its stem, and timm's ImageNet weights for it."""

from mmengine.runner import CheckpointLoader
from mmseg.models.backbones import ResNet
from mmseg.registry import MODELS
from safetensors.torch import load_file
from torch import Tensor

from maskwright.models.weights import find_weights


@MODELS.register_module()
class ResNetWithStem(ResNet):
    """MMSegmentation's ResNet, with the pooled stem as one more output.

    The stem comes last, so the stages keep their indices and stock heads work unchanged.
    `deep_stem=True` makes it ResNetV1c, with that class's layer names.
    """

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        x = self.stem(x) if self.deep_stem else self.relu(self.norm1(self.conv1(x)))
        x = stem = self.maxpool(x)
        stages = [x := getattr(self, name)(x) for name in self.res_layers]
        return (*(stages[index] for index in self.out_indices), stem)


@CheckpointLoader.register_scheme("timm://")
def load_from_timm(name: str, map_location: object = None) -> dict[str, Tensor]:
    """Read a checkpoint named like "timm://resnet50.a1_in1k", less its ImageNet classifier."""
    weights = load_file(find_weights(name.removeprefix("timm://")))
    return {key: value for key, value in weights.items() if not key.startswith("fc.")}
