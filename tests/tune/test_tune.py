import json

import cv2
import numpy as np
import pytest
from PIL import Image

import maskwright as mw
from maskwright.cli import main
from maskwright.crf import CrfParameters
from maskwright.files.scores import read_truth
from maskwright.pipelines.tune import candidates, cross_validate, mean_iou, overlaps, read_tuned


@pytest.fixture
def folders(tmp_path):
    """Three photos of a box, with blurred scores that lie three pixels off."""
    for name in ("photos", "scores", "truth"):
        (tmp_path / name).mkdir()
    for index in range(3):
        truth = np.zeros((48, 70), np.uint8)
        truth[12:36, 15 + 4 * index : 45 + 4 * index] = 1
        photo = np.array([[30, 90, 40], [200, 60, 50]], np.uint8)[truth]
        found = 0.3 + 0.4 * cv2.blur(np.roll(truth, 3, axis=1).astype(np.float32), (9, 9))
        Image.fromarray(photo).save(tmp_path / "photos" / f"{index}.png")
        Image.fromarray(truth * 255).save(tmp_path / "truth" / f"{index}.png")
        np.save(tmp_path / "scores" / f"{index}.npy", np.stack([1 - found, found]))
    return tmp_path


def run(root, *flags):
    paths = [str(root / name) for name in ("photos", "scores", "truth")]
    with pytest.raises(SystemExit) as stop:
        main(["tune", *paths, "-o", str(root / "crf.json"), "--trials", "4", *flags])
    return stop.value.code


def test_mean_iou_by_hand():
    predicted, truth = np.array([[0, 1, 1, 3, 3]]), np.array([[0, 0, 1, 3, 255]], np.uint8)
    counts = overlaps(np.eye(4)[predicted].transpose(2, 0, 1), truth)
    assert counts.tolist() == [[1, 1, 0, 1], [1, 2, 0, 1], [2, 1, 0, 1]]
    assert mean_iou(counts) == pytest.approx((1 / 2 + 1 / 2 + 1) / 3)


def test_a_fold_never_chooses_its_own_parameters():
    good, bad = [[9], [9], [10]], [[2], [2], [10]]
    assert cross_validate(np.array([[good, bad], [bad, good]]), folds=2) == pytest.approx(0.2)
    assert cross_validate(np.array([[good, bad], [good, bad]]), folds=5) == pytest.approx(0.9)


def test_the_search_includes_its_start_and_varies_cliques_only_for_qp_h():
    for solver, costs in (("mean_field", 1), ("qp_h", 6)):
        tried = candidates(CrfParameters(), solver, 6)
        assert tried[0] == CrfParameters() and len(set(tried)) == 6
        assert len({parameters.clique_cost for parameters in tried}) == costs


@pytest.mark.parametrize("solver", ["mean_field", "qp_h"])
def test_the_written_parameters_give_the_reported_score(folders, solver):
    assert run(folders, "--solver", solver) == 0
    counts = 0
    for index in range(3):
        photo, truth = (
            np.array(Image.open(folders / f / f"{index}.png")) for f in ("photos", "truth")
        )
        scores = np.load(folders / "scores" / f"{index}.npy")
        counts += overlaps(
            mw.dense_crf(photo, scores, *read_tuned(folders / "crf.json")), truth // 255
        )
    facts = json.loads((folders / "crf.json").read_text())["validation"]
    assert facts["fitted"] == pytest.approx(mean_iou(counts))
    assert facts["held_out"] > 0.98 and facts["without_crf"] < 0.9


@pytest.mark.parametrize("numbers", [(0, 255), (0, 70, 130, 255)])
@pytest.mark.parametrize("mode", ["L", "P", "RGB"])
def test_a_many_class_truth_is_read_as_it_stands(tmp_path, numbers, mode):
    truth = np.tile(np.array(numbers, np.uint8).repeat(20), (30, 1))
    Image.fromarray(truth).convert(mode).save(tmp_path / "a.png")
    assert np.array_equal(read_truth(tmp_path / "a.png", truth.shape, 171), truth)


def test_a_many_class_truth_in_colours_is_refused(tmp_path):
    Image.new("RGB", (8, 6), "red").save(tmp_path / "a.png")
    with pytest.raises(mw.InputError, match="which label is which"):
        read_truth(tmp_path / "a.png", (6, 8), 21)


def test_bad_input_is_named_and_nothing_is_replaced(folders, capsys):
    (folders / "crf.json").write_text("mine")
    assert run(folders) == 2 and "--overwrite" in capsys.readouterr().err
    Image.fromarray(np.full((48, 70), 5, np.uint8)).save(folders / "truth" / "0.png")
    assert run(folders, "--overwrite") == 2 and "has label 5" in capsys.readouterr().err
    for index in (0, 1):
        (folders / "truth" / f"{index}.png").unlink()
    assert run(folders, "--overwrite") == 2 and "two or more" in capsys.readouterr().err
    assert (folders / "crf.json").read_text() == "mine"


@pytest.mark.parametrize(
    "content",
    [[], {"solver": "qp", "parameters": {"typo": 1}}, {"solver": "x", "parameters": {}}],
)
def test_a_wrong_parameter_file_is_named(tmp_path, content):
    (tmp_path / "crf.json").write_text(json.dumps(content))
    with pytest.raises(mw.InputError, match=r"crf\.json: "):
        read_tuned(tmp_path / "crf.json")
