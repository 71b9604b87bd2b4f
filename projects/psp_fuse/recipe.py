"""The paper's whole recipe on arrays: fine-tune on the priors, predict, and run the CRF."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from mmengine.dataset import Compose, pseudo_collate
from mmengine.logging import MMLogger
from mmengine.model import revert_sync_batchnorm
from mmengine.optim import build_optim_wrapper
from mmengine.registry import init_default_scope
from mmengine.runner import set_random_seed
from mmseg.models import BaseSegmentor
from mmseg.registry import MODELS, PARAM_SCHEDULERS
from mmseg.structures import SegDataSample

from maskwright.arrays import fit_labels
from maskwright.errors import InputError
from maskwright.models.devices import checked_device, default_device
from maskwright.models.weights import Folder
from maskwright.objects import Objects
from maskwright.pipelines.segment import OnError, Progress, Result, objects_in

from ..dense_crf.segmentor import probabilities
from ..launch.checkpoints import load_checkpoint
from ..launch.mmsegmentation import read_config, safe_loading
from .dataset import PhotoSetDataset, as_results


class Recipe:
    """The model of a config for `PhotoSetDataset`, with one class per object and the background.

    Of the config it takes the model, both pipelines, the batch size and the schedule. It runs no
    hooks and writes no files.
    """

    def __init__(
        self,
        config: str | Path,
        objects: Sequence[int],
        checkpoint: str | Path | None = None,
        device: str | None = None,
        options: Sequence[str] = (),
    ):
        self.cfg = cfg = read_config(config, options)
        dataset = (cfg.get("train_dataloader") or {}).get("dataset", {})
        if dataset.get("type") != PhotoSetDataset.__name__:
            raise InputError(
                f"{config}: it does not train on priors; give a config that inherits from one "
                "such as psp_fuse/psp_fuse_r18_priors_cpu.py"
            )
        init_default_scope("mmseg")
        set_random_seed(cfg.get("randomness", {}).get("seed") or 0)
        self.labels = np.array([0, *objects], np.uint8)  # the priors' label of each class
        self.model = self._build(checkpoint).to(checked_device(device or default_device()))
        self._test_pipeline = Compose(cfg.test_dataloader.dataset.pipeline)

    def _build(self, checkpoint: str | Path | None) -> BaseSegmentor:
        settings = copy.deepcopy(self.cfg.model)
        for head in filter(None, [settings.decode_head, settings.get("auxiliary_head")]):
            head["num_classes"] = len(self.labels)
            if len(self.labels) > 2:
                head["out_channels"] = None
        checkpoint = checkpoint or self.cfg.get("load_from")
        if checkpoint:
            settings.backbone.pop("init_cfg", None)
        with _quiet(), safe_loading():
            model = revert_sync_batchnorm(MODELS.build(settings))
            model.init_weights()
        if checkpoint:
            _load_what_fits(model, checkpoint)
        return model

    def fine_tune(
        self, pairs: Sequence[tuple[np.ndarray, np.ndarray]], progress: Progress | None = None
    ) -> None:
        """Train on pairs of a photo and its label map."""
        cfg, steps = self.cfg, self.cfg.train_cfg.max_iters
        classes = np.zeros(256, np.uint8)
        classes[self.labels] = range(len(self.labels))
        examples = [as_results(photo, classes[prior], training=True) for photo, prior in pairs]
        pipeline = Compose(cfg.train_dataloader.dataset.pipeline)
        with _quiet():
            optimiser = build_optim_wrapper(self.model, cfg.optim_wrapper)
        defaults = {"optimizer": optimiser, "end": steps}
        schedulers = [
            PARAM_SCHEDULERS.build(scheduler, default_args=defaults)
            for scheduler in cfg.get("param_scheduler") or []
        ]
        size = cfg.train_dataloader.batch_size
        self.model.train()
        for step in range(steps):
            chosen = [examples[i % len(examples)] for i in range(step * size, (step + 1) * size)]
            batch = pseudo_collate([pipeline(dict(example)) for example in chosen])
            if not self.model.train_step(batch, optimiser)["loss"].isfinite():
                raise InputError(f"{cfg.filename}: the fine-tuning diverged; lower its rate")
            for scheduler in schedulers:
                scheduler.step()
            if progress:
                progress("Fine-tuning", step + 1, steps)

    @torch.no_grad()
    def predict(self, photo: np.ndarray) -> SegDataSample:
        """Return the model's prediction at the photo's size, after the config's CRF."""
        packed = self._test_pipeline(as_results(photo, None, training=False))
        packed["data_samples"].photo = photo
        return self.model.eval().test_step(pseudo_collate([packed]))[0]

    def mask_of(self, sample: SegDataSample) -> np.ndarray:
        """Return a prediction as a map of the priors' labels."""
        return self.labels[sample.pred_sem_seg.data[0].byte().cpu().numpy()]


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep MMEngine from listing every layer on stdout."""
    logger = MMLogger.get_current_instance()
    logger.disabled = True
    try:
        yield
    finally:
        logger.disabled = False


def _load_what_fits(model: BaseSegmentor, path: str | Path) -> None:
    """Load all but the new layers and the classifiers of other sizes. The backbone must fit."""
    checkpoint = load_checkpoint(path)
    weights = checkpoint.get("state_dict", checkpoint) if isinstance(checkpoint, dict) else {}
    weights = {key.removeprefix("module."): value for key, value in weights.items()}
    own = model.state_dict()
    fitting = {
        k: weights[k] for k, v in own.items() if k in weights and weights[k].shape == v.shape
    }
    for name, _ in model.backbone.named_parameters("backbone"):
        if name not in fitting:
            raise InputError(
                f"{path}: it has no {name} that fits the config; give a checkpoint of the same "
                "backbone (a stock PSPNet-50 goes with psp_fuse/psp_fuse_r50_stock_priors.py)"
            )
    model.load_state_dict(fitting, strict=False)


def _confidence(sample: SegDataSample) -> float:
    """Return the overlap of the sure object with the possible one. Nothing found counts as 0."""
    probs = probabilities(sample)
    found = probs[0] if len(probs) == 1 else 1 - probs[0]
    return float((found > 0.95).sum() / (found > 0.05).sum().clamp(min=1))


def segment(
    config: str | Path,
    photos: Sequence[np.ndarray],
    priors: Mapping[int, np.ndarray],
    checkpoint: str | Path | None = None,
    device: str | None = None,
    weights: Folder = None,
    only: Iterable[int] | None = None,
    progress: Progress | None = None,
    on_error: OnError | None = None,
) -> Iterator[Result]:
    """Build the model at once, and return an iterator that trains it and yields the results."""
    with patch.dict(os.environ, {"MASKWRIGHT_WEIGHTS": str(weights)} if weights else {}):
        recipe = Recipe(config, objects_in(priors), checkpoint, device)
    wanted = list(range(len(photos)) if only is None else only)

    def with_prior(index: int) -> tuple[np.ndarray, np.ndarray]:
        photo = photos[index]
        return photo, fit_labels(priors[index], photo.shape, f"prior {index}")

    def finish(index: int) -> Result:
        if index in priors:
            return Result(index, Objects.from_labels(with_prior(index)[1]), 1.0, True)
        sample = recipe.predict(photos[index])
        return Result(
            index, Objects.from_labels(recipe.mask_of(sample)), _confidence(sample), False
        )

    def results() -> Iterator[Result]:
        if set(wanted) - set(priors):
            recipe.fine_tune([with_prior(index) for index in sorted(priors)], progress)
        for done, index in enumerate(wanted, start=1):
            try:
                result = finish(index)
            except InputError as error:
                if on_error is None:
                    raise
                on_error(index, error)
            else:
                yield result
            if progress:
                progress("Segmenting", done, len(wanted))

    return results()
