"""One thread pool for all Numba kernels.

Kernels are `@compiled` functions over a range of rows. Numba's own threading layer is not used,
because it kills forked DataLoader workers.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import count
from typing import Any


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """Make a Numba kernel that releases the GIL and is cached on disk.

    Numba keeps the cache beside the source or, if that is read-only, in the user's cache folder.
    Where it can write to neither, as in some containers, each process compiles for itself.
    """
    from numba import njit

    kernel = njit(function, nogil=True, **options)
    with suppress(RuntimeError):
        kernel.enable_caching()
    return kernel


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


def run_each(job: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
    """Return `job(task)` for every task, in order. Each thread takes the next task when free.

    The caller works too, and waits for no thread that has not begun, so jobs may nest.
    """
    results = [None] * len(tasks)
    turns = count()

    def work() -> None:
        while (turn := next(turns)) < len(tasks):
            results[turn] = job(tasks[turn])

    others = []
    with suppress(RuntimeError):  # the pool takes no work once the main thread has ended
        for _ in range(min(thread_count(), len(tasks)) - 1):
            others.append(_pool().submit(work))
    try:
        work()
    finally:
        for other in others:
            if not other.cancel():
                other.result()
    return results


def run_ranges(kernel: Callable[..., Any], size: int, *args: Any) -> list[Any]:
    """Call `kernel(start, stop, *args)` on one share of `range(size)` per thread."""
    shares = max(1, min(thread_count(), size))
    cuts = [size * share // shares for share in range(shares + 1)]
    return run_each(lambda share: kernel(cuts[share], cuts[share + 1], *args), range(shares))
