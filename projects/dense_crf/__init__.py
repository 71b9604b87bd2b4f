"""The dense CRF (Gao, Yang, Zhao and Liu) for MMSegmentation. Importing registers it."""

from .backbone import FrozenDINOv2
from .post_processors import QPCRF, QPHCRF, MeanFieldCRF
from .save_scores import SaveScoresHook
from .segmentor import CRFTTAModel, with_crf

__all__ = [
    "QPCRF",
    "QPHCRF",
    "CRFTTAModel",
    "FrozenDINOv2",
    "MeanFieldCRF",
    "SaveScoresHook",
    "with_crf",
]
