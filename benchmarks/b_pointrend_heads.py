"""Train three mask heads alike on a frozen ResNet-18 with true boxes, and score unseen photos.

    python benchmarks/b_pointrend_heads.py DATA

The heads learn from VOC's `train` ids and are scored on its `val` ids. They are narrow and blind
to class, and they share one cached feature map: the backbone's four stages, each reduced to its
principal components, joined at stride 4.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec
from detectron2.modeling import build_model
from detectron2.modeling.postprocessing import detector_postprocess
from detectron2.modeling.roi_heads import StandardROIHeads
from detectron2.structures import BitMasks, Boxes, Instances
from detectron2.utils.events import EventStorage
from maskwright.projects.b_pointrend import load_config
from maskwright.projects.b_pointrend.mask_head import PHOTO
from maskwright.projects.launch.detectron import imagenet
from PIL import Image
from torch.nn import functional as F

import maskwright as mw
from maskwright.arrays import fill_unscored, labels_in
from maskwright.files.images import read_photo
from maskwright.metrics import boundary_iou, iou

SIDE = 384  # the photos' longer side
COMPONENTS = {"res2": 24, "res3": 24, "res4": 32, "res5": 16}
NARROW = {
    "DEVICE": "cpu",
    "ROI_HEADS.NUM_CLASSES": 1,
    "ROI_HEADS.IN_FEATURES": ["p2"],
    "ROI_BOX_HEAD.FC_DIM": 1,
    "ROI_MASK_HEAD.CONV_DIM": 48,
    "ROI_MASK_HEAD.FC_DIM": 256,
    "POINT_HEAD.FC_DIM": 64,
}


@dataclass
class Sample:
    photo: torch.Tensor  # (1, 3, h, w)
    features: torch.Tensor  # (1, C, h / 4, w / 4)
    objects: np.ndarray  # the instance map at the file's size

    def inputs(self) -> dict[str, torch.Tensor]:
        return {"p2": self.features.float(), PHOTO: self.photo.float()}

    def truth(self) -> Instances:
        height, width = self.photo.shape[2:]
        small = cv2.resize(self.objects, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        masks = [self.objects == label for label in labels_in(self.objects)]
        boxes = Boxes(torch.tensor([cv2.boundingRect(mask.view(np.uint8)) for mask in masks]))
        boxes.tensor[:, 2:] += boxes.tensor[:, :2]
        boxes.scale(width / self.objects.shape[1], height / self.objects.shape[0])
        return Instances(
            (height, width),
            gt_boxes=boxes,
            gt_classes=torch.zeros(len(masks), dtype=torch.long),
            gt_masks=BitMasks(np.array([small == label for label in labels_in(self.objects)])),
        )


@torch.no_grad()
def encode(voc: Path) -> tuple[list[Sample], list[Sample]]:
    model = build_model(
        load_config(mw.config_path("b_pointrend/b_pointrend_r18_fpn_coco_cpu.yaml"))
    )
    model.load_state_dict(imagenet.resnet_weights("resnet18.a1_in1k"), strict=False)

    def stages(stem: str) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        photo = read_photo(voc / "JPEGImages" / f"{stem}.jpg")
        size = [
            32 * max(1, round(side * SIDE / max(photo.shape) / 32)) for side in photo.shape[1::-1]
        ]
        pixels = torch.tensor(cv2.resize(photo, size, interpolation=cv2.INTER_AREA))[None]
        pixels = pixels.permute(0, 3, 1, 2)
        return pixels, model.backbone.bottom_up((pixels - model.pixel_mean) / model.pixel_std)

    train, val = (
        (voc / f"ImageSets/Segmentation/{s}.txt").read_text().split() for s in ("train", "val")
    )
    some = [stages(stem)[1] for stem in train[::10]]
    whitening = {}
    for name, count in COMPONENTS.items():
        vectors = torch.cat([maps[name][0].flatten(1) for maps in some], dim=1)
        variances, axes = torch.linalg.eigh(torch.cov(vectors))
        weight = (axes[:, -count:] / variances[-count:].sqrt()).T
        whitening[name] = weight[..., None, None], -weight @ vectors.mean(1)

    def sample(stem: str) -> Sample:
        photo, maps = stages(stem)
        reduced = [F.conv2d(maps[name], *whitening[name]) for name in COMPONENTS]
        joined = [F.interpolate(x, reduced[0].shape[2:], mode="bilinear") for x in reduced]
        objects = fill_unscored(np.array(Image.open(voc / "SegmentationObject" / f"{stem}.png")))
        return Sample(photo, torch.cat(joined, dim=1).half(), objects)

    return [sample(stem) for stem in train], [sample(stem) for stem in val]


def configure(name: str) -> CfgNode:
    pairs = [word for key, value in NARROW.items() for word in (f"MODEL.{key}", str(value))]
    return load_config(mw.config_path(f"b_pointrend/{name}_r50_fpn_coco.yaml"), pairs)


def build(name: str) -> StandardROIHeads:
    shape = ShapeSpec(channels=sum(COMPONENTS.values()), stride=4)
    heads = StandardROIHeads(configure(name), {"p2": shape})
    if name == "b_pointrend":
        heads.mask_in_features = ["p2", PHOTO]
    return heads


def train(name: str, samples: list[Sample], steps: int, seed: int) -> StandardROIHeads:
    """AdamW on 4 photos a step, with 3 jittered true boxes each; the same ones for every head."""
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    heads = build(name).train()
    optimiser = torch.optim.AdamW(heads.mask_head.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 2e-3, total_steps=steps, pct_start=0.1
    )
    truths = [sample.truth() for sample in samples]
    with EventStorage():
        for _ in range(steps):
            batch = rng.choice(len(samples), 4)
            proposals = [truths[i][torch.tensor(rng.choice(len(truths[i]), 3))] for i in batch]
            for own in proposals:
                corners = own.gt_boxes.tensor
                sides = (corners[:, 2:] - corners[:, :2]).repeat(1, 2)
                own.proposal_boxes = Boxes(
                    corners + sides * torch.tensor(rng.normal(0, 0.05, (3, 4)))
                )
            inputs = {
                key: torch.cat([pad(samples[i].inputs()[key], side) for i in batch])
                for key, side in (("p2", SIDE // 4), (PHOTO, SIDE))
                if key in heads.mask_in_features
            }
            optimiser.zero_grad()
            sum(heads._forward_mask(inputs, proposals).values()).backward()
            optimiser.step()
            schedule.step()
    return heads


def pad(maps: torch.Tensor, side: int) -> torch.Tensor:
    return F.pad(maps, (0, side - maps.shape[3], 0, side - maps.shape[2]))


@torch.no_grad()
def score(heads: StandardROIHeads, samples: list[Sample]) -> np.ndarray:
    scores = []
    for sample in samples:
        truth = sample.truth()
        given = Instances(
            truth.image_size, pred_boxes=truth.gt_boxes, pred_classes=truth.gt_classes
        )
        (found,) = heads.eval().forward_with_given_boxes(sample.inputs(), [given])
        masks = detector_postprocess(found, *sample.objects.shape).pred_masks.numpy()
        for mask, label in zip(masks, labels_in(sample.objects), strict=True):
            scores.append(
                [measure(mask, sample.objects == label) for measure in (iou, boundary_iou)]
            )
    return np.mean(scores, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int, default=1200)
    parser.add_argument("--seeds", type=int, default=2)
    args = parser.parse_args()
    seen, unseen = encode(args.data / "VOCdevkit" / "VOC2012")
    for name, samples in (("train", seen), ("val", unseen)):
        print(
            name,
            len(samples),
            "photos,",
            sum(len(labels_in(s.objects)) for s in samples),
            "objects",
        )
    print("seed  trained as   tested as    IoU    boundary IoU")
    for seed in range(args.seeds):
        for name in ("mask_rcnn", "pointrend", "b_pointrend"):
            trained = train(name, seen, args.steps, seed)
            for tested_as in [name] if name == "mask_rcnn" else ["pointrend", "b_pointrend"]:
                heads = build(tested_as)
                heads.load_state_dict(trained.state_dict())
                means = score(heads, unseen)
                print(
                    f"{seed:<6}{name:<13}{tested_as:<13}{means[0]:.3f}  {means[1]:.3f}", flush=True
                )


if __name__ == "__main__":
    main()
