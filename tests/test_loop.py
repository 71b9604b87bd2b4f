"""Mark three photos, export, train and predict, in both frameworks."""

import json
import subprocess
import sys

import av
import cv2
import numpy as np
import pytest
from maskwright.projects.launch import main as launch
from PIL import Image

from maskwright.cli import main

CLASSES = {3: "disc", 7: "box"}  # the numbers leave gaps
SEMANTIC = "psp_fuse/psp_fuse_dinov2_my_data.py"
INSTANCES = "b_pointrend/b_pointrend_r18_fpn_my_data.yaml"
SMALL = [
    *("INPUT.MIN_SIZE_TRAIN=(96,96)", "INPUT.MIN_SIZE_TEST=96", "TEST.DETECTIONS_PER_IMAGE=4"),
    *("SOLVER.WARMUP_ITERS=1", "MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE=16"),
]


def scene(seed):
    random = np.random.default_rng(seed)
    labels = np.zeros((96, 128), np.uint8)
    cv2.circle(labels, (int(random.integers(28, 40)), int(random.integers(30, 66))), 22, 3, -1)
    top = random.integers(10, 40)
    labels[top : top + 46, 80:116] = 7
    colours = np.zeros((8, 3))
    colours[[0, 3, 7]] = [40, 140, 60], [220, 40, 40], [40, 50, 220]
    return (colours[labels] + random.normal(0, 3, (96, 128, 3))).astype(np.uint8), labels


def command(*line):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, line)))
    return stop.value.code


def script(action, *line):
    return launch(action, list(map(str, line)))


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A folder with `photos`, their exports in `out`, and `new` photos."""
    root = tmp_path_factory.mktemp("loop")
    for folder in ("photos", "marks", "new"):
        (root / folder).mkdir()
    names = ["_background_", *(CLASSES.get(k, f"unused {k}") for k in range(1, 8))]
    (root / "marks/class_names.txt").write_text("\n".join(names))
    for index in range(6):
        photo, labels = scene(index)
        Image.fromarray(photo).save(root / ("photos" if index < 4 else "new") / f"{index}.png")
        if index < 3:
            Image.fromarray(labels).save(root / "marks" / f"{index}.png")
    marks, formats = ["--prior", root / "marks"], ["--format", "voc", "--format", "coco"]
    quick = ["--quality", "fast", "--no-track"]
    assert not command("segment", root / "photos", *marks, *formats, *quick, "-o", root / "out")
    return root


def categories(out):
    coco = json.loads((out / "coco/annotations.json").read_text())
    return {entry["id"]: entry["name"] for entry in coco["categories"]}


def test_mmsegmentation_learns_the_export_and_predicts_its_classes(root, tmp_path):
    pytest.importorskip("mmseg")
    sizes = [
        "train_dataloader.dataset.pipeline.2.scale=(140,140)",
        "train_dataloader.dataset.pipeline.3.crop_size=(84,84)",
        "model.data_preprocessor.size=(84,84)",
        *(f"{split}_dataloader.dataset.pipeline.1.scale=(140,140)" for split in ("val", "test")),
    ]
    data = ["--data", root / "out/voc", "--work-dir", tmp_path]
    assert script("train", SEMANTIC, *data, "--cfg-options", *sizes, "train_cfg.max_iters=45") == 0
    line = [SEMANTIC, tmp_path / "iter_45.pth", root / "new", "--cfg-option", sizes[-1]]
    assert not command("predict", *line, "-o", tmp_path / "out", "--format", "coco")
    assert categories(tmp_path / "out") == CLASSES and (tmp_path / "out/report.html").exists()
    for index in (4, 5):
        mask = np.array(Image.open(tmp_path / f"out/masks/{index}.png"))
        assert (mask == scene(index)[1]).mean() > 0.95


def test_detectron2_trains_on_the_export_and_predicts_a_video(root, tmp_path, capfd):
    pytest.importorskip("detectron2")
    data = ["--data", root / "out/coco", "--photos", root / "photos", "--work-dir", tmp_path]
    assert script("train", INSTANCES, *data, "--cfg-options", *SMALL, "SOLVER.MAX_ITER=5") == 0
    weights, shown = tmp_path / "model_final.pth", tmp_path / "shown"
    options = [*SMALL, "TEST.CONFIDENT_SCORE=0"]
    line = [INSTANCES, weights, *data, "--show-dir", shown, "--cfg-options", *options]
    assert script("test", *line) == 0
    assert sorted(path.name for path in shown.iterdir()) == [f"{i}.png.png" for i in range(4)]

    with av.open(str(tmp_path / "a.mp4"), "w") as video:
        stream = video.add_stream("mpeg4", 5, width=128, height=96)
        for index in range(4):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(scene(index)[0], format="rgb24")))
        video.mux(stream.encode())
    out, changes = tmp_path / "out", [f"--cfg-option={option}" for option in options]
    line = [tmp_path / "a.mp4", "--every", "2", "--format", "coco", *changes, "-o", out]
    capfd.readouterr()
    assert command("predict", INSTANCES, tmp_path / "absent.pth", *line) == 2
    assert capfd.readouterr().err.count("\n") == 1 and not out.exists()
    assert not command("predict", INSTANCES, weights, *line)
    assert sorted(path.stem for path in (out / "masks").glob("*.png")) == ["000000", "000002"]
    assert categories(out) == CLASSES

    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    program = ["--nproc-per-node=2", "-m", "maskwright", "predict", INSTANCES, weights]
    subprocess.run([sys.executable, *torchrun, *program, *line[:-1], tmp_path / "two"], check=True)
    one, two = (
        {path.relative_to(top): path.read_bytes() for path in top.glob("[!.]*/*")}
        for top in (out, tmp_path / "two")
    )
    assert one == two and len(one) == 5


def test_a_config_for_polygons_trains_on_the_exports_run_length_masks(root, tmp_path):
    pytest.importorskip("detectron2")
    narrow = ["MODEL.WEIGHTS=", "MODEL.RESNETS.DEPTH=18", "MODEL.RESNETS.RES2_OUT_CHANNELS=64"]
    narrow += ["MODEL.RESNETS.NORM=GN", "MODEL.FPN.OUT_CHANNELS=16", "MODEL.BACKBONE.FREEZE_AT=5"]
    run = ["SOLVER.MAX_ITER=2", "SOLVER.IMS_PER_BATCH=1", "DATALOADER.NUM_WORKERS=0"]
    data = ["--data", root / "out/coco", "--photos", root / "photos", "--work-dir", tmp_path]
    config = "b_pointrend/mask_rcnn_r50_fpn_coco.yaml"
    assert script("train", config, *data, "--cfg-options", *SMALL, *narrow, *run) == 0
    assert json.loads((tmp_path / "metrics.json").read_text())["loss_mask"] > 0
