import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import supervision
import yaml
from PIL import Image, ImageDraw
from pycocotools import mask as rle
from pycocotools.coco import COCO
from scipy import ndimage

from maskwright import InputError
from maskwright.files.exports import ExportOptions, check_options
from maskwright.files.exports.polygons import editable_polygons, exact_polygons, joined
from maskwright.files.photos import find_photos
from maskwright.files.reader import MarkReader
from maskwright.objects import Category, Objects

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
SHAPE = 120, 200
FIG, DATE = Category(2, "fig: ripe #1", (200, 30, 90)), Category(5, "no")  # awkward in YAML
CLASSES = [Category(1, "枣"), FIG, DATE]


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


@pytest.fixture
def scene(save):
    """Five photos. Each has a ring, a fig that touches it, and a date in two pieces."""
    y, x = np.mgrid[: SHAPE[0], : SHAPE[1]]
    found = []
    for n, name in enumerate(["a.jpg", "b.png", "c.tif", "d é.JPG", "e.jpg"]):
        radius = np.hypot(y - 50 - n, x - 50)
        ring = (radius < 45) & (radius > 15)
        masks = [ring, (np.hypot(y - 60, x - 115) < 30) & ~ring, (x > 160) & (abs(y - 60) > 9)]
        save(f"photos/{name}", np.uint8(np.stack(masks, 2) * 200), 6 if n in (0, 2) else 1)
        found.append(Objects(masks, [FIG, FIG, DATE], [0.9, 0.8, 0.25]))
    return found


def random_object(seed):
    noise = np.random.default_rng(seed).normal(size=(37, 53))
    return Objects([ndimage.gaussian_filter(noise, seed % 4) > (-0.3, 0)[seed % 4 > 0]])


@pytest.mark.parametrize("seed", range(12))
def test_polygons_give_back_every_pixel_hole_and_piece(seed):
    objects = random_object(seed)
    polygons, truth = exact_polygons(objects[0]), objects.masks[0]
    for form in ([np.rint(points) for points in polygons], [joined(polygons)]):
        filled = rle.merge(rle.frPyObjects([points.ravel().tolist() for points in form], 37, 53))
        assert np.array_equal(rle.decode(filled), truth)


@pytest.mark.parametrize("polygons", [False, True])
def test_pycocotools_reads_each_instance(export, scene, polygons):
    coco = COCO(export("coco", scene, CLASSES, polygons=polygons) / "annotations.json")
    assert {id: c["name"] for id, c in coco.cats.items()} == {c.number: c.name for c in CLASSES}
    for id, objects in enumerate(scene, 1):
        found = coco.imgToAnns[id]
        assert np.array_equal([coco.annToMask(entry) for entry in found], objects.masks)
        assert [(e["category_id"], e["score"]) for e in found] == [(2, 0.9), (2, 0.8), (5, 0.25)]
        for entry in found:
            assert isinstance(entry["segmentation"], list) == polygons
            assert entry["bbox"] == rle.toBbox(coco.annToRLE(entry)).tolist()
            assert entry["area"] == rle.area(coco.annToRLE(entry))


def test_a_coco_id_that_is_no_class_number_is_written_back(export, scene):
    coco = COCO(export("coco", scene, [Category(2, "fig", coco_id=0), DATE]) / "annotations.json")
    assert [entry["category_id"] for entry in coco.imgToAnns[1]] == [0, 0, 5]


def check(dataset, scene, least):
    """Check a data set as supervision read it. Return how many photos it has."""
    for path, picture, found in dataset:
        objects = scene["abcde".index(Path(path).name[0])]
        assert [dataset.classes[number] for number in found.class_id] == objects.classes
        assert min(map(iou, found.mask, objects.masks)) > least
        assert iou(picture[..., 2] > 100, objects.masks[0]) > 0.99  # the copy is upright
    return len(dataset)


def test_supervision_reads_yolo(export, scene):
    folder = export("yolo", scene, CLASSES)
    data = yaml.safe_load((folder / "data.yaml").read_bytes())
    assert [data["names"][c.number - 1] for c in CLASSES] == [c.name for c in CLASSES]
    for part, count in [("train", 4), ("val", 1)]:
        paths = folder / data[part], folder / "labels" / part, folder / "data.yaml"
        dataset = supervision.DetectionDataset.from_yolo(*map(str, paths), force_masks=True)
        assert check(dataset, scene, 0.94) == count  # it rounds up, and fills the outline too
    assert (folder / "images/val/e.jpg").read_bytes() == Path("photos/e.jpg").read_bytes()


def test_labelme_has_few_points_and_groups(export, scene):
    folder = export("labelme", scene, CLASSES)
    document = json.loads((folder / "a.json").read_text())
    assert [shape["group_id"] for shape in document["shapes"]] == [1, 2, 3, 3]
    assert max(len(shape["points"]) for shape in document["shapes"]) < 150
    dataset = supervision.DetectionDataset.from_labelme(str(folder), str(folder), force_masks=True)
    assert len(dataset) == 5
    for path, picture, found in dataset:
        objects = scene["abcde".index(Path(path).name[0])]
        assert picture.shape[:2] == SHAPE
        for number, category in enumerate(dataset.classes):
            truth = objects.masks[np.array(objects.classes) == category].any(axis=0)
            assert iou(found.mask[found.class_id == number].any(axis=0), truth) > 0.985


@pytest.mark.parametrize("seed", range(8))
def test_labelme_draws_small_and_ragged_objects_almost_exactly(seed):
    objects, canvas = random_object(seed), Image.new("1", (53, 37))
    for points in editable_polygons(objects[0]):
        assert len(points) >= 3
        ImageDraw.Draw(canvas).polygon(points.ravel().tolist(), fill=1, outline=1)
    assert iou(np.array(canvas), objects.masks[0]) > 0.97


def test_voc_has_classes_instances_boxes_and_lists(export, scene):
    folder = export("voc", scene, CLASSES)
    names = (folder / "class_names.txt").read_text("utf-8").splitlines()
    assert [names[c.number] for c in CLASSES] == [c.name for c in CLASSES]
    lists = folder / "ImageSets/Segmentation"
    assert (lists / "val.txt").read_text() == "e\n"
    assert (lists / "train.txt").read_text("utf-8").splitlines() == ["a", "b", "c", "d é"]
    classes = Image.open(folder / "SegmentationClass/a.png")
    assert np.array_equal(classes, scene[0].class_map()) and classes.getpalette()[6:9] == [
        200,
        30,
        90,
    ]
    assert np.array_equal(Image.open(folder / "SegmentationObject/a.png"), scene[0].id_map())
    paths = folder / "JPEGImages", folder / "Annotations"
    dataset = supervision.DetectionDataset.from_pascal_voc(*map(str, paths))
    assert len(dataset) == 5
    for (_, picture, found), objects in zip(
        sorted(dataset, key=lambda r: r[0]), scene, strict=True
    ):
        assert [dataset.classes[number] for number in found.class_id] == objects.classes
        assert np.array_equal(found.xyxy, [item.box for item in objects])
        assert iou(picture[..., 2] > 100, objects.masks[0]) > 0.99


def test_one_photo_serves_for_training_and_validation(export, scene):
    data = yaml.safe_load(
        (export("yolo", scene[:1], photos="photos/a.jpg") / "data.yaml").read_text()
    )
    assert data["train"] == data["val"] == "images/train"
    lists = export("voc", scene[:1], photos="photos/a.jpg") / "ImageSets/Segmentation"
    assert (lists / "train.txt").read_text() == (lists / "val.txt").read_text() == "a\n"


@pytest.mark.parametrize(
    ("options", "areas"),
    [
        ({}, [(2, 104), (2, 60), (5, 14)]),
        ({"min_area": 15}, [(2, 100), (2, 60)]),
        ({"largest": True}, [(2, 100)]),
        ({"classes": ["NO"]}, [(5, 14)]),
        ({"classes": ["5"], "largest": True, "grow": 1}, [(5, 32)]),
        ({"classes": ["2"], "invert": True}, [(1, 120 * 200 - 164)]),
    ],
)
def test_options_choose_among_the_objects(export, save, options, areas):
    masks = np.zeros((3, *SHAPE), bool)
    masks[0, 10:20, 10:20] = masks[0, 50:52, 50:52] = True
    masks[1, 30:36, 30:40] = masks[2, 80:82, 80:87] = True
    save("photos/a.jpg", np.zeros((*SHAPE, 3), np.uint8))
    objects = [Objects(masks, [FIG, FIG, DATE])]
    found = COCO(export("coco", objects, **options) / "annotations.json").anns.values()
    assert [(entry["category_id"], entry["area"]) for entry in found] == areas
    mask = cv2.imread(str(export("colmap", objects, **options) / "a.jpg.png"), 0)
    assert np.count_nonzero(mask) == sum(area for _, area in areas)


def test_an_unknown_class_and_an_idle_option_are_refused(export, scene):
    with pytest.raises(InputError, match=r"--class pear: .* choose from 枣"):
        export("coco", scene, CLASSES, classes=["pear"])
    with pytest.raises(InputError, match=r"--polygons .* --format coco"):
        check_options(["yolo"], ExportOptions(polygons=True))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("format", ["coco", "coco polygons", "yolo", "labelme", "voc"])
def test_our_reader_gets_every_instance_number_and_name_back(export, save, format, seed):
    random = np.random.default_rng(seed)
    names = ["枣", "fig: ripe #1", "no", "007", "#2", "it's <b>", "unused"]
    numbers = random.choice(np.arange(1, 255), len(names), replace=False).tolist()
    classes = [*map(Category, numbers[1:], random.permutation(names).tolist())]
    classes.append(Category.numbered(numbers[0]))
    truth = []
    for name in ["a.jpg", "a.png", "cam1/b.jpg", "cam2/b.jpg", "z.jpg"]:
        save(f"photos/{name}", np.zeros((*SHAPE, 3), np.uint8), random.choice([1, 6]).item())
        owners = ndimage.gaussian_filter(random.normal(size=(5, *SHAPE)), (0, 8, 8)).argmax(axis=0)
        masks = (owners == np.arange(1, 5)[:, None, None])[: 0 if name == "z.jpg" else 4]
        truth.append(Objects(masks, [classes[k] for k in random.integers(7, size=len(masks))]))
    folder = export(format.split()[0], truth, classes, polygons="polygons" in format)
    reader = MarkReader()
    source = folder / "annotations.json" if "coco" in format else folder
    found = reader.open(find_photos(Path("photos")), [source])
    for index, objects in enumerate(truth[:-1]):
        back = found[index].objects
        assert [(o.category.number, o.category.name) for o in back] == [
            (o.category.number, o.category.name) for o in objects
        ]
        assert min(map(iou, back.masks, objects.masks)) >= (0.97 if format == "labelme" else 1)
    assert 4 not in found or not len(found[4].objects)
    named = {number: one.name for number, one in reader.categories.items()}
    assert named.items() <= {one.number: one.name for one in classes}.items()
