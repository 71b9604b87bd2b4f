import numpy as np
import pytest
from scipy import ndimage

from maskwright.metrics import (
    boundary_iou,
    contour_f,
    inner_band,
    iou,
    mask_scores,
    precision,
    recall,
)


def test_hand_worked_overlap():
    truth, prediction = np.zeros((2, 4, 6), np.uint8)
    truth[:2, :4] = 255
    prediction[1:3, 1:6] = 1
    assert iou(prediction, truth) == 3 / 15
    assert precision(prediction, truth) == 3 / 10
    assert recall(prediction, truth) == 3 / 8


def test_empty_masks():
    empty, full = np.zeros((3, 5), bool), np.ones((3, 5), bool)
    assert [f(empty, empty) for f in (iou, precision, recall, boundary_iou)] == [1, 1, 1, 1]
    assert [f(empty, full) for f in (iou, precision, recall, boundary_iou)] == [0, 0, 0, 0]


@pytest.mark.parametrize("seed", range(5))
def test_boundary_iou_equals_repeated_erosion(seed):
    noise = np.random.default_rng(seed).normal(size=(2, 90, 130))
    first, second = ndimage.gaussian_filter(noise, (0, 8, 8)) > 0
    bands = [m & ~ndimage.binary_erosion(m, np.ones((3, 3)), 3) for m in (first, second)]
    assert np.array_equal(inner_band(first, 3), bands[0])
    assert boundary_iou(first, second) == (bands[0] & bands[1]).sum() / (bands[0] | bands[1]).sum()


def test_labels_are_averaged_and_unscored_pixels_do_not_count():
    truth = np.array([[1, 1, 255, 2, 2, 0]], np.uint8)
    prediction = np.array([[1, 1, 3, 2, 0, 0]], np.uint8)
    assert mask_scores(prediction, truth) == pytest.approx(
        {"iou": 0.75, "precision": 1, "recall": 0.75, "boundary_iou": 0.75, "contour_f": 1}
    )


def test_a_prediction_that_ends_in_the_unscored_band_is_perfect():
    truth, prediction = np.zeros((2, 100, 140), np.uint8)
    truth[17:83, 17:123], truth[20:80, 20:120], prediction[18:82, 18:122] = 255, 1, 1
    assert set(mask_scores(prediction, truth).values()) == {1}


@pytest.mark.parametrize("seed", range(6))
def test_contour_f_equals_brute_force(seed):
    fields = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=(2, 30, 45)), (0, 3, 3)
    )
    masks = fields[0] > 0, fields[0] + fields[1] > 0
    first, second = (
        np.argwhere(mask & ~ndimage.minimum_filter(mask, 3, mode="nearest")) for mask in masks
    )
    is_near = np.linalg.norm(first[:, None] - second, axis=2) <= 2
    right, found = is_near.any(axis=1).mean(), is_near.any(axis=0).mean()
    assert contour_f(*masks) == pytest.approx(2 * right * found / (right + found))


def test_contour_f_without_an_outline():
    empty, full, half = np.zeros((3, 6, 9), bool)
    full[:], half[:3] = True, True
    assert contour_f(empty, empty) == contour_f(full, full) == 1
    assert contour_f(empty, full) == contour_f(half, empty) == contour_f(full, half) == 0
