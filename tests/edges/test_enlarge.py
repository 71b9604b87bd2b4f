import cv2
import numpy as np
import pytest

from maskwright.edges import evidence
from maskwright.edges.enlarge import enlarge_cover, enlarge_labels, enlarge_mask, enlarge_objects


def rippled(shape=(600, 840), ripple=5):
    """A disc whose outline has detail that a small grid cannot hold."""
    y, x = np.indices(shape) - np.array(shape)[:, None, None] / 2
    return np.hypot(y, x) < 220 + ripple * np.sin(60 * np.arctan2(y, x))


def small_logits(mask, shape=(56, 56)):
    share = cv2.resize(mask.astype(np.float32), shape[::-1], interpolation=cv2.INTER_AREA)
    return 12 * cv2.GaussianBlur(share, (0, 0), 0.7) - 6


def painted(labels, colours, noise=2):
    photo = cv2.GaussianBlur(np.float32(colours)[labels.astype(int)], (0, 0), 0.8)
    return np.random.default_rng(0).normal(photo, noise).clip(0, 255).astype(np.uint8)


def errors(mask, truth):
    return np.count_nonzero(mask != truth)


@pytest.mark.parametrize("front", [(200, 60, 40), (104, 100, 92)], ids=["strong", "faint"])
def test_detail_finer_than_the_grid_is_found(front):
    truth = rippled()
    logits = small_logits(truth)
    plain = cv2.resize(logits, truth.shape[::-1]) > 0
    mask = enlarge_mask(logits, painted(truth, [(95, 100, 105), front]))
    assert errors(mask, truth) < 0.2 * errors(plain, truth)


def test_an_invisible_edge_stays_smooth_and_in_place():
    truth = rippled(ripple=0)
    mask = enlarge_mask(small_logits(truth), painted(truth, [(90, 90, 90)] * 2))
    assert errors(mask, truth) < 1.5 * 2 * np.pi * 220
    assert cv2.connectedComponents(mask.view(np.uint8))[0] == 2


def test_touching_objects_meet_at_their_edge_without_a_gap():
    labels = rippled() * np.where(np.arange(840) < 427, 1, 2)
    photo = painted(labels, [(20, 20, 20), (200, 60, 40), (40, 60, 200)])
    logits = np.stack([small_logits(labels == n) - 0.5 for n in (1, 2)])
    found = enlarge_objects(logits, photo)
    assert np.array_equal(found[120:480, 400:450], labels[120:480, 400:450])
    assert errors(found, labels) < 600
    numbered = enlarge_labels(logits / 12 + 0.5, [7, 254], photo)
    assert errors(numbered, np.array([0, 7, 254])[labels]) < 600


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (8, 8), (333, 41)])
@pytest.mark.parametrize("value", [0, 1])
def test_empty_and_full_masks_stay_so_at_any_size(shape, value):
    photo = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    cover = enlarge_cover(np.full((12, 20), value, np.float32), photo)
    assert cover.shape == shape
    assert np.allclose(cover, value)


def test_the_kernels_match_their_formulas():
    random = np.random.default_rng(1)
    photo = random.integers(90, 110, (9, 13, 3), np.uint8)
    logits = random.normal(0, 2, (9, 13)).astype(np.float32)
    hue = evidence.HUE_WEIGHT
    colours = photo @ np.array([[1 / 3] * 3, [hue, -hue, 0], [-hue / 2, -hue / 2, hue]]).T
    weighed, shared = [], []
    for y, x in np.ndindex(logits.shape):
        v, u = np.add(evidence.NEIGHBOURS, (y, x)).clip(0, (8, 12)).T
        steps, sides = colours[v, u] - colours[y, x], logits[v, u]
        weights = sides**2 / (2 + sides**2) * np.array([sides > 0, sides < 0])
        totals = weights.sum(axis=1, keepdims=True) + 1e-3
        front, back = means = weights / totals @ steps
        width = 16 + evidence.CONTRAST_SHARE**2 * ((front - back) ** 2).sum()
        matches = weights / totals @ (1 + (steps**2).sum(axis=1) / width) ** -2 + evidence.RARE
        spread = (weights / totals @ steps**2 - means**2 + 9).sum(axis=0) + (front - back) ** 2 / 4
        fit = evidence.FIT_WEIGHT * ((back**2 - front**2) / spread).sum().clip(-4, 4)
        weighed.append((np.log(matches[0] / matches[1]) + fit) / (1 + 0.5 / totals.min()))
        around = np.s_[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
        alike = (1 + ((colours[around] - colours[y, x]) ** 2).sum(axis=2) / 100) ** -2
        shared.append(np.average(logits[around], weights=alike))
    band = np.arange(logits.size)
    assert evidence.colour_evidence(band, logits, photo, 4, 3) == pytest.approx(weighed, abs=1e-3)
    assert evidence.share_among_alike(band, logits, photo, 10) == pytest.approx(shared, abs=1e-4)
