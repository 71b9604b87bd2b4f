"""The fusion head of PSPNet-Fuse (Liao, Miao, Chu and Zhang 2019)."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class FusionHead(nn.Module):
    """Concatenate shallow and deep features, then apply a 3×3, a 3×3 and a 1×1 convolution.

    Deep features know what an object is and shallow ones where its edge runs, so the deep ones
    are enlarged to the size of the shallow ones. The paper joins 128 and 512 channels into 256.
    """

    def __init__(self, shallow_channels: int, deep_channels: int, channels: int, labels: int):
        super().__init__()
        self.convs = nn.Sequential(
            nn.Conv2d(shallow_channels + deep_channels, channels, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.ReLU(inplace=True),
        )
        self.classifier = nn.Conv2d(channels, labels, 1)

    def features(self, shallow: Tensor, deep: Tensor) -> Tensor:
        """Return the fused features (N, channels, H, W), at the size of `shallow`."""
        deep = functional.interpolate(deep, shallow.shape[2:], mode="bilinear")
        return self.convs(torch.cat([shallow, deep], dim=1))

    def forward(self, shallow: Tensor, deep: Tensor) -> Tensor:
        """Return the logits (N, labels, H, W), at the size of `shallow`."""
        return self.classifier(self.features(shallow, deep))
