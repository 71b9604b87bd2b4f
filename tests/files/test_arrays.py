import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from maskwright import InputError
from maskwright.arrays import as_labels, as_photo, as_prior, fill_unscored, fit_labels, in_form_of

PHOTO_FORMS = {
    "list": lambda p: p.tolist(),
    "pillow": Image.fromarray,
    "unit floats": lambda p: p / 255,
    "half floats": lambda p: (p / 255).astype(np.float16),
    "floats to 255": lambda p: p.astype(np.float32),
    "16 bits": lambda p: p.astype(np.uint16) * 257,
    "channels first": lambda p: p.transpose(2, 0, 1),
    "rgba": lambda p: np.dstack([p, p[..., 0]]),
    "fortran order": np.asfortranarray,
}
MASK_FORMS = {
    "bool": lambda m: m > 0,
    "0/1": lambda m: m.astype(np.int64),
    "0/255": lambda m: m * 255,
    "0/65535": lambda m: m.astype(np.uint16) * 65535,
    "floats": lambda m: m.astype(np.float32),
    "probabilities": lambda m: 0.2 + 0.6 * m + np.linspace(-0.19, 0.19, m.shape[1]),
    "two probabilities": lambda m: 0.2 + 0.6 * m,
    "last axis": lambda m: m[..., None],
    "first axis": lambda m: m[None],
    "rgb": lambda m: np.dstack([m * 255] * 3),
}


@pytest.mark.parametrize("form", PHOTO_FORMS)
def test_every_form_of_photo_is_the_same_photo(photo, form):
    converted = as_photo(PHOTO_FORMS[form](photo))
    assert converted.dtype == np.uint8 and converted.flags.c_contiguous
    assert np.array_equal(converted, photo)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (np.zeros((2, 6, 9, 3)), "shape"),
        (np.full((6, 9, 3), np.nan), "values"),
        (np.full((6, 9, 3), -0.5), "values"),
        (np.zeros((0, 9, 3)), "no pixels"),
        ("a.jpg", "no pixels"),
        (np.broadcast_to(np.uint8(0), (20000, 13000, 3)), "250 megapixels"),
    ],
)
def test_a_bad_photo_is_refused(bad, cause):
    with pytest.raises(InputError, match=cause):
        as_photo(bad)


@pytest.mark.parametrize("form", MASK_FORMS)
def test_every_form_of_binary_mask_is_one_object(blobs, form):
    mask = blobs(0)
    given = MASK_FORMS[form](mask)
    labels = as_labels(given)
    assert np.array_equal(labels, mask) and not np.shares_memory(labels, given)


@pytest.mark.parametrize("seed", range(12))
def test_soft_edges_of_any_width_are_one_object(blobs, seed):
    soft = ndimage.gaussian_filter(blobs(seed) * 255.0, 0.3 + seed).round().astype(np.uint8)
    assert np.array_equal(as_labels(soft), soft > 127)


@pytest.mark.parametrize("seed", range(20))
def test_class_numbers_are_kept(blobs, seed):
    random = np.random.default_rng(seed)
    count = random.integers(2, 9)
    numbers = np.array([0, *random.choice(np.arange(1, 49), count, replace=False)], np.uint8)
    numbers[-1] = random.choice([150, 182, 255])
    labels = numbers[blobs(seed, count)]
    assert np.array_equal(as_labels(labels), labels)


def test_thin_classes_are_kept():
    labels = np.zeros((60, 90), np.uint8)
    labels[10:12, 5:80], labels[20:50, 40], labels[55, :30] = 70, 130, 182
    assert np.array_equal(as_labels(labels), labels)


def test_tiny_label_maps_are_kept():
    assert as_labels([[0, 1, 2], [3, 255, 0]]).tolist() == [[0, 1, 2], [3, 255, 0]]
    assert as_labels(np.array([[0.0, 2.0, 7.0]])).tolist() == [[0, 2, 7]]


def test_class_numbers_are_kept_however_scattered():
    labels = np.random.default_rng(0).integers(0, 21, (30, 40))
    assert np.array_equal(as_labels(labels), labels)


def test_a_trimaps_band_is_unscored_but_a_grey_object_is_an_object():
    trimap, two = np.zeros((2, 60, 90), np.uint8)
    trimap[10:50, 10:80], trimap[17:43, 17:73] = 128, 255
    two[10:50, 10:40], two[10:50, 40:80] = 128, 255
    assert as_labels(trimap)[[0, 12, 30], 45].tolist() == [0, 255, 1]
    assert as_labels(two)[30, [0, 20, 60]].tolist() == [0, 1, 2]


def test_too_many_labels_are_refused():
    with pytest.raises(InputError, match="up to 254"):
        as_labels(np.arange(600).reshape(20, 30))


def test_unscored_pixels_take_the_nearest_label():
    labels = np.array([[0, 255, 255, 3, 255, 255, 7]], np.uint8)
    assert fill_unscored(labels).tolist() == [[0, 0, 3, 3, 3, 7, 7]]
    assert as_prior([[1, 255, 255, 0]], (2, 8)).tolist() == [[1, 1, 1, 1, 0, 0, 0, 0]] * 2


@pytest.mark.parametrize("seed", range(20))
def test_any_scaled_copy_fits_and_a_turned_one_does_not(seed):
    random = np.random.default_rng(seed)
    shape = random.integers(300, 500), random.integers(600, 900)
    small = (np.array(shape) * random.uniform(0.1, 1)).astype(int)
    assert fit_labels(np.ones(small, np.uint8), shape).shape == shape
    with pytest.raises(InputError, match=f"{small[0]}×{small[1]} .* {shape[1]}×{shape[0]}"):
        fit_labels(np.ones(small[::-1], np.uint8), shape)


@pytest.mark.parametrize("form", ["bool", "0/1", "0/255"])
def test_a_result_takes_the_callers_form(blobs, form):
    given = MASK_FORMS[form](blobs(1))
    back = in_form_of(as_labels(given), given)
    assert back.dtype == given.dtype and np.array_equal(back, given)
