from dataclasses import replace

import numpy as np
import pytest

import maskwright as mw
from maskwright.metrics import iou
from maskwright.pipelines.photo_sets import _with_shared_classes
from maskwright.tracking.proposals import Proposals
from maskwright.tracking.selection import InstanceParameters, is_occluded, select

CAT, CUP = 3, 7
NAMES = {CAT: "cat", CUP: "cup"}


def test_touching_and_split_instances_get_their_classes(scene):
    def labelled(*things):
        photo = scene(*things, radius=36)[0]
        masks = np.array([scene(thing, radius=36)[1] > 0 for thing in things])
        return photo, masks, [NAMES[thing[0]] for thing in things]

    first, masks, names = labelled((CUP, 60, 60), (CAT, 160, 130), (CUP, 260, 70))
    second, truths, classes = labelled((CUP, 60, 100), (CUP, 133, 100), (CAT, 250, 110))
    second[60:160, 247:254], truths[:, :, 247:254] = (40, 60, 200), False  # a post before the cat
    nothing = scene()[0]
    found = mw.find_objects([first, second, nothing], {0: mw.Objects(masks, names)}, quality="fast")
    assert np.array_equal(found[0].masks, masks) and not len(found[2])
    assert sorted(item.id for item in found[1]) == [1, 2, 3]
    for item, mask in zip(found[1], found[1].masks, strict=True):
        fits = [iou(mask, truth) for truth in truths]
        assert max(fits) > 0.85 and item.category.name == classes[np.argmax(fits)]
        assert 0.5 < item.score <= 1
    assert found[1].masks.sum(axis=0).max() == 1


def test_a_name_is_one_class_in_all_examples():
    masks = np.eye(2, dtype=bool)[:, None]
    marks = {0: mw.Objects(masks, ["fig", "date"]), 1: mw.Objects(masks, ["nut", "fig"])}
    shared = _with_shared_classes(marks)
    assert [mark.class_map().tolist() for mark in shared.values()] == [[[1, 2]], [[3, 1]]]
    assert shared[1].classes == ["nut", "fig"]


@pytest.mark.parametrize(
    ("examples", "cause"),
    [
        ({0: np.eye(20)}, "give mw.Objects"),
        ({}, "no object"),
        ({0: mw.Objects(np.zeros((0, 20, 20)))}, "no object"),
        ({2: mw.Objects([np.eye(20)])}, "0 to 1"),
        ([mw.Objects([np.eye(20)])], "give a dict"),
    ],
)
def test_bad_examples_name_the_cause(examples, cause):
    with pytest.raises(mw.InputError, match=cause):
        mw.find_objects(np.zeros((2, 20, 20, 3), np.uint8), examples)


def chosen(spans, cover, similarities=None, likenesses=None, **changes):
    """Select among proposals that span columns of a strip, in which `cover` is found."""
    logits, covers = np.full((len(spans), 30, 200), -9.0), np.zeros((1, 30, 200), np.float32)
    for plane, span in zip([*logits, covers[0]], [*spans, cover], strict=True):
        plane[5:25, slice(*span)] = 1
    proposals = Proposals(logits, np.full(len(spans), 0.95), np.full(len(spans), 2))
    tables = (np.c_[given or [0.8] * len(spans)] for given in (similarities, likenesses))
    found = select(proposals, covers, *tables, 4, replace(InstanceParameters(), **changes))
    return sorted(spans[index] for index, _, _ in found)


def test_a_mask_that_two_objects_fill_is_a_group():
    spans = [(10, 70), (10, 40), (40, 70)]
    assert chosen(spans, (10, 70)) == spans[1:]
    assert chosen(spans, (10, 70), member_quality=1) == spans[:1]


def test_parts_that_are_unlike_the_whole_do_not_split_it():
    spans = [(10, 70), (10, 40), (40, 70)]
    assert chosen(spans, (10, 70), [0.8, 0.7, 0.7]) == spans[:1]
    assert chosen(spans, (10, 70), [0.8, 0.7, 0.7], member_gap=1) == spans[1:]


def test_a_mask_whose_patches_are_unlike_the_class_is_dropped():
    spans, likenesses = [(10, 70), (70, 90)], [0.9, 0.2]
    assert chosen(spans, (10, 90), likenesses=likenesses, clean_quality=1) == spans[:1]
    assert chosen(spans, (10, 90), clean_quality=1) == spans


def test_parts_that_an_occluder_splits_are_one_object():
    def disc(x):
        return np.hypot(*(np.indices((50, 100)) - np.reshape((25, x), (2, 1, 1)))) < 18

    halves = disc(50) & np.array([np.arange(100) < 47, np.arange(100) > 52])[:, None]
    assert is_occluded(halves, InstanceParameters())
    assert not is_occluded(np.array([disc(30), disc(70)]), InstanceParameters())


def test_every_object_of_a_heap_is_kept():
    spans = [(left, left + 6) for left in range(0, 198, 6)]
    assert chosen(spans, (0, 198)) == spans
    assert len(chosen(spans, (0, 198), clean_quality=1)) < len(spans)


def test_specks_and_masks_outside_the_cover_are_dropped():
    assert chosen([(10, 60), (100, 150)], (10, 60)) == [(10, 60)]
    assert chosen([(60, 61)], (10, 70), least_area=2) == []
    assert chosen([(60, 61)], (10, 70)) == [(60, 61)]  # it has the area of 1.25 patches
