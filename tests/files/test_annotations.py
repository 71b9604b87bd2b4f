"""COCO, YOLO, labelme and VOC through the one reader."""

import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools import mask as rle

from maskwright import InputError
from maskwright.files.annotations.polygons import fill_polygons
from maskwright.files.marks import read_marks
from maskwright.files.photos import find_photos
from maskwright.files.reader import MarkReader
from maskwright.objects import Box, Category, Object

SHAPE = 40, 80
# Two dogs and a cat: (name, number, box).
ANIMALS = [
    ("dog", 3, Box(4, 4, 20, 16)),
    ("cat", 1, Box(30, 8, 44, 30)),
    ("dog", 3, Box(50, 20, 76, 36)),
]
VOC = [0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0]


def corners(box):
    return [
        [box.left, box.top],
        [box.right, box.top],
        [box.right, box.bottom],
        [box.left, box.bottom],
    ]


def coco(number=int, ids=(1, 3)):
    return {
        "images": [
            {"id": number(id), "file_name": name, "height": number(40), "width": number(80)}
            for id, name in [(7, "..\\shots\\a.jpg"), (8, "b.jpg")]
        ],
        "categories": [{"id": ids[0], "name": "cat"}, {"id": ids[1], "name": "dog"}],
        "annotations": [
            {
                "image_id": 7,
                "category_id": number(ids[name == "dog"]),
                "segmentation": [np.ravel(corners(box)).tolist()],
            }
            for name, _, box in ANIMALS
        ],
    }


def yolo(spell=str):
    rows = [
        [spell(n - 1), *(np.array(corners(box)) / SHAPE[::-1]).ravel()] for _, n, box in ANIMALS
    ]
    return "\n".join(" ".join(map(str, row)) for row in rows)


def shape(name, box, group=None):
    points = [[box.left, box.top], [box.right - 1, box.bottom - 1]]
    return {"label": name, "group_id": group, "shape_type": "rectangle", "points": points}


def labelme(shapes=None):
    shapes = shapes or [shape(name, box) for name, _, box in ANIMALS]
    return {"imageHeight": 40, "imageWidth": 80, "imagePath": "a.jpg", "shapes": shapes}


def write(name, content, encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(
        (content if isinstance(content, str) else json.dumps(content)).encode(encoding)
    )
    return name


def summary(objects):
    assert all(item.mask.all() for item in objects)
    return [(item.category.name, item.category.number, item.box) for item in objects]


def read(*arguments, photos="photos"):
    return MarkReader().open(find_photos(Path(photos)), arguments)


@pytest.fixture(autouse=True)
def photos(save, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        save(f"photos/{name}.jpg", np.zeros((*SHAPE, 3), np.uint8))


@pytest.mark.parametrize("number", [int, float, str])
@pytest.mark.parametrize("given", ["marks/set.json", "marks", "a.jpg=marks/set.json"])
def test_coco_keeps_names_and_numbers_and_leaves_bare_photos_unmarked(number, given):
    write("marks/set.json", coco(number))
    masks = read(given)
    assert list(masks) == [0] and masks[0].names_instances
    assert summary(masks[0].objects) == ANIMALS
    assert masks[0].text == "set.json: 3 objects (dog, cat), 29% of a.jpg"


def test_coco_ids_that_cannot_be_class_numbers_are_remembered():
    masks = read(write("set.json", coco(ids=(0, 1000))))
    assert masks[0].objects.categories == {
        1: Category(1, "cat", None, 0),
        2: Category(2, "dog", None, 1000),
    }


@pytest.mark.parametrize("seed", range(20))
def test_polygons_are_filled_as_pycocotools_fills_them(seed):
    random = np.random.default_rng(seed)
    polygons = [
        (random.uniform(0, 40, 2) + random.uniform(-9, 30, (5, 2))).ravel().round(2).tolist()
    ]
    mask, box = fill_polygons(polygons, (60, 90))
    ours = Object.from_mask(1, Category(1, "a"), mask, box).mask_in(Box(0, 0, 90, 60))
    theirs = rle.merge(rle.frPyObjects(polygons, 60, 90))
    assert rle.encode(np.asfortranarray(ours, np.uint8))["counts"] == theirs["counts"]


@pytest.mark.parametrize("spell", [str, float])
@pytest.mark.parametrize(
    "given", ["set", "set/data.yaml", "set/labels/train", "set/labels/train/a.txt"]
)
def test_yolo_finds_its_names(spell, given):
    write("set/labels/train/a.txt", yolo(spell).replace("\n", " \r\n") + "\r\n\r\n", "utf-8-sig")
    write("set/data.yaml", "names:\n  0: cat\n  1: no\n  2: dog\n")
    masks = read(given)
    assert summary(masks[0].objects) == ANIMALS
    assert [one.name for one in masks.reader.categories.values()] == ["cat", "no", "dog"]


def test_yolo_takes_the_split_of_its_photos(save):
    save("set/images/val/a.jpg", np.zeros((*SHAPE, 3), np.uint8))
    write("set/data.yaml", "names: [cat, cow, dog]")
    write("set/labels/train/a.txt", ""), write("set/labels/val/a.txt", yolo())
    assert len(read("set", photos="set/images/val")[0].objects) == 3
    with pytest.raises(InputError, match=r"train/a\.txt and val/a\.txt"):
        read("set")


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": labelme(), "class_names.txt": "_background_\ncat\ncow\ndog"},
        {"a.txt": yolo(), "classes.txt": "cat\ncow\ndog", "b.txt": "A caption."},
        {"_annotations.coco.json": coco(), "notes.json": {"by": "me"}},
    ],
)
def test_annotations_may_lie_beside_their_photos(files):
    for name, content in files.items():
        write(f"photos/{name}", content)
    masks = read("photos")
    assert list(masks) == [0] and summary(masks[0].objects) == ANIMALS


def test_a_voc_folder_gives_named_instances(save):
    classes, ids = np.zeros((2, *SHAPE), np.uint8)
    for id, (_, number, box) in enumerate(ANIMALS, 1):
        box.of(classes)[:], box.of(ids)[:] = number, id
    (
        save("voc/SegmentationClass/a.png", classes, VOC),
        save("voc/SegmentationObject/a.png", ids, VOC),
    )
    write("voc/class_names.txt", "_background_\ncat\n#2\ndog\n")
    assert summary(read("voc")[0].objects) == ANIMALS
    assert read("voc/SegmentationClass")[0].objects.classes == ["cat", "dog"]


def test_a_labelme_group_is_one_object_and_the_background_cuts_holes():
    left, cat, right = (box for *_, box in ANIMALS)
    shapes = [shape("dog", left, 5), shape("dog", cat, 2), shape("dog", right, 5.0)]
    shapes += [shape("_background_", Box(32, 10, 36, 15)), shape("__ignore__", Box(0, 38, 80, 40))]
    reading = read(write("a.json", labelme(shapes)))[0]
    assert [(o.id, o.area) for o in reading.objects] == [
        (5, left.area + right.area),
        (2, cat.area - 20),
    ]
    assert reading.unscored.sum() == 160


def test_a_name_has_one_number_in_all_formats():
    masks = read(write("b.json", labelme()), write("set.json", coco()))
    assert summary(masks[1].objects) == ANIMALS


def test_the_classes_of_a_workspace_keep_their_numbers():
    reader = MarkReader([Category(3, "cat"), Category(9, "dog")])
    objects = reader.read(Path(write("set.json", coco()))).objects
    assert [item.category.number for item in objects] == [9, 3, 9]


def test_files_of_one_photo_are_joined(save):
    left, right = np.zeros((2, *SHAPE), bool)
    left[5:15, :30], right[5:15, 20:50] = True, True
    [joined] = read(save("marks/a.png", left).parent, save("marks/a_mask.png", right))[0].objects
    assert np.array_equal(joined.mask_in(Box.whole(SHAPE)), left | right)
    more = labelme([shape("dog", ANIMALS[0][2]), shape("dog", Box(0, 30, 9, 39))])
    objects = read(write("set.json", coco()), write("a.json", more))[0].objects
    assert summary(objects) == [*ANIMALS, ("dog", 3, Box(0, 30, 9, 39))]
    assert len({item.id for item in objects}) == 4


def test_the_marks_of_a_job_say_what_was_understood(save):
    strokes = np.zeros(SHAPE, np.uint8)
    strokes[5], strokes[30] = 1, 2
    priors, drawn = [write("a.json", labelme())], [str(save("b.png", strokes))]
    marks = read_marks(find_photos(Path("photos")), priors, drawn)
    assert marks.names_instances and np.array_equal(marks.marks[1].strokes, strokes)
    assert marks.lines == [
        "a.json: 3 objects (dog, cat), 29% of a.jpg",
        "b.png: strokes on 1 object and the background of b.jpg",
    ]


def changed(**fields):
    document = coco()
    document["annotations"][0] |= fields
    return document


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", "0 0.5 0.5 0.2 0.2", "line 1: it holds a box"),
        ("a.txt", "0 10 10 30 10 30 30", "shares of the photo"),
        ("a.txt", "0.5 0 0 1 0 1 1", "not a class and points"),
        ("a.txt", "0 0,1 0,1 0,5 0,1 0,5 0,5", "not a class and points"),
        ("set.json", changed(segmentation=[]), "a box and no outline"),
        ("set.json", changed(segmentation=[[1, 2, 3]]), "damaged"),
        ("set.json", changed(segmentation=[[200, 200, 300, 200, 300, 300]]), "outside"),
        ("set.json", changed(segmentation={"size": [40, 80], "counts": [5, 5]}), "damaged"),
        ("set.json", changed(category_id=2), "no category has the id 2"),
        ("set.json", changed(image_id=1), "no photo has the image id 1"),
        ("set.json", {"images": []}, "lacks 'annotations'"),
        ("a.json", labelme() | {"imageWidth": 40}, "40×40 but its photo is 80×40"),
    ],
)
def test_a_bad_annotation_names_the_file_and_the_cause(name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(write(name, content))[0]
