"""One thread pool for all Numba kernels.

Kernels are `njit(nogil=True, cache=True)` functions over a range of rows. Numba's own threading
layer is not used, because it kills forked DataLoader workers.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any


def thread_count() -> int:
    """Return `OMP_NUM_THREADS` if set, as for torch, or else the cores that we may use."""
    if limit := os.environ.get("OMP_NUM_THREADS"):
        return max(1, int(limit.split(",")[0]))
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="maskwright")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def run_ranges(kernel: Callable[..., Any], size: int, *args: Any) -> list[Any]:
    """Call `kernel(start, stop, *args)` on one share of `range(size)` per thread."""
    shares = max(1, min(thread_count(), size))
    cuts = [size * share // shares for share in range(shares + 1)]
    others = [_pool().submit(kernel, cuts[i], cuts[i + 1], *args) for i in range(1, shares)]
    return [kernel(cuts[0], cuts[1], *args), *(other.result() for other in others)]
