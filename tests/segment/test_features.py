import huggingface_hub
import numpy as np
import pytest
import torch
from skimage import data as samples

from maskwright.edges.guided import follow_edges
from maskwright.errors import InputError
from maskwright.fusion.head import FusionHead
from maskwright.matching import regression as matching
from maskwright.matching.views import box_around
from maskwright.models.dino import SMALL, load_backbone
from maskwright.models.weights import find_weights
from maskwright.objects import Box

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.mark.parametrize("device", ["cpu:0", pytest.param("cuda", marks=NO_GPU)])
def test_the_int8_graph_agrees_with_timm(device):
    photos = [samples.chelsea(), samples.coffee()[:, :200], samples.chelsea()[::-1]]
    ours = [load_backbone("cpu").encode(photo, 200, (2, 11)) for photo in photos]
    theirs = load_backbone(device).encode_batch(photos, 200, (2, 11))
    assert [grid.shape for grid in theirs] == [(12, 17, 768), (20, 10, 768), (12, 17, 768)]
    assert all((a * b).sum(axis=2).mean() > 0.985 for a, b in zip(ours, theirs, strict=True))


def test_a_failed_download_is_one_line(monkeypatch):
    def offline(*_):
        raise ConnectionError("no\nnetwork")

    monkeypatch.delenv("MASKWRIGHT_WEIGHTS", raising=False)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(InputError, match=r"^[^\n]*cannot download[^\n]*--weights[^\n]*$"):
        find_weights(SMALL)


def test_damaged_weights_are_named(tmp_path):
    (tmp_path / f"{SMALL}.safetensors").write_bytes(b"half a file")
    with pytest.raises(InputError, match="damaged"):
        load_backbone("cpu", tmp_path).encode(samples.chelsea())


def test_the_regression_equals_weighted_least_squares_on_the_rows_that_know_each_object():
    random = np.random.default_rng(0)
    a, b = random.standard_normal((2, 40, 6), np.float32)
    in_a, in_b = (random.random((2, 2, 40)) > 0.6).astype(np.float32)
    in_b[1] = 0
    regression = matching.Regression()
    regression.learn(a, dict(enumerate(in_a)), 1.0)
    regression.learn(b, {0: in_b[0]}, 0.25, is_partial=True)
    for position, rows in enumerate([slice(None), in_b[0] > 0]):
        inputs = np.vstack([a, b[rows] / 2, matching.RIDGE**0.5 * np.eye(6)])
        targets = np.concatenate([in_a[position], in_b[position, rows] / 2, np.zeros(6)])
        expected = a @ np.linalg.lstsq(inputs, targets, rcond=None)[0]
        np.testing.assert_allclose(regression.scores(a)[position], expected, atol=1e-5)


def test_calibration_stretches_two_levels_to_0_and_1_but_not_a_faint_one():
    scores = np.float32([0.1] * 20 + [0.6] * 5)
    cover, level = matching.calibrate(scores)
    np.testing.assert_allclose(cover, scores > 0.3, atol=1e-6)
    assert level == pytest.approx(0.6)
    assert matching.calibrate(scores / 3, least=0.7)[0].max() < 0.3


@pytest.mark.parametrize("seed", range(20))
def test_a_box_holds_its_cells(seed):
    random = np.random.default_rng(seed)
    cells = np.zeros(random.integers(1, 40, 2), bool)
    cells.flat[random.integers(cells.size, size=random.integers(1, 4))] = True
    assert box_around(cells, 0.15, cells.shape).of(cells).sum() == cells.sum()
    assert box_around(cells & False, 0.15, (50, 70)) == Box(0, 0, 70, 50)


def test_the_guided_filter_equals_a_fit_in_every_window():
    random = np.random.default_rng(0)
    photo = random.integers(256, size=(13, 22, 3), dtype=np.uint8)
    cover = random.uniform(0.2, 0.8, (13, 22)).astype(np.float32)
    window = np.sin(np.pi * (np.arange(8) + 0.5) / 8) ** 2 / 2
    expected = np.zeros(cover.shape)
    for top in range(-6, 13, 2):
        for left in range(-6, 22, 2):
            weights = np.zeros((13 + 16, 22 + 16))
            weights[top + 8 : top + 16, left + 8 : left + 16] = np.outer(window, window)
            weights = weights[8:-8, 8:-8].ravel()
            x = np.c_[photo.reshape(-1, 3), np.ones(weights.size)]
            gram = x.T * weights @ x + np.diag([25, 25, 25, 0]) * weights.sum()
            fit = x @ np.linalg.solve(gram, x.T * weights @ cover.ravel())
            expected += (weights * fit).reshape(cover.shape)
    np.testing.assert_allclose(follow_edges(cover, photo, 2, 5), expected, atol=1e-4)


def test_the_papers_head_has_its_three_layers():
    shapes = [tuple(p.shape) for p in FusionHead(128, 512, 256, 2).parameters() if p.ndim == 4]
    assert shapes == [(256, 640, 3, 3), (256, 256, 3, 3), (2, 256, 1, 1)]
