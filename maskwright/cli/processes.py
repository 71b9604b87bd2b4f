"""The processes that `torchrun` starts for one command. Without it there is one."""

import os
from datetime import timedelta
from typing import Any


def rank() -> int:
    return int(os.environ["RANK"]) if process_count() > 1 else 0


def process_count() -> int:
    launched = {"RANK", "WORLD_SIZE", "MASTER_ADDR"} <= os.environ.keys()
    return int(os.environ["WORLD_SIZE"]) if launched else 1


def gather(value: Any) -> list[Any]:
    """Wait for all processes, and return each one's `value`, in the order of their ranks."""
    if process_count() == 1:
        return [value]
    import torch
    import torch.distributed as distributed

    if not distributed.is_initialized():
        distributed.init_process_group("gloo", timeout=timedelta(days=7))
        if torch.cuda.is_available():  # from here on, "cuda" means this process's own GPU
            torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    values = [None] * process_count()
    distributed.all_gather_object(values, value)
    return values


def part() -> None:
    """Leave the other processes, after the last `gather`."""
    if process_count() > 1:
        import torch.distributed as distributed

        distributed.destroy_process_group()
