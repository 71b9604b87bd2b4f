import numpy as np
import pytest
from skimage import data as samples

import maskwright as mw
from maskwright.files.images import read_photo
from maskwright.files.masks import read_mask
from maskwright.metrics import boundary_iou, iou
from maskwright.pipelines import segment
from maskwright.pipelines.quality import DOUBTFUL
from maskwright.pipelines.segment import Segmenter

CAT, CUP = 3, 7


@pytest.fixture(scope="module")
def cats(scene):
    photos, truths = zip(
        scene((CAT, 80, 100)),
        scene((CAT, 220, 80), radius=60),
        scene((CAT, 90, 200), shape=(300, 190), radius=30),
        scene((CAT, 150, 120), shape=(241, 333)),
        strict=True,
    )
    return list(photos), [truth > 0 for truth in truths]


@pytest.fixture(scope="module")
def cat_masks(cats):
    return mw.segment_set(cats[0], {0: cats[1][0]}, quality="fast")


def masks_of(results):
    return {result.index: result.mask for result in results}


def test_photos_of_mixed_sizes_get_their_masks(cats, cat_masks):
    assert np.array_equal(cat_masks[0], cats[1][0])
    for mask, truth in zip(cat_masks, cats[1], strict=True):
        assert mask.dtype == bool and iou(mask, truth) > 0.97


@pytest.mark.parametrize("options", [{}, {"quality": "best"}])
def test_every_setting_is_right_and_repeatable(cats, options):
    first, again = (mw.segment_set(cats[0][:2], {0: cats[1][0]}, **options)[1] for _ in range(2))
    assert iou(first, cats[1][1]) > 0.97
    assert np.array_equal(first, again)


def test_order_plays_no_part_even_with_more_photos_than_are_learnt(cats, monkeypatch):
    monkeypatch.setattr(segment, "KEY_PHOTOS", 2)
    forward = mw.segment_set(cats[0], {0: cats[1][0]}, quality="fast")
    backward = mw.segment_set(cats[0][::-1], {-1: cats[1][0]}, quality="fast")[::-1]
    assert all(map(np.array_equal, forward, backward))


@pytest.mark.parametrize("value", [np.uint8(255), np.uint8(1), np.int64(5)])
def test_masks_have_the_form_of_the_prior(cats, value):
    mask = mw.segment_set(cats[0][:2], {0: cats[1][0] * value}, quality="fast")[1]
    assert np.unique(mask).tolist() == [0, value]


def test_several_objects_keep_their_labels_and_a_missing_one_stays_out(scene):
    first, prior = scene((CAT, 80, 100), (CUP, 230, 100))
    both, truth = scene((CUP, 70, 80), (CAT, 200, 120))
    one, single = scene((CUP, 160, 100))
    masks = mw.segment_set([first, both, one], {0: prior}, quality="fast")
    assert all(iou(masks[1] == label, truth == label) > 0.95 for label in (CAT, CUP))
    assert iou(masks[2] == CUP, single) > 0.95 and not (masks[2] == CAT).any()


def test_priors_may_each_mark_one_of_the_objects_that_they_show(scene):
    (a, in_a), (b, in_b), (c, truth) = (
        scene((CAT, 80, y), (CUP, 230, 200 - y)) for y in (70, 130, 100)
    )
    priors = {0: in_a * (in_a == CAT), 1: in_b * (in_b == CUP)}
    masks = mw.segment_set([a, b, c], priors, quality="fast")
    assert np.array_equal(masks[0] == CAT, in_a == CAT)
    for mask, labels in zip(masks, (in_a, in_b, truth), strict=True):
        assert all(iou(mask == label, labels == label) > 0.95 for label in (CAT, CUP))


def test_a_second_prior_adds_a_part(scene):
    views = [
        scene((CAT, 80, 100)),
        scene((CUP, 80, 120), (CAT, 230, 80)),
        scene((CAT, 100, 70), (CUP, 240, 135)),
    ]
    priors = {index: views[index][1] > 0 for index in (0, 1)}
    assert iou(mw.segment_set([photo for photo, _ in views], priors)[2], views[2][1]) > 0.95


def test_photos_without_the_object_get_empty_masks(scene, cats):
    others = [scene()[0], samples.rocket(), np.full((40, 60, 3), 255, np.uint8)]
    others.append(np.zeros((8, 8, 3), np.uint8))
    masks = mw.segment_set([*cats[0][:2], *others], {0: cats[1][0]}, quality="fast")
    assert [bool(mask.any()) for mask in masks] == [True, True, False, False, False, False]
    assert [mask.shape for mask in masks[2:]] == [photo.shape[:2] for photo in others]


def test_an_object_smaller_than_a_patch_is_found(scene):
    (first, prior), (second, truth) = (
        scene((CUP, x, y), shape=(1350, 2400), radius=15) for x, y in ((415, 215), (1915, 1015))
    )
    assert iou(mw.segment_set([first, second], {0: prior})[1], truth) > 0.85


def test_a_hole_stays(scene):
    def ring(x, y):
        photo, truth = scene((CAT, x, y), radius=70)
        hole = scene((CAT, x, y), radius=25)[1] > 0
        photo[hole], truth[hole] = scene()[0][hole], 0
        return photo, truth > 0

    (first, prior), (second, truth) = ring(100, 100), ring(210, 90)
    mask = mw.segment_set([first, second], {0: prior}, quality="fast")[1]
    assert iou(mask, truth) > 0.96 and not mask[80:100, 200:220].any()


def test_a_twin_marked_as_background_is_left_out_or_flagged(scene):
    photos = [scene((CAT, x, y), (CAT, 320 - x, 200 - y))[0] for x, y in ((80, 100), (70, 80))]
    prior, truth = scene((CAT, 80, 100))[1], scene((CAT, 70, 80))[1]
    _, result = Segmenter(photos).run({0: prior})
    assert iou(result.mask, truth) > 0.95 or result.confidence < DOUBTFUL


def test_a_large_photos_edge_is_decided_at_full_size(scene):
    first, prior = scene((CUP, 100, 100))
    large, truth = scene((CUP, 1500, 900), shape=(2000, 3000), radius=700)
    mask = mw.segment_set([first, large], {0: prior}, quality="fast")[1]
    outline = 2 * np.pi * 700
    assert np.count_nonzero(mask != truth) / outline < 2  # pixels off; a patch is about 80 wide
    assert boundary_iou(mask, truth) > 0.97


@pytest.mark.parametrize("device", ["cpu", "cpu:0"])  # the second goes the way of a GPU
def test_a_part_of_a_large_set_equals_the_whole_run(cats, monkeypatch, device):
    monkeypatch.setattr(segment, "KEY_PHOTOS", 1)
    priors = {0: cats[1][0].view(np.uint8)}
    whole = masks_of(Segmenter(cats[0], None, "fast", device).run(priors))
    part = masks_of(Segmenter(cats[0], None, "fast", device).run(priors, only=[3]))
    assert list(part) == [3] and np.array_equal(part[3], whole[3])
    assert all(iou(whole[index], truth) > 0.97 for index, truth in enumerate(cats[1]))


def test_a_second_run_encodes_nothing_and_threads_change_nothing(cats, cat_masks, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    segmenter, priors = Segmenter(cats[0], quality="fast"), {0: cats[1][0].view(np.uint8)}
    list(segmenter.run(priors))
    monkeypatch.delattr("maskwright.pipelines.gallery.encode_views")
    again = masks_of(segmenter.run(priors))
    assert all(np.array_equal(again[index], mask) for index, mask in enumerate(cat_masks))


def test_an_unreadable_photo_is_reported_once_and_the_others_are_done(cats):
    class Photos(list):
        def __getitem__(self, index):
            if index == 2:
                raise mw.InputError("truncated")
            return super().__getitem__(index)

    failed = []
    results = Segmenter(Photos(cats[0]), quality="fast").run(
        {0: cats[1][0].view(np.uint8)}, on_error=lambda index, _: failed.append(index)
    )
    assert sorted(masks_of(results)) == [0, 1, 3] and failed == [2]


@pytest.mark.parametrize(
    ("priors", "options", "cause"),
    [
        ({0: np.zeros((200, 320))}, {}, "all empty"),
        ({0: np.ones((200, 320))}, {}, "whole photos"),
        ({0: np.eye(200)}, {}, "200×200 but its photo is 320×200"),
        ({9: np.eye(200, 320)}, {}, "0 to 3"),
        ([np.eye(200, 320)], {}, "give a dict"),
        ({0: np.eye(200, 320)}, {"quality": "great"}, "fast, balanced, best"),
        ({0: np.eye(200, 320)}, {"device": "cuda:99"}, "not available"),
        ({0: np.eye(200, 320)}, {"weights": "nowhere"}, "no such file"),
    ],
)
def test_bad_input_names_its_cause(cats, priors, options, cause):
    with pytest.raises(mw.InputError, match=cause):
        mw.segment_set(cats[0], priors, **options)


@pytest.mark.parametrize("photos", [np.zeros((20, 30, 3)), "photos/", {"a": np.zeros((9, 9, 3))}])
def test_photos_must_be_a_list(photos):
    with pytest.raises(mw.InputError, match="give a list"):
        mw.segment_set(photos)


def real_set(folder):
    photos = [read_photo(path) for path in sorted((folder / "images").iterdir())]
    return photos, [read_mask(path) > 0 for path in sorted((folder / "masks").iterdir())]


@pytest.mark.parametrize(
    ("name", "prior", "floor"),
    [
        ("multiview/bird", 0, 0.95),  # the prior shows neither the legs nor the black backdrop
        ("davis/mallard-fly", 11, 0.8),  # the prior is a pale blur against the sun
    ],
)
def test_real_sets(data, name, prior, floor):
    photos, truths = real_set(data / name)
    scores = list(map(iou, mw.segment_set(photos, {prior: truths[prior]}), truths))
    assert np.mean(np.delete(scores, prior)) > floor


def test_a_set_of_another_object_stays_empty(data):
    (bear, *_), (prior, *_) = real_set(data / "davis/bear")
    others = real_set(data / "davis/drift-turn")[0][:5]
    masks = mw.segment_set([bear, *others], {0: prior}, quality="fast")
    assert not any(mask.any() for mask in masks[1:])
