"""DINOv2 on a GPU: timm's model."""

from collections.abc import Mapping

import numpy as np
import timm
import torch

from maskwright.errors import InputError


def checked_device(name: str) -> torch.device:
    """Return the torch device of that name, if this machine has it."""
    try:
        return torch.empty(0, device=name).device
    except (AssertionError, ImportError, RuntimeError) as error:
        raise InputError(f"device {name!r} is not available here. Use 'cpu'.") from error


class TorchVit:
    """Maps normalised pixels (N, H, W, 3) to one (N, patches, width) array per block."""

    def __init__(
        self, model: str, weights: Mapping[str, np.ndarray], blocks: tuple[int, ...], device: str
    ):
        self._device = device
        self._blocks = list(blocks)
        self._vit = timm.create_model(model, dynamic_img_size=True)
        self._vit.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        self._vit.eval().to(self._device)

    @torch.inference_mode()
    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        batch = torch.from_numpy(pixels).to(self._device).permute(0, 3, 1, 2)
        outputs = self._vit.forward_intermediates(  # type: ignore[operator]
            batch,
            self._blocks,
            norm=True,
            stop_early=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        return [tokens.cpu().numpy() for tokens in outputs]
