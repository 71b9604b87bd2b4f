"""Render many boxes quickly on a CPU. The masks change by rounding at most."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

GROUP = 16  # boxes rendered together: few enough to stay in the processor's cache

# From coarse masks, boxes, classes and points (R, P, 2) to the points' logits (R, 1, P).
PointPredictor = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


def is_worthwhile(boxes: Tensor) -> bool:
    """Whether these boxes of one image are on a CPU, and many."""
    return boxes.device.type == "cpu" and len(boxes) >= GROUP


def laid_out(maps: Tensor, boxes: Tensor) -> Tensor:
    """Store a feature map so that each point's channels lie side by side."""
    return maps.contiguous(memory_format=torch.channels_last) if is_worthwhile(boxes) else maps


def in_groups(
    predict: PointPredictor,
    fold: Callable[[], PointPredictor] | None,
    coarse: Tensor,
    boxes: Tensor,
    classes: Tensor,
) -> Iterator[tuple[Callable[[Tensor], Tensor], Tensor]]:
    """Yield a few boxes at a time, after the function that predicts points in them.

    `fold` builds a predictor that takes half the arithmetic, for a fixed cost per image.
    """
    groups = 1
    if is_worthwhile(boxes):
        groups = len(boxes) // GROUP
        if fold:
            predict, groups = fold(), 2 * groups  # its plain loops gain from a still closer cache
    for part in zip(*(x.tensor_split(groups) for x in (coarse, boxes, classes)), strict=True):
        yield partial(predict, *part), part[1]
