import json

import numpy as np
import pytest
import torch
from maskwright.projects.launch import segment_with_config
from maskwright.projects.launch.checkpoints import load_checkpoint
from maskwright.projects.launch.mmsegmentation import read_config
from maskwright.projects.psp_fuse.recipe import Recipe
from PIL import Image
from safetensors.torch import save_file

from maskwright import InputError, config_path
from maskwright.metrics import iou
from maskwright.workspace.cache import DiskCache
from maskwright.workspace.store import Store


def test_several_objects_keep_their_labels_and_runs_repeat(user_config, scene):
    photos, truths = zip(*(scene(seed, box=True) for seed in range(3)), strict=True)
    numbers = np.array([0, 7, 3], np.uint8)
    first, second = (
        list(segment_with_config(user_config, photos, {1: numbers[truths[1]]})) for _ in range(2)
    )
    assert [result.is_prior for result in first] == [False, True, False]
    for result, again, truth in zip(first, second, truths, strict=True):
        assert (result.mask == numbers[truth]).mean() > 0.97 and result.confidence > 0.5
        assert np.array_equal(result.mask, again.mask)


def test_processes_that_share_a_cache_fine_tune_once(user_config, scene, tmp_path):
    photos, priors, stages = [scene(0)[0], scene(1)[0]], {0: scene(0)[1]}, [set(), set()]
    first, second = (
        next(
            segment_with_config(
                *(user_config, photos, priors),
                only=[1],
                progress=lambda stage, *_, seen=seen: seen.add(stage),
                cache=DiskCache(Store(tmp_path), None, None, is_shared=True),
            )
        )
        for seen in stages
    )
    assert stages == [{"Fine-tuning"}, set()]
    assert np.array_equal(first.mask, second.mask) and first.confidence == second.confidence


def test_an_unreadable_photo_is_reported_and_skipped(user_config, scene):
    class Photos(list):
        def __getitem__(self, index):
            if index == 1:
                raise InputError("truncated")
            return scene(index)[0]

    failed = []
    results = segment_with_config(
        user_config,
        Photos(range(4)),
        {0: scene(0)[1]},
        only=[1, 3],
        on_error=lambda index, error: failed.append(index),
    )
    assert [result.index for result in results] == [3] and failed == [1]


def test_a_checkpoint_fills_all_but_a_classifier_of_another_size(user_config, trained, tmp_path):
    saved = load_checkpoint(trained)["state_dict"]
    loaded = Recipe(read_config(user_config), [1, 2], trained).model.state_dict()
    differing = {key for key in loaded if not torch.equal(loaded[key], saved[key])}
    assert differing == {f"decode_head.fusion.classifier.{part}" for part in ("weight", "bias")}
    torch.save({"other": torch.ones(1)}, tmp_path / "other.pth")
    with pytest.raises(InputError, match=r"other\.pth: it has no backbone\.conv1\.weight"):
        Recipe(read_config(user_config), [1], tmp_path / "other.pth")


def test_bad_input_is_refused_at_the_call(user_config, scene, tmp_path):
    photo, labels = scene(0)
    with pytest.raises(InputError, match="does not train on priors"):
        segment_with_config("psp_fuse/pspnet_r50_voc12.py", [photo], {0: labels})
    with pytest.raises(InputError, match=r"resnet18\.a1_in1k\.safetensors: no such file"):
        recipe = "psp_fuse/psp_fuse_r18_priors_cpu.py"
        segment_with_config(recipe, [photo], {0: labels}, weights=tmp_path)
    with pytest.raises(InputError, match="prior"):
        segment_with_config(user_config, [photo], {0: labels * 0})


def test_the_command_runs_the_whole_recipe(user_config, photo_set, trained, tmp_path):
    from maskwright.cli import main

    line = ["segment", photo_set / "images", "--prior", photo_set / "priors", "-o", tmp_path]
    with pytest.raises(SystemExit) as stop:
        main([*map(str, line), "--config", str(user_config), "--checkpoint", str(trained)])
    assert not stop.value.code and json.loads((tmp_path / "report.json").read_text())
    for truth in (photo_set / "masks").iterdir():
        mask = np.array(Image.open(tmp_path / "masks" / truth.name))
        assert iou(mask, np.array(Image.open(truth))) > 0.9


def test_a_folder_of_weights_serves_both_backbones(tmp_path):
    stem = {"conv1.weight": torch.rand(64, 3, 7, 7)}
    stem |= {f"bn1.{k}": v for k, v in torch.nn.BatchNorm2d(64).state_dict().items()}
    save_file(stem, tmp_path / "resnet18.a1_in1k.safetensors")
    cfg = read_config(config_path("psp_fuse/psp_fuse_dinov2_priors_cpu.py"))
    recipe = Recipe(cfg, [1], weights=tmp_path)
    assert torch.equal(recipe.model.backbone.conv1.weight, stem["conv1.weight"])
    with pytest.raises(InputError, match=r"dinov2\.lvd142m\.safetensors: no such file"):
        recipe.predictor(np.zeros((28, 42, 3), np.uint8))
