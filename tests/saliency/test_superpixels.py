import cv2
import numpy as np
import pytest
from scipy import ndimage
from skimage import color, data, measure, segmentation

from maskwright.edges.bilateral import enlarge_map
from maskwright.markov import superpixels
from maskwright.markov.superpixels import means, slic, to_lab


def test_lab_agrees_with_scikit_image():
    photo = data.chelsea()[::4, ::4]
    assert np.abs(to_lab(photo) - color.rgb2lab(photo)).max() < 0.6


def test_the_kernels_match_their_slow_twins():
    random = np.random.default_rng(0)
    planes = random.random((3, 11, 17), np.float32) * 50
    labels = random.choice([0, 1, 3, 4], (11, 17)).astype(np.int32)
    points = np.vstack([planes, np.indices((11, 17))]).transpose(1, 2, 0)
    centres = superpixels._centres(planes, labels, 5)
    expected = [points[labels == label].mean(axis=0) for label in (0, 1, 3, 4)]
    assert centres == pytest.approx(np.array(expected), rel=1e-5)

    superpixels._assign(planes, centres, (11, 17), np.float32(4), labels)
    distances = (points[:, :, None] - centres) ** 2 @ [1, 1, 1, 4, 4]
    assert np.array_equal(labels, distances.argmin(axis=2))

    pieces = measure.label(labels + 1, connectivity=1) - 1
    assert np.array_equal(superpixels._connect(labels, 0), pieces)


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 2), (8, 8), (37, 91), (150, 100)])
@pytest.mark.parametrize("count", [1, 30, 250])
def test_regions_are_connected_and_numbered_without_gaps(shape, count):
    photo = cv2.resize(data.chelsea(), shape[::-1], interpolation=cv2.INTER_AREA)
    labels = slic(to_lab(photo), count, 20)
    assert labels.shape == shape
    assert measure.label(labels + 1, connectivity=1).max() == labels.max() + 1
    assert len(np.unique(labels)) == labels.max() + 1 <= 4 * count


def test_regions_are_as_many_and_as_even_in_colour_as_scikit_images():
    photo = data.chelsea()
    lab = to_lab(photo)
    ours, theirs = slic(lab, 250, 20), segmentation.slic(photo, 250, 20, start_label=0)
    errors = [np.square(lab - means(labels, lab)[labels]).mean() for labels in (ours, theirs)]
    assert 225 < ours.max() < 275
    assert errors[0] < 1.05 * errors[1]


def test_means_agree_with_scipy():
    random = np.random.default_rng(0)
    labels, values = random.integers(0, 5, (9, 14)), random.random((9, 14, 2))
    assert means(labels, values)[:, 1] == pytest.approx(
        ndimage.mean(values[..., 1], labels, range(5))
    )


def test_enlarging_matches_its_slow_twin():
    random = np.random.default_rng(0)
    photo = random.integers(0, 256, (12, 21, 3), np.uint8)
    small, values = photo[::3, ::3].copy(), random.random((4, 7), np.float32)
    expected = np.empty((12, 21))
    for y, x in np.ndindex(12, 21):
        near = np.s_[max(y // 3 - 1, 0) : y // 3 + 2, max(x // 3 - 1, 0) : x // 3 + 2]
        distances = np.abs(small[near].astype(int) - photo[y, x]).sum(axis=2)
        expected[y, x] = np.average(values[near], weights=(1 + (distances / 36) ** 2) ** -4)
    assert enlarge_map(values, small, photo) == pytest.approx(expected, abs=1e-6)
