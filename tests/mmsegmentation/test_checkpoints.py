import os
import pickle

import numpy as np
import pytest
import torch
from maskwright.projects.launch.checkpoints import load_checkpoint
from maskwright.projects.launch.mmsegmentation import safe_loading
from mmengine.logging import HistoryBuffer
from mmengine.runner import CheckpointLoader

from maskwright import InputError


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("zipped", [True, False])
def test_reads_what_mmengine_saves(tmp_path, zipped):
    weights = {"w": torch.arange(6.0).reshape(2, 3), "half": torch.ones(2, dtype=torch.bfloat16)}
    saved = {"state_dict": weights, "log": HistoryBuffer([1.0, 3.0], [1, 1]), "n": np.float32(2)}
    torch.save(saved, tmp_path / "a.pth", _use_new_zipfile_serialization=zipped)
    loaded = load_checkpoint(tmp_path / "a.pth")
    assert all(torch.equal(loaded["state_dict"][key], weights[key]) for key in weights)
    assert loaded["log"].statistics("mean") == 2 == loaded["n"]


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_reads_detectron2_pickles(tmp_path, protocol):
    saved = {"model": {"w": np.arange(6.0).reshape(2, 3)}, "__author__": "zoo"}
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(saved, protocol))
    assert load_checkpoint(tmp_path / "a.pkl")["model"]["w"].tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize("name", ["zipped.pth", "legacy.pth", "zoo.pkl"])
def test_code_in_a_checkpoint_is_not_run(tmp_path, name):
    path, content = tmp_path / name, {"state_dict": MakesFolder(tmp_path / "made")}
    if name == "zoo.pkl":
        path.write_bytes(pickle.dumps(content))
    else:
        torch.save(content, path, _use_new_zipfile_serialization=name == "zipped.pth")
    with safe_loading(), pytest.raises(InputError, match=rf"{name}: not loaded.*mkdir"):
        CheckpointLoader.load_checkpoint(str(path))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    "source",
    [
        "https://weights.invalid/a.pth",
        "torchvision://resnet18",
        "open-mmlab://resnet18_v1c",
        "mmcls://resnet18",
    ],
)
def test_downloads_are_loaded_as_safely(tmp_path, monkeypatch, source):
    content = {"state_dict": {"backbone.w": torch.ones(1)}}
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "plain"))
    monkeypatch.setattr(
        torch.hub, "download_url_to_file", lambda _, path, **__: torch.save(content, path)
    )
    with safe_loading():
        weights = CheckpointLoader.load_checkpoint(source)["state_dict"]
        assert list(weights) == ["w" if source.startswith("mmcls") else "backbone.w"]
        content = MakesFolder(tmp_path / "made")
        monkeypatch.setenv("TORCH_HOME", str(tmp_path / "code"))
        with pytest.raises(InputError, match=r"not loaded.*mkdir"):
            CheckpointLoader.load_checkpoint(source)
    assert not (tmp_path / "made").exists()


def test_no_scheme_is_left_to_mmengines_own_loaders():
    before = dict(CheckpointLoader._schemes)
    with safe_loading():
        owners = {load.__module__.split(".")[0] for load in CheckpointLoader._schemes.values()}
    assert owners == {"maskwright"} and CheckpointLoader._schemes == before


def test_programs_and_config_text_are_not_taken(tmp_path):
    torch.jit.trace(torch.nn.ReLU(), torch.ones(1)).save(str(tmp_path / "program.pth"))
    with pytest.raises(InputError, match="TorchScript"):
        load_checkpoint(tmp_path / "program.pth")
    torch.save({"meta": {"config": "x = 1", "iter": 3}}, tmp_path / "old.pth")
    assert load_checkpoint(tmp_path / "old.pth") == {"meta": {"iter": 3}}


def test_a_truncated_file_is_named(tmp_path, trained):
    (tmp_path / "cut.pth").write_bytes(trained.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"cut\.pth: not loaded, as it is damaged"):
        load_checkpoint(tmp_path / "cut.pth")
