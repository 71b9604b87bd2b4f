import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import maskwright as mw
from maskwright.files.images import read_photo
from maskwright.files.masks import read_map
from maskwright.metrics.saliency import score_map, summarise, to_levels

pytest.importorskip("mmseg")

import torch
from maskwright.projects.launch import mmsegmentation, parse_arguments
from mmengine.registry import init_default_scope
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample

CONFIGS = sorted(Path(mw.config_path("markov_saliency/lab_ecssd.py")).parent.glob("*.py"))


def run_config(name, dataset, *options):
    out = dataset.parent / "out"
    arguments = [mw.config_path(f"markov_saliency/{name}.py"), "--work-dir", str(out / "logs")]
    arguments += ["--out", str(out), "--cfg-options", f"data_root={dataset}", *options]
    metrics = mmsegmentation.test(parse_arguments("test", arguments))
    return {key.removeprefix("saliency/"): value for key, value in metrics.items()}, out


def build(name):
    config = mmsegmentation.read_config(mw.config_path(f"markov_saliency/{name}.py"))
    init_default_scope("mmseg")
    return config, MODELS.build(config.model)


@pytest.mark.parametrize("name", [path.stem for path in CONFIGS])
def test_each_config_is_what_its_name_says(name):
    config, model = build(name)
    method, _, data = name.replace("_crf", "").partition("_")
    assert model.settings["features"] == ("deep" if method == "deep" else "lab")
    assert config.test_dataloader.dataset.data_root == f"data/{data}"
    assert hasattr(model, "crf") == ("crf" in name)


def test_a_config_runs_with_no_checkpoint_and_agrees_with_the_function(dataset):
    Image.open(dataset / "masks/1.png").save(dataset / "masks/1.bmp")  # as in ASD
    (dataset / "masks/1.png").unlink()
    metrics, out = run_config("lab_ecssd", dataset)
    maps = [mw.saliency(read_photo(path), "lab") for path in sorted(dataset.glob("images/*"))]
    truths = [read_map(path) for path in sorted(dataset.glob("masks/*"))]
    expected = summarise([score_map(*pair) for pair in zip(maps, truths, strict=True)])
    assert {key: metrics[key] for key in expected} == pytest.approx(expected)
    assert np.array_equal(read_map(out / "maps/2.png"), to_levels(maps[2]))
    assert len(json.loads((out / "pr_curve.json").read_text())["recall"]) == 256
    assert Image.open(out / "pr_curve.png").format == "PNG"


def test_the_inherited_crf_refines_the_map_on_the_true_colours(dataset, pasted):
    photo = pasted("gravel", ("chelsea", (30, 50), 20), shape=(60, 90))[0]
    Image.fromarray(photo).save(dataset / "images/0.png")
    _, out = run_config("lab_crf_ecssd", dataset)
    settings = dict(build("lab_crf_ecssd")[0].model.crf)
    del settings["type"]
    plain = mw.saliency(photo, "lab")
    saved = read_map(out / "maps/0.png") / 255
    assert saved == pytest.approx(mw.dense_crf(photo, plain, **settings), abs=0.01)
    assert np.abs(saved - plain).max() > 0.3


def test_a_flipped_and_scaled_input_is_mapped_back(scene):
    photo, mask = scene(centre=(0.5, 0.3))
    image = torch.from_numpy(photo[::2, ::-2].copy()).permute(2, 0, 1)[None].float()
    facts = {"ori_shape": mask.shape, "flip": True, "flip_direction": "horizontal"}
    sample = build("lab_ecssd")[1].predict(image, [SegDataSample(metainfo=facts)])[0]
    assert sample.seg_logits.data.shape == (1, *mask.shape)
    assert (sample.pred_sem_seg.data[0].numpy() == mask).mean() > 0.99


def test_masks_of_other_names_are_refused(dataset):
    for path in list(dataset.glob("masks/*")):
        path.rename(path.with_stem(f"truth{path.stem}"))
    with pytest.raises(mw.InputError, match="no mask is named after a photo"):
        run_config("lab_ecssd", dataset)


def test_namesakes_in_subfolders_keep_their_own_maps(dataset):
    for folder in ("images", "masks"):
        (dataset / folder / "cam").mkdir()
        (dataset / folder / "1.png").rename(dataset / folder / "cam/0.png")
    _, out = run_config("lab_ecssd", dataset)
    assert read_map(out / "maps/0.png").shape == (60, 90)
    assert read_map(out / "maps/cam/0.png").shape == (80, 50)
