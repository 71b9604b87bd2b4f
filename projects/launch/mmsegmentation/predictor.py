"""A trained segmentor as a function from a photo to its objects."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import cv2
import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import Compose, pseudo_collate
from mmengine.logging import MMLogger
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import init_default_scope
from mmseg.models import BaseSegmentor
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample

from maskwright.arrays import labels_in
from maskwright.edges.enlarge import enlarge_labels
from maskwright.errors import InputError
from maskwright.objects import Category, Objects
from maskwright.resampling import resize

from ..checkpoints import lacks_weights
from ..classes import check_count, numbered
from .config import dataset_type, datasets_of, defaults_of, heads_of
from .loading import load_from_local, safe_loading
from .runner import choose_device

MAX_SCORES = 2**26  # pixels times classes; past it, scores are taken at a smaller size


class Predictor:
    """Run a config's test pipeline and model on arrays. Each class gives one object.

    Args:
        outputs: The class of each of the model's outputs, or None for the background.
    """

    def __init__(self, cfg: Config, model: BaseSegmentor, outputs: Sequence[Category | None]):
        tests = datasets_of(cfg, "test")
        steps = tests[0].get("pipeline") if tests else cfg.get("test_pipeline")
        if not steps:
            raise InputError(f"{cfg.filename}: has no test pipeline. Add test_dataloader")
        self.model, self.classes = model, [category for category in outputs if category]
        self._pipeline = Compose([step for step in steps if not _loads(step)])
        self._numbers = np.array([one.number if one else 0 for one in outputs], np.uint8)

    @torch.no_grad()
    def sample(self, photo: np.ndarray) -> SegDataSample:
        """Return the model's prediction, after its CRF if it has one."""
        results, small = as_results(photo, None, training=False), photo
        if (excess := photo[..., 0].size * len(self._numbers) / MAX_SCORES) > 1:
            small = resize(photo, *(max(1, int(side / excess**0.5)) for side in photo.shape[:2]))
        packed = self._pipeline(results | {"ori_shape": small.shape[:2]})
        packed["data_samples"].photo = small
        return self.model.eval().test_step(pseudo_collate([packed]))[0]

    def labels_of(self, sample: SegDataSample) -> np.ndarray:
        """Return a prediction as a map of class numbers."""
        return self._numbers[sample.pred_sem_seg.data[0].byte().cpu().numpy()]

    def __call__(self, photo: np.ndarray) -> tuple[Objects, float]:
        sample = self.sample(photo)
        labels = self.labels_of(sample)
        if labels.shape != photo.shape[:2]:
            found = labels_in(labels)
            covers = np.equal.outer(np.array(found, np.uint8), labels).astype(np.float32)
            labels = enlarge_labels(covers, found, photo) if found else np.zeros_like(photo[..., 0])
        objects = Objects.from_labels(labels, {one.number: one for one in self.classes})
        return objects, _confidence(sample, has_background=self._numbers[0] == 0)


def load_predictor(cfg: Config, checkpoint: str, device: str | None) -> Predictor:
    """Build a config's model for the checkpoint's classes, and load all its weights."""
    saved = load_from_local(checkpoint)
    if not isinstance(saved, dict):
        raise InputError(f"{checkpoint}: holds no named weights. Give an MMSegmentation checkpoint")
    known = saved.get("meta", {}).get("dataset_meta") or {}
    settings = copy.deepcopy(cfg.model)
    if known.get("classes"):
        for head in heads_of(settings):
            head["num_classes"] = len(known["classes"])
    else:
        known = _published_classes(cfg)
    if any(head["num_classes"] is None for head in heads_of(settings)):
        raise InputError(f"{checkpoint}: names no classes. Give one that tools/train.py wrote")
    model = build_model(settings)
    weights = weights_in(saved)
    if lacking := lacking_weights(model, weights):
        raise lacks_weights(checkpoint, lacking)
    model.load_state_dict(fitting_weights(model, weights), strict=False)
    count = max(2, getattr(model, "num_classes", 2))
    check_count(checkpoint, count - (not known.get("reduce_zero_label")))
    return Predictor(cfg, model.to(choose_device(device)), _outputs(known, count))


def build_model(settings: dict) -> BaseSegmentor:
    """Build a model for one process, without pretrained weights."""
    init_default_scope("mmseg")
    with quiet(), safe_loading():
        return revert_sync_batchnorm(MODELS.build(settings))


def as_results(photo: np.ndarray, labels: np.ndarray | None, training: bool) -> dict[str, Any]:
    """Return what the framework's loading transforms would, for an RGB photo and its labels."""
    shape = photo.shape[:2]
    results = {"img": cv2.cvtColor(photo, cv2.COLOR_RGB2BGR), "ori_shape": shape}
    if labels is not None:
        results["gt_seg_map"] = labels
    # Transforms change only the maps named here, and tests are scored at the photo's own size.
    return results | {"img_shape": shape, "seg_fields": ["gt_seg_map"] if training else []}


def weights_in(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """Return a checkpoint's weights, without the prefixes of the wrappers that saved them."""
    return {_bare(name): value for name, value in checkpoint.get("state_dict", checkpoint).items()}


def fitting_weights(model: torch.nn.Module, weights: Mapping[str, Any]) -> dict[str, Any]:
    """Return those of the weights for which the model has a place of the same name and shape."""
    shapes = {_bare(name): value.shape for name, value in model.state_dict().items()}
    return {k: v for k, v in weights.items() if k in shapes and shapes[k] == v.shape}


def lacking_weights(model: torch.nn.Module, weights: Mapping[str, Any]) -> list[str]:
    """Name the parameters that a test needs and that these weights would leave at random."""
    fitting = fitting_weights(model, weights)
    own = [_bare(name) for name, _ in model.named_parameters()]
    return [name for name in own if name not in fitting and "auxiliary_head." not in name]


@contextmanager
def quiet() -> Iterator[None]:
    """Keep MMEngine from listing every layer on stdout."""
    logger = MMLogger.get_current_instance()
    logger.disabled = True
    try:
        yield
    finally:
        logger.disabled = False


def _bare(name: str) -> str:
    """Drop the prefixes of the wrappers for several processes and for test-time augmentation."""
    return re.sub(r"^(module\.)+", "", name)


def _loads(step: dict) -> bool:
    kind = step["type"]
    return getattr(kind, "__name__", kind).startswith("Load")


def _published_classes(cfg: Config) -> dict[str, Any]:
    """Return what the config says of its classes, for a checkpoint that says nothing."""
    for settings in datasets_of(cfg, "test"):
        kind = dataset_type(settings)
        skips_zero = {**defaults_of(kind), **settings}.get("reduce_zero_label")
        named = {**getattr(kind, "METAINFO", {}), **(settings.get("metainfo") or {})}
        return {**named, "reduce_zero_label": skips_zero}
    return {}


def _outputs(known: Mapping[str, Any], count: int) -> list[Category | None]:
    """Give each output the number that it has in the label files. Number 0 is the background."""
    first = int(bool(known.get("reduce_zero_label")))
    numbers = list(known.get("numbers") or range(first, first + count))
    names, colours = known.get("classes", ()), known.get("palette", ())
    skipped = int(numbers[0] == 0)
    if len(names) != count or list(names[skipped:]) == ["object"]:
        classes = [Category.numbered(number) for number in numbers[skipped:]]
    else:
        colours = colours if len(colours) == count else [None] * count
        classes = numbered(numbers[skipped:], names[skipped:], colours[skipped:])
    return [*[None] * skipped, *classes]


def _confidence(sample: SegDataSample, has_background: bool) -> float:
    """Return the overlap of the sure objects with the possible ones. Nothing found counts as 0."""
    scores = sample.seg_logits.data.float()
    probs = torch.cat([1 - scores, scores]) if len(scores) == 1 else scores.softmax(dim=0)
    objects = probs[int(has_background) :]
    return float((objects.amax(0) > 0.95).sum() / (objects.sum(0) > 0.05).sum().clamp(min=1))
