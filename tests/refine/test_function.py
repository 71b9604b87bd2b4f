import cv2
import numpy as np
import pytest
from skimage import data as examples

import maskwright as mw
from maskwright.boundary import RuleParams, grow_and_shrink
from maskwright.crf import CrfParameters
from maskwright.metrics import boundary_iou, iou
from maskwright.pipelines import refine_crop
from maskwright.pipelines.refine import METHODS, crops_of
from maskwright.pipelines.refine_cues import edge_trust


def coarse(mask, side=10):
    small = cv2.resize(mask.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA)
    return cv2.resize(small, mask.shape[::-1]) > 0.5


@pytest.fixture(scope="module")
def composite():
    """A horse cut from a photo of a cat, on gravel."""
    truth = np.pad(~examples.horse()[::2, ::2], 20)
    gravel = examples.gravel()[: truth.shape[0], : truth.shape[1], None] * np.array([0.5, 0.8, 1])
    cat = examples.chelsea()[: truth.shape[0], : truth.shape[1]]
    return np.where(truth[..., None], cat, gravel).astype(np.uint8), truth


def test_the_default_mends_a_coarse_mask_and_keeps_a_true_one(composite):
    photo, truth = composite
    rough = coarse(truth, 16)
    refined = mw.refine(photo, rough)
    assert iou(refined, truth) > iou(rough, truth) + 0.05
    assert boundary_iou(refined, truth) > boundary_iou(rough, truth) + 0.1
    assert iou(mw.refine(photo, truth), truth) > 0.99


def test_the_default_restores_what_a_detectors_box_cut_off(composite):
    photo, truth = composite
    short = cv2.erode(truth.view(np.uint8), np.ones((5, 5))) > 0
    short[:, 190:] = False
    refined = mw.refine(photo, short)
    assert iou(refined, truth) > 0.9 > iou(short, truth) + 0.05
    assert refined[:, 190:][truth[:, 190:]].mean() > 0.8


def test_the_default_removes_specks_and_keeps_a_small_real_object(composite):
    photo, truth = (
        np.pad(one, [(0, 0), (0, 120), (0, 0)][: one.ndim], "symmetric") for one in composite
    )
    photo[:, 240:], truth[:, 240:] = 90, False
    photo[20:27, 330:337], truth[20:27, 330:337] = 250, True
    swollen = cv2.dilate(truth.view(np.uint8), np.ones((5, 5))) > 0
    swollen[:, 240:] = truth[:, 240:]
    specks = np.zeros_like(truth)
    specks[5:9, 100:104] = specks[150:156, 320:326] = specks[100:102, 340:342] = True
    refined = mw.refine(photo, swollen | specks)
    assert not refined[specks].any()
    assert refined[20:27, 330:337].mean() > 0.8
    assert np.sum(refined != truth) < 0.5 * np.sum(swollen != truth)


def test_a_long_wire_that_vanishes_at_the_working_size_is_kept():
    wire = np.eye(700, 720, dtype=bool)
    assert np.array_equal(mw.refine(np.full((700, 720, 3), 90, np.uint8), wire, "mean_field"), wire)


def test_a_crop_past_the_working_size_has_its_edge_decided_at_full_size(composite, monkeypatch):
    photo, truth = composite
    monkeypatch.setattr(refine_crop, "WORKING_PIXELS", truth.size // 9)
    small = cv2.resize(truth.view(np.uint8), None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
    enlarged = cv2.resize(small * 255, truth.shape[::-1]) > 127
    assert np.sum(mw.refine(photo, enlarged) != truth) < 0.7 * np.sum(enlarged != truth)
    assert iou(mw.refine(photo, truth), truth) > 0.99


def test_trust_is_high_on_an_edge_and_nil_beside_it(scene):
    photo, truth, _ = scene
    assert edge_trust(photo, truth == 3) == 1
    assert edge_trust(photo, cv2.erode(truth, np.ones((7, 7))) == 3) == 0


@pytest.mark.parametrize("method", ["deep", "mean_field", "qp", "qp_h"])
def test_label_maps_keep_their_labels(scene, method):
    photo, truth, rough = scene
    refined = mw.refine(photo, rough, method)
    assert refined.dtype == np.uint8
    assert set(np.unique(refined)) == {0, 3, 7}
    assert np.sum(refined != truth) < 0.5 * np.sum(rough != truth)


@pytest.mark.parametrize(("dtype", "rim"), [(np.int64, 0), (np.int64, 255), (np.uint8, 255)])
def test_high_class_numbers_are_neither_shades_nor_soft_edges(scene, dtype, rim):
    labels = np.select([scene[2] == 3, scene[2] == 7], [130, 70]).astype(dtype)
    labels[-5:] = rim
    if not rim:
        labels[1:7:2, 60:90] = [[80], [99], [140]]
        labels[labels == 70] = 0
    refined = mw.refine(scene[0], labels, "mean_field")
    assert refined.dtype == dtype
    assert set(np.unique(refined)) == set(np.unique(labels))


def test_a_batch_equals_its_items(scene):
    photo, _, rough = scene
    scores = 0.1 + 0.7 * (rough == np.array([0, 3, 7])[:, None, None])
    photos, batch = [photo, photo[::-1]], np.array([scores, scores[:, ::-1]])
    expected = [mw.refine(*pair, "rule") for pair in zip(photos, batch, strict=True)]
    assert np.array_equal(mw.refine(photos, batch, "rule"), expected)
    assert np.array_equal(mw.refine(photo, batch[:1], "rule"), expected[:1])


def test_the_rule_is_the_papers(scene):
    photo, _, rough = scene
    params = RuleParams(threshold=40)
    expected = grow_and_shrink(photo, rough[None] == 3, params)[0]
    assert (expected != (rough == 3)).any()
    assert (mw.refine(photo, rough == 3, "rule", params) == expected).all()


def test_each_form_of_mask_comes_back_in_that_form(scene):
    import torch

    photo, _, rough = scene
    mask = rough == 3
    expected = mw.refine(photo, mask, "mean_field")
    assert expected.dtype == bool
    for dtype, top in [(np.uint8, 1), (np.uint8, 255), (np.int64, 1), (np.float32, 1)]:
        refined = mw.refine(photo, mask.astype(dtype) * top, "mean_field")
        assert refined.dtype == dtype
        assert (refined == expected * top).all()
    assert torch.equal(mw.refine(photo, torch.tensor(mask), "mean_field"), torch.tensor(expected))
    stack = mw.refine(photo, np.array([mask, mask, rough == 7]), "mean_field")
    assert (stack[:2] == expected).all()
    assert not (stack[2] & expected).any()
    assert mw.refine(photo, np.zeros((0, *mask.shape), bool), "rule").shape == (0, *mask.shape)
    assert iou(mw.refine(photo, mask[::2, ::2], "mean_field"), expected) > 0.9


@pytest.mark.parametrize("method", ["deep", "mean_field"])
def test_scores_come_back_as_probabilities(scene, method):
    photo, truth, rough = scene
    scores = 0.1 + 0.7 * (rough == np.array([0, 3, 7])[:, None, None])
    refined = mw.refine(photo, scores, method)
    assert refined.dtype == np.float32
    assert np.allclose(refined.sum(axis=0), 1, atol=1e-4)
    assert np.sum(np.array([0, 3, 7])[refined.argmax(0)] != truth) < 0.5 * np.sum(rough != truth)
    (sigmoid,) = mw.refine(photo, scores[1:2], method)
    assert iou(sigmoid > 0.5, truth == 3) > iou(rough == 3, truth == 3)


@pytest.mark.parametrize("method", METHODS)
def test_small_objects_in_flat_colour_are_never_erased(method):
    labels = np.zeros((40, 300), np.uint8)
    labels[5, 5], labels[20:23, 100:103], labels[10:15, 200:205], labels[30, 250:290] = 1, 2, 2, 9
    refined = mw.refine(np.full((40, 300, 3), 128, np.uint8), labels, method)
    assert set(np.unique(refined)) == {0, 1, 2, 9}
    assert refined[20:23, 100:103].any()
    assert refined[10:15, 200:205].any()


@pytest.mark.parametrize("seed", range(8))
def test_random_label_maps_gain_no_label_and_lose_none(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(1, 40, 2)
    photo = rng.integers(100, 100 + 3 * seed + 1, (height, width, 3), dtype=np.uint8)
    choices = np.array([[2, 5, 255], [0, 2, 5]][seed % 2], np.uint8)  # with no background, or one
    cells = rng.choice(choices, (4, 4))
    cells[0, 0] = 2
    labels = cv2.resize(cells, (int(width), int(height)), interpolation=cv2.INTER_NEAREST)
    refined = mw.refine(photo, labels, METHODS[seed % 4])
    assert set(np.unique(refined)) == set(np.unique(labels))
    assert ((refined == 255) == (labels == 255)).all()


@pytest.mark.parametrize("value", [False, True])
def test_empty_and_full_masks_stay(scene, value):
    assert (mw.refine(scene[0], np.full((60, 110), value)) == value).all()


def test_each_piece_belongs_to_one_crop_and_crops_are_few():
    mask = np.zeros((400, 600), bool)
    for y, x in np.ndindex(20, 30):
        mask[20 * y : 20 * y + 5, 20 * x : 20 * x + 5] = True
    owners, crops = np.zeros(mask.shape, int), 0
    for box, own, is_worth in crops_of(mask):
        owners[box] += own
        crops += is_worth
    assert (owners == mask).all()
    assert crops == 64


@pytest.mark.parametrize(
    ("mask", "options", "message"),
    [
        (np.ones((110, 60), bool), {}, "60×110 but its photo is 110×60"),
        (np.full((2, 60, 110), np.nan), {}, "NaN"),
        (np.full((2, 60, 110), -3.0), {}, "logits"),
        (np.full((60, 110, 2), 0.5), {}, "labels first"),
        (np.full((60, 110, 21), -3.0), {}, "labels first"),
        (np.full((2, 2, 60, 110), 0.5), {}, "give 2 photos"),
        (np.full((5, 30, 55), 0.2), {}, r"give \(labels, 60, 110\)"),
        (np.ones((60, 110)), {"method": "magic"}, "deep, rule"),
        (np.ones((60, 110)), {"method": "rule", "parameters": CrfParameters()}, "RuleParams"),
    ],
)
def test_bad_input_is_named(scene, mask, options, message):
    with pytest.raises(mw.InputError, match=message):
        mw.refine(scene[0], mask, **options)
