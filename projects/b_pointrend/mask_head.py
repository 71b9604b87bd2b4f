"""PointRend's mask head with the grow-and-shrink rule. It adds no parameter.

The paper's steps are `_render` in testing and `train_points` in training.
"""

from collections.abc import Callable
from functools import partial

import torch
from detectron2.config import CfgNode
from detectron2.layers import ShapeSpec, cat
from detectron2.modeling import ROI_MASK_HEAD_REGISTRY
from detectron2.modeling.roi_heads.mask_head import mask_rcnn_loss
from detectron2.projects.point_rend import PointRendMaskHead
from detectron2.projects.point_rend.point_features import (
    generate_regular_grid_point_coords,
    get_point_coords_wrt_image,
    get_uncertain_point_coords_on_grid,
    get_uncertain_point_coords_with_randomness,
    sample_point_labels,
)
from detectron2.projects.point_rend.point_head import roi_mask_point_loss
from detectron2.structures import Boxes, Instances
from torch import Tensor
from torch.nn import functional as F

from maskwright.boundary import RuleParams, grow_and_shrink
from maskwright.errors import InputError

from .cpu_tuning import PointPredictor, in_groups, laid_out
from .folded_points import FoldedPoints

PHOTO = "photo"  # the key of the input photos (N, 3, H, W), 0 to 255, among the features
TRAIN_GRID = 28  # the side of the grid on which the rule looks for hard points

Features = dict[str, Tensor]


@ROI_MASK_HEAD_REGISTRY.register()
class BPointRendMaskHead(PointRendMaskHead):
    """Apply the rule after each upsampling step, and let it choose hard points in training."""

    def __init__(self, cfg: CfgNode, input_shape: dict[str, ShapeSpec]) -> None:
        super().__init__(cfg, input_shape)
        if not self.mask_point_on:
            raise InputError("B-PointRend has a point head: set MODEL.ROI_MASK_HEAD.POINT_HEAD_ON")
        own = cfg.MODEL.B_POINTREND
        self.rule = RuleParams(own.THRESHOLD, own.DECAY)
        self.rule_on = self.rule.threshold >= 1
        if not 0 <= own.TRAIN_POINT_SHARE <= 1:
            raise InputError("MODEL.B_POINTREND.TRAIN_POINT_SHARE is a share: give 0 to 1")
        self.train_point_share = own.TRAIN_POINT_SHARE
        points = cfg.MODEL.POINT_HEAD
        is_standard = points.NAME == "StandardPointHead" and points.COARSE_PRED_EACH_LAYER
        self._can_fold = is_standard and len(points.IN_FEATURES) == 1

    def forward(
        self, features: Features, instances: list[Instances]
    ) -> dict[str, Tensor] | list[Instances]:
        """Return the losses in training, or else the instances with their `pred_masks`."""
        if self.rule_on and PHOTO not in features:
            raise InputError(
                "the rule needs the photo: set MODEL.META_ARCHITECTURE to BPointRendRCNN"
            )
        if self.training:
            return self._losses(features, instances)
        for index, found in enumerate(instances):
            own = {name: maps[index : index + 1] for name, maps in features.items()}
            found.pred_masks = self._predict(own, found).sigmoid_()
        return instances

    def _predict(self, features: Features, found: Instances) -> Tensor:
        """Return the mask logits (R, 1, S, S) of one image's detections."""
        boxes, classes = found.pred_boxes.tensor, found.pred_classes
        side = self.mask_point_subdivision_init_resolution << self.mask_point_subdivision_steps
        if len(found) == 0:
            return boxes.new_zeros(0, 1, side, side)
        for name in self.mask_point_in_features:
            features[name] = laid_out(features[name], boxes)
        coarse = self.coarse_head(self._roi_pooler(features, [found.pred_boxes]))
        predict = partial(self._predict_points, features)
        groups = in_groups(predict, self._folding(features), coarse, boxes, classes)
        return cat([self._render(features, *group) for group in groups])

    def _folding(self, features: Features) -> Callable[[], PointPredictor] | None:
        # Rounding can reorder near ties among the hard points. Without the rule, the masks are to
        # be stock PointRend's, so the arithmetic stays as it is.
        if not (self.rule_on and self._can_fold):
            return None
        (name,) = self.mask_point_in_features
        return partial(FoldedPoints, self.point_head, features[name], self._feature_scales[name])

    def _predict_points(
        self, features: Features, coarse: Tensor, boxes: Tensor, classes: Tensor, points: Tensor
    ) -> Tensor:
        """Return the logits (R, 1, P) of each box's own class at `points` (R, P, 2)."""
        fine = self._point_pooler(features, [Boxes(boxes)], points)
        return _own_class(self._get_point_logits(fine, points, coarse), classes)

    def _render(
        self, features: Features, predict_points: Callable[[Tensor], Tensor], boxes: Tensor
    ) -> Tensor:
        """PointRend's subdivision, on the predicted class's channel alone."""

        def apply_rule(logits: Tensor) -> Tensor:
            if not self.rule_on:
                return logits
            return torch.where(self._flips(features[PHOTO][0], boxes, logits), -logits, logits)

        # The first steps would predict every pixel anew, so PointRend starts at their last grid.
        side = self.mask_point_subdivision_init_resolution
        grid = generate_regular_grid_point_coords(len(boxes), side, boxes.device)
        logits = apply_rule(predict_points(grid).view(-1, 1, side, side))
        for _ in range(self.mask_point_subdivision_steps):
            logits = F.interpolate(logits, scale_factor=2, mode="bilinear", align_corners=False)
            places, points = get_uncertain_point_coords_on_grid(
                -logits.abs(), self.mask_point_subdivision_num_points
            )
            logits.flatten(2).scatter_(2, places[:, None], predict_points(points))
            logits = apply_rule(logits)
        return logits

    def _flips(self, photo: Tensor, boxes: Tensor, logits: Tensor) -> Tensor:
        """Mark the pixels of `logits` (R, 1, S, S) that the rule flips."""
        colours = _resample(photo, boxes, logits.shape[-1]).permute(0, 2, 3, 1)
        before = (logits[:, 0] > 0).cpu().numpy()
        after = grow_and_shrink(colours.cpu().numpy(), before, self.rule)
        return torch.from_numpy(before != after).to(logits.device)[:, None]

    def _losses(self, features: Features, instances: list[Instances]) -> dict[str, Tensor]:
        if not any(len(x) for x in instances):
            # Parallel training waits for a gradient of every parameter, also without objects.
            zero = torch.stack([weight.sum() for weight in self.parameters()]).sum() * 0
            return {"loss_mask": zero, "loss_mask_point": zero}
        boxes = [x.proposal_boxes for x in instances]
        coarse = self.coarse_head(self._roi_pooler(features, boxes))
        points = self.train_points(features, coarse, instances)
        in_image = get_point_coords_wrt_image(Boxes.cat(boxes).tensor, points)
        logits = self._get_point_logits(self._point_pooler(features, boxes, points), points, coarse)
        labels = sample_point_labels(instances, in_image)
        return {
            "loss_mask": mask_rcnn_loss(coarse, instances),
            "loss_mask_point": roi_mask_point_loss(logits, instances, labels),
        }

    @torch.no_grad()
    def train_points(
        self, features: Features, coarse: Tensor, instances: list[Instances]
    ) -> Tensor:
        """Choose the points (R, P, 2) of the point loss, in box coordinates from 0 to 1.

        PointRend lists its hard points first, hardest first. Pixels that the rule flips on the
        coarse mask take the last of those places, so the loss keeps its number of points.
        """
        logits = _own_class(coarse, cat([x.gt_classes for x in instances])).float()
        count, ratio = self.mask_point_train_num_points, self.mask_point_importance_sample_ratio
        points = get_uncertain_point_coords_with_randomness(
            logits, lambda x: -x.abs(), count, self.mask_point_oversample_ratio, ratio
        )
        hard = int(ratio * count)
        room = min(int(self.train_point_share * hard), TRAIN_GRID**2)
        if not self.rule_on or room == 0:
            return points

        logits = F.interpolate(logits, size=TRAIN_GRID, mode="bilinear", align_corners=False)
        per_image = zip(
            features[PHOTO], instances, logits.split([*map(len, instances)]), strict=True
        )
        flips = cat(
            [self._flips(p, x.proposal_boxes.tensor, own) for p, x, own in per_image if len(x)]
        )
        # Flipped pixels rank first, in random order.
        places, centres = get_uncertain_point_coords_on_grid(flips + torch.rand_like(logits), room)
        flipped = flips.flatten(1).gather(1, places)[..., None]
        last = slice(hard - room, hard)
        points[:, last] = torch.where(flipped.flip(1), centres.flip(1), points[:, last])
        return points


def _own_class(logits: Tensor, classes: Tensor) -> Tensor:
    """Keep each instance's own channel: (R, C, ...) -> (R, 1, ...)."""
    if logits.shape[1] == 1:
        return logits
    return logits[torch.arange(len(classes), device=classes.device), classes][:, None]


def _resample(photo: Tensor, boxes: Tensor, side: int) -> Tensor:
    """Sample the photo (3, H, W) at the centres of a square grid in each box: (R, 3, S, S)."""
    size = boxes.new_tensor([photo.shape[2], photo.shape[1]])
    low, high = (2 * corner[:, None] / size - 1 for corner in boxes.split(2, dim=1))
    steps = (torch.arange(side, device=boxes.device)[:, None] + 0.5) / side
    x, y = (low + steps * (high - low)).unbind(2)
    grid = torch.stack(torch.broadcast_tensors(x[:, None, :], y[:, :, None]), dim=3)
    photos = photo.float().expand(len(boxes), -1, -1, -1)
    return F.grid_sample(photos, grid, padding_mode="border", align_corners=False)
