"""The dense CRF (Gao, Yang, Zhao and Liu) for MMSegmentation. Importing registers it."""

from .backbone import FrozenDINOv2
from .learned import LearnedCRF
from .post_processors import QPCRF, QPHCRF, MeanFieldCRF
from .save_scores import SaveScoresHook
from .segmentor import CRFTTAModel, WithCRF

__all__ = [
    "QPCRF",
    "QPHCRF",
    "CRFTTAModel",
    "FrozenDINOv2",
    "LearnedCRF",
    "MeanFieldCRF",
    "SaveScoresHook",
    "WithCRF",
]
