from pathlib import Path

import mmseg
import numpy as np
import pytest
import torch
from maskwright.projects.psp_fuse import (
    PhotoSetDataset,
    PSPFuseHead,
    RandomClutter,
    RandomLighting,
    ResNetWithStem,
    SmallBatchPSPHead,
)
from mmengine.config import Config
from mmengine.registry import init_default_scope
from mmseg.models import PSPHead, ResNetV1c
from mmseg.registry import MODELS
from PIL import Image

import maskwright as mw

HEAD = {"in_channels": 6, "channels": 4, "num_classes": 3, "norm_cfg": {"type": "BN"}}


@pytest.fixture(autouse=True)
def scope():
    init_default_scope("mmseg")


def shapes(settings):
    with torch.device("meta"):
        return {key: value.shape for key, value in MODELS.build(settings).state_dict().items()}


def shipped(name):
    return Config.fromfile(mw.config_path(f"psp_fuse/{name}.py")).model


def test_the_papers_sizes():
    found = shapes(shipped("psp_fuse_r50_paper_ade20k"))
    assert found["decode_head.fusion.convs.0.weight"] == (256, 640, 3, 3)
    assert found["decode_head.fusion.convs.2.weight"] == (256, 256, 3, 3)
    assert found["decode_head.fusion.classifier.weight"] == (150, 256, 1, 1)


def test_a_stock_pspnet_fills_all_but_the_new_layers():
    zoo = Path(mmseg.__file__).parent / ".mim" / "configs" / "pspnet"
    stock = shapes(Config.fromfile(zoo / "pspnet_r50-d8_4xb4-80k_ade20k-512x512.py").model)
    ours = shapes(shipped("psp_fuse_r50_stock_ade20k"))
    unfilled = {key for key, shape in ours.items() if stock.get(key) != shape}
    assert unfilled == {key for key in ours if key.startswith("decode_head.fusion.")}
    assert stock.keys() - ours.keys() == {
        "decode_head.conv_seg.weight",
        "decode_head.conv_seg.bias",
    }
    assert ours["decode_head.fusion.convs.0.weight"][1] == 576


def test_the_backbone_adds_the_pooled_stem_to_the_stock_outputs():
    size = {"depth": 18, "stem_channels": 8, "base_channels": 4, "out_indices": (1, 3)}
    stock, ours = ResNetV1c(**size), ResNetWithStem(deep_stem=True, **size)
    ours.load_state_dict(stock.state_dict())
    image = torch.randn(2, 3, 40, 56)
    expected = (*stock(image), stock.maxpool(stock.stem(image)))
    assert all(torch.equal(*pair) for pair in zip(ours(image), expected, strict=True))


def test_the_baseline_head_is_psphead_and_also_takes_one_image():
    stock, ours = (head(dropout_ratio=0, **HEAD) for head in (PSPHead, SmallBatchPSPHead))
    ours.load_state_dict(stock.state_dict())
    features = torch.randn(2, 6, 7, 9)
    assert torch.equal(ours([features]), stock([features]))
    with pytest.raises(ValueError, match="more than 1 value"):
        stock([features[:1]])
    assert ours([features[:1]]).isfinite().all()


@pytest.mark.parametrize("frozen", [True, False])
def test_the_fused_head_reads_both_inputs_and_freezes_statistics_on_request(frozen):
    head = PSPFuseHead(stem_channels=5, fusion_channels=8, in_index=0, norm_eval=frozen, **HEAD)
    deep, stem = (torch.randn(s, requires_grad=True) for s in [(2, 6, 7, 9), (2, 5, 14, 18)])
    logits = head([deep, stem])
    logits.sum().backward()
    assert logits.shape == (2, 3, 14, 18) and deep.grad.any() and stem.grad.any()
    assert all(weight.grad is not None for weight in head.parameters())
    assert bool(head.bottleneck.bn.running_mean.any()) != frozen


def test_the_data_set_pairs_upright_photos_and_tests_at_full_size(tmp_path, scene):
    photo, labels = scene(0)
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(photo)).save(tmp_path / "a.png", exif=exif)
    Image.fromarray(photo).save(tmp_path / "b.png")
    (tmp_path / "priors").mkdir()
    Image.fromarray(labels * 255).save(tmp_path / "priors" / "a_mask.png")
    where = {"data_root": tmp_path, "data_prefix": {"img_path": "", "seg_map_path": "priors"}}
    (item,) = PhotoSetDataset(**where)
    assert np.array_equal(item["img"][..., ::-1], photo)
    assert np.array_equal(item["gt_seg_map"], labels)
    halve = [{"type": "Resize", "scale_factor": 0.5}]
    assert PhotoSetDataset(**where, pipeline=halve)[0]["gt_seg_map"].shape == (30, 42)
    assert PhotoSetDataset(**where, pipeline=halve, test_mode=True)[0]["gt_seg_map"].shape == (
        60,
        84,
    )

    Image.fromarray(scene(0, box=True)[1]).save(tmp_path / "priors" / "b.png")
    with pytest.raises(mw.InputError, match=r"b\.png: it has label 2.*2 classes"):
        PhotoSetDataset(**where)


@pytest.mark.parametrize(
    ("transform", "changed"), [(RandomClutter(prob=1), 0), (RandomLighting(1, spread=0), 1)]
)
def test_augmentations_keep_to_their_side_of_the_outline(transform, changed, scene):
    photo, labels = scene(0)
    np.random.seed(0)
    moved = [(transform({"img": photo, "gt_seg_map": labels})["img"] != photo) for _ in range(5)]
    assert set(labels[np.any(moved, axis=(0, 3))]) == {changed}
    assert np.array_equal(photo, scene(0)[0])
