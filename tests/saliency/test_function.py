import cv2
import numpy as np
import pytest
from PIL import Image

import maskwright as mw
from maskwright.files.images import read_photo
from maskwright.files.masks import read_map
from maskwright.metrics import iou
from maskwright.metrics.saliency import score_map, summarise
from maskwright.pipelines.saliency import working_copy

MC = {"borders": "all", "threshold": None, "layers": [250]}
both = pytest.mark.parametrize("features", ["lab", "deep"])


def test_lab_finds_a_coloured_object(scene):
    photo, mask = scene()
    found = mw.saliency(photo, "lab")
    assert found.dtype == np.float32
    assert 0 <= found.min() < found.max() <= 1
    assert iou(found > 0.5, mask) > 0.97


def test_deep_finds_an_object_on_a_texture(pasted):
    photo, mask = pasted("gravel", ("chelsea", (100, 200), 65))
    found = mw.saliency(photo)
    assert found.dtype == np.float32
    assert 0 <= found.min() < found.max() <= 1
    assert iou(found > 0.5, mask) > 0.9


def test_an_object_on_the_border_is_kept_where_mc_loses_it(scene):
    photo, mask = scene(centre=(0.9, 0.5), radii=(0.45, 0.25))
    assert iou(mw.saliency(photo, "lab") > 0.5, mask) > 0.95
    assert iou(mw.saliency(photo, "lab", **MC) > 0.5, mask) < 0.5


def test_layers_are_averaged(scene):
    photo, _ = scene()
    maps = [mw.saliency(photo, "lab", borders="all", layers=[count]) for count in (60, 200)]
    fused = mw.saliency(photo, "lab", borders="all", layers=[60, 200])
    assert fused == pytest.approx(np.mean(maps, axis=0), abs=1e-6)


@both
@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (50, 70), (900, 600)])
def test_a_flat_photo_gives_zeros(features, shape):
    found = mw.saliency(np.full((*shape, 3), (30, 200, 90), np.uint8), features)
    assert found.shape == shape
    assert not found.any()


@both
@pytest.mark.parametrize("shape", [(1, 2), (8, 8), (3, 700)])
def test_tiny_and_thin_photos_give_valid_maps(features, shape):
    found = mw.saliency(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8), features)
    assert found.shape == shape
    assert 0 <= found.min() <= found.max() <= 1


def test_other_forms_of_a_photo_give_the_same_map(scene):
    photo, _ = scene()
    photo.flags.writeable = False
    expected = mw.saliency(photo, "lab")
    for form in Image.fromarray(photo).convert("RGBA"), photo / 255, np.asfortranarray(photo):
        assert np.array_equal(mw.saliency(form, "lab"), expected)


def test_a_large_photos_edge_is_decided_at_full_size(scene):
    photo, mask = scene((1800, 2400))
    scaled = cv2.resize(mw.saliency(working_copy(photo), "lab"), (2400, 1800))
    wrong = [np.count_nonzero((one > 0.5) != mask) for one in (mw.saliency(photo, "lab"), scaled)]
    assert wrong[0] < wrong[1] / 2


@pytest.mark.parametrize(
    "bad",
    [
        {"features": "rgb"},
        {"borders": 3},
        {"layers": []},
        {"layers": 250},
        {"layers": [100_000]},
        {"threshold": 20},
        {"sigma_squared": 0},
        {"superpixels": 9},
    ],
)
def test_bad_parameters_are_named(scene, bad):
    with pytest.raises(mw.InputError, match=next(iter(bad))):
        mw.saliency(scene()[0], **bad)


def test_on_real_photos_deep_beats_lab_and_lab_errs_less_than_mc(data):
    paths = sorted((data / "ecssd" / "images").iterdir())[1::32]
    pairs = [(read_photo(p), read_map(data / "ecssd/masks" / f"{p.stem}.png") > 127) for p in paths]
    deep, lab, mc = (
        summarise([score_map(mw.saliency(photo, **settings), truth) for photo, truth in pairs])
        for settings in ({}, {"features": "lab"}, {"features": "lab", **MC})
    )
    assert deep["max_f"] > max(0.85, lab["max_f"])
    assert lab["mae"] < mc["mae"]
