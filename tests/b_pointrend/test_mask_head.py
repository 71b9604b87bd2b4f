import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

pytest.importorskip("detectron2")
from detectron2.engine import DefaultPredictor
from detectron2.modeling import build_model
from detectron2.structures import BitMasks, Boxes, Instances
from detectron2.utils.events import EventStorage
from maskwright.projects.b_pointrend import load_config
from maskwright.projects.b_pointrend.folded_points import FoldedPoints
from maskwright.projects.launch.detectron.checkpointer import SafeCheckpointer

from maskwright import InputError
from maskwright.boundary import grow_and_shrink

STOCK = [
    *("MODEL.META_ARCHITECTURE", "GeneralizedRCNN"),
    *("MODEL.ROI_MASK_HEAD.NAME", "PointRendMaskHead"),
]
RULE_OFF = ["MODEL.B_POINTREND.THRESHOLD", "0"]
PHOTO = np.random.default_rng(0).integers(100, 130, (64, 96, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def zoo_file(config, tiny, tmp_path_factory):
    """A stock PointRend's weights as the model zoo stores them, with its older layer names."""
    torch.manual_seed(0)
    stock = build_model(load_config(config, tiny + STOCK))
    head = stock.roi_heads.mask_head
    for layer in (head.coarse_head.prediction, head.point_head.predictor):
        torch.nn.init.normal_(layer.weight, std=0.1)
    weights = {
        name.replace("coarse_head.fc", "coarse_head.coarse_mask_fc"): tensor.numpy()
        for name, tensor in stock.state_dict().items()
    }
    path = tmp_path_factory.mktemp("zoo") / "model_final.pkl"
    path.write_bytes(pickle.dumps({"model": weights, "__author__": "a test"}, protocol=2))
    return str(path)


@pytest.fixture(scope="module")
def model_with(config, tiny, zoo_file):
    def build(options=()):
        model = build_model(load_config(config, [*tiny, *options])).eval()
        checkpointer = SafeCheckpointer(model)
        checkpointer.load(zoo_file)
        assert not checkpointer.lacking
        return model

    return build


def masks_in(model, *boxes_per_image):
    inputs = [{"image": torch.tensor(PHOTO).permute(2, 0, 1)}] * len(boxes_per_image)
    given = [
        Instances((64, 96), pred_boxes=Boxes(boxes), pred_classes=torch.arange(len(boxes)) % 2)
        for boxes in boxes_per_image
    ]
    with torch.no_grad():
        return [found.pred_masks for found in model.inference(inputs, given, do_postprocess=False)]


def random_boxes(count):
    corners = torch.rand(count, 2, generator=torch.Generator().manual_seed(count)) * 30
    return torch.cat([corners, corners + torch.tensor([55, 30])], dim=1)


def test_state_dict_is_stock_pointrends(model_with):
    ours, stock = model_with().state_dict(), model_with(STOCK).state_dict()
    assert list(ours) == list(stock)
    assert all(torch.equal(ours[name], stock[name]) for name in stock)


@pytest.mark.parametrize("counts", [(3,), (35,), (17, 0, 18)])
def test_without_the_rule_masks_are_stock_pointrends(model_with, counts):
    boxes = [random_boxes(count) for count in counts]
    ours, stock = (torch.cat(masks_in(model_with(o), *boxes)) for o in (RULE_OFF, STOCK))
    assert ours.shape == (sum(counts), 1, 224, 224)
    assert 0.02 < (stock > 0.5).float().mean() < 0.98
    assert torch.equal(ours > 0.5, stock > 0.5)


@pytest.mark.parametrize("agnostic", ["False", "True"])
def test_folding_the_point_head_changes_only_rounding(config, tiny, agnostic):
    torch.manual_seed(0)
    cfg = load_config(config, [*tiny, "MODEL.POINT_HEAD.CLS_AGNOSTIC_MASK", agnostic])
    model = build_model(cfg).eval()
    head = model.roi_heads.mask_head
    for parameter in head.point_head.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    features = torch.randn(1, 16, 16, 24)
    boxes = torch.cat([random_boxes(4), torch.tensor([[0.0, 0, 96, 64]])])
    inputs = torch.randn(5, 2, 7, 7), boxes, torch.tensor([0, 1, 1, 0, 1]), torch.rand(5, 200, 2)
    folded = FoldedPoints(head.point_head, features, 1 / 4)(*inputs)
    assert torch.allclose(folded, head._predict_points({"p2": features}, *inputs), atol=1e-4)


def test_many_boxes_get_the_masks_that_a_few_do(model_with):
    model, boxes = model_with(), random_boxes(33)
    (together,), apart = masks_in(model, boxes), torch.cat(masks_in(model, *boxes.split(12)))
    assert ((together > 0.5) != (apart > 0.5)).float().mean() < 1e-4


def test_the_rule_sees_the_photo_in_the_box_and_flips_signs(model_with):
    one_step = ["MODEL.POINT_HEAD.SUBDIVISION_STEPS", "2"]  # ends at 28×28
    box = torch.tensor([[40.0, 10, 68, 38]])
    ((off,),), ((on,),) = (masks_in(model_with(one_step + o), box)[0] for o in (RULE_OFF, []))
    expected = grow_and_shrink(PHOTO[10:38, 40:68], (off > 0.5).numpy()[None])[0]
    flipped = (on > 0.5) != (off > 0.5)
    assert flipped.sum() > 20
    assert np.mean((on > 0.5).numpy() == expected) > 0.97  # rounding breaks exact ties
    assert torch.allclose(on[flipped], 1 - off[flipped], atol=1e-6)


def test_the_rule_runs_at_every_step(model_with, monkeypatch):
    sides = []

    def spy(colours, masks, params):
        sides.append(masks.shape)
        return masks

    monkeypatch.setattr("maskwright.projects.b_pointrend.mask_head.grow_and_shrink", spy)
    masks_in(model_with(), random_boxes(3))
    assert sides == [(3, side, side) for side in (28, 56, 112, 224)]


def test_the_rule_chooses_training_points(model_with):
    # The coarse mask ends after column 11 of 28. In flat colour, the rule grows it by 5 columns.
    coarse = torch.tensor([4.0, 4, 4, -4, -4, -4, -4]).expand(1, 2, 7, 7)
    proposal = Instances(
        (64, 96),
        proposal_boxes=Boxes(torch.tensor([[8.0, 8, 64, 60]])),
        gt_classes=torch.tensor([1]),
    )
    features = {"photo": torch.full((1, 3, 64, 96), 90.0)}
    points = []
    for options in (RULE_OFF, []):
        head = model_with(options).roi_heads.mask_head
        torch.manual_seed(1)
        points.append(head.train_points(features, coarse, [proposal])[0])
    moved = (points[0] != points[1]).any(dim=1)
    assert moved.nonzero().flatten().tolist() == list(range(147 - 73, 147))
    columns = points[1][moved, 0] * 28 - 0.5
    assert torch.allclose(columns, columns.round(), atol=1e-4)
    assert set(columns.round().tolist()) <= {12, 13, 14, 15, 16}


@pytest.mark.parametrize("counts", [(0,), (0, 1)])
def test_images_without_objects_train_every_parameter(model_with, counts):
    model = model_with().train()
    batch = []
    for count in counts:
        truth = Instances(
            (64, 96),
            gt_boxes=Boxes(random_boxes(count)),
            gt_classes=torch.zeros(count, dtype=torch.long),
            gt_masks=BitMasks(torch.ones(count, 64, 96)),
        )
        batch.append({"image": torch.tensor(PHOTO).permute(2, 0, 1), "instances": truth})
    with EventStorage():
        losses = model(batch)
    sum(losses.values()).backward()
    assert (losses["loss_mask_point"] > 0) == any(counts)
    assert all(p.grad.isfinite().all() for p in model.roi_heads.mask_head.parameters())


@pytest.mark.parametrize(("score", "count"), [("0.01", 3), ("1", 0)])
def test_default_predictor(config, tiny, zoo_file, score, count):
    options = ["MODEL.WEIGHTS", zoo_file, "MODEL.ROI_HEADS.SCORE_THRESH_TEST", score]
    found = DefaultPredictor(load_config(config, tiny + options))(PHOTO[:40])["instances"]
    assert found.pred_masks.shape == (count, 40, 96)
    assert found.pred_masks.any() == bool(count)


def test_a_model_that_withholds_the_photo_is_named(model_with):
    with pytest.raises(InputError, match="BPointRendRCNN"):
        masks_in(model_with(STOCK[:2]), random_boxes(1))


def test_every_config_builds_the_model_of_its_name(config):
    heads = {
        "mask": "MaskRCNNConvUpsampleHead",
        "pointrend": "PointRendMaskHead",
        "b": "BPointRendMaskHead",
    }
    paths = sorted(Path(config).parent.glob("*.yaml"))
    assert len(paths) == 11
    for path in paths:
        with torch.device("meta"):
            model = build_model(load_config(path, ["MODEL.DEVICE", "meta"]))
        assert type(model.roi_heads.mask_head).__name__ == heads[path.name.split("_")[0]]
        assert (len(model.backbone.bottom_up.res4) == 23) == ("r101" in path.name)
