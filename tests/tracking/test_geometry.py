import numpy as np
import pytest

from maskwright.objects import Box, Object, Objects
from maskwright.pipelines.legs import legs, sources, with_distinct_ids
from maskwright.tracking.crops import (
    crop_around,
    cut_sides,
    encoded_size,
    painted_out,
    shared_crops,
)
from maskwright.tracking.parameters import TrackParameters
from maskwright.tracking.pieces import (
    contested,
    missed,
    without_crumbs,
    without_specks,
    without_strays,
)
from maskwright.tracking.track import Track


@pytest.mark.parametrize("seed", range(30))
def test_a_crop_holds_its_object_and_has_a_size_that_the_network_takes(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(1, 10 ** random.integers(1, 5), 2).tolist()
    (top, bottom), (left, right) = (sorted(random.choice(n + 1, 2, False).tolist()) for n in shape)
    box = Box(left, top, right, bottom)
    crop = crop_around(box, shape, 0.1)
    assert crop & box == box and crop & Box.whole(shape) == crop
    height, width = encoded_size(crop, 1000)
    assert height % 32 == width % 32 == 0 and 200 < height * width / 256 < 1300


def test_only_objects_that_lie_together_share_a_crop():
    boxes = {"a": Box(0, 0, 100, 80), "b": Box(20, 10, 120, 90), "c": Box(300, 0, 400, 80)}
    groups = shared_crops(boxes, 1000)
    assert [(box, keys) for box, _, keys in groups] == [
        (Box(0, 0, 120, 90), ["a", "b"]),
        (boxes["c"], ["c"]),
    ]
    assert groups[0][1] < shared_crops({"a": boxes["a"]}, 1000)[0][1] == 1000


def test_an_object_is_not_cut_where_the_photo_ends():
    logits = np.full((6, 9), -1.0)
    logits[2:4] = 1
    assert cut_sides(logits, Box(0, 5, 50, 40), (60, 80)) == [False, False, True, False]
    assert not any(cut_sides(logits, Box(0, 5, 50, 40), (60, 80), share=0.5))


def test_weak_pieces_and_holes_go_and_sure_ones_stay():
    logits = np.full((20, 30), -9, np.float32)
    logits[2:18, 2:15] = logits[3:5, 20:22] = 9
    logits[12:14, 6:8] = -9
    expected = logits > 0
    logits[10:12, 20:22], logits[5:7, 6:8] = 1, -1
    assert np.array_equal(without_specks(logits, 10) > 0, expected)
    assert (without_specks(logits, 1e6) > 0).sum() == 16 * 13


def test_crumbs_go_and_nothing_else_changes():
    expected = np.zeros((30, 40), bool)
    expected[2:25, 0:20] = expected[5:12, 28:36] = True
    expected[14:20, 5:12] = False
    mask = expected.copy()
    mask[28, 30] = mask[17, 8] = True
    mask[5, 5] = False
    assert np.array_equal(without_crumbs(mask, 6), expected)
    assert not without_crumbs(mask & False, 6).any()


def test_a_missed_instance_counts_and_a_rim_does_not():
    found, outlined = np.zeros((2, 40, 70), bool)
    found[5:35, 5:35] = found[10:30, 45:65] = outlined[7:33, 7:33] = True
    result = missed(found, outlined, 5, 0.02)
    assert result[13:27, 48:62].all() and not result[:, :40].any()


def test_a_contested_pixel_has_one_owner():
    logits = np.float32([[[9, 9, -1, 3]], [[5, 5, 2, -1]]])
    priors = np.float32([[[1, 0, 9, 0]], [[0, 1, 0, 9]]])
    assert (contested(logits, priors) > 0).tolist() == [[[1, 0, 0, 1]], [[0, 1, 1, 0]]]


@pytest.mark.parametrize("seed", range(20))
def test_each_frame_is_tracked_once_from_its_nearest_mark(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(3, 30))
    marks = sorted(random.choice(count, random.integers(1, 4), False).tolist())
    nearest = [min(marks, key=lambda mark: abs(mark - frame)) for frame in range(count)]
    pairs = [(at, mark) for mark, on, back in legs(marks, count) for at in (mark, *on, *back)]
    assert sorted(pairs) == list(enumerate(nearest))
    assert sources({mark: {1} for mark in marks}, count) == [(mark,) for mark in nearest]


def test_a_frame_also_depends_on_the_marks_of_the_objects_that_its_own_lacks():
    assert sources({0: {1, 2}, 4: {1}, 6: set()}, 7) == [(0,)] * 3 + [(0, 4)] * 3 + [(0, 4, 6)]


def test_a_clip_is_tracked_from_its_own_mark_and_not_from_a_nearer_one_before_a_cut():
    assert sources({0: {1}, 8: {1}}, 10, cuts=[1]) == [(0,)] + [(8,)] * 9


def test_objects_of_different_classes_do_not_share_an_id():
    def ids(marks):
        return {at: [item.id for item in mark] for at, mark in with_distinct_ids(marks).items()}

    classes = {9: [7], 0: [3, 3], 5: [7, 3], 7: []}
    marks = {at: Objects(np.ones((len(row), 2, 2)), row) for at, row in classes.items()}
    assert ids(marks) == ids(with_distinct_ids(marks)) == {0: [1, 2], 5: [3, 2], 7: [], 9: [3]}


def test_only_a_piece_in_another_objects_place_is_a_stray():
    logits = np.full((10, 40), -3, np.float32)
    logits[2:8, 2:8] = logits[2:8, 14:20] = logits[2:8, 30:36] = 5
    own, others = np.zeros((2, 10, 40), bool)
    own[:, :9] = others[:, 6:19] = True
    kept = without_strays(logits, own, others) > 0
    assert np.array_equal(kept, (logits > 0) & ~np.isin(np.arange(40), range(14, 20)))


def test_painting_out_hides_an_object_and_changes_nothing_else():
    photo, mask = np.full((60, 90, 3), 100, np.uint8), np.zeros((60, 90), bool)
    photo[20:40, 60:90], mask[20:40, 60:90], photo[5, 5] = 250, True, 0
    painted = painted_out(photo, list(Objects([mask])))
    assert np.abs(painted[mask].astype(int) - 100).max() < 15
    assert np.array_equal(painted[:, :55], photo[:, :55]) and photo[30, 70, 0] == 250


@pytest.mark.parametrize("speed, crosses", [(0, False), (5, True), (-5, False)])
def test_objects_that_touch_cross_only_if_they_approach(speed, crosses):
    def track(start, end):
        before, now = (
            Object.from_mask(1, None, np.ones((40, 40), bool), Box(x, 0, x + 40, 40))
            for x in (start, end)
        )
        one = Track(before, None, TrackParameters())
        one.advance()
        one.move_to(now)
        return one

    assert track(50 - speed, 50).crosses(track(88, 88)) == crosses
