"""A graph: one step of a network, as a torch function from arrays to arrays."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

Shape = Sequence[int | tuple[int]]
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Graph(nn.Module):
    """Calls `step(model, *inputs)`, which returns a tuple of tensors.

    Args:
        inputs: A typical shape for each `float32` input. A size in a tuple may vary.
        int8: Whether its linear layers are rounded to 8 bits on a CPU.
    """

    def __init__(
        self,
        model: nn.Module,
        step: Callable[..., tuple[Tensor, ...]],
        inputs: Mapping[str, Shape],
        int8: bool = False,
    ):
        super().__init__()
        self.model, self.step, self.inputs, self.int8 = model, step, inputs, int8
        self.eval().requires_grad_(False)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self.step(self.model, *inputs)

    def on(self, device: str) -> Callable[..., list[np.ndarray]]:
        """Return the step as a function of arrays that runs on a torch device."""
        self.to(device)

        @torch.inference_mode()
        def call(*inputs: np.ndarray) -> list[np.ndarray]:
            outputs = self(*(torch.tensor(array, device=device) for array in inputs))
            return [output.cpu().numpy() for output in outputs]

        return call


def normalised(pixels: Tensor) -> Tensor:
    """Turn RGB (N, H, W, 3) from 0 to 255 into the (N, 3, H, W) that ImageNet models take."""
    mean, deviation = (255 * pixels.new_tensor(v).view(3, 1, 1) for v in (_MEAN, _DEVIATION))
    return (pixels.permute(0, 3, 1, 2) - mean) / deviation
