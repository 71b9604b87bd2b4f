"""PSPNet's decode head for small batches, and PSPNet-Fuse's."""

from collections.abc import Sequence
from typing import Any

from mmseg.models.decode_heads import PSPHead
from mmseg.registry import MODELS
from torch import Tensor, nn

from .fusion import FusionHead


@MODELS.register_module()
class SmallBatchPSPHead(PSPHead):
    """`PSPHead`, with its weights and its results, that also trains on one image per batch.

    Args:
        norm_eval: Freeze all batch-norm statistics, as the ResNet's option of that name does.
    """

    def __init__(self, norm_eval: bool = False, **psp_head: Any):
        super().__init__(**psp_head)
        self.norm_eval = norm_eval

    def _forward_feature(self, inputs: Sequence[Tensor]) -> Tensor:
        learn = self.training and not self.norm_eval
        # One image leaves the 1×1 bin a single value per channel, which has no variance.
        synced = any(isinstance(layer, nn.SyncBatchNorm) for layer in self.psp_modules.modules())
        self.psp_modules.train(learn and (len(inputs[0]) > 1 or synced))
        self.bottleneck.train(learn)
        return super()._forward_feature(inputs)


@MODELS.register_module()
class PSPFuseHead(SmallBatchPSPHead):
    """Join the pyramid's output with the backbone's stem, and classify at the stem's size.

    The pyramid keeps `PSPHead`'s layer names, so a PSPNet checkpoint fills all but `fusion`.

    Args:
        stem_channels: The stem's width: 128 in the paper, 64 in a stock ResNet.
        fusion_channels: The width of the two 3×3 convolutions.
        stem_index: Where the stem is among the backbone's outputs.
    """

    def __init__(
        self,
        stem_channels: int = 128,
        fusion_channels: int = 256,
        stem_index: int = -1,
        init_cfg: dict | list[dict] | None = None,
        **psp_head: Any,
    ):
        super().__init__(init_cfg=init_cfg, **psp_head)
        del self.conv_seg  # the fusion head has its own classifier
        self.stem_index = stem_index
        self.fusion = FusionHead(stem_channels, self.channels, fusion_channels, self.out_channels)
        for layer in self.fusion.convs:
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        nn.init.normal_(self.fusion.classifier.weight, std=0.01)

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        fused = self.fusion.features(inputs[self.stem_index], self._forward_feature(inputs))
        return self.fusion.classifier(self.dropout(fused) if self.dropout else fused)
