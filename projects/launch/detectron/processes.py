"""Run a job in one process or several, on GPUs or CPUs."""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.engine import launch
from detectron2.utils import comm
from torch import distributed

from maskwright.errors import InputError
from maskwright.models.process_group import leave_group

from .config import import_plugins
from .data import register_coco_files

Job = Callable[[CfgNode, argparse.Namespace], Any]


def start(job: Job, cfg: CfgNode, args: argparse.Namespace) -> Any:
    """Run `job` in every process that the command line asks for."""
    if args.launcher == "pytorch":
        places = (int(os.environ[key]) for key in ("RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"))
        return _in_group(job, cfg, args, "env://", *places)
    if args.num_gpus * args.num_machines <= 1:
        return _run(job, cfg, args)
    if cfg.MODEL.DEVICE != "cpu":
        where = (args.num_gpus, args.num_machines, args.machine_rank, args.dist_url)
        return launch(_run, *where, args=(job, cfg, args))
    if args.num_machines > 1:
        raise InputError("--num-machines needs GPUs. Start CPU machines with torchrun")
    with tempfile.TemporaryDirectory() as folder:
        meeting = Path(folder, "group").as_uri()
        return torch.multiprocessing.spawn(_cpu_process, (job, cfg, args, meeting), args.num_gpus)


def _cpu_process(rank: int, job: Job, cfg: CfgNode, args: argparse.Namespace, url: str) -> None:
    torch.set_num_threads(max(1, torch.get_num_threads() // args.num_gpus))
    _in_group(job, cfg, args, url, rank, args.num_gpus, args.num_gpus)


def _in_group(
    job: Job, cfg: CfgNode, args: argparse.Namespace, url: str, rank: int, world: int, local: int
) -> Any:
    on_gpu = cfg.MODEL.DEVICE != "cpu"
    if on_gpu:
        torch.cuda.set_device(rank % local)
    distributed.init_process_group("nccl" if on_gpu else "gloo", url, world_size=world, rank=rank)
    machines = [distributed.new_group(range(at, at + local)) for at in range(0, world, local)]
    comm._LOCAL_PROCESS_GROUP = machines[rank // local]
    result = _run(job, cfg, args)
    comm.synchronize()
    leave_group()
    return result


def _run(job: Job, cfg: CfgNode, args: argparse.Namespace) -> Any:
    import_plugins(cfg.CUSTOM_IMPORTS)  # both again, for a spawned process
    register_coco_files(cfg.DATASETS.COCO_FILES)
    cfg.freeze()
    return job(cfg, args)
