import cv2
import numpy as np
import pytest

from maskwright import InputError, Objects
from maskwright.objects import Box, Category


def random_labels(seed):
    rng = np.random.default_rng(seed)
    labels = np.zeros(rng.integers(5, 40, 2), np.uint8)
    for value in rng.integers(1, 255, rng.integers(0, 5)):
        top, left = rng.integers(0, labels.shape)
        labels[top : top + rng.integers(1, 15), left : left + rng.integers(1, 15)] = value
    return labels


@pytest.mark.parametrize("seed", range(20))
def test_a_label_map_comes_back_at_any_size(seed):
    labels = random_labels(seed)
    objects = Objects.from_labels(labels)
    assert (objects.class_map() == labels).all() and (objects.id_map() == labels).all()
    shape = np.random.default_rng(seed).integers(3, 90, 2)
    rows, columns = (
        (2 * np.arange(n) + 1) * o // (2 * n) for n, o in zip(shape, labels.shape, strict=True)
    )
    assert (objects.resized(shape).class_map() == labels[rows][:, columns]).all()
    for item in objects:
        left, top, width, height = cv2.boundingRect((labels == item.id).view(np.uint8))
        assert item.box == (left, top, left + width, top + height)
        window = Box(2, 1, 5, 4)
        assert (item.mask_in(window) == (window.of(labels) == item.id)).all()


def test_names_become_classes_and_overlaps_survive():
    masks = np.zeros((3, 4, 6), bool)
    masks[0, :3, :3] = masks[1, 2:, 2:] = masks[2, 0, 5] = True
    objects = Objects(masks, ["fig", Category(7, "date"), "fig"], [0.5, 1, 0.25])
    assert objects.classes == ["fig", "date", "fig"]
    assert [item.category.number for item in objects] == [8, 7, 8]
    assert (objects.masks == masks).all() and objects.scores.tolist() == [0.5, 1, 0.25]
    assert Objects(masks[:0]).shape == (4, 6)


@pytest.mark.parametrize(
    "masks, classes",
    [(np.ones((4, 6)), None), ([], None), (np.ones((2, 4, 6)), ["a"]), (np.ones((1, 4, 6)), [0])],
)
def test_bad_objects_are_refused(masks, classes):
    with pytest.raises(InputError):
        Objects(masks, classes)


def test_box_arithmetic():
    a, b = Box(1, 2, 5, 4), Box(4, 0, 9, 3)
    assert (a & b, a | b, a | Box(0, 0, 0, 0)) == ((4, 2, 5, 3), (1, 0, 9, 4), a)
    assert (a & Box(7, 7, 9, 9)).area == 0
    assert a.widened(1.5, (5, 20)) == (0, 0, 7, 5)
    assert a.scaled((4, 10), (6, 5)) == (0, 3, 3, 6)
