"""The fully connected CRF, with three solvers over one energy and one filter.

Numba is loaded on the first call, and torch only by callers who pass tensors.
"""

from maskwright.crf.model import Energy, PhotoCrf, Trace, dense_crf
from maskwright.crf.parameters import SOLVERS, CrfParameters

__all__ = ["SOLVERS", "CrfParameters", "Energy", "PhotoCrf", "Trace", "dense_crf"]
