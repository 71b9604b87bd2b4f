"""Exact object masks: mark an object in one photo and get its mask in all the others.

Photos are RGB `uint8` (H, W, 3), scores `float32` (labels, H, W) and masks (H, W).
Each function is imported on first use, so importing the package loads neither torch nor Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from maskwright.errors import InputError

if TYPE_CHECKING:
    from maskwright.config_files import config_path
    from maskwright.crf import dense_crf
    from maskwright.objects import Objects
    from maskwright.pipelines.cut import cut
    from maskwright.pipelines.cutout import cutout
    from maskwright.pipelines.matte import matte
    from maskwright.pipelines.photo_sets import find_objects, segment_set
    from maskwright.pipelines.refine import refine
    from maskwright.pipelines.saliency import saliency

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Objects",
    "config_path",
    "cut",
    "cutout",
    "dense_crf",
    "find_objects",
    "matte",
    "refine",
    "saliency",
    "segment_set",
]

_HOMES = {
    "Objects": "objects",
    "config_path": "config_files",
    "cut": "pipelines.cut",
    "cutout": "pipelines.cutout",
    "dense_crf": "crf",
    "find_objects": "pipelines.photo_sets",
    "matte": "pipelines.matte",
    "refine": "pipelines.refine",
    "saliency": "pipelines.saliency",
    "segment_set": "pipelines.photo_sets",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'maskwright' has no attribute {name!r}")
    return getattr(import_module(f"maskwright.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
