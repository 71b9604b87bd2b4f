"""Backbones that also return a ResNet's stem, and timm's ImageNet weights for them."""

from mmengine.model import BaseModule
from mmengine.runner import CheckpointLoader
from mmseg.models.backbones import ResNet
from mmseg.registry import MODELS
from safetensors.torch import load_file
from torch import Tensor, nn

from maskwright.models.weights import find_weights

from ..dense_crf.backbone import FrozenDINOv2

TIMM = "timm://"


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


@MODELS.register_module()
class DINOv2WithStem(BaseModule):
    """Frozen DINOv2 in place of the ResNet's stages, with a ResNet's pooled stem as last output.

    It takes RGB images in levels 0 to 255. Checkpoints hold the stem alone.

    Args:
        blocks: The blocks of DINOv2-S to read. Each gives 384 channels at stride 14.
        stem_weights: A checkpoint of a plain ResNet, whose 7×7 stem has 64 channels.
        weights: A folder with DINOv2's weights, instead of a download.
    """

    def __init__(
        self,
        blocks: tuple[int, ...] = (8, 11),
        stem_weights: str | None = None,
        weights: str | None = None,
    ):
        super().__init__()
        self.stem_weights = stem_weights
        self.deep = FrozenDINOv2(blocks, weights)
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)

    def init_weights(self) -> None:
        if self.stem_weights:
            weights = CheckpointLoader.load_checkpoint(self.stem_weights, "cpu")
            self.load_state_dict({k: v for k, v in weights.items() if k in self.state_dict()})

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        self.bn1.eval()  # the statistics of one prior would not suit the other views
        stem = self.bn1(self.conv1((images - 114) / 58)).relu()  # ImageNet's mean and deviation
        return *self.deep(images), nn.functional.max_pool2d(stem, 3, stride=2, padding=1)


@CheckpointLoader.register_scheme(TIMM)
def load_from_timm(name: str, map_location: object = None) -> dict[str, Tensor]:
    """Read a checkpoint named like "timm://resnet50.a1_in1k", less its ImageNet classifier."""
    weights = load_file(find_weights(name.removeprefix(TIMM)))
    return {key: value for key, value in weights.items() if not key.startswith("fc.")}
