"""The dense CRF under pydensecrf's names, so that existing scripts change only their imports.

import maskwright.pydensecrf.densecrf as dcrf
from maskwright.pydensecrf.utils import unary_from_softmax
"""

import sys
from importlib import import_module


def install() -> None:
    """Answer to `import pydensecrf` in this process. Call it before importing what needs that."""
    for name in ("", ".densecrf", ".eigen", ".utils"):
        sys.modules[f"pydensecrf{name}"] = import_module(f"{__name__}{name}")
