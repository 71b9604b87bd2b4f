"""PointRend's point head, rearranged to take half the arithmetic when there are many points.

Sampling and a layer's product with its weights are both linear, so they can swap places. The first
layer then runs once over the feature map, and every layer's coarse input once over the 7×7 cells.
The results differ from the point head's by rounding alone.
"""

import torch
from detectron2.projects.point_rend.point_features import get_point_coords_wrt_image
from detectron2.projects.point_rend.point_head import StandardPointHead
from torch import Tensor
from torch.nn import functional as F


class FoldedPoints:
    """Predict points of one image, from its feature map (1, C, H, W) of `scale` cells per pixel."""

    def __init__(self, head: StandardPointHead, features: Tensor, scale: float) -> None:
        self._head, self._scale = head, scale
        self._height, self._width = features.shape[2:]
        self._first = _multiply(features, head.fc_layers[0].weight[:, : features.shape[1]])

    def __call__(self, coarse: Tensor, boxes: Tensor, classes: Tensor, points: Tensor) -> Tensor:
        """Return the logits (R, 1, P) of each box's own class at `points` (R, P, 2)."""
        count, labels, rows, columns = coarse.shape
        cells, shares = _taps(points * points.new_tensor([columns, rows]), rows, columns)
        cells = (
            cells + rows * columns * torch.arange(count).repeat_interleave(points.shape[1])[:, None]
        )
        in_map = get_point_coords_wrt_image(boxes, points) * self._scale

        hidden = _blend(self._first, *_taps(in_map, self._height, self._width))
        for depth, layer in enumerate(self._head.fc_layers):
            if depth:
                as_image = hidden.view(1, count, -1, hidden.shape[1]).permute(0, 3, 1, 2)
                hidden = _multiply(as_image, layer.weight[:, :-labels])
            hidden += _blend(_multiply(coarse, layer.weight[:, -labels:]), cells, shares)
            hidden.add_(layer.bias).relu_()

        last = self._head.predictor
        own = classes if last.out_channels > 1 else torch.zeros_like(classes)
        weights = last.weight[own]  # (R, channels + labels, 1)
        from_coarse = (coarse * weights[:, -labels:, None]).sum(1).view(-1, 1)
        logits = hidden.view(count, -1, hidden.shape[1]) @ weights[:, :-labels]
        logits += _blend(from_coarse, cells, shares).view_as(logits) + last.bias[own, None, None]
        return logits.view(count, 1, -1)


def _multiply(maps: Tensor, weight: Tensor) -> Tensor:
    """Apply a layer's weight (O, C, 1) to maps (N, C, H, W), giving a row per cell: (N H W, O)."""
    maps = maps.contiguous(memory_format=torch.channels_last)
    return F.conv2d(maps, weight[..., None]).permute(0, 2, 3, 1).reshape(-1, len(weight))


def _taps(places: Tensor, height: int, width: int) -> tuple[Tensor, Tensor]:
    """Return the 4 cells around each place (x, y) and their bilinear shares, 0 off the grid."""
    centred = places.reshape(-1, 1, 2) - 0.5
    corners = centred.floor() + places.new_tensor([[0, 0], [1, 0], [0, 1], [1, 1]])
    within = torch.minimum(corners.clamp(min=0), places.new_tensor([width - 1, height - 1]))
    share_x, share_y = ((1 - (centred - corners).abs()) * (within == corners)).unbind(2)
    x, y = within.long().unbind(2)
    return y * width + x, share_x * share_y


def _blend(rows: Tensor, cells: Tensor, shares: Tensor) -> Tensor:
    return F.embedding_bag(cells, rows, per_sample_weights=shares, mode="sum")
