import numpy as np
import pytest
from skimage.measure import label

from maskwright.crf import mean_shift


def test_regions_follow_edges_and_swallow_specks(scene):
    photo, _, truth = scene(labels=4, height=45, width=70)
    photo[20:23, 3:6] = 255
    regions = mean_shift.superpixels(photo, 8, 8, 100)
    assert len(np.unique(regions)) == len(np.unique(regions * 4 + truth)) == 4


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (8, 8), (41, 67)])
def test_regions_are_connected_and_large_enough(shape):
    photo = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    regions = mean_shift.superpixels(photo, 8, 4, 30)
    assert np.bincount(regions.ravel()).min() >= min(30, regions.size)
    assert label(regions + 1, connectivity=1).max() == regions.max() + 1


@pytest.mark.parametrize("radius", [3, 11])
def test_modes_equal_those_of_plain_mean_shift(radius):
    height, width = 9, 26
    colours = np.random.default_rng(1).random((height, width, 3), np.float32) * 2
    lab = np.full((height, 3, width + 2 * radius + 16), 1e6, np.float32)
    lab[:, :, radius : radius + width] = colours.swapaxes(1, 2)
    modes, offsets = np.empty((height * width, 5), np.float32), np.arange(16, dtype=np.float32)
    mean_shift._seek_modes(0, height, lab.reshape(3 * height, -1), width, radius, offsets, modes)

    y, x = np.indices((height, width)).reshape(2, -1)
    points = np.column_stack([x / radius, y / radius, colours.reshape(-1, 3)])
    expected = points.copy()
    for mode in expected:
        for _ in range(20):
            squares = (points - mode) ** 2
            inside = (squares[:, :2].sum(1) < 1 - 1e-9) & (squares[:, 2:].sum(1) <= 1)
            shift = points[inside].mean(0) - mode
            mode += shift
            if shift @ shift < 0.01:
                break
    assert np.mean(np.abs(modes - expected).max(1) < 1e-4) > 0.98
