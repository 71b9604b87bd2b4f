"""Markov saliency (Jiang, Zhang, Yang and Kong 2018) for MMSegmentation. Importing registers it."""

from .dataset import LoadSaliencyMask, SaliencyDataset
from .metric import SaliencyMetric
from .segmentor import MarkovSaliency

__all__ = ["LoadSaliencyMask", "MarkovSaliency", "SaliencyDataset", "SaliencyMetric"]
