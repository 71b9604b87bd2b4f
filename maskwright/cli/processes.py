"""The processes that `torchrun` starts for one command. Without it there is one."""

import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

from maskwright.errors import InputError
from maskwright.models.process_group import leave_group

T = TypeVar("T")


def rank() -> int:
    return int(os.environ["RANK"]) if process_count() > 1 else 0


def process_count() -> int:
    launched = {"RANK", "WORLD_SIZE", "MASTER_ADDR"} <= os.environ.keys()
    return int(os.environ["WORLD_SIZE"]) if launched else 1


def join() -> None:
    """Meet the other processes. Call it before a model is loaded, as it chooses the GPU."""
    if process_count() == 1:
        return
    import torch
    import torch.distributed as distributed

    if not distributed.is_initialized():
        distributed.init_process_group("gloo", timeout=timedelta(days=7))
        if torch.cuda.is_available():  # from here on, "cuda" means this process's own GPU
            torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())


def gather(value: Any) -> list[Any]:
    """Wait for all processes, and return each one's `value`, in the order of their ranks."""
    if process_count() == 1:
        return [value]
    import torch.distributed as distributed

    join()
    values = [None] * process_count()
    distributed.all_gather_object(values, value)
    return values


def from_first(step: Callable[[], T]) -> T:
    """Take a step in the first process alone, and give its result, or its refusal, to all."""
    outcome: Any = None
    if rank() == 0:
        try:
            outcome = step()
        except (InputError, OSError) as error:
            outcome = error
    shared = gather(outcome)[0]
    if isinstance(shared, Exception):
        part()
        raise outcome if rank() == 0 else SystemExit(2)
    return outcome if rank() == 0 else shared


def part() -> None:
    """Leave the other processes, after the last `gather`."""
    if process_count() > 1:
        leave_group()
