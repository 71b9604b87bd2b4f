import numpy as np
import pytest

from maskwright.matching import regression as matching
from maskwright.matching.views import box_around
from maskwright.objects import Box


def test_the_regression_equals_weighted_least_squares_on_the_rows_that_know_each_object():
    random = np.random.default_rng(0)
    a, b = random.standard_normal((2, 40, 6), np.float32)
    in_a, in_b = (random.random((2, 2, 40)) > 0.6).astype(np.float32)
    in_b[1] = 0
    regression = matching.Regression(0.2)
    regression.learn(a, dict(enumerate(in_a)), 1.0)
    regression.learn(b, {0: in_b[0]}, 0.25, is_partial=True)
    for position, rows in enumerate([slice(None), in_b[0] > 0]):
        inputs = np.vstack([a, b[rows] / 2, 0.2**0.5 * np.eye(6)])
        targets = np.concatenate([in_a[position], in_b[position, rows] / 2, np.zeros(6)])
        expected = a @ np.linalg.lstsq(inputs, targets, rcond=None)[0]
        np.testing.assert_allclose(regression.scores(a)[position], expected, atol=1e-5)


def test_calibration_stretches_two_levels_to_0_and_1_and_a_faint_one_less():
    scores = np.float32([0.1] * 20 + [0.6] * 5)
    cover, level = matching.calibrate(scores)
    np.testing.assert_allclose(cover, scores > 0.3, atol=1e-6)
    assert level == pytest.approx(0.6)
    assert 0.6 < matching.calibrate(scores / 3, least=0.7)[0].max() < 0.8


@pytest.mark.parametrize("seed", range(20))
def test_a_box_holds_its_cells(seed):
    random = np.random.default_rng(seed)
    cells = np.zeros(random.integers(1, 40, 2), bool)
    cells.flat[random.integers(cells.size, size=random.integers(1, 4))] = True
    assert box_around(cells, 0.15, cells.shape).of(cells).sum() == cells.sum()
    assert box_around(cells & False, 0.15, (50, 70)) == Box(0, 0, 70, 50)
