"""Leaving the group of processes that `torchrun` started."""

import time


def leave_group() -> None:
    """Call it after the last exchange with the other processes."""
    import torch.distributed as distributed

    time.sleep(0.2)  # torch 2.6 deadlocks unless gloo's thread has first freed the last tensors
    distributed.destroy_process_group()
