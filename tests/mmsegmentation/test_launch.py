import json
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import mmseg
import numpy as np
import pytest
import torch
from maskwright.projects import launch as launchers
from maskwright.projects.launch.checkpoints import load_checkpoint
from maskwright.projects.launch.mmsegmentation import read_config
from maskwright.projects.launch.mmsegmentation.predictor import build_model
from mmengine.runner import IterBasedTrainLoop
from PIL import Image

import maskwright as mw

TOOLS = Path(__file__).parents[2] / "tools"


def logged_metrics(folder):
    (log,) = folder.glob("*/2*.json")
    return {key: value for key, value in json.loads(log.read_text()).items() if "time" not in key}


def test_trains_on_one_prior_and_tests_with_every_flag(tmp_path, user_config, trained, launch):
    flags = ["--out", tmp_path / "out", "--show-dir", tmp_path / "show", "--tta"]
    fresh = ["visualizer.name=fresh"]  # MMEngine keeps one visualizer per name and process
    assert launch("test", user_config, tmp_path, trained, *flags, options=fresh)["mIoU"] > 93
    assert np.array(Image.open(tmp_path / "out" / "1.png")).shape == (60, 84)
    assert len(list((tmp_path / "show").rglob("*.png"))) == 5


@pytest.mark.parametrize("flags", [[], ["--tta"]])
def test_another_models_checkpoint_is_refused(tmp_path, user_config, trained, launch, flags):
    wider = ["model.decode_head.fusion_channels=24"]
    with pytest.raises(mw.InputError, match=r"iter_40\.pth: lacks .* decode_head\."):
        launch("test", user_config, tmp_path, trained, *flags, options=wider)


def test_amp_trains_on_a_cpu(tmp_path, user_config, launch):
    launch("train", user_config, tmp_path, "--amp")
    assert launch("test", user_config, tmp_path, tmp_path / "iter_40.pth")["mIoU"] > 93


def test_an_interrupted_fine_tuning_resumes(tmp_path, user_config, trained, launch, monkeypatch):
    step, steps = IterBasedTrainLoop.run_iter, []

    def dies_once(loop, batch):
        steps.append(loop.iter)
        if len(steps) == 25:
            raise KeyboardInterrupt
        step(loop, batch)

    monkeypatch.setattr(IterBasedTrainLoop, "run_iter", dies_once)
    start = [f"load_from={trained}"]
    with pytest.raises(KeyboardInterrupt):
        launch("train", user_config, tmp_path, "--resume", options=start)
    launch("train", user_config, tmp_path, "--resume", options=start)
    assert steps == [*range(25), *range(20, 40)]
    state = load_checkpoint(tmp_path / "iter_40.pth")["optimizer"]["state"]
    assert state[0]["step"] == 40


@pytest.mark.parametrize("end", ["", ", end=10"])
def test_a_finished_run_goes_on_at_the_rates_of_a_longer_one(tmp_path, user_config, launch, end):
    config = tmp_path / "short.py"
    config.write_text(
        f"_base_ = [{str(user_config)!r}]\n"
        "param_scheduler = [\n"
        "    dict(type='LinearLR', start_factor=0.5, end=3, by_epoch=False),\n"
        f"    dict(type='PolyLR', power=0.9, begin=3, by_epoch=False{end}),\n"
        "]\n"
        "default_hooks = dict(checkpoint=dict(interval=5, max_keep_ckpts=-1))\n"
    )
    for steps in (10, 20, 30):
        launch("train", config, tmp_path, "--resume", options=[f"train_cfg.max_iters={steps}"])
    saved = {step: load_checkpoint(tmp_path / f"iter_{step}.pth") for step in (10, 15, 25)}
    for step, steps in ((15, 20), (25, 30)):
        rate = saved[step]["optimizer"]["param_groups"][0]["lr"]
        assert rate == pytest.approx(0.005 * (1 - (step - 3) / (steps - 4)) ** 0.9)
    name = "decode_head.fusion.classifier.weight"
    assert not torch.equal(saved[10]["state_dict"][name], saved[15]["state_dict"][name])


@pytest.mark.parametrize(("picked", "flags"), [("mps", []), ("cuda", ["--device", "cpu"])])
def test_the_cpu_serves_whatever_mmengine_picks(
    tmp_path, user_config, launch, monkeypatch, picked, flags
):
    monkeypatch.setattr("mmengine.device.utils.DEVICE", picked)
    for steps in (2, 4):
        options = [f"train_cfg.max_iters={steps}"]
        launch("train", user_config, tmp_path, "--amp", "--resume", *flags, options=options)
    assert launch("test", user_config, tmp_path, tmp_path / "iter_4.pth", *flags)["aAcc"] > 0


def test_our_crf_goes_behind_a_stock_config(tmp_path):
    (tmp_path / "mine.py").write_text(
        '_base_ = ["mmseg::fcn/fcn_r18-d8_4xb2-80k_cityscapes-512x1024.py"]\n'
        'custom_imports = dict(imports=["maskwright.projects.dense_crf"])\n'
        'model = dict(type="WithCRF", crf=dict(type="MeanFieldCRF"))\n'
    )
    with torch.device("meta"):
        model = build_model(read_config(tmp_path / "mine.py").model)
    assert model.num_classes == 19 and model.crf is not None


def test_two_cpu_processes_train_and_give_the_metrics_of_one(tmp_path, user_config, launch):
    # Without the CRF's pull, each photo has errors of its own, which the metrics must add up.
    options = ["model.decode_head.norm_eval=False", "model.crf.bilateral_weight=0"]
    weights, given = str(tmp_path / "iter_40.pth"), ["--cfg-options", *options]
    train = [str(user_config), "--work-dir", str(tmp_path), *given]
    test = [str(user_config), weights, "--work-dir", str(tmp_path / "two"), *given]
    script = tmp_path / "both.py"  # one start for both, as importing is most of the cost
    script.write_text(
        "from maskwright.projects.launch import main\n"
        f"raise SystemExit(main('train', {train}) or main('test', {test}))\n"
    )
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    run = subprocess.run([*torchrun, *meeting, script], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "GPU number: 2" in run.stdout  # MMEngine's name for the number of processes
    one = launch("test", user_config, tmp_path / "one", weights, options=options)
    assert 80 < one["mIoU"] < 100
    assert logged_metrics(tmp_path / "two") == pytest.approx(one, nan_ok=True)


def test_the_frameworks_own_scripts_run_our_configs(tmp_path, user_config, monkeypatch):
    stock = Path(mmseg.__file__).parent / ".mim" / "tools"
    monkeypatch.setenv("LOCAL_RANK", "0")
    for script, extra in (("train", []), ("test", [tmp_path / "train" / "iter_40.pth"])):
        line = [script, user_config, *extra, "--work-dir", tmp_path / script]
        monkeypatch.setattr(sys, "argv", list(map(str, line)))
        runpy.run_path(str(stock / f"{script}.py"), run_name="__main__")
    assert logged_metrics(tmp_path / "test")["mIoU"] > 93


@pytest.mark.parametrize(
    ("action", "line", "message"),
    [
        ("train", ["absent.py"], "absent.py: no such config"),
        ("train", ["VOC"], "data/VOCdevkit/VOC2012: not found.*--data"),
        ("train", ["MINE", "--cfg-options", "oops"], "oops: no value"),
        ("train", ["MINE", "--num-gpus", "2"], "torchrun"),
        ("train", ["MINE", "--cfg-options", "model.crf.wieght=1"], "wieght: no such setting"),
        ("test", ["MINE", "absent.pth"], "absent.pth: no such checkpoint"),
        ("train", ["MINE", "--work-dir", f"{__file__}/out"], "Check the data and the work folder"),
        ("train", ["MINE", "--device", "abacus"], "'abacus' is not available"),
        ("train", ["MINE", "--device", "mps", "--amp"], "no mixed precision on mps"),
        ("train", ["MINE", "--device", "mps", "--launcher", "pytorch"], "one process only"),
        ("test", ["MINE"], "needs a checkpoint"),
    ],
)
def test_bad_input_is_one_line(action, line, message, user_config, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"VOC": mw.config_path("psp_fuse/pspnet_r50_voc12.py"), "MINE": str(user_config)}
    line = [*line, "--cfg-options", f"experiment_name={tmp_path.name}"]  # a logger of its own
    monkeypatch.setattr(sys, "argv", [action, *(names.get(word, word) for word in line)])
    with pytest.raises(SystemExit) as stop:
        runpy.run_path(str(TOOLS / f"{action}.py"), run_name="__main__")
    (error,) = capsys.readouterr().err.splitlines()
    assert stop.value.code == 2 and re.search(message, error)


def test_a_missing_framework_or_missing_weights_say_what_to_get(
    photo_set, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("MASKWRIGHT_WEIGHTS", str(tmp_path))
    config = mw.config_path("psp_fuse/psp_fuse_r18_priors_cpu.py")
    line = [config, "--work-dir", str(tmp_path), "--cfg-options", f"data_root={photo_set}"]
    assert launchers.main("train", line) == 2
    assert "resnet18.a1_in1k.safetensors: no such file. Save https" in capsys.readouterr().err
    monkeypatch.setattr(launchers, "find_spec", lambda name: None)
    assert launchers.main("train", [config]) == 2
    assert "pip install ./tools/headless_opencv '.[mmseg]'" in capsys.readouterr().err


def test_a_prior_without_the_object_trains(tmp_path, user_config, photo_set, launch):
    root = shutil.copytree(photo_set, tmp_path / "set")
    Image.new("L", (84, 60)).save(root / "priors" / "1.png")
    launch("train", user_config, tmp_path, options=[f"data_root={root}", "train_cfg.max_iters=4"])
    weights = load_checkpoint(tmp_path / "iter_4.pth")["state_dict"]
    assert all(torch.isfinite(weight).all() for weight in weights.values())
