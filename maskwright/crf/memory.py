"""Arrays laid out as the kernels want them.

The C library hands freed arrays back to the system, and having their pages mapped again can take
as long as a whole CRF on a small photo. So a bounded amount of freed memory is kept for reuse.
"""

import math
import weakref
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np

_CACHE_LINE = 64
_SMALLEST, _LARGEST = 2**17, 2**27  # bytes
_spare: deque[np.ndarray] = deque()  # its single operations are atomic, so fork finds no lock held


def aligned(*shape: int) -> np.ndarray:
    """Return an empty float32 array in which no vector straddles two cache lines."""
    size = 4 * math.prod(shape)
    if _SMALLEST <= size < _LARGEST:
        memory = _borrow(size + _CACHE_LINE)
    else:
        memory = np.empty(size + _CACHE_LINE, np.uint8)
    skip = -memory.ctypes.data % _CACHE_LINE
    return memory[skip : skip + size].view(np.float32).reshape(shape)


def _borrow(size: int) -> np.ndarray:
    """Return at least `size` bytes, which are kept once the last view of them has gone."""
    size += -size % (1 << size.bit_length() - 3)  # four sizes to each doubling
    owner = _take(size)
    loan = np.frombuffer(owner.data, np.uint8)  # views refer to this array, not to the owner
    weakref.finalize(loan, _keep, owner).atexit = False
    return loan


def _take(size: int) -> np.ndarray:
    """Return the smallest spare that is large enough, unless it is over twice as large."""
    best = min((len(owner) for owner in _spare.copy() if size <= len(owner) <= 2 * size), default=0)
    with suppress(IndexError):
        for _ in range(len(_spare) if best else 0):
            owner = _spare.popleft()
            if len(owner) == best:
                return owner
            _spare.append(owner)
    return np.empty(size, np.uint8)


def _keep(owner: np.ndarray) -> None:
    """Add a spare, and keep at most 128 MiB or four times the largest, whichever is more."""
    _spare.append(owner)
    sizes = [len(spare) for spare in _spare.copy()]
    excess = sum(sizes) - max(_LARGEST, 4 * max(sizes, default=0))
    with suppress(IndexError):
        while excess > 0:
            excess -= len(_spare.popleft())


def read_only(array: np.ndarray, dtype: Any) -> np.ndarray:
    """Return a contiguous, read-only form of a caller's array, so that one kernel serves all."""
    view = np.require(array, dtype, ["C", "A"]).view()
    view.flags.writeable = False
    return view
