"""The paper's whole recipe on arrays: fine-tune on the priors, predict, and run the CRF."""

import copy
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.hooks import Hook
from mmengine.registry import FUNCTIONS
from mmengine.runner import Runner, set_random_seed
from mmseg.models import BaseSegmentor

from maskwright.arrays import UNSCORED, fit_labels
from maskwright.errors import InputError
from maskwright.models.cached import NO_CACHE, Arrays, Cache
from maskwright.models.weights import Folder, find_weights
from maskwright.objects import Category, Objects, Progress
from maskwright.pipelines.segment import OnError, Result, objects_in

from ..launch.mmsegmentation import not_for_priors
from ..launch.mmsegmentation.config import datasets_of, heads_of
from ..launch.mmsegmentation.loading import load_from_local, safe_loading
from ..launch.mmsegmentation.predictor import (
    Predictor,
    as_results,
    build_model,
    fitting_weights,
    quiet,
    weights_in,
)
from ..launch.mmsegmentation.runner import PortableRunner, choose_device
from .backbone import TIMM
from .dataset import PhotoSetDataset


class Recipe:
    """The model of a config for `PhotoSetDataset`, with one class per object and the background.

    It trains on MMEngine's runner, with the config's pipeline, schedule and custom hooks. It keeps
    no log and no checkpoint.
    """

    def __init__(
        self,
        cfg: Config,
        objects: Sequence[int],
        checkpoint: str | Path | None = None,
        device: str | None = None,
        weights: Folder = None,
    ):
        if [dataset["type"] for dataset in datasets_of(cfg, "train")] != [PhotoSetDataset.__name__]:
            raise not_for_priors(cfg.filename)
        self.cfg, self.objects, self.device = cfg, list(objects), choose_device(device)
        self.seed = cfg.get("randomness", {}).get("seed") or 0
        set_random_seed(self.seed)
        self.model = self._build(checkpoint or cfg.get("load_from"), weights).to(self.device)
        self.predictor = Predictor(cfg, self.model, [None, *map(Category.numbered, objects)])

    def _build(self, checkpoint: str | Path | None, weights: Folder) -> BaseSegmentor:
        settings = copy.deepcopy(self.cfg.model)
        for head in heads_of(settings):
            head["num_classes"] = 1 + len(self.objects)
            if len(self.objects) > 1 and "out_channels" in head:
                head["out_channels"] = None
        if checkpoint:
            settings.backbone.pop("init_cfg", None)
        if weights:
            _take_weights_from(weights, settings.backbone)
        model = build_model(settings)
        with quiet(), safe_loading():
            model.init_weights()
        if checkpoint:
            _load_what_fits(model, checkpoint)
        return model

    def fine_tune(
        self, pairs: Sequence[tuple[np.ndarray, np.ndarray]], progress: Progress | None = None
    ) -> None:
        """Train on pairs of a photo and its label map."""
        cfg = self.cfg
        classes = np.zeros(256, np.uint8)
        classes[[*self.objects, UNSCORED]] = [*range(1, len(self.objects) + 1), UNSCORED]
        priors = _Priors(
            [as_results(photo, classes[prior], training=True) for photo, prior in pairs],
            Compose(datasets_of(cfg, "train")[0]["pipeline"]),
        )
        draws = cfg.train_cfg.max_iters * cfg.train_dataloader.get("batch_size", 1)
        turns = [draw % len(pairs) for draw in range(draws)]
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            _LoneRunner(
                self.model,
                folder,
                train_dataloader={**cfg.train_dataloader, "dataset": priors, "sampler": turns},
                train_cfg=cfg.train_cfg,
                optim_wrapper=copy.deepcopy(cfg.optim_wrapper),
                param_scheduler=cfg.get("param_scheduler"),
                default_hooks={"checkpoint": None, "logger": None},
                custom_hooks=[*cfg.get("custom_hooks", []), _Watch(cfg.filename, progress)],
                log_level="ERROR",
                default_scope="mmseg",
                randomness={"seed": self.seed},
                experiment_name=Path(folder).name,
                cfg={"device": str(self.device)},
            ).train()


class _LoneRunner(PortableRunner):
    """A runner that leaves the process as it is, and waits for no other.

    Under torchrun, one process of `maskwright segment` fine-tunes the model for all.
    """

    def setup_env(self, env_cfg: dict) -> None:
        self.device = choose_device(self.cfg.device)
        self._rank, self._world_size, self._timestamp = 0, 1, "priors"

    def _init_model_weights(self) -> None:
        """Keep the recipe's weights, which MMEngine would share among the processes."""


@dataclass
class _Priors:
    """A data set of photos that are already loaded."""

    examples: list[dict[str, Any]]
    pipeline: Callable[[dict[str, Any]], Any]

    def __len__(self) -> int:
        return len(self.examples)

    def __getitem__(self, index: int) -> Any:
        return self.pipeline(dict(self.examples[index]))


class _Watch(Hook):
    """Report progress, and stop a fine-tuning that has diverged."""

    def __init__(self, config: str, progress: Progress | None):
        self.config, self.progress = config, progress

    def after_train_iter(self, runner: Runner, outputs: dict, **_: Any) -> None:
        if not outputs["loss"].isfinite():
            raise InputError(f"{self.config}: the fine-tuning diverged; lower its rate")
        if self.progress:
            self.progress("Fine-tuning", runner.iter + 1, runner.max_iters)


def _take_weights_from(folder: Folder, backbone: dict[str, Any]) -> None:
    """Point a backbone's settings at the user's folder of pretrained weights."""
    if "DINOv2" in backbone.get("type", ""):
        backbone["weights"] = str(folder)
    for key, value in backbone.items():
        if isinstance(value, dict):
            _take_weights_from(folder, value)
        elif isinstance(value, str) and value.startswith(TIMM):
            backbone[key] = str(find_weights(value.removeprefix(TIMM), folder))


def _load_what_fits(model: BaseSegmentor, path: str | Path) -> None:
    """Load all but the new layers and the classifiers of other sizes. The backbone must fit."""
    checkpoint = load_from_local(str(path))
    fitting = fitting_weights(model, weights_in(checkpoint) if isinstance(checkpoint, dict) else {})
    for name, _ in model.backbone.named_parameters("backbone"):
        if name not in fitting:
            raise InputError(
                f"{path}: it has no {name} that fits the config; give a checkpoint of the same "
                "backbone (a stock PSPNet-50 goes with psp_fuse/psp_fuse_r50_stock_priors.py)"
            )
    model.load_state_dict(fitting, strict=False)


@FUNCTIONS.register_module()
def segment_from_priors(
    cfg: Config,
    photos: Sequence[np.ndarray],
    priors: Mapping[int, np.ndarray],
    checkpoint: str | Path | None = None,
    device: str | None = None,
    weights: Folder = None,
    only: Iterable[int] | None = None,
    progress: Progress | None = None,
    on_error: OnError | None = None,
    cache: Cache = NO_CACHE,
) -> Iterator[Result]:
    """Build the model at once, and return an iterator that trains it and yields the results."""
    recipe = Recipe(cfg, objects_in(priors), checkpoint, device, weights)
    wanted = list(range(len(photos)) if only is None else only)

    def with_prior(index: int) -> tuple[np.ndarray, np.ndarray]:
        photo = photos[index]
        return photo, fit_labels(priors[index], photo.shape, f"prior {index}")

    def finish(index: int) -> Result:
        if index in priors:
            return Result(index, Objects.from_labels(with_prior(index)[1]), 1.0, True)
        return Result(index, *recipe.predictor(photos[index]), False)

    def fine_tuned() -> Arrays:
        recipe.fine_tune([with_prior(index) for index in sorted(priors)], progress)
        return [value.cpu().numpy() for value in recipe.model.state_dict().values()]

    def results() -> Iterator[Result]:
        if set(wanted) - set(priors):
            # A cache holds one model, and only during the run that made it.
            values = map(torch.from_numpy, cache.once("model", b"", fine_tuned))
            recipe.model.load_state_dict(dict(zip(recipe.model.state_dict(), values, strict=True)))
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
