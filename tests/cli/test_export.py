import importlib.util
import json
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools.coco import COCO
from scipy import ndimage

from maskwright.files.exports import FORMATS
from maskwright.files.exports.options import grown

EXPORT = ("export", "photos", "truth", "-o", "out", "--format")


@pytest.mark.parametrize(
    ("format", "name", "advice"),
    [
        ("colmap", "sub/a.b.JPG.png", "--ImageReader.mask_path"),
        ("meshroom", "a.b.png", "Masks Folder"),
        ("openmvs", "a.b.mask.png", "--ignore-mask-label 0"),
        ("realitycapture", "sub/a.b.JPG.mask.png", "beside the photos"),
        ("metashape", "sub/a.b_mask.png", "{filename}_mask.png"),
    ],
)
def test_each_tool_gets_its_name_in_stored_orientation(
    cli, capture, snapshot, format, name, advice
):
    truth = capture("sub/a.b.JPG", orientation=6)["sub/a.b.JPG"]
    result = cli(*EXPORT, format)
    assert result.code == 0 and advice in result.out
    assert list(snapshot(f"out/{format}")) == [name]
    written = Image.open(f"out/{format}/{name}")
    assert written.mode == "L" and np.array_equal(written, np.rot90(truth) * 255)


@pytest.mark.parametrize("format", ["meshroom", "openmvs"])
def test_a_flat_format_refuses_namesakes(refused, capture, format):
    capture("cam1/a.jpg", "cam2/a.jpg")
    assert "cam1/a.jpg and cam2/a.jpg" in refused(*EXPORT, format)


@pytest.mark.parametrize("pixels", [-7, -2, -1, 1, 3, 10, 200])
@pytest.mark.parametrize("seed", range(3))
def test_growing_equals_the_exact_distance(seed, pixels):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(70, 110)), 7) > 0.02
    mask[:, 60:] = False
    distance = ndimage.distance_transform_edt(mask if pixels < 0 else ~mask)
    assert np.array_equal(
        grown(mask, pixels), distance > -pixels if pixels < 0 else distance <= pixels
    )


def test_grow_comes_before_invert(cli, capture):
    truth = capture("a.jpg")["a.jpg"]
    cli(*EXPORT, "colmap", "--grow", "1", "--invert")
    assert np.array_equal(Image.open("out/colmap/a.jpg.png"), ~ndimage.binary_dilation(truth) * 255)


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_cut_outs_keep_their_colours_and_exif(cli, capture, name):
    truth = capture(name, orientation=8)[name]
    cli(*EXPORT, "rgba")
    assert Image.open("out/rgba/a.png").getexif()[274] == 8
    shown = np.array(ImageOps.exif_transpose(Image.open("out/rgba/a.png")))
    assert np.array_equal(shown[..., :3], ImageOps.exif_transpose(Image.open(f"photos/{name}")))
    assert np.array_equal(shown[..., 3], truth * 255)
    cli(*EXPORT, "rgba", "--smooth", "--overwrite")
    soft = np.array(ImageOps.exif_transpose(Image.open("out/rgba/a.png")))
    is_soft = ~np.isin(soft[..., 3], (0, 255))
    assert is_soft.any() and np.array_equal(soft[~is_soft, :3], shown[~is_soft, :3])
    assert np.mean((soft[..., 3] > 127) == truth) > 0.995


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pycocotools_loads_upright_objects_with_their_holes_and_names(cli, capture):
    ring = capture("a.jpg", "é.jpg", orientation=6)["a.jpg"]
    labels = ring * np.uint8(2)
    labels[:4, :9] = 5
    Image.fromarray(labels).save("truth/a.png")
    Image.new("L", (128, 96)).save("truth/é.png")
    Path("truth/report.json").write_text(json.dumps({"labels": [{"label": 2, "name": "ring"}]}))
    Path("truth/masks").mkdir()
    for name in ("a.png", "é.png"):
        Path("truth", name).rename(Path("truth/masks", name))
    assert cli(*EXPORT, "coco").code == 0
    coco = COCO("out/coco/annotations.json")
    assert [(i["file_name"], i["height"]) for i in coco.imgs.values()] == [
        ("a.jpg", 96),
        ("é.jpg", 96),
    ]
    assert [category["name"] for category in coco.cats.values()] == ["ring", "object 5"]
    first, second = coco.anns.values()
    assert np.array_equal(coco.annToMask(first), ring) and first["area"] == ring.sum()
    assert (second["category_id"], second["bbox"]) == (5, [0, 0, 9, 4])


def test_a_mask_saved_in_plain_colours_keeps_its_labels(cli, capture, by_colour):
    labels = capture("a.jpg")["a.jpg"] * np.uint8(2)
    labels[:4, :9] = 5
    Image.fromarray(labels).save("truth/a.png")
    cli("segment", "photos", "--prior", "truth", "-o", "out")
    Image.open("out/masks/a.png").convert("RGB").save("out/masks/a.png")
    assert cli("export", "photos", "out/masks", "-o", "out", "--format", "coco").code == 0
    found = json.loads(Path("out/coco/annotations.json").read_text())["annotations"]
    assert {one["category_id"]: one["area"] for one in found} == {2: (labels == 2).sum(), 5: 36}


def test_exports_beside_the_photos_are_not_taken_for_photos(cli, capture):
    capture("a.jpg")
    formats = [f"--format={name}" for name in FORMATS]
    for _ in range(2):
        result = cli("export", "photos", "truth", "-o", "photos", "--overwrite", *formats)
        assert result.code == 0 and "1 mask exported" in result.out


@pytest.mark.skipif(sys.platform == "win32", reason="its shell quotes in another way")
def test_the_printed_flag_can_be_pasted(cli, capture):
    capture("a.jpg")
    advice = cli("export", "photos", "truth", "-o", "it's $out", "--format", "colmap").out
    assert shlex.split(advice)[-1] == "it's $out/colmap"


def test_a_photo_without_a_usable_mask_is_named(cli, capture, snapshot):
    capture("a.jpg", "b.jpg", "c.jpg")
    Path("truth/b.png").unlink()
    Image.new("L", (50, 96)).save("truth/c.png")
    result = cli(*EXPORT, "colmap")
    assert result.code == 1 and "b.jpg" in result.err and "50×96" in result.err
    assert list(snapshot("out/colmap")) == ["a.jpg.png"]


def test_an_export_replaces_nothing_unasked(cli, refused, capture):
    capture("a.jpg")
    cli(*EXPORT, "meshroom")
    assert cli(*EXPORT, "colmap").code == 0
    assert "--overwrite" in refused(*EXPORT, "colmap")
    assert "--overwrite" in refused("export", "photos", "truth", "-o", ".", "--format", "colmap")
    again = ("export", "photos", "out/meshroom", "-o", "out", "--format", "meshroom")
    assert "replace this input" in refused(*again, "--overwrite")


@pytest.mark.skipif(not importlib.util.find_spec("pycolmap"), reason="pycolmap is not installed")
def test_colmap_finds_keypoints_only_inside_our_masks(cli, capture):
    stored = {}
    for name, orientation, turns in [
        ("a.jpg", 1, 0),
        ("x/a.jpg", 6, 1),
        ("x/b.jpg", 3, 2),
        ("y/c.jpg", 8, 3),
    ]:
        stored[name] = np.rot90(
            capture(name, shape=(200, 340), orientation=orientation)[name], turns
        )
    cli(*EXPORT, "colmap")
    script = (  # in its own process, since pycolmap and Pillow bring clashing libraries
        "import pycolmap; reader = pycolmap.ImageReaderOptions(mask_path='out/colmap')\n"
        "pycolmap.extract_features('c.db', 'photos', reader_options=reader, device='cpu')"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    with closing(sqlite3.connect("c.db")) as database:
        query = "SELECT name, rows, data FROM images JOIN keypoints USING (image_id)"
        found = database.execute(query).fetchall()
    assert {name for name, _, _ in found} == set(stored)
    for name, count, data in found:
        x, y = np.frombuffer(data, np.float32).reshape(count, -1)[:, :2].T.astype(int)
        assert count > 50 and stored[name][y, x].all()
