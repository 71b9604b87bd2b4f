"""Masks whose background or colours take some telling: read right, or refused with a way out."""

import re

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data as samples

from maskwright import InputError
from maskwright.arrays import as_labels
from maskwright.files.marks import read_marks
from maskwright.files.masks import read_mask
from maskwright.files.photos import find_photos
from maskwright.files.reader import MarkReader

Y, X = np.mgrid[:120, :180]
DISC = np.hypot(Y - 55, X - 80) < 35
CLOSE_UP = np.hypot(Y - 60, X - 90) < 100  # it leaves only the corners
PURPLE, YELLOW, RED, BLUE = (68, 1, 84), (253, 231, 36), (255, 0, 0), (30, 144, 255)


def paint(mask, paper, ink):
    return np.uint8([paper, ink])[mask * 1]


def found(path, background=None):
    return MarkReader(background=background).read(path).objects.class_map() > 0


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize("form", ["png", "jpg", "palette"])
@pytest.mark.parametrize(
    ("mask", "paper", "ink"),
    [
        (DISC, 16, 235),
        (DISC, 100, 200),
        (DISC, 255, 128),
        (DISC, BLUE, RED),
        (DISC, BLUE, (255, 255, 255)),
        (DISC, PURPLE, YELLOW),
        (CLOSE_UP, PURPLE, YELLOW),
        (CLOSE_UP, 0, 255),
        (CLOSE_UP, 16, 235),
        (CLOSE_UP, (0, 0, 0), RED),
        (CLOSE_UP, (255, 255, 255), RED),
    ],
)
def test_the_right_side_is_the_object(save, mask, paper, ink, form):
    image = Image.fromarray(paint(mask, paper, ink))
    path = save("m.png", image.quantize()) if form == "palette" else save(f"m.{form}", image)
    assert iou(found(path), mask) > 0.98


def with_gaps():
    """Return a red disc on a painted background, with unpainted black between the two."""
    picture = paint(DISC, BLUE, RED)
    picture[~DISC & (np.hypot(Y - 55, X - 80) < 42)] = 0
    return picture


@pytest.mark.parametrize(
    ("picture", "mask"),
    [
        (paint(DISC, 235, 16), DISC),
        (paint(DISC, 235, 0), DISC),
        (paint(CLOSE_UP, BLUE, RED), CLOSE_UP),
        (paint(CLOSE_UP, BLUE, (255, 255, 255)), CLOSE_UP),
        (paint(DISC, 1, 2), DISC),
        (paint(DISC, RED, (0, 0, 0)), DISC),
        (paint(X < 90, BLUE, RED), X < 90),
        (with_gaps(), np.hypot(Y - 55, X - 80) < 42),
        (np.where(DISC[..., None], samples.coffee()[:120, :180], 255).astype(np.uint8), DISC),
        (np.where(DISC, samples.gravel()[:120, :180], 0).astype(np.uint8), DISC),
    ],
)
def test_a_doubt_is_refused_with_an_option_that_settles_it(save, picture, mask):
    path = save("m.png", picture)
    with pytest.raises(InputError, match=r"m\.png") as refusal:
        found(path)
    offers = re.findall(r"--background ([\w,]*\w)", str(refusal.value))
    assert max(iou(found(path, offer), mask) for offer in offers) > 0.99


def test_an_array_is_never_the_whole_photo_on_a_guess():
    assert np.array_equal(as_labels(np.where(DISC, 235, 16)), DISC)
    with pytest.raises(InputError, match="give a boolean mask"):
        as_labels(np.where(DISC, 16, 235))


def test_a_black_object_on_white_is_a_doubtful_prior_but_a_plain_mask(save, tmp_path):
    save("set/a.jpg", np.zeros((120, 180, 3), np.uint8))
    photos, path = find_photos(tmp_path / "set"), save("a.png", paint(DISC, 255, 0))
    assert np.array_equal(found(path), ~DISC)
    with pytest.raises(InputError, match="--background white"):
        read_marks(photos, [str(path)], [])
    for background, mask in [("white", DISC), ("black", ~DISC)]:
        marks = read_marks(photos, [str(path)], [], background=background)
        assert np.array_equal(marks.marks[0].objects.masks, [mask])


@pytest.mark.parametrize(("paper", "ink"), [(16, 235), (BLUE, RED), ((255, 255, 255), RED)])
def test_a_mask_of_one_colour_follows_the_others(save, tmp_path, paper, ink):
    for name, mask in zip("abc", [DISC & False, DISC, CLOSE_UP], strict=True):
        save(f"set/{name}.jpg", np.zeros((120, 180, 3), np.uint8))
        save(f"marks/{name}.png", paint(mask, paper, ink))
    masks = MarkReader().open(find_photos(tmp_path / "set"), [tmp_path / "marks"])
    assert masks[0].text == "a.png: no object in a.jpg"
    assert np.array_equal(masks[1].objects.masks, [DISC])


def test_only_empty_or_only_full_priors_are_refused(save, tmp_path):
    save("set/a.jpg")
    for value, cause in [(0, "marks no object"), (255, "the object fills it")]:
        path = save("a.png", np.full((6, 9), value, np.uint8))
        with pytest.raises(InputError, match=cause):
            read_marks(find_photos(tmp_path / "set"), [str(path)], [])


@pytest.mark.parametrize("name", ["m.png", "m.jpg", "m.gif"])
def test_thin_and_small_objects_survive_soft_edges(save, name):
    picture = np.zeros((900, 1200, 3), np.uint8)
    cv2.circle(picture, (350, 450), 250, RED, -1, cv2.LINE_AA)
    cv2.line(picture, (650, 30), (1170, 870), (0, 255, 0), 3, cv2.LINE_AA)
    cv2.circle(picture, (1100, 90), 5, (0, 0, 255), -1, cv2.LINE_AA)
    objects = MarkReader().read(save(name, picture, quality=90)).objects
    assert len(objects) == 3
    assert sorted(objects.class_map()[[450, 450, 90], [350, 910, 1100]]) == [1, 2, 3]


@pytest.mark.parametrize("mode", ["P", "1"])
def test_dither_is_no_object(save, mode):
    soft = cv2.GaussianBlur(paint(DISC, (0, 0, 0), BLUE), (0, 0), 1)
    objects = MarkReader().read(save("m.png", Image.fromarray(soft).convert(mode))).objects
    assert len(objects) == 1 and iou(objects.masks[0], DISC) > 0.95


@pytest.mark.parametrize("numbers", [(1, 2), (70, 150), (100, 200), (253, 254), (7, 128)])
@pytest.mark.parametrize(
    ("dtype", "unknown"), [(np.uint8, 255), (np.uint16, 255), (np.int32, -1), (np.float32, -1)]
)
def test_grey_class_numbers_of_any_size_are_kept(save, numbers, dtype, unknown):
    labels = np.where(DISC, numbers[0], 0).astype(dtype)
    labels[20:90, 130:170], labels[:10] = numbers[1], unknown
    expected = np.where(labels == unknown, 255, labels)
    assert np.array_equal(read_mask(save("m.tif", labels)), expected)
    assert np.array_equal(as_labels(labels), expected)


def test_class_numbers_over_254_keep_their_number_as_a_name(save):
    labels = np.where(DISC, 1000, 0).astype(np.uint16)
    labels[20:90, 130:170] = 1
    objects = MarkReader().read(save("m.png", labels)).objects
    assert objects.classes == ["object 1", "object 1000"] and objects[1].category.coco_id == 1000
    assert np.array_equal(objects.masks[1], DISC)


@pytest.mark.parametrize("gain", [1, 0.4, 0.17, 0.1, 0.025])
@pytest.mark.parametrize("sample", [samples.camera, samples.coins, samples.moon])
def test_a_grey_photo_is_no_mask(save, sample, gain):
    with pytest.raises(InputError, match="looks like a photo"):
        found(save("m.png", (sample()[::2, ::2] * gain).astype(np.uint8)))


@pytest.mark.parametrize("gain", [20, 40, 90])
def test_a_photo_of_a_few_dark_greys_is_not_taken_for_classes(save, gain):
    grey = np.where(DISC, samples.moon()[:120, :180], samples.grass()[:120, :180])
    with pytest.raises(InputError, match="looks like a photo that is very dark"):
        found(save("m.png", grey // gain))


@pytest.mark.parametrize("paper", [0, 255])
def test_a_thin_flattened_cut_out_is_refused(save, paper):
    thin = (abs(X - 90) < 3) | (abs(Y - X / 3 - 20) < 2)
    cut_out = np.where(thin[..., None], samples.astronaut()[::3, ::2][:120, :180], paper)
    with pytest.raises(InputError, match="looks like a photo"):
        found(save("m.png", cut_out.astype(np.uint8)))


def test_a_cut_out_of_a_flat_thing_is_told_from_paint_by_its_grain(save):
    grain = np.random.default_rng(0).integers(-2, 3, DISC.shape)
    sign = np.where(abs(Y - 55) < 6, 250, 73) + grain
    with pytest.raises(InputError, match="--background black"):
        found(save("m.png", np.uint8(sign * DISC)))


def test_a_wide_grey_around_white_is_a_doubt(save):
    path = save("m.png", np.uint8(DISC * 128 + (np.hypot(Y - 55, X - 70) < 10) * 127))
    with pytest.raises(InputError, match=r"trimap.*--background black"):
        found(path)
    assert len(MarkReader(background="black").read(path).objects) == 2


def test_a_sliver_that_a_soft_edge_could_hide_is_refused(save):
    labels = np.uint8(np.hypot(Y - 55, X - 84) < 35)
    labels[DISC], labels[70:84, 120:134] = 2, 1
    grey = np.uint8([0, 100, 255])[labels]
    with pytest.raises(InputError, match="colours run together"):
        found(save("m.png", cv2.GaussianBlur(grey, (0, 0), 2)))


def test_a_large_soft_mask_keeps_a_small_grey_object(save):
    grey = cv2.circle(np.zeros((1200, 1800), np.uint8), (700, 600), 500, 255, -1, cv2.LINE_AA)
    assert np.array_equal(read_mask(save("m.png", grey)), grey > 127)
    cv2.circle(grey, (1600, 200), 8, 100, -1, cv2.LINE_AA)
    assert len(MarkReader().read(save("m.png", grey)).objects) == 2


def test_class_numbers_in_a_jpeg_are_refused(save):
    with pytest.raises(InputError, match="save it as PNG"):
        found(save("m.jpg", np.uint8(DISC * 3 + (X > 150) * 7)))


def test_a_colour_that_is_none_is_refused():
    with pytest.raises(InputError, match="--background 300: not a colour"):
        MarkReader(background="300")
