import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def bars(tmp_path):
    """Write a mask whose columns have the given values."""

    def write(name, values):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(np.uint8([values]).repeat(20, 0).repeat(10, 1)).save(tmp_path / name)

    return write


def test_table_and_json_give_the_hand_worked_scores(cli, bars):
    bars("ours/a.png", [255, 255, 0, 0]), bars("truth/a_mask.png", [0, 1, 1, 1])
    bars("ours/照.png", [0, 0, 255, 0]), bars("truth/照.png", [0, 0, 38, 0])
    bars("ours/extra.png", [0]), bars("truth/missed.png", [0])
    scores = json.loads(cli("score", "ours", "truth", "--json").out)
    first = scores["files"][0]
    assert (first["iou"], first["precision"], first["recall"]) == (1 / 4, 1 / 2, 1 / 3)
    assert scores["mean"]["iou"] == 0.625
    assert (scores["no_truth"], scores["no_prediction"]) == (["extra.png"], ["missed.png"])
    table = cli("score", "ours", "truth")
    assert table.out.splitlines()[-1].split()[:4] == ["mean", "of", "2", "0.625"]
    assert "extra.png" in table.err and "missed.png" in table.err


def test_class_numbers_must_agree(cli, bars):
    bars("ours/a.png", [0, 1, 1, 1]), bars("truth/a.png", [0, 1, 2, 255])
    assert json.loads(cli("score", "ours", "truth", "--json").out)["mean"]["iou"] == 0.25


def test_maps_get_saliency_scores_and_a_curve(cli, bars):
    bars("maps/a.png", [0, 51, 204, 255]), bars("truth/a.png", [0, 0, 255, 255])
    mean = json.loads(cli("score", "maps", "truth", "--json", "--plot", "pr.png").out)["mean"]
    assert mean["max_f"] == 1 and mean["mae"] == pytest.approx(0.1)
    assert Image.open("pr.png").format == "PNG"


def test_bad_input_is_named(cli, refused, bars):
    bars("ours/a.png", [0, 255]), bars("truth/a.png", [0, 255, 0, 0]), bars("other/b.png", [0])
    assert "20×20 but its true mask is 40×20" in refused("score", "ours", "truth")
    assert "namesake" in refused("score", "ours", "other")
    assert "no such" in refused("score", "ours", "nowhere")
    bars("ours/b.png", [255]), bars("truth/b.png", [255])
    Path("ours/a.png").write_bytes(b"")
    result = cli("score", "ours", "truth")
    assert result.code == 1 and "a.png" in result.err and "mean of 1" in result.out


def annotate(name, spans):
    """Write a labelme file with a (label, first column, last column) for each bar."""
    shapes = [
        {"label": label, "shape_type": "rectangle", "points": [[10 * a, 0], [10 * b + 9, 19]]}
        for label, a, b in spans
    ]
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(json.dumps({"imageHeight": 20, "imageWidth": 40, "shapes": shapes}))


def test_names_are_matched_or_the_mismatch_is_named(cli, refused, bars):
    annotate("ours/a.json", [("rock", 0, 0), ("bear", 2, 3)]), bars("truth/a.png", [2, 0, 1, 1])
    assert "'rock' (number 1) lies where the truth has 'object 2'" in refused(
        "score", "ours", "truth"
    )
    Path("truth/class_names.txt").write_text("_background_\nbear\nrock")
    assert json.loads(cli("score", "ours", "truth", "--json").out)["mean"]["iou"] == 1
    Path("truth/class_names.txt").write_text("_background_\nBär\nFels")
    assert "no class has the same name" in refused("score", "ours", "truth")


def test_a_lone_named_class_matches_a_lone_number(cli, bars):
    annotate("ours/a.json", [("bear", 2, 3)]), bars("truth/a.png", [0, 0, 15, 15])
    assert json.loads(cli("score", "ours", "truth", "--json").out)["mean"]["iou"] == 1


def test_the_background_option_describes_the_truth(cli, refused, bars):
    bars("ours/a.png", [0, 255, 0, 0]), bars("truth/a.png", [235, 16, 235, 235])
    assert "--background 235" in refused("score", "ours", "truth")
    assert "1.000" in cli("score", "ours", "truth", "--background", "white").out


def test_instances_are_scored_across_formats(cli, bars):
    bar = [[0, 0, 10, 0, 10, 20, 0, 20]]
    entry = {"image_id": 1, "category_id": 7, "segmentation": bar}
    images = [
        {"id": 1 + i, "file_name": f"{n}.jpg", "height": 20, "width": 40}
        for i, n in enumerate("ab")
    ]
    true = [entry, entry | {"image_id": 2}]
    document = {"images": images, "categories": [{"id": 7, "name": "dog"}], "annotations": true}
    Path("truth.json").write_text(json.dumps(document))
    Path("results.json").write_text(json.dumps([entry | {"score": 0.9}]))
    annotate("labelme/a.json", [("dog", 0, 0)]), annotate("labelme/b.json", [])
    Path("yolo/labels/val").mkdir(parents=True)
    Path("yolo/data.yaml").write_text("names: [cat, dog]")
    Path("yolo/labels/val/a.txt").write_text("1 0 0 .25 0 .25 1 0 1 0.9")
    Path("yolo/labels/val/b.txt").touch()
    for ours in ("results.json", "labelme", "yolo"):
        scores = json.loads(cli("score", ours, "truth.json", "--json").out)
        assert scores["mean"]["iou"] == scores["mean"]["contour_f"] == 0.5
        assert scores["instances"]["f1"] == 2 / 3
        assert scores["instances"]["ap"] == pytest.approx(51 / 101)
    assert "mask AP 1.000" in cli("score", "labelme", "yolo").out
