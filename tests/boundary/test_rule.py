from fractions import Fraction

import numpy as np
import pytest

from maskwright import InputError
from maskwright.boundary import RuleParams, grow_and_shrink

ONE_ROUND = RuleParams(threshold=10, decay=0)


def red(rows):
    photo = np.zeros((*np.shape(rows), 3), np.uint8)
    photo[..., 0] = rows
    return photo


def one_round(values, mask):
    return grow_and_shrink(red(values), np.array([mask]), ONE_ROUND)[0].astype(int).tolist()


def literal_rule(photo, mask, t, decay):
    """The paper's text, pixel by pixel, in exact arithmetic."""
    photo, mask = photo.astype(object), mask.copy()

    def mean(places):
        return sum(photo[p] for p in places) * Fraction(1, len(places))

    def squared(a, b):
        return ((a - b) ** 2).sum()

    while t >= 1:
        after = mask.copy()
        for y, x in np.argwhere(mask):
            around = [p for p in np.ndindex(mask.shape) if max(abs(p[0] - y), abs(p[1] - x)) == 1]
            outside, inside = [p for p in around if not mask[p]], [p for p in around if mask[p]]
            if not outside or squared(photo[y, x], b := mean(outside)) >= t * t:
                continue
            if inside and squared(photo[y, x], mean(inside)) < t * t:
                after[min(outside, key=lambda p, b=b: squared(photo[p], b))] = True
            else:
                after[y, x] = False
        if (after == mask).all():
            break
        mask, t = after, t * decay
    return mask


def test_grows_into_the_neighbour_nearest_the_outside_mean():
    # The centre pixel sees 97, 102 and 104 outside, whose mean is 101.
    values = [[100, 100, 97], [100, 100, 102], [100, 100, 104]]
    mask = [[1, 1, 0], [1, 1, 0], [1, 1, 0]]
    values[0][1] = values[2][1] = 115  # too far from the outside to act; c = 106 at the centre
    assert one_round(values, mask) == [[1, 1, 0], [1, 1, 1], [1, 1, 0]]


def test_shrinks_where_the_pixel_looks_like_the_outside():
    values = [[200, 200, 52, 50], [200, 200, 52, 50]]
    assert one_round(values, [[1, 1, 1, 0]] * 2) == [[1, 1, 0, 0]] * 2


def test_a_lone_pixel_like_its_surroundings_leaves():
    assert one_round([[50, 51, 50]], [[0, 1, 0]]) == [[0, 0, 0]]


def test_an_outline_on_a_colour_edge_stays():
    mask = [[1, 1, 0, 0]] * 2
    assert one_round([[200, 200, 50, 50]] * 2, mask) == mask


def test_a_distance_equal_to_the_threshold_is_far():
    assert one_round([[50, 50, 60]], [[1, 1, 0]]) == [[1, 1, 0]]
    assert one_round([[40, 50, 50]], [[1, 1, 0]]) == [[1, 0, 0]]


def test_flat_colour_stops_when_the_threshold_falls_below_one():
    mask = np.arange(40)[None, None] < 2
    grown = grow_and_shrink(red([[9] * 40]), mask, RuleParams(threshold=20, decay=0.5))
    assert grown.sum() == 2 + 5  # t = 20, 10, 5, 2.5, 1.25


@pytest.mark.parametrize("seed", range(6))
def test_matches_the_literal_rule(seed, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    rng = np.random.default_rng(seed)
    colours = rng.integers(0, 24, (3, 7, 10, 3), dtype=np.uint8)
    masks = rng.random((3, 7, 10)) < np.array([0.2, 0.6, 0.9])[:, None, None]
    before = masks.copy()
    params = RuleParams(threshold=16 + seed, decay=0.75)
    expected = np.array(
        [literal_rule(c, m, 16 + seed, 0.75) for c, m in zip(colours, masks, strict=True)]
    )
    assert (expected != masks).any()
    assert (grow_and_shrink(colours, masks, params) == expected).all()
    assert (masks == before).all()
    assert (grow_and_shrink(colours[0], masks, params)[0] == expected[0]).all()


def test_empty_full_and_no_masks_stay():
    masks = np.array([np.zeros((3, 5)), np.ones((3, 5))], bool)
    assert (grow_and_shrink(red(masks[0]), masks) == masks).all()
    assert grow_and_shrink(red(masks[0]), masks[:0]).shape == (0, 3, 5)


@pytest.mark.parametrize(
    "setting", [{"decay": 1}, {"decay": np.nan}, {"threshold": np.inf}, {"threshold": -1}]
)
def test_settings_that_would_never_end_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        RuleParams(**setting)


def test_another_size_is_refused():
    with pytest.raises(InputError, match=r"\(1, 5, 3\).*\(3, 5, 3\)"):
        grow_and_shrink(np.zeros((3, 5, 3)), np.zeros((1, 5, 3)))
