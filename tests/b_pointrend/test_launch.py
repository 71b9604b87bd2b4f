import json
import os
import pickle
import subprocess
import sys
from ast import literal_eval
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

pytest.importorskip("detectron2")
from detectron2.engine import DefaultPredictor
from detectron2.modeling import build_model
from detectron2.utils.file_io import PathManager
from maskwright.projects.b_pointrend import load_config
from maskwright.projects.b_pointrend.datasets import load_voc_instances
from maskwright.projects.b_pointrend.evaluation import paper_scores
from maskwright.projects.launch import load_predictor, main
from maskwright.projects.launch.checkpoints import load_checkpoint
from maskwright.projects.launch.detectron import imagenet
from maskwright.projects.launch.detectron.checkpointer import SafeCheckpointer
from pycocotools.coco import COCO

from maskwright.files.coco_results import decode_mask, encode_rle

TOOLS = Path(__file__).parents[2] / "tools"


def logged(folder):
    lines = map(json.loads, (folder / "metrics.json").read_text().splitlines())
    return {line["iteration"]: line for line in lines if "loss_mask" in line}


@pytest.fixture(scope="module")
def trained(config, tiny, shapes, tmp_path_factory):
    """Train for 20 steps on single photos, stop, and resume for 40 more."""
    folder = tmp_path_factory.mktemp("trained")
    command = [config, "--work-dir", str(folder), *tiny, *shapes, "SOLVER.IMS_PER_BATCH", "1"]
    assert main("train", [*command, "SOLVER.MAX_ITER", "20", "DATASETS.TEST", "()"]) == 0
    assert (
        main("train", [*command, "--resume", "SOLVER.MAX_ITER", "60", "DATASETS.TEST", "()"]) == 0
    )
    return folder


def test_training_resumes_and_its_losses_fall(trained):
    steps = [json.loads(line)["iteration"] for line in (trained / "metrics.json").open()]
    assert steps[:3] == [19, 39, 59]
    for loss in ("loss_mask", "loss_mask_point"):
        assert logged(trained)[59][loss] < 0.95 * logged(trained)[19][loss]


def test_a_finished_cosine_schedule_goes_on_learning(config, tiny, shapes, tmp_path):
    line = [config, "--resume", "--amp", "--work-dir", str(tmp_path), *tiny, *shapes]
    line += ["SOLVER.LR_SCHEDULER_NAME", "WarmupCosineLR", "SOLVER.WARMUP_ITERS", "0"]
    for steps in ("3", "4"):
        assert main("train", [*line, "DATASETS.TEST", "()", "SOLVER.MAX_ITER", steps]) == 0
    assert logged(tmp_path)[3]["lr"] == pytest.approx(0.01 * (1 + np.cos(np.pi * 3 / 4)) / 2)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda coco: coco["images"][1].update(file_name="gone.png"), "gone.png: not found"),
        (lambda coco: coco["images"][1].update(width=64, height=96), "is 96×64 pixels, and 64×96"),
        (lambda coco: coco["annotations"][0].update(category_id=5), "category_id=5"),
        (lambda coco: coco["annotations"][0].pop("segmentation"), "lacks its box or its mask"),
        (lambda coco: coco["annotations"].clear(), "has no object"),
        (lambda coco: coco["categories"][0].update(name="new"), "has the classes new, odd"),
    ],
)
def test_labels_are_checked_before_training(config, tiny, shapes, tmp_path, capsys, spoil, message):
    ((_, file, photos),) = literal_eval(shapes[1])
    coco = json.loads(Path(file).read_text())
    spoil(coco)
    (tmp_path / "annotations.json").write_text(json.dumps(coco))
    data = ["--data", str(tmp_path), "--photos", photos, "--work-dir", str(tmp_path / "run")]
    assert main("train", [config, *data, *tiny, *shapes]) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_predicted_objects_are_detectron2s_own(config, tiny, trained):
    weights, options = str(trained / "model_final.pth"), [*tiny, "TEST.CONFIDENT_SCORE", "0"]
    changes = [f"{key}={value}" for key, value in zip(options[::2], options[1::2], strict=True)]
    photo = np.full((96, 144, 3), 40, np.uint8)
    photo[15:75, 30:90][np.tri(60, dtype=bool)] = (220, 60, 0)
    objects, _ = load_predictor(config, weights, options=changes)(photo)
    peer = DefaultPredictor(load_config(config, [*tiny, "MODEL.WEIGHTS", weights]))
    found = peer(photo[..., ::-1])["instances"]
    found = found[found.pred_masks.any(2).any(1)]
    assert len(found) and objects.scores[::-1] == pytest.approx(found.scores.numpy())
    assert [item.category.number for item in objects][::-1] == (3 + 4 * found.pred_classes).tolist()
    assert (objects.masks[::-1] != found.pred_masks.numpy()).mean() < 1e-4


def test_a_config_imports_its_own_plugins_and_no_other(tmp_path, monkeypatch):
    (tmp_path / "my_plugin.py").write_text("def add_config(cfg):\n    cfg.MY_KEY = 1\n")
    (tmp_path / "a.yaml").write_text("CUSTOM_IMPORTS: [my_plugin]\nMY_KEY: 2\n")
    monkeypatch.syspath_prepend(tmp_path)
    cfg = load_config(tmp_path / "a.yaml")
    assert cfg.MY_KEY == 2 and "B_POINTREND" not in cfg.MODEL


def test_two_processes_score_as_one(config, tiny, shapes, trained, tmp_path):
    command = [config, str(trained / "model_final.pth"), *tiny, *shapes]
    assert main("test", [*command, "--work-dir", str(tmp_path / "one")]) == 0
    assert main("test", [*command, "--work-dir", str(tmp_path / "two"), "--num-gpus", "2"]) == 0
    one, two = (json.loads((tmp_path / n / "scores.json").read_text()) for n in ("one", "two"))
    assert list(one["paper"]) == ["AP", "APm", "boundary AP", "precision", "recall", "images/s"]
    assert one["paper"].pop("images/s") > 0 < two["paper"].pop("images/s")
    assert one["paper"] == pytest.approx(two["paper"], nan_ok=True)
    one, two = (
        json.loads((tmp_path / n / "inference/shapes/coco_instances_results.json").read_text())
        for n in ("one", "two")
    )
    assert (
        [(e["image_id"], e["category_id"]) for e in one]
        == [(e["image_id"], e["category_id"]) for e in two]
        != []
    )


def test_torchrun_trains_with_an_empty_photo_on_one_process(config, tiny, shapes, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    here = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    options = [*tiny, *shapes, "SOLVER.MAX_ITER", "4", "OUTPUT_DIR", str(tmp_path)]
    done = subprocess.run(
        [*torchrun, *here, str(TOOLS / "train.py"), config, *options],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stdout + done.stderr
    assert "World size: 2" in done.stdout
    assert list(logged(tmp_path)) == [3]


def test_default_predictor_reads_the_trainers_checkpoint(config, tiny, trained):
    cfg = load_config(config, [*tiny, "MODEL.WEIGHTS", str(trained / "model_final.pth")])
    saved = load_checkpoint(cfg.MODEL.WEIGHTS)["model"]
    loaded = DefaultPredictor(cfg).model.state_dict()
    assert all(torch.equal(loaded[name], saved[name]) for name in loaded)


def test_no_detections_score_zero(config, tiny, shapes, trained, tmp_path):
    options = ["MODEL.WEIGHTS", str(trained / "model_final.pth"), "OUTPUT_DIR", str(tmp_path)]
    assert (
        main("test", [config, *tiny, *shapes, *options, "MODEL.ROI_HEADS.SCORE_THRESH_TEST", "1"])
        == 0
    )
    assert json.loads((tmp_path / "scores.json").read_text())["paper"]["recall"] == 0


@pytest.mark.parametrize(
    ("action", "options", "message"),
    [
        ("test", [], "needs a checkpoint"),
        ("test", ["MODEL.WEIGHTS", "absent.pth"], "absent.pth: no such checkpoint"),
        ("train", ["MODEL.WEIGHTS", "absent.pkl"], "absent.pkl: no such checkpoint"),
        ("train", ["NO.SUCH.KEY", "1"], "NO.SUCH.KEY"),
        ("train", ["SEED"], "a key has no value"),
        ("train", ["DATASETS.TRAIN", "('mine',)"], "mine: no such data set"),
        ("train", ["MODEL.ROI_HEADS.NUM_CLASSES", "5"], "NUM_CLASSES 2"),
        (
            "train",
            ["DATASETS.TRAIN", "('gone',)", "DATASETS.COCO_FILES", "[['gone', 'x.json', 'x']]"],
            "x.json: not found",
        ),
        (
            "train",
            ["DATASETS.TRAIN", "('odd',)", "DATASETS.COCO_FILES", str([["odd", __file__, "."]])],
            "test_launch.py: not readable",
        ),
        ("train", ["MODEL.B_POINTREND.DECAY", "1"], "decay"),
        ("train", ["SOLVER.OPTIMIZER", "Lion"], "Give SGD or AdamW"),
        ("train", ["--device", "abacus"], "'abacus' is not available"),
        ("train", ["--data", "absent"], "absent: not found. Give --data a COCO file"),
        ("train", ["--photos", "."], "Add --data"),
    ],
)
def test_bad_input_is_one_line(config, tiny, shapes, tmp_path, capsys, action, options, message):
    assert main(action, [config, "--work-dir", str(tmp_path), *tiny, *shapes, *options]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_no_network_names_the_file_to_get(config, tiny, shapes, capsys, monkeypatch):
    def offline(path):
        if "://" in path:
            raise OSError("no network")
        return path

    monkeypatch.setattr(PathManager, "get_local_path", offline)
    assert main("train", [config, *tiny, *shapes, "MODEL.WEIGHTS", "detectron2://a/R.pkl"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "/detectron2/a/R.pkl anywhere and pass MODEL.WEIGHTS FILE" in line


def test_the_zoos_imagenet_backbones_load_by_their_caffe2_names(config, tmp_path):
    stem = np.random.default_rng(0).random((64, 3, 7, 7), np.float32)
    (tmp_path / "R.pkl").write_bytes(pickle.dumps({"conv1_w": stem}, protocol=2))
    model = build_model(load_config(config))
    SafeCheckpointer(model).load(str(tmp_path / "R.pkl"))
    assert torch.equal(model.backbone.bottom_up.stem.conv1.weight, torch.tensor(stem))


class Call:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (str(self.folder),)


@pytest.mark.parametrize("kind", ["code", "backbone"])
def test_checkpoints_must_hold_the_weights_and_no_code(
    config, tiny, shapes, tmp_path, capsys, kind
):
    content = Call(tmp_path / "ran") if kind == "code" else {}
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"model": content, "__author__": "a test"}))
    command = [config, str(tmp_path / "a.pkl"), "--work-dir", str(tmp_path), *tiny, *shapes]
    assert main("test", command) == 2
    assert ("more than weights" if kind == "code" else "lacks") in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()


def test_paper_scores_by_hand():
    square = np.zeros((300, 400), bool)  # the band is 10 pixels wide
    square[50:250, 100:300] = True
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": i, "height": 300, "width": 400} for i in (1, 2)],
        "categories": [{"id": 1}],
        "annotations": [
            {
                "id": i,
                "image_id": i,
                "category_id": 1,
                "iscrowd": 0,
                "area": 40000,
                "segmentation": encode_rle(square),
            }
            for i in (1, 2)
        ],
    }
    truth.createIndex()

    def found(image, mask, score):
        return {
            "image_id": image,
            "category_id": 1,
            "segmentation": encode_rle(mask),
            "score": score,
        }

    # Shifted by 8 pixels both ways, IoU is 0.85 and boundary IoU is far under 0.5.
    shifted = np.roll(square, (8, 8), (0, 1))
    results = [
        found(1, square, 0.9),
        found(2, shifted, 0.8),
        found(2, ~square, 0.7),
        found(1, ~square, 0.2),
    ]
    assert paper_scores(truth, results, confident=0.5) == pytest.approx(
        {"boundary AP": 100 * 51 / 101, "precision": 100 * 2 / 3, "recall": 100}
    )


def test_voc_instances(tmp_path):
    objects = np.zeros((6, 9), np.uint8)
    objects[1:3, 2:7], objects[4, 1], objects[5] = 1, 2, 255
    classes = np.select([objects == 1, objects == 2], [15, 3], objects.astype(int)).astype(np.uint8)
    for folder, labels in (("SegmentationObject", objects), ("SegmentationClass", classes)):
        (tmp_path / folder).mkdir()
        Image.fromarray(labels).save(tmp_path / folder / "a.png")
    (tmp_path / "ImageSets/Segmentation").mkdir(parents=True)
    (tmp_path / "ImageSets/Segmentation/val.txt").write_text("a\n")
    (record,) = load_voc_instances(tmp_path, "val")
    person, bird = record["annotations"]
    assert (person["category_id"], person["bbox"]) == (14, [2, 1, 7, 3])
    assert (bird["category_id"], bird["bbox"]) == (2, [1, 4, 2, 5])
    assert (decode_mask(person["segmentation"], (6, 9)) == (objects == 1)).all()


def test_timm_weights_give_timms_features(config, tmp_path, monkeypatch):
    import timm
    from safetensors.torch import save_file

    peer = timm.create_model("resnet18", zero_init_last=False).eval()
    save_file(peer.state_dict(), tmp_path / "resnet18.a1_in1k.safetensors")
    monkeypatch.setenv("MASKWRIGHT_WEIGHTS", str(tmp_path))
    model = build_model(load_config(config)).eval()
    assert not model.load_state_dict(
        imagenet.resnet_weights("resnet18.a1_in1k"), strict=False
    ).unexpected_keys
    photo = torch.randn(1, 3, 64, 96)
    ours = model.backbone.bottom_up(photo)["res5"]
    assert torch.allclose(ours, peer.forward_features(photo), rtol=1e-3, atol=1e-4)
