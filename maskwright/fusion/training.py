"""Training a fusion head on a few views of one set."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from maskwright.fusion.head import FusionHead


@dataclass(frozen=True)
class TrainingParameters:
    channels: int = 24
    steps: int = 90
    rate: float = 5e-3
    crop: int = 16  # deep cells along a side of what one step sees of a view
    views: int = 4  # per step


@dataclass(frozen=True)
class Example:
    """Channels-first features of one view. `shallow` is a whole multiple of `deep` in size."""

    shallow: Tensor
    deep: Tensor
    target: Tensor  # (objects, H, W) at the size of `shallow`, from 0 to 1


def train_head(
    examples: Sequence[Example], parameters: TrainingParameters | None = None
) -> FusionHead:
    """Return a head with one logit per object, trained by AdamW with a poly schedule.

    The same examples give the same head, and torch's global random state is left as it was.
    """
    p, first = parameters or TrainingParameters(), examples[0]
    random = np.random.default_rng(0)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        head = FusionHead(len(first.shallow), len(first.deep), p.channels, len(first.target))
    optimiser = torch.optim.AdamW(head.parameters(), p.rate)
    schedule = torch.optim.lr_scheduler.PolynomialLR(optimiser, p.steps, power=0.9)
    loss_of = nn.BCEWithLogitsLoss()
    with torch.enable_grad():
        for _ in range(p.steps):
            optimiser.zero_grad()
            for choice in random.integers(len(examples), size=p.views):
                part = _crop(examples[choice], p.crop, random)
                loss_of(head(part.shallow[None], part.deep[None])[0], part.target).backward()
            optimiser.step()
            schedule.step()
    return head.requires_grad_(False)


def predict(head: FusionHead, shallow: Tensor, deep: Tensor, size: tuple[int, ...]) -> np.ndarray:
    """Return the head's (objects, *size) logits."""
    return functional.interpolate(head(shallow[None], deep[None]), size, mode="bilinear")[0].numpy()


def _crop(example: Example, side: int, random: np.random.Generator) -> Example:
    top, left = (random.integers(max(size - side, 0) + 1) for size in example.deep.shape[1:])
    ratio = example.shallow.shape[1] // example.deep.shape[1]

    def cut(planes: Tensor, scale: int) -> Tensor:
        return planes[:, top * scale : (top + side) * scale, left * scale : (left + side) * scale]

    return Example(cut(example.shallow, ratio), cut(example.deep, 1), cut(example.target, ratio))
