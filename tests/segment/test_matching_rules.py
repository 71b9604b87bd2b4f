"""Each of the matcher's rules, on made-up features: right with the rule, and wrong without it."""

from dataclasses import replace

import numpy as np
import pytest

from maskwright.matching.confidence import expected_iou, presence
from maskwright.matching.matcher import Match, Matcher, outbid
from maskwright.matching.parameters import MatchParameters
from maskwright.matching.presence import Presence
from maskwright.matching.regression import Projection
from maskwright.matching.twins import has_twin, without_twin
from maskwright.matching.views import View, Views
from maskwright.objects import Box, Category, Objects
from maskwright.pipelines.outline import Outliner
from maskwright.pipelines.predictor import Predictor

DOG = Category.numbered(1)
GRID = 12, 20
LEFT, RIGHT, BESIDE = np.s_[3:9, 2:7], np.s_[3:9, 12:17], np.s_[3:9, 7:11]
DEFAULTS = MatchParameters(components=24, ridge=0.01, small_box=0, close_call=0)
GRASS, dog, NEW, OTHER = np.eye(8)[:4]


def turned(similarity, towards=NEW):
    """Return a feature with this cosine to the dog's."""
    return similarity * dog + np.sqrt(1 - similarity**2) * towards


def photo(*things):
    """Make views of (place, feature, colour number) on grass. A feature may be (early, last)."""
    features, colours = np.tile(GRASS, (*GRID, 4)), np.zeros(GRID, int)
    for place, feature, colour in things:
        early, last = feature if isinstance(feature, tuple) else (feature, feature)
        features[place], colours[place] = np.concatenate([early, early, early, last]), colour
    steps = np.rint(127 * features).astype(np.int8)
    histograms = np.eye(4, dtype=np.float32)[colours.ravel()]
    picture = np.zeros((*GRID, 3), np.uint8)
    return Views(
        picture, View(picture, steps, np.full(32, 1 / 254, np.float32), histograms), None, 0
    )


def mask(*places):
    result = np.zeros(GRID, bool)
    for place in places:
        result[place] = True
    return result


def found(target, learnt=(), marked=None, everywhere=False, learns=True, **changes):
    """Mark a dog on the left, learn from some photos, and return the mask of `target`."""
    marked = marked or photo((LEFT, dog, 1))
    sample = [views.whole for views in (marked, target, *learnt)]
    matcher = Matcher(Projection(sample, replace(DEFAULTS, **changes)), everywhere)
    matcher.add_mark(marked, Objects([mask(LEFT)]))
    matcher.survey([views.whole for views in (*learnt, target)])
    for views in (*learnt, target):
        finding = matcher.find(views)
        result = finding.covers.get(DOG, np.zeros(GRID)) > 0.5
        if learns:
            matcher.learn(views, finding, Objects.from_labels(result.view(np.uint8)))
    return result


SAME = [photo((RIGHT, dog, 1))] * 3
VARIED = [photo((RIGHT, turned(0.6, side), 1)) for side in np.eye(8)[4:]]
DRIFTING = [photo((RIGHT, turned(similarity), 1)) for similarity in (0.9, 0.7, 0.5, 0.3)]
FAINT = 0.1 * dog + 0.99 * GRASS, turned(0.6, GRASS)
RULES = {
    "learning follows an object that changes": (
        {
            "target": photo((LEFT, dog, 1), (RIGHT, turned(0.5), 2)),
            "learnt": [photo((RIGHT, turned(similarity), 2)) for similarity in (0.8, 0.7, 0.6)],
            "region_similarity": (0, 0),
        },
        {"learns": False},
        mask(LEFT, RIGHT),
    ),
    "colour tells the object from a background of the same features": (
        {
            "target": photo((RIGHT, dog, 1), (LEFT, dog, 2)),
            "marked": photo((LEFT, dog, 1), (RIGHT, dog, 2)),
        },
        {"colour_weight": 0, "colour_share": 0},
        mask(RIGHT),
    ),
    "a weak object is not widened by the patches that it partly covers": (
        {"target": photo((LEFT, (dog + GRASS) / 2, 1), (BESIDE, 0.28 * dog + 0.72 * GRASS, 1))},
        {"least_level": 0, "patch_similarity": -1},
        mask(LEFT),
    ),
    "a look-alike of another colour that touches the object is left out": (
        {"target": photo((LEFT, dog, 1), (BESIDE, turned(0.7), 2))},
        {"patch_similarity": -1},
        mask(LEFT),
    ),
    "a region of another kind is left out": (
        {"target": photo((LEFT, dog, 1), (RIGHT, (dog, turned(0.5)), 1))},
        {"region_similarity": (0, 0)},
        mask(LEFT),
    ),
    "things of one kind may have any colour": (
        {"target": photo((LEFT, dog, 1), (RIGHT, dog, 2)), "learnt": VARIED},
        {"same_object": (-1, 0)},
        mask(LEFT, RIGHT),
    ),
    "a faint trace is no object": (
        {"target": photo((RIGHT, FAINT, 0))},
        {"full_strength": (1e-3, 1e-3)},
        mask(),
    ),
    "a set of one object asks for more evidence": (
        {"target": photo((RIGHT, turned(0.5), 1)), "learnt": SAME},
        {"threshold": (0.4, 0)},
        mask(),
    ),
}


@pytest.mark.parametrize(("case", "off", "truth"), RULES.values(), ids=RULES)
def test_a_rule_is_needed(case, off, truth):
    assert np.array_equal(found(**case), truth)
    assert not np.array_equal(found(**case, **off), truth)


def test_a_set_of_one_kind_asks_for_less_evidence():
    assert np.array_equal(found(photo((RIGHT, turned(0.5), 1)), VARIED), mask(RIGHT))


def test_photos_of_something_else_do_not_take_over_though_they_are_the_majority():
    others = [photo((RIGHT, turned(0.3 + step / 100), 1)) for step in range(10)]
    assert not found(others[0], [*SAME, *others]).any()
    assert not found(others[0], others).any()
    assert found(others[0], others, most_gain=1).any()
    assert found(others[0], [*SAME, *others], most_gain=1, likely_share=0.1).any()


def test_other_photos_show_what_a_kind_has_in_common():
    def peaks(**changes):
        rating = Presence(replace(DEFAULTS, **changes))
        rating.add_mark(photo((LEFT, (dog + OTHER) / 2**0.5, 1)).whole, mask(LEFT))
        return rating.survey([views.whole for views in (*VARIED, photo((LEFT, OTHER, 1)))])

    alone, surveyed = peaks(survey_weight=0), peaks()
    assert (surveyed[:-1] > alone[:-1]).all() and surveyed[-1] < alone[-1]


@pytest.mark.parametrize(("margin", "is_learnt"), [(-0.01, False), (0.2, True)])
def test_only_a_photo_with_enough_evidence_is_learnt_from(margin, is_learnt):
    marked, views = photo((LEFT, dog, 1)), photo((RIGHT, turned(0.6), 2))
    matcher = Matcher(Projection([marked.whole, views.whole], DEFAULTS))
    matcher.add_mark(marked, Objects([mask(LEFT)]))
    before = matcher.find(views)
    match = replace(before.matches[DOG], margin=margin)
    matcher.learn(views, replace(before, matches={DOG: match}), Objects([mask(RIGHT)]))
    assert (matcher.find(views).matches[DOG].strength > match.strength + 0.05) == is_learnt


def test_a_close_call_is_present_only_if_nearly_all_photos_show_the_class():
    target, usual, others = photo((RIGHT, turned(0.58), 1)), SAME * 6, [photo()] * 9
    assert found(target, usual).any()
    assert not found(target, usual + others).any() and not found(target, usual, leniency=0).any()


def test_a_close_call_gets_a_second_look():
    marked, small = photo((LEFT, dog, 1)), photo((np.s_[4:6, 4:7], turned(0.45), 1))
    large = photo((np.s_[2:10, 4:16], dog, 1)).whole

    class Zoomable(Views):
        def zoom(self, box):
            assert box.area < 60 and box & Box(4, 4, 7, 6) == Box(4, 4, 7, 6)
            return large

    for close_call in (0, 0.15):
        parameters = replace(DEFAULTS, close_call=close_call)
        matcher = Matcher(Projection([marked.whole, small.whole], parameters))
        matcher.add_mark(marked, Objects([mask(LEFT)]))
        finding = matcher.find(Zoomable(small.photo, small.whole, None, 0))
        assert bool(finding.covers) == bool(close_call)


def test_a_photo_does_not_vouch_for_itself():
    rating, target = Presence(DEFAULTS), photo((RIGHT, turned(0.6), 1)).whole
    rating.add_mark(photo((LEFT, dog, 1)).whole, mask(LEFT))
    assert rating.survey([target, replace(target)]) == pytest.approx(0.6, abs=0.01)


def test_an_empty_photo_is_no_evidence_that_absence_is_common():
    rating = Presence(DEFAULTS)
    rating.add_mark(photo((LEFT, dog, 1)).whole, mask(LEFT))
    rating.survey([views.whole for views in (*SAME, photo())])
    assert (rating.frequency(False), rating.frequency(True)) == (4 / 5, 3 / 5)


def test_a_rare_look_is_present_once_it_is_marked():
    rating, rare = Presence(DEFAULTS), photo((RIGHT, NEW, 1)).whole
    for feature in (dog, dog, dog, NEW):
        rating.add_mark(photo((LEFT, feature, 1)).whole, mask(LEFT))
    peaks = rating.survey([rare, *(views.whole for views in SAME)])
    assert peaks[0] > rating.threshold


def test_everywhere_keeps_what_has_too_little_evidence():
    target = photo((RIGHT, turned(0.2), 1))
    assert not found(target).any()
    assert np.array_equal(found(target, everywhere=True), mask(RIGHT))


def test_photos_like_the_mark_are_the_most_familiar():
    marked, views = photo((LEFT, dog, 1)), [one.whole for one in DRIFTING]
    matcher = Matcher(Projection([marked.whole, *views], DEFAULTS))
    matcher.add_mark(marked, Objects([mask(LEFT)]))
    assert np.argsort(-matcher.survey(views)).tolist() == [0, 1, 2, 3]


def test_a_class_keeps_its_score_only_where_it_leads():
    scores, best = np.array([0.8, 0.4, 0.3, -0.1]), np.array([0.8, 0.5, 0.9, 0.9])
    np.testing.assert_allclose(outbid(scores, best), [0.8, 0.3, 0, -0.1], atol=1e-9)


def test_a_look_alike_that_a_mark_leaves_out_is_a_twin():
    cover = mask(LEFT).astype(np.float32)
    assert has_twin(photo((LEFT, dog, 1), (RIGHT, turned(0.8), 1)).whole, cover, DEFAULTS)
    assert not has_twin(photo((LEFT, dog, 1), (RIGHT, turned(0.6), 1)).whole, cover, DEFAULTS)


def test_an_outlined_twin_goes_with_its_legs_and_the_objects_own_legs_stay():
    own, twin = np.zeros((2, 120, 200), bool)
    own[30:90, 20:70] = own[90:115, 30:33] = True
    twin[30:90, 72:120] = twin[90:115, 100:103] = twin[50:53, 70:72] = True
    item = Objects([own | twin])[0]
    kept = without_twin(item, mask(LEFT), Box.whole(own.shape)).mask_in(Box.whole(own.shape))
    assert kept[own].mean() > 0.98 and kept[110, 31] and not kept[:, 72:].any()


def match(margin=0.4, frequency=0.5, cover=1.0, alike=(LEFT,)):
    return Match(cover * mask(LEFT), 1.0 * mask(*alike), 1, 0.5, margin, frequency)


@pytest.mark.parametrize(("margin", "is_sure"), [(-0.03, True), (-0.03, False), (-0.2, True)])
def test_the_outliner_settles_only_the_closest_calls(margin, is_sure):
    class Doubting(Matcher):
        def find(self, views):
            return replace(super().find(views), matches={DOG: match(margin)})

    class Witness(Outliner):
        def recognises(self, *_):
            return is_sure

        def outline(self, photo, finding):
            return Objects.from_labels(np.uint8(mask(LEFT) * bool(finding.covers)))

    marked = photo((LEFT, dog, 1))
    matcher = Doubting(Projection([marked.whole], DEFAULTS))
    matcher.add_mark(marked, Objects([mask(LEFT)]))
    objects = Predictor(matcher, Witness(None, None)).predict(marked).objects
    assert len(objects) == (is_sure and margin > -0.1)


def test_an_empty_mask_is_doubtful_after_a_close_call_or_where_absence_is_rare():
    assert presence(match(-0.3)) < 0.1 and presence(match(-0.01)) > 0.4
    assert presence(match(-0.3, frequency=0.9)) > 0.4


def test_a_mask_is_doubtful_if_anything_speaks_against_it():
    def rated(score=0.9, length=4, **changes):
        return expected_iou(score, length, 1.0 * mask(LEFT), match(**changes))

    assert rated() > 0.97 and rated(margin=0.01) < 0.6
    missed, unlike = {"alike": (LEFT, RIGHT)}, {"alike": (RIGHT,)}
    for flaw in ({"score": 0.3}, {"length": 30}, {"cover": 0.6}, missed, unlike):
        assert 1 - rated(**flaw) > 2 * (1 - rated())
