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
