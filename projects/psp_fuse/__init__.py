"""PSPNet-Fuse (Liao, Miao, Chu and Zhang 2019) for MMSegmentation. Importing registers it."""

from .backbone import DINOv2WithStem, ResNetWithStem
from .dataset import ExportedVOCDataset, PhotoSetDataset
from .head import PSPFuseHead, SmallBatchPSPHead
from .recipe import segment_from_priors
from .transforms import RandomClutter, RandomLighting

__all__ = [
    "DINOv2WithStem",
    "ExportedVOCDataset",
    "PSPFuseHead",
    "PhotoSetDataset",
    "RandomClutter",
    "RandomLighting",
    "ResNetWithStem",
    "SmallBatchPSPHead",
    "segment_from_priors",
]
