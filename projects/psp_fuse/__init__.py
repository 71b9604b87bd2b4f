"""PSPNet-Fuse (Liao, Miao, Chu and Zhang 2019) for MMSegmentation. Importing registers it."""

from ..launch import precision  # noqa: F401  the CPU configs train with its optimiser wrapper
from .backbone import ResNetWithStem
from .dataset import PhotoSetDataset
from .head import PSPFuseHead, SmallBatchPSPHead
from .transforms import RandomClutter, RandomLighting

__all__ = [
    "PSPFuseHead",
    "PhotoSetDataset",
    "RandomClutter",
    "RandomLighting",
    "ResNetWithStem",
    "SmallBatchPSPHead",
]
