"""`segment` and `demo` from end to end, with the real model."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from skimage import data as samples
from skimage.measure import label

from maskwright.files.drawing import Drawing, encode_drawing
from maskwright.files.masks import read_mask
from maskwright.metrics import iou
from maskwright.objects import Objects
from maskwright.workspace import Runner, open_workspace
from maskwright.workspace.batch import Batch

SEGMENT = ("segment", "photos", "--quality", "fast", "-o")
PRIOR = ("--prior", "truth/a.png")
LOGGED = """
from maskwright.cli import main
from maskwright.models.runtime import Network

run = Network.run
Network.run = lambda network, graph, *inputs: print(f"<{graph}>") or run(network, graph, *inputs)
main()
"""


def test_the_demo_finds_the_motorcycle_in_the_other_view(cli):
    result = cli("demo")
    assert result.code == 0 and Path(result.out.split()[-1]).is_file()
    # The pair's measured disparity carries the prior over to the right view.
    disparity = samples.stereo_motorcycle()[2]
    prior = read_mask("maskwright-demo/priors/motorcycle_left.png")
    y, x = np.nonzero((prior > 0) & np.isfinite(disparity))
    moved = np.zeros_like(prior)
    moved[y, np.rint(x - disparity[y, x]).astype(int)] = 1
    moved = cv2.morphologyEx(moved, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    mask = read_mask("maskwright-demo/masks/motorcycle_right.png")
    assert iou(mask, moved) > 0.85 and label(mask).max() == 1
    assert cli("demo").code == 0


def test_the_demo_leaves_another_folder_alone(refused, capture):
    capture("a.jpg")
    assert "not empty" in refused("demo", "-o", "photos")


def test_an_awkward_capture(cli, capture, report):
    truth = capture("a.png", "b.jpg") | capture("cam/c.jpg", shape=(170, 110), orientation=6)
    cv2.imwrite("photos/deep.tif", cv2.imread("photos/b.jpg").astype(np.uint16) * 257)
    Image.new("RGB", (8, 8), "grey").save("photos/tiny.png")
    Image.new("RGB", (300, 90), "white").save("photos/flat.jpg")
    Path("photos/cut.jpg").write_bytes(Path("photos/b.jpg").read_bytes()[:2000])
    result = cli(*SEGMENT, "out", *PRIOR)
    assert result.code == 1 and [row["name"] for row in report()["failed"]] == ["cut.jpg"]
    for name, mask in truth.items():
        assert iou(read_mask(Path("out/masks", name).with_suffix(".png")), mask) > 0.9
    assert iou(read_mask("out/masks/deep.png"), read_mask("out/masks/b.png")) > 0.99
    assert np.array_equal(read_mask("out/masks/tiny.png"), np.zeros((8, 8)))
    assert np.array_equal(read_mask("out/masks/flat.png"), np.zeros((90, 300)))
    assert all(0 <= row["confidence"] <= 1 for row in report()["photos"])


def test_a_resumed_run_equals_an_unbroken_one(cli, capture, snapshot, report, monkeypatch):
    capture("a.jpg", "b.jpg", "c.jpg", "d.jpg")
    cli(*SEGMENT, "unbroken", *PRIOR)
    save, saved = Batch.save, []

    def stop_after_two(job, index, outcome):
        if len(saved) == 2:
            raise KeyboardInterrupt
        saved.append(save(job, index, outcome))

    with monkeypatch.context() as patch:
        patch.setattr(Batch, "save", stop_after_two)
        assert cli(*SEGMENT, "out", *PRIOR).code == 130
    assert "2 of 4" in cli(*SEGMENT, "out", *PRIOR, "--resume").err
    assert snapshot("out/masks") == snapshot("unbroken/masks") and report() == report("unbroken")


def test_two_processes_learn_once_and_write_the_files_of_one(cli, capture, snapshot):
    capture("a.jpg", "b.jpg", "c.jpg")
    arguments = (*PRIOR, "--instances", "--format", "coco")
    cli(*SEGMENT, "one", *arguments)
    # These are the variables that torchrun sets. test_job.py runs the launcher itself.
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    command = [sys.executable, "-c", LOGGED, *SEGMENT, "two", *arguments]
    shared = os.environ | meeting | {"WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    processes = [
        subprocess.Popen(command, env=shared | {"RANK": rank}, stdout=subprocess.PIPE, text=True)
        for rank in "01"
    ]
    printed = [one.communicate()[0] for one in processes]
    assert [text.count("photos done") for text in printed] == [1, 0]
    encoded = [*Path("one/.maskwright/cache").glob("[cv]*/*.npz")]  # crops and views
    assert "".join(printed).count("<encode>") == len(encoded) >= 6
    assert [one.returncode for one in processes] == [0, 0]
    one, two = (
        {n: data for n, data in snapshot(out).items() if n[0] != "."} for out in ("one", "two")
    )
    assert one == two and "3 of 3" in cli(*SEGMENT, "two", "--resume").err


def test_strokes_on_a_photo_outside_the_set(cli, capture):
    truth = capture("a.jpg", "b.jpg")
    shutil.move("photos/a.jpg", "studio.jpg")
    strokes = np.zeros((96, 128, 3), np.uint8)
    strokes[cv2.erode(truth["a.jpg"].view(np.uint8), np.ones((13, 13))) > 0] = 0, 255, 0
    strokes[cv2.dilate(truth["a.jpg"].view(np.uint8), np.ones((13, 13))) == 0] = 255, 0, 0
    Image.fromarray(strokes).save("strokes.png")
    assert cli(*SEGMENT, "out", "--strokes", "studio.jpg=strokes.png").code == 0
    assert iou(read_mask("out/masks/b.png"), truth["b.jpg"]) > 0.9


def test_with_no_marks_the_report_says_how_to_choose(cli, capture, report):
    truth = capture("a.jpg", "b.jpg")
    assert "chosen automatically" in cli(*SEGMENT, "out").out
    assert "--prior" in report()["notes"][0] and not any(r["prior"] for r in report()["photos"])
    assert iou(read_mask("out/masks/b.png"), truth["b.jpg"]) > 0.75
    with open_workspace(Path("photos"), Path("out")) as workspace:
        absent = Drawing(Objects.of((96, 128)), is_checked=True)
        workspace.set_strokes(0, encode_drawing(absent))
        Runner(workspace).apply(lambda *_: None)
        assert workspace.is_current() and not workspace.objects(0) and workspace.objects(1)


def test_missing_weights_and_devices_are_named(refused, capture):
    capture("a.jpg", "b.jpg")
    assert "truth" in refused(*SEGMENT, "out", *PRIOR, "--weights", "truth")
    assert "abacus" in refused(*SEGMENT, "out", *PRIOR, "--device", "abacus")


def test_a_damaged_photo_under_the_prior_is_named(refused, capture):
    capture("a.jpg", "b.jpg")
    Path("photos/a.jpg").write_bytes(Path("photos/a.jpg").read_bytes()[:2000])
    assert "a.jpg" in refused(*SEGMENT, "out", *PRIOR)
