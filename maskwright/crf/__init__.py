"""The fully connected CRF, with three solvers over one energy and one filter.

The parameters can be imported without loading Numba. Only callers who pass tensors load torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from maskwright.crf.parameters import SOLVERS, CrfParameters

if TYPE_CHECKING:
    from maskwright.crf.model import Energy, PhotoCrf, Trace, dense_crf

__all__ = ["SOLVERS", "CrfParameters", "Energy", "PhotoCrf", "Trace", "dense_crf"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'maskwright.crf' has no attribute {name!r}")
    return getattr(import_module("maskwright.crf.model"), name)
