import doctest
from dataclasses import replace

import numpy as np
import pytest
import torch

import maskwright as mw
from maskwright.crf import SOLVERS, CrfParameters, PhotoCrf, model


def test_the_docstring_example_runs():
    assert doctest.testmod(model) == (0, 4)


@pytest.mark.parametrize(
    ("convert", "tolerance"),
    [
        (lambda p: p.astype(np.float64), 0),
        (lambda p: p.astype(np.float16), 5e-3),
        (lambda p: p.astype(">f4"), 0),
        (lambda p: np.moveaxis(np.moveaxis(p, 0, 2).copy(), 2, 0), 0),
        (lambda p: np.broadcast_to(p, p.shape), 0),
        (lambda p: p.tolist(), 0),
        (lambda p: torch.tensor(p, requires_grad=True), 0),
        (lambda p: torch.tensor(p).bfloat16(), 5e-2),
    ],
)
def test_scores_of_any_form_give_the_same_result(scene, convert, tolerance):
    photo, probs, _ = scene()
    given = convert(probs)
    result = mw.dense_crf(photo, given)
    assert torch.is_tensor(result) == torch.is_tensor(given)
    assert np.asarray(result).dtype == np.float32
    np.testing.assert_allclose(result, mw.dense_crf(photo, probs), atol=tolerance, rtol=0)


@pytest.mark.parametrize("solver", SOLVERS)
def test_exact_zeros_are_accepted_and_nothing_given_is_changed(scene, solver):
    photo, _, truth = scene()
    probs = (truth == np.arange(3)[:, None, None]).astype(np.float32)
    kept = photo.copy(), probs.copy()
    np.testing.assert_allclose(mw.dense_crf(photo, probs, solver), probs, atol=1e-2)
    assert np.array_equal(photo, kept[0]) and np.array_equal(probs, kept[1])


@pytest.mark.parametrize("solver", SOLVERS)
def test_one_sigmoid_channel_stands_for_two_labels(scene, solver):
    photo, probs, _ = scene(labels=2)
    expected = mw.dense_crf(photo, np.stack([1 - probs[1], probs[1]]), solver)
    assert np.array_equal(mw.dense_crf(photo, probs[1], solver), expected[1])
    assert np.array_equal(mw.dense_crf(photo, probs[1:], solver), expected[1:])


def test_a_batch_equals_its_items(scene):
    photos, probs, maps = map(np.stack, zip(scene(seed=1), scene(seed=2), strict=True))
    expected = [mw.dense_crf(photos[i], probs[i], "qp_h", cliques=maps[i]) for i in range(2)]
    assert np.array_equal(mw.dense_crf(photos, probs, "qp_h", cliques=maps), expected)
    tensors = torch.tensor(photos).permute(0, 3, 1, 2) / 255, torch.tensor(probs)
    result = mw.dense_crf(*tensors, "qp_h", cliques=torch.tensor(maps))
    assert torch.equal(result, torch.tensor(np.stack(expected)))
    assert np.array_equal(tensors[1], probs)
    with pytest.raises(mw.InputError, match="give 2 photos"):
        mw.dense_crf(photos[0], probs)
    for photo in (photos[0], tensors[0][0], photos[:1]):
        assert np.array_equal(mw.dense_crf(photo, probs[:1], "qp_h", cliques=maps[0]), expected[:1])


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("shape", [(1, 1), (8, 8), (1, 33), (33, 1)])
def test_tiny_flat_photos_give_valid_results(solver, shape):
    probs = np.broadcast_to(np.array([0.2, 0.5, 0.3])[:, None, None], (3, *shape))
    result = mw.dense_crf(np.full((*shape, 3), 90, np.uint8), probs, solver)
    assert (result[1] > 0.9).all()
    np.testing.assert_allclose(result.sum(0), 1, atol=1e-5)


def with_nan(probs):
    probs[-1, -1, -1] = np.nan
    return probs


@pytest.mark.parametrize("on_device", [False, True])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (with_nan, "NaN"),
        (np.log, "from 0 to 1 .apply softmax"),
        (lambda p: p * 255, "from 0 to 1"),
        (lambda p: np.moveaxis(p, 0, 2), r"\(labels, 37, 50\), with the labels first"),
        (lambda p: p[:, :20], r"\(3, 20, 50\); give \(labels, 37, 50\)"),
        (lambda p: p.reshape(3, -1), r"give \(labels, 37, 50\)"),
    ],
)
def test_bad_scores_are_named(scene, torch_filter, on_device, spoil, message):
    photo, probs, _ = scene()
    with pytest.raises(mw.InputError, match=message):
        mw.dense_crf(photo, torch.tensor(spoil(probs)) if on_device else spoil(probs))


@pytest.mark.parametrize(
    "bad",
    [
        {"solver": "lp"},
        {"start": "zero"},
        {"colour_sigma": 0},
        {"gaussian_weight": -1},
        {"bilateral_sigma": float("nan")},
        {"iterations": 2.5},
        {"clique_share": 0.6},
        {"cliques": np.zeros((50, 37), int)},
        {"cliques": np.zeros((37, 50))},
    ],
)
def test_bad_settings_are_named(scene, bad):
    with pytest.raises(mw.InputError, match=next(iter(bad))):
        mw.dense_crf(*scene()[:2], **bad)


def test_a_width_too_small_for_float32_is_refused(scene):
    with pytest.raises(mw.InputError, match="width of 1e-09"):
        mw.dense_crf(*scene()[:2], colour_sigma=1e-9)


def test_default_widths_scale_with_the_photo():
    small, large = CrfParameters().sigmas(600, 800), CrfParameters().sigmas(1800, 2400)
    assert large == pytest.approx((3 * small[0], 3 * small[1]))
    assert CrfParameters(bilateral_sigma=80, gaussian_sigma=3).sigmas(1800, 2400) == (80, 3)


def test_a_reused_crf_equals_fresh_ones(scene):
    photo, probs, _ = scene()
    crf, parameters = PhotoCrf(photo), CrfParameters()
    for change in [
        {},
        {"bilateral_weight": 9},
        {"colour_sigma": 30},
        {"gaussian_weight": 0},
        {"clique_cost": 1},
        {"superpixel_size": 5, "superpixel_range": 1},
    ]:
        parameters = replace(parameters, **change)
        for solver in ("mean_field", "qp_h"):
            fresh = mw.dense_crf(photo, probs, solver, parameters)
            assert np.array_equal(crf.solve(probs, solver, parameters), fresh)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("labels", [2, 19])
def test_the_torch_filter_equals_the_numba_one(scene, torch_filter, device, solver, labels):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    photo, probs, truth = scene(labels)
    crf = PhotoCrf(photo, truth)
    parameters = CrfParameters(bilateral_sigma=10.3, gaussian_sigma=1.7, start="unary")
    expected = crf.trace(probs, solver, parameters)
    tensor = torch.tensor(probs, device=device)
    trace = crf.trace(tensor, solver, parameters)
    assert type(crf._kept["lattice"][1]).__name__ == "TorchLattice"
    assert trace.probs.device == tensor.device
    assert np.abs(trace.probs.cpu().numpy() - expected.probs).mean() < 1e-4
    for ours, theirs in zip(trace.energies, expected.energies, strict=True):
        assert vars(ours) == pytest.approx(vars(theirs), rel=1e-3)
    assert crf.energy(tensor, trace.probs, parameters).f == pytest.approx(trace.energies[-1].f)
