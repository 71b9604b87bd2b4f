"""Choosing where the networks run."""

import shutil
from typing import TYPE_CHECKING

from maskwright.errors import InputError

if TYPE_CHECKING:
    import torch


def default_device() -> str:
    """Return "cuda" where it works, or "cpu". Without a driver, torch is not even imported."""
    if shutil.which("nvidia-smi") is None:
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def checked_device(name: str) -> "torch.device":
    """Return the torch device of that name, if this machine has it."""
    import torch

    try:
        return torch.empty(0, device=name).device
    except (AssertionError, ImportError, RuntimeError) as error:
        raise InputError(f"device {name!r} is not available here. Use 'cpu'.") from error
