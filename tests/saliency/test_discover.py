import numpy as np
import pytest

import maskwright as mw
from maskwright.markov.common import best_matches, common_saliency, sureness
from maskwright.metrics import iou
from maskwright.models.dino import unit
from maskwright.pipelines import discover
from maskwright.pipelines.discover import discover_priors
from maskwright.pipelines.segment import Segmenter


def test_best_matches_agree_with_brute_force():
    random = np.random.default_rng(0)
    photos = [unit(random.normal(size=(size, 6))) for size in (5, 9, 7)]
    matches, similarities = best_matches(photos)
    patches, owners = np.vstack(photos), np.repeat(range(3), (5, 9, 7))
    for patch, vector in enumerate(patches):
        others = [other for other in range(3) if other != owners[patch]]
        scores = np.array([np.where(owners == other, patches @ vector, -2) for other in others])
        assert matches[patch].tolist() == scores.argmax(axis=1).tolist()
        assert similarities[patch] == pytest.approx(scores.max(axis=1), abs=1e-6)


def test_votes_mend_one_photos_mistakes_and_a_stranger_is_no_prior():
    kinds = np.zeros((6, 4, 6), int)  # 0 ground, 1 the object, 2 clutter, 3 a stranger's object
    kinds[:, 1:3, 1:3], kinds[:, 0, 5], kinds[5, 1:3, 1:3] = 1, 2, 3
    grids = list(np.eye(4, dtype=np.float32)[kinds])
    own = list((kinds % 2).astype(np.float32))
    own[0] = (kinds[0] == 2).astype(np.float32)
    common = common_saliency(grids, own)
    assert np.array_equal(common[0] > 0.5, kinds[0] == 1)
    scores = sureness(grids, own, [*common[:5], own[5]])
    assert scores[5] == 0
    assert scores[0] < scores[1:5].min()


class Drawn:
    """A stand-in for `Segmenter`, whose features are the photos' colours."""

    def __init__(self, photos, unreadable=()):
        self.previews, self.unreadable, self.asked = photos, unreadable, []
        self.outliner = Segmenter([]).outliner

    def features(self, index):
        if index in self.unreadable:
            raise mw.InputError("truncated")
        self.asked.append(index)
        return unit(self.previews[index][3::6, 3::6].astype(np.float32))


def test_a_large_set_costs_no_more_and_bad_photos_are_passed_over(scene):
    photo, mask = scene()
    photos = [np.zeros_like(photo), *[photo] * 999]
    segmenter, reports = Drawn(photos, unreadable={1}), []
    priors = discover_priors(segmenter, lambda *report: reports.append(report[1:]))
    assert len(segmenter.asked) == discover.VOTERS
    assert segmenter.asked[0] == 2
    assert segmenter.asked[-1] > 900
    assert reports[-1] == (discover.VOTERS, discover.VOTERS)
    assert len(priors) == discover.PRIORS
    assert min(iou(prior, mask) for prior in priors.values()) > 0.99


@pytest.mark.parametrize("count", [0, 2])
def test_flat_photos_give_no_priors(count):
    assert discover_priors(Drawn([np.full((9, 8, 3), 70, np.uint8)] * count)) == {}


def test_a_set_gets_its_common_object_and_not_one_photos_extra(pasted):
    photos, truths = zip(
        pasted("gravel", ("chelsea", (110, 100), 60), ("coffee", (130, 245), 50)),
        pasted("grass", ("chelsea", (130, 190), 70)),
        pasted("brick", ("chelsea", (100, 140), 55)),
        pasted("gravel", ("chelsea", (120, 210), 65)),
        strict=True,
    )
    masks = mw.segment_set(photos)
    assert min(iou(mask, truth) for mask, truth in zip(masks, truths, strict=True)) > 0.85


def test_one_photo_gets_its_salient_object(pasted):
    photo, truth = pasted("gravel", ("chelsea", (100, 200), 65))
    assert iou(mw.segment_set([photo])[0], truth) > 0.9


@pytest.mark.parametrize(("ground", "colour", "radius"), [(235, 245, 70), (170, 20, 7)])
def test_a_pale_or_tiny_object_on_a_plain_ground_is_outlined(ground, colour, radius):
    y, x = np.ogrid[-110:130, -190:130]
    truth = y**2 + x**2 < radius**2
    photo = np.where(truth, colour, ground).astype(np.uint8)[..., None].repeat(3, axis=2)
    assert iou(discover_priors(Segmenter([photo]))[0], truth) > 0.9
