import numpy as np
import pytest
from skimage import data as samples

import maskwright as mw
from maskwright.metrics import iou
from maskwright.pipelines.segment import Segmenter
from maskwright.tracking.footage import is_footage

CAT, CUP = 3, 7


@pytest.fixture(scope="module")
def clip(scene):
    """Make frames from each frame's (kind, x, y) things. The labels count the things from 1."""

    def make(frames):
        def labelled(things):
            labels = np.zeros((200, 320), np.uint8)
            for number, thing in enumerate(things, 1):
                labels[scene(thing, radius=28)[1] > 0] = number
            return scene(*things, radius=28)[0], labels

        return map(list, zip(*map(labelled, frames), strict=True))

    return make


def tracked(frames, marks, **options):
    results = Segmenter(frames, quality="fast", track=True).run(marks, **options)
    return {result.index: result.mask for result in results}


def assert_same(masks, truths, frames, labels=(1,), least=0.9):
    for frame in frames:
        for label in labels:
            assert iou(masks[frame] == label, truths[frame] == label) > least, (frame, label)


def test_a_video_is_tracked_both_ways_and_leaves_out_a_look_alike(clip):
    frames, truths = clip([[(CAT, 50 + 9 * t, 70), (CAT, 250, 140)] for t in range(7)])
    masks = mw.segment_set(frames, {3: truths[3] == 1}, quality="fast")
    assert_same(masks, truths, range(7))


def test_twins_that_cross_keep_their_numbers(clip):
    frames, truths = clip([[(CAT, 60 + 16 * t, 96), (CAT, 260 - 16 * t, 104)] for t in range(13)])
    assert_same(tracked(frames, {0: truths[0]}), truths, (3, 10, 12), (1, 2))


def test_a_hidden_object_is_empty_and_is_found_again_elsewhere(clip):
    places = [[(CAT, 60, 60)], [(CAT, 66, 60)], [], [], [(CAT, 250, 140)], [(CAT, 256, 140)]]
    frames, truths = clip(places)
    masks = tracked(frames, {0: truths[0]})
    assert not masks[2].any() and not masks[3].any()
    assert_same(masks, truths, (1, 4, 5))


def test_a_look_alike_does_not_take_the_place_of_a_hidden_object(clip):
    twin = (CAT, 250, 140)
    frames, truths = clip([[(CAT, 60, 60), twin], [(CAT, 66, 60), twin], [twin], [twin]])
    masks = tracked(frames, {0: (truths[0] == 1).view(np.uint8)})
    assert not masks[2].any() and not masks[3].any()


def test_an_object_is_found_after_a_cut_to_another_size(scene):
    shots = [scene((CAT, 70, 70)), scene((CAT, 120, 230), shape=(300, 190), radius=35)]
    frames, truths = zip(*shots, strict=True)
    assert_same(tracked(frames, {0: truths[0]}), truths, [1], [CAT])


def test_objects_that_are_marked_in_different_frames_are_all_followed(clip):
    frames, truths = clip([[(CAT, 50 + 8 * t, 60), (CUP, 260 - 8 * t, 140)] for t in range(5)])
    marks = {0: truths[0] * (truths[0] == 1), 4: truths[4] * (truths[4] == 2)}
    assert_same(tracked(frames, marks), truths, range(5), (1, 2))


def test_a_run_goes_on_from_the_frames_that_are_done(clip):
    frames, truths = clip([[(CAT, 50 + 20 * t, 70)] for t in range(10)])
    read = set()

    class Frames(list):
        def __getitem__(self, index):
            read.add(index)
            return frames[index]

    done = {index: mw.Objects([truths[index]]) for index in range(8)}
    masks = tracked(Frames(frames), {0: truths[0]}, only=[8, 9], done=done)
    assert read == {0, 7, 8, 9} and masks.keys() == {8, 9}
    assert_same(masks, truths, (8, 9))


def test_frames_are_told_from_photos():
    pan = [samples.astronaut()[100:300, 6 * t : 6 * t + 300] for t in range(30)]
    assert is_footage(pan)
    assert not is_footage([pan[index] for index in np.random.default_rng(0).permutation(30)])
    assert not is_footage([one()[:280, :400] for one in (samples.coffee, samples.cat)] * 3)


def test_separate_photos_from_a_fixed_camera_are_not_frames(clip):
    places = np.random.default_rng(0).integers((30, 30), (290, 170), (12, 2)).tolist()
    frames, _ = clip([[(CUP, *place)] for place in places])
    assert not is_footage(frames)


def test_large_twins_that_cross_slowly_do_not_bounce_off_each_other(clip):
    frames, truths = clip([[(CAT, 116 + 5 * t, 98), (CAT, 204 - 5 * t, 102)] for t in range(18)])
    assert_same(tracked(frames, {0: truths[0]}), truths, (16, 17), (1, 2))


def test_a_small_object_that_darts_about_in_front_of_a_large_one_is_kept(scene):
    frames, truths = [], []
    for x in (145, 152, 159, 150, 158, 149):
        frame, labels = scene((CAT, 160, 100), radius=85)
        _, own = scene((CUP, x, 100), radius=11)
        frame[own > 0], labels[own > 0] = (30, 60, 230), CUP
        frames.append(frame)
        truths.append(labels)
    assert_same(tracked(frames, {0: truths[0]}), truths, range(6), (CAT, CUP), least=0.7)
