"""Arrays laid out as the kernels want them.

The C library hands freed arrays back to the system, and having their pages mapped again can take
longer than a whole CRF. So large arrays are cut from one region that the process keeps.
"""

import math
import mmap
import os
import weakref
from functools import cache
from threading import Lock
from typing import Any

import numpy as np

_CACHE_LINE = 64
_SMALLEST, _REGION = 2**17, 2**29  # bytes


class _Arena:
    """Lends out the lowest free range of a region. Pages that were never lent take no memory.

    NumPy would ask for huge pages. Virtual machines that return free memory to their host take
    several times as long to map those.
    """

    def __init__(self) -> None:
        self.region = mmap.mmap(-1, _REGION, access=mmap.ACCESS_COPY)
        self._loans: list[tuple[int, int, weakref.ref]] = []
        self._lock = Lock()

    def lend(self, size: int) -> np.ndarray | None:
        """Return `size` bytes, if there is room. They are free once their last view has gone."""
        with self._lock:
            self._loans = [loan for loan in self._loans if loan[2]() is not None]
            start = place = 0
            for begin, end, _ in self._loans:
                if start + size <= begin:
                    break
                start, place = end, place + 1
            if start + size > _REGION:
                return None
            array = np.frombuffer(self.region, np.uint8, size, start)  # the base of all its views
            end = start + size + -size % _CACHE_LINE
            self._loans.insert(place, (start, end, weakref.ref(array)))
            return array


_arena = cache(_Arena)

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_arena.cache_clear)  # another thread may hold the lock


def aligned(*shape: int) -> np.ndarray:
    """Return an empty float32 array in which no vector straddles two cache lines."""
    size = 4 * math.prod(shape)
    memory = _arena().lend(size) if size >= _SMALLEST else None
    if memory is None:
        memory = np.empty(size + _CACHE_LINE, np.uint8)
        skip = -memory.ctypes.data % _CACHE_LINE
        memory = memory[skip : skip + size]
    return memory.view(np.float32).reshape(shape)


def read_only(array: np.ndarray, dtype: Any) -> np.ndarray:
    """Return a contiguous, read-only form of a caller's array, so that one kernel serves all."""
    view = np.require(array, dtype, ["C", "A"]).view()
    view.flags.writeable = False
    return view
