import copy
import json
import shutil
from itertools import product

import numpy as np
import pytest
import torch
from maskwright.projects import dense_crf
from mmengine.config import ConfigDict
from mmengine.dataset import Compose, pseudo_collate
from mmengine.registry import init_default_scope
from mmengine.runner import load_state_dict
from mmengine.structures import PixelData
from mmseg.models import CascadeEncoderDecoder
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from PIL import Image

import maskwright as mw

SETTINGS = {"bilateral_sigma": 15, "bilateral_weight": 3, "superpixel_size": 20}
SOLVERS = {"MeanFieldCRF": "mean_field", "QPCRF": "qp", "QPHCRF": "qp_h"}
LOAD, PACK = {"type": "LoadImageFromFile"}, {"type": "PackSegInputs"}
HALVE = {"type": "Resize", "scale_factor": 0.5}
FLIP = {"type": "RandomFlip", "prob": 1.0}


def stock(channels=3, test_cfg=None, padding=None, cascade=False):
    """The config of a stock segmentor. Its random weights give scores that vary over the photo."""
    head = {"type": "FCNHead", "in_channels": 4, "channels": 8, "num_classes": max(2, channels)}
    head |= {"out_channels": channels, "threshold": 0.3}
    second = head | {"type": "OCRHead", "ocr_channels": 4}
    one_stage = {"num_stages": 1, "strides": [1], "dilations": [1], "out_indices": [0]}
    colours = {"mean": [120, 110, 100], "std": [60, 50, 40], "bgr_to_rgb": True}
    return {
        "type": "CascadeEncoderDecoder" if cascade else "EncoderDecoder",
        "data_preprocessor": {"type": "SegDataPreProcessor", "test_cfg": padding, **colours},
        "backbone": {"type": "ResNet", "depth": 18, "base_channels": 4, **one_stage},
        "decode_head": [head, second] if cascade else head,
        "test_cfg": test_cfg or {"mode": "whole"},
        **({"num_stages": 2} if cascade else {}),
    }


def build(settings, crf=None):
    init_default_scope("mmseg")
    torch.manual_seed(1)
    if crf:
        settings = settings | {"type": "WithCRF", "segmentor": settings["type"], "crf": crf}
    return MODELS.build(ConfigDict(settings)).eval()


@torch.no_grad()
def predict(model, pipeline, **source):
    return model.test_step(pseudo_collate([Compose(pipeline)(source)]))[0]


@pytest.fixture
def photo(tmp_path, scene):
    pixels = scene(3, (61, 83), box=True)[0]
    Image.fromarray(pixels).save(tmp_path / "photo.png")
    return pixels, str(tmp_path / "photo.png")


@pytest.mark.parametrize(
    ("crf", "model", "pipeline"),
    [
        *((name, {}, []) for name in SOLVERS),
        ("MeanFieldCRF", {"padding": {"size_divisor": 32}}, [HALVE, FLIP]),
        ("MeanFieldCRF", {"padding": {"size": (96, 96)}}, [FLIP | {"direction": "vertical"}]),
        ("QPCRF", {"test_cfg": {"mode": "slide", "crop_size": (32, 40), "stride": (20, 30)}}, []),
        ("MeanFieldCRF", {"cascade": True}, [HALVE]),
    ],
)
def test_the_plugin_is_the_function_on_the_true_photo(crf, model, pipeline, photo):
    plain, refined = build(stock(**model)), build(stock(**model), {"type": crf, **SETTINGS})
    refined.load_state_dict(plain.state_dict())  # strictly: the checkpoint needs no change
    before, after = (
        predict(m, [LOAD, *pipeline, PACK], img_path=photo[1]) for m in (plain, refined)
    )
    probs = before.seg_logits.data.softmax(0).numpy()
    expected = mw.dense_crf(photo[0], probs, SOLVERS[crf], **SETTINGS)
    assert np.abs(expected - probs).max() > 0.1
    np.testing.assert_allclose(after.seg_logits.data.softmax(0), expected, atol=1e-3)
    assert np.array_equal(after.pred_sem_seg.data, expected.argmax(0)[None])


def test_an_image_given_as_an_array_has_its_colours_restored(photo):
    model = build(stock(padding={"size_divisor": 32}), {"type": "MeanFieldCRF", **SETTINGS})
    from_file = predict(model, [LOAD, FLIP, PACK], img_path=photo[1])
    bgr = photo[0][..., ::-1].copy()
    from_array = predict(model, [{"type": "LoadImageFromNDArray"}, FLIP, PACK], img=bgr)
    assert torch.equal(from_file.seg_logits.data, from_array.seg_logits.data)


@pytest.mark.parametrize("channels", [1, 3])
def test_augmented_views_are_averaged_before_one_crf(channels, photo):
    plain, refined = (
        build(stock(channels), crf) for crf in (None, {"type": "MeanFieldCRF", **SETTINGS})
    )
    sizes, flips = [HALVE, HALVE | {"scale_factor": 1.0}], [FLIP | {"prob": 0.0}, FLIP]
    views = [
        predict(plain, [LOAD, size, flip, PACK], img_path=photo[1]).seg_logits.data
        for size in sizes
        for flip in flips
    ]
    mean = torch.stack([view if channels == 1 else view.softmax(0) for view in views]).mean(0)
    augment = {"type": "TestTimeAug", "transforms": [sizes, flips, [PACK]]}
    result = predict(dense_crf.CRFTTAModel(refined), [LOAD, augment], img_path=photo[1])
    if channels == 1:
        odds = mean / (1 - mean) / (0.3 / 0.7)
        expected = mw.dense_crf(photo[0], odds / (1 + odds), **SETTINGS)
        scores = result.seg_logits.data * 0.7 / (0.3 + 0.4 * result.seg_logits.data)
    else:
        expected, scores = mw.dense_crf(photo[0], mean, **SETTINGS), result.seg_logits.data.exp()
    np.testing.assert_allclose(scores, expected, atol=1e-3)


@pytest.mark.parametrize("crf", ["MeanFieldCRF", "QPCRF"])
def test_one_channel_keeps_the_heads_threshold(crf, photo):
    off = {"type": crf, "bilateral_weight": 0, "gaussian_weight": 0}
    plain, refined = build(stock(1)), build(stock(1), off)
    scores = predict(plain, [LOAD, PACK], img_path=photo[1]).seg_logits.data
    plain.decode_head.threshold = refined.decode_head.threshold = float(scores.mean())
    before, after = (predict(m, [LOAD, PACK], img_path=photo[1]) for m in (plain, refined))
    assert 0.1 < before.pred_sem_seg.data.mean() < 0.9
    assert (before.pred_sem_seg.data == after.pred_sem_seg.data).float().mean() > 0.999


@pytest.mark.parametrize("probs", [[0.3], [0.7, 0.3]])
def test_a_weaker_background_wins_less(probs, photo):
    sample, scores = SegDataSample(), torch.tensor(probs)[:, None, None].expand(-1, 61, 83)
    for background, label in ((0.5, 0), (0.4, 1)):  # the odds are even at 3/7
        dense_crf.MeanFieldCRF(background=background)(sample, photo[0], scores, 0.5)
        assert (sample.pred_sem_seg.data == label).all()


def test_with_crf_is_a_class_that_keeps_the_segmentors_kind_and_can_be_copied():
    model = copy.deepcopy(build(stock(cascade=True), {"type": "QPCRF"}))
    assert MODELS.get("WithCRF") is dense_crf.WithCRF
    assert isinstance(model, dense_crf.WithCRF) and isinstance(model, CascadeEncoderDecoder)
    with pytest.raises(mw.InputError, match=r"model\.segmentor"):
        build(stock() | {"type": "Misspelt"}, {"type": "QPCRF"})


@pytest.mark.parametrize("channels", [1, 3])
def test_an_untrained_learned_crf_is_mean_field(channels, photo):
    kinds = {"type": "MeanFieldCRF"}, {"type": "LearnedCRF", "num_classes": channels}
    fixed, learned = (
        predict(build(stock(channels), kind | SETTINGS), [LOAD, PACK], img_path=photo[1])
        for kind in kinds
    )
    expected, result = map(dense_crf.segmentor.probabilities, (fixed, learned))
    np.testing.assert_allclose(result, expected, atol=1e-3)


@pytest.mark.parametrize("end_to_end", [False, True])
def test_the_loss_after_the_crf_trains_it_and_the_segmentor_only_if_asked(end_to_end, scene):
    settings = stock()
    settings["data_preprocessor"]["size"] = (64, 96)
    model = build(settings, {"type": "LearnedCRF", "num_classes": 3, "end_to_end": end_to_end})
    before = copy.deepcopy(model.state_dict())
    pixels, truth = scene(3, (61, 83), box=True)
    sample = SegDataSample(gt_sem_seg=PixelData(data=torch.tensor(truth).long()[None]))
    batch = {"inputs": [torch.tensor(pixels).permute(2, 0, 1).flip(0)], "data_samples": [sample]}
    seen, optimiser = [], torch.optim.Adam(model.parameters(), 0.01)
    model.crf.layer.register_forward_pre_hook(lambda _, given: seen.append(given[0]))
    sum(model.train()(**model.data_preprocessor(batch, True), mode="loss").values()).backward()
    optimiser.step()
    assert np.array_equal(seen[0], pixels)  # unpadded, and in its own colours
    changed = {name for name, value in model.state_dict().items() if not value.equal(before[name])}
    assert changed >= {"crf.layer.weights", "crf.layer.compatibility"}
    assert any(name.startswith("backbone") for name in changed) == end_to_end


@pytest.mark.parametrize("channels", [1, 2])
def test_the_learned_crfs_losses_by_hand(channels):
    crf = dense_crf.LearnedCRF(2, iterations=0)
    probs, photos = torch.tensor([[[0.2, 0.5, 0.9]]]), [np.zeros((1, 3, 3), np.uint8)]
    logits = [probs.logit() if channels == 1 else torch.cat([1 - probs, probs]).log()]
    losses = crf.loss(photos, logits, [torch.tensor([[[0, 1, 255]]])])
    assert losses["loss_ce"] == pytest.approx(-np.log(0.8 * 0.5) / 2, abs=1e-6)
    assert losses["loss_iou"] == pytest.approx(1 - (0.8 / 1.5 + 0.5 / 1.2) / 2, abs=1e-6)
    assert sum(crf.loss(photos, logits, [torch.full((1, 1, 3), 255)]).values()) == 0


def test_augmented_testing_loads_the_learned_weights():
    trained, fresh = (build(stock(), {"type": "LearnedCRF", "num_classes": 3}) for _ in range(2))
    trained.crf.layer.weights.data += 1
    load_state_dict(dense_crf.CRFTTAModel(fresh), trained.state_dict(), strict=True)
    assert fresh.crf.layer.weights.equal(trained.crf.layer.weights)


def test_a_tuned_file_is_read_and_keys_override_it(tmp_path):
    content = {"solver": "qp", "parameters": {"colour_sigma": 11, "bilateral_weight": 7}}
    (tmp_path / "crf.json").write_text(json.dumps(content))
    parameters = dense_crf.QPHCRF(file=tmp_path / "crf.json", bilateral_weight=2).settings
    assert (parameters.colour_sigma, parameters.bilateral_weight) == (11, 2)


def test_a_test_run_saves_scores_for_tuning(tmp_path, user_config, trained, launch, scene):
    hook = ["default_hooks.scores.type=SaveScoresHook", f"default_hooks.scores.folder={tmp_path}"]
    launch("test", user_config, tmp_path, trained, options=hook)
    truth = np.array(Image.open(tmp_path / "truth" / "1.png"))
    assert np.array_equal(truth, scene(1)[1])
    assert (np.load(tmp_path / "scores" / "1.npy").argmax(0) == truth).mean() > 0.99


def test_saved_scores_keep_subfolders(tmp_path, user_config, trained, launch, photo_set):
    for folder, (camera, index) in product(("images", "masks"), {"left": 0, "right": 1}.items()):
        (tmp_path / folder / camera).mkdir(parents=True)
        shutil.copy(photo_set / folder / f"{index}.png", tmp_path / folder / camera / "a.png")
    hook = ["default_hooks.scores.type=SaveScoresHook", f"default_hooks.scores.folder={tmp_path}"]
    launch("test", user_config, tmp_path, trained, options=[*hook, f"data_root={tmp_path}"])
    assert np.load(tmp_path / "scores/left/a.npy").shape == (2, 72, 56)
    assert np.load(tmp_path / "scores/right/a.npy").shape == (2, 60, 84)


def test_the_frozen_backbone_gives_the_cores_features(monkeypatch, scene):
    class Colours:
        def encode(self, photo, patches, blocks):
            assert (patches, blocks) == (24, (5,))
            return photo[::14, ::14].astype(np.float32)

    monkeypatch.setattr(dense_crf.backbone, "load_backbone", lambda *_: Colours())
    images = torch.from_numpy(scene(0, (56, 84))[0]).permute(2, 0, 1)[None].float()
    (grid,) = dense_crf.FrozenDINOv2(blocks=[5])(images)
    torch.testing.assert_close(grid, images[..., ::14, ::14] * 3**0.5)
