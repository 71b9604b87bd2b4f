"""The fusion head as a second opinion in the main job. It is small, and runs on the CPU."""

from dataclasses import replace

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from maskwright.fusion.training import Example, predict, train_head
from maskwright.models.weights import Folder, find_weights
from maskwright.pipelines.memory import Seen, Sketch

STEM = "resnet18.a1_in1k"
DEEP_CHANNELS = 64  # the embedding's first components, which are about its largest


class FusedOpinion:
    """Joins ResNet-18's stem and the colours with DINOv2, and learns from a set's sketches."""

    def __init__(self, sketches: list[Sketch], labels: list[int], weights: Folder):
        with torch.random.fork_rng(devices=[]):
            resnet = timm.create_model(STEM)
        resnet.load_state_dict(load_file(find_weights(STEM, weights)))
        self._stem = resnet.eval().requires_grad_(False)
        self._labels = labels
        examples = []
        for sketch in sketches:
            target = functional.avg_pool2d(torch.from_numpy(sketch.soft_masks(labels)), 2)
            examples.append(Example(*self._features(sketch.zoomed), target))
        self._head = train_head(examples)

    def revise(self, sketch: Sketch) -> Sketch:
        """Average the head's logits into a sketch."""
        size = sketch.zoomed.view.picture.shape[:2]
        opinion = predict(self._head, *self._features(sketch.zoomed), size).clip(-4, 4)
        logits = {
            label: (own + opinion[self._labels.index(label)]) / 2
            for label, own in sketch.logits.items()
        }
        return replace(sketch, logits=logits)

    def _features(self, seen: Seen) -> tuple[Tensor, Tensor]:
        """Return the shallow features, at half the picture's size, and the deep ones."""
        colours = (torch.tensor(seen.view.picture).permute(2, 0, 1)[None] - 114.0) / 58
        stem = self._stem.bn1(self._stem.conv1(colours)).relu()  # type: ignore[operator]
        shallow = torch.cat([stem / 4, functional.avg_pool2d(colours, 2)], dim=1)[0]
        deep = seen.inputs[:, :DEEP_CHANNELS].T.reshape(-1, *seen.view.grid)
        return shallow, torch.tensor(deep) * 10
