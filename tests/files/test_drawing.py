import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from maskwright import InputError
from maskwright.files.drawing import Drawing, Stroke, encode_drawing, read_drawing
from maskwright.files.marks import read_marks
from maskwright.files.masks import encode_strokes, read_strokes
from maskwright.files.photos import find_photos
from maskwright.objects import Category, Objects

MASKS = np.random.default_rng(0).random((3, 21, 35)) < 0.2
OBJECTS = Objects(MASKS, [Category(3, "fig é", (1, 2, 3)), "date", "date"])


@pytest.fixture
def file(tmp_path):
    strokes = (Stroke("object", OBJECTS[0], False, OBJECTS[1], (OBJECTS[2],)),)
    (tmp_path / "a.png").write_bytes(
        encode_drawing(Drawing(OBJECTS, strokes, True, frozenset(), True))
    )
    return tmp_path / "a.png"


def test_a_drawing_comes_back_as_it_was_saved(file):
    drawing = read_drawing(file)
    assert np.array_equal(drawing.objects.masks, MASKS) and drawing.is_checked
    assert drawing.objects.categories == OBJECTS.categories and drawing.mends_instances
    assert np.array_equal(drawing.strokes[0].removed[0].mask, OBJECTS[2].mask)
    assert np.array_equal(read_strokes(file), 4 * MASKS[0])


def test_a_drawing_takes_the_place_of_its_photos_prior(file, save, tmp_path):
    save("set/a.jpg", np.zeros((21, 35, 3), np.uint8))
    prior = save("priors/a.png", np.mgrid[:21, :35][1] < 9)
    mark = read_marks(find_photos(tmp_path / "set"), [str(prior)], [str(file)]).marks[0]
    assert np.array_equal(mark.objects.masks, MASKS) and mark.strokes is None


def test_one_object_of_each_class_is_no_instance():
    assert not Drawing(Objects(MASKS[:2], [Category(1, "cat"), 2])).names_instances
    assert Drawing(Objects(MASKS[:2], [1, 1])).names_instances


def test_repainted_strokes_count_and_damage_is_named(file):
    with Image.open(file) as image:
        ((key, text),) = image.text.items()
    chunks = PngImagePlugin.PngInfo()
    chunks.add_text(key, text)
    file.write_bytes(encode_strokes(np.uint8(MASKS[1]), pnginfo=chunks))
    assert read_drawing(file) is None
    chunks.add_text(key, text[:50])
    file.write_bytes(encode_strokes(np.uint8(MASKS[1]), pnginfo=chunks))
    with pytest.raises(InputError, match="damaged"):
        read_drawing(file)
