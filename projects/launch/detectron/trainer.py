"""Detectron2's default trainer, made to work on CPUs and on any COCO file."""

import os
import weakref
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode
from detectron2.data import (
    DatasetMapper,
    build_detection_test_loader,
    build_detection_train_loader,
    get_detection_dataset_dicts,
)
from detectron2.engine import AMPTrainer, DefaultTrainer, SimpleTrainer, TrainerBase
from detectron2.engine.defaults import create_ddp_model
from detectron2.evaluation import COCOEvaluator, DatasetEvaluator
from detectron2.solver.build import get_default_optimizer_params, maybe_add_gradient_clipping
from detectron2.utils import comm
from detectron2.utils.registry import locate

from maskwright.errors import InputError

from ..precision import cpu_autocast
from .checkpointer import SafeCheckpointer, SavedClasses
from .data import classes_of
from .mapper import CachingMapper


class CPUAmpTrainer(SimpleTrainer):
    """Take steps in bfloat16, which needs no loss scaling."""

    def run_step(self) -> None:
        with cpu_autocast():
            super().run_step()


class Trainer(DefaultTrainer):
    """The default trainer with safe loading, AdamW, and mixed precision and processes on CPUs."""

    def __init__(self, cfg: CfgNode) -> None:
        # DefaultTrainer.__init__ has no way to choose the checkpointer or to keep a model off GPUs.
        TrainerBase.__init__(self)
        self.cfg = cfg = self.auto_scale_workers(cfg, comm.get_world_size())
        self.start_iter, self.max_iter = 0, cfg.SOLVER.MAX_ITER
        on_cpu = cfg.MODEL.DEVICE == "cpu"

        model = self.build_model(cfg)
        optimizer = self.build_optimizer(cfg, model)
        loader = self.build_train_loader(cfg)
        devices = None if on_cpu else [comm.get_local_rank()]
        model = create_ddp_model(model, broadcast_buffers=False, device_ids=devices)
        mixed = CPUAmpTrainer if on_cpu else AMPTrainer
        loop = mixed if cfg.SOLVER.AMP.ENABLED else SimpleTrainer
        self._trainer = loop(model, loader, optimizer)

        self.scheduler = self.build_lr_scheduler(cfg, optimizer)
        classes = SavedClasses(classes_of(cfg.DATASETS.TRAIN[0]))
        self.checkpointer = SafeCheckpointer(
            model, cfg.OUTPUT_DIR, classes=classes, trainer=weakref.proxy(self)
        )
        self.register_hooks(self.build_hooks())

    def resume_or_load(self, resume: bool = True) -> None:
        """Resume at the rate that the present schedule has at that step, also a longer one."""
        super().resume_or_load(resume)
        if 0 < self.start_iter < self.max_iter:
            groups = self.optimizer.param_groups
            self.scheduler.last_epoch = self.start_iter
            for group, rate in zip(groups, self.scheduler.get_lr(), strict=True):
                group["lr"] = rate

    @classmethod
    def build_optimizer(cls, cfg: CfgNode, model: torch.nn.Module) -> torch.optim.Optimizer:
        solver = cfg.SOLVER
        if solver.OPTIMIZER == "SGD":
            return super().build_optimizer(cfg, model)
        if solver.OPTIMIZER != "AdamW":
            raise InputError(f"SOLVER.OPTIMIZER {solver.OPTIMIZER}: unknown. Give SGD or AdamW")
        groups = get_default_optimizer_params(model, weight_decay_norm=solver.WEIGHT_DECAY_NORM)
        adamw = maybe_add_gradient_clipping(cfg, torch.optim.AdamW)
        return adamw(groups, lr=solver.BASE_LR, weight_decay=solver.WEIGHT_DECAY, fused=True)

    @classmethod
    def build_train_loader(cls, cfg: CfgNode) -> Any:
        records = get_detection_dataset_dicts(
            cfg.DATASETS.TRAIN,
            cfg.DATALOADER.FILTER_EMPTY_ANNOTATIONS,
            cfg.MODEL.ROI_KEYPOINT_HEAD.MIN_KEYPOINTS_PER_IMAGE * cfg.MODEL.KEYPOINT_ON,
            cfg.DATASETS.PROPOSAL_FILES_TRAIN if cfg.MODEL.LOAD_PROPOSALS else None,
        )
        # Run-length masks, which keep holes, cannot be read as polygons.
        has_runs = any(
            isinstance(entry.get("segmentation"), dict) and not entry.get("iscrowd")
            for record in records
            for entry in record.get("annotations", [])
        )
        form = "bitmask" if has_runs else cfg.INPUT.MASK_FORMAT
        mapper = _mapper_class(cfg)(cfg, True, instance_mask_format=form)
        return build_detection_train_loader(cfg, mapper=mapper, dataset=records)

    @classmethod
    def build_test_loader(cls, cfg: CfgNode, dataset_name: str) -> Any:
        return build_detection_test_loader(cfg, dataset_name, mapper=_mapper_class(cfg)(cfg, False))

    @classmethod
    def build_evaluator(cls, cfg: CfgNode, dataset_name: str) -> DatasetEvaluator:
        folder = os.fspath(Path(cfg.OUTPUT_DIR, "inference", dataset_name))
        if not cfg.TEST.EVALUATOR:
            return COCOEvaluator(dataset_name, output_dir=folder)
        return locate(cfg.TEST.EVALUATOR)(dataset_name, folder, cfg.TEST.CONFIDENT_SCORE)


def _mapper_class(cfg: CfgNode) -> type[DatasetMapper]:
    return CachingMapper if cfg.INPUT.CACHED_PHOTOS else DatasetMapper
