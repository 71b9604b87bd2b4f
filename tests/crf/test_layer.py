import numpy as np
import pytest
import torch
from torch.func import functional_call
from torch.nn.functional import cross_entropy

import maskwright as mw
from maskwright.crf.layer import DenseCRF
from maskwright.pydensecrf import densecrf

WIDTHS = {"bilateral_sigma": 9, "colour_sigma": 20, "gaussian_sigma": 1.5}


def random_layer(labels, dtype):
    torch.manual_seed(0)
    layer = DenseCRF(labels, iterations=3, bilateral_weight=1, gaussian_weight=0.5, **WIDTHS)
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter += 0.3 * torch.randn_like(parameter)
    return layer.to(dtype)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("labels", [2, 11])
def test_untrained_it_is_the_fixed_crf(scene, labels, dtype):
    photo, probs, _ = scene(labels)
    refined = DenseCRF(labels, **WIDTHS)(photo, torch.tensor(probs, dtype=dtype).log())
    assert refined.dtype == dtype
    expected = mw.dense_crf(photo, probs, **WIDTHS)
    np.testing.assert_allclose(refined.softmax(0).detach(), expected, atol=2e-3)


def test_its_compatibility_is_that_of_the_drop_in(scene):
    photo, probs, _ = scene()
    costs = np.float32([[-1, 0.5, 2], [0.5, -2, 0], [2, 0, 0.3]])
    layer = DenseCRF(3, bilateral_weight=1, gaussian_weight=0, **WIDTHS)
    layer.compatibility.data = torch.tensor(costs)
    crf = densecrf.DenseCRF2D(50, 37, 3)
    crf.setUnaryEnergy(-np.log(probs))
    crf.addPairwiseBilateral(9, 20, photo, costs)
    refined = layer(photo, torch.tensor(probs).log()).softmax(0).flatten(1).detach()
    np.testing.assert_allclose(refined, crf.inference(5), atol=1e-4)


def test_gradcheck_on_the_logits_the_weights_and_the_compatibility(scene):
    photo, probs, _ = scene(3, 3, 4)
    layer = random_layer(3, torch.float64)

    def refine(logits, weights, compatibility):
        state = {"weights": weights, "compatibility": compatibility}
        return functional_call(layer, state, (photo, logits))

    logits = torch.tensor(probs).double().log().requires_grad_()
    assert torch.autograd.gradcheck(refine, (logits, *layer.parameters()), atol=1e-7, rtol=1e-5)


@pytest.mark.parametrize("labels", [8, 11])
def test_numbas_gradients_are_those_that_gradcheck_checks(scene, labels):
    photo, probs, truth = scene(labels, 17, 23)
    results = []
    for dtype in (torch.float32, torch.float64):
        layer = random_layer(labels, dtype)
        logits = torch.tensor(probs, dtype=dtype).log().requires_grad_()
        loss = cross_entropy(layer(photo, logits[None]), torch.tensor(truth)[None])
        results.append(torch.autograd.grad(loss, (logits, *layer.parameters())))
    for single, double in zip(*results, strict=True):
        np.testing.assert_allclose(single, double, atol=1e-4 * double.abs().max().item())


def test_it_learns_to_undo_a_confusion_that_the_potts_model_cannot(scene):
    def example(seed):
        photo, probs, truth = scene(3, 16, 24, seed)
        return photo, torch.tensor(probs[[1, 0, 2]]).log()[None], torch.tensor(truth)[None]

    def accuracy():
        photo, logits, truth = example(100)
        return (layer(photo, logits).argmax(1) == truth).float().mean()

    layer = DenseCRF(3, iterations=1, **WIDTHS)
    assert accuracy() < 0.5
    optimiser = torch.optim.Adam(layer.parameters(), 0.1)
    for seed in range(40):
        photo, logits, truth = example(seed)
        optimiser.zero_grad()
        cross_entropy(layer(photo, logits), truth).backward()
        optimiser.step()
    assert accuracy() > 0.85


def test_a_batch_of_sigmoid_channels_under_autocast(scene):
    photos, probs, _ = map(np.stack, zip(*(scene(2, seed=seed) for seed in (0, 1)), strict=True))
    logits = torch.tensor(probs[:, 1:]).logit().bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        refined = DenseCRF(2)(torch.tensor(photos).permute(0, 3, 1, 2), logits)
    expected = mw.dense_crf(photos, logits.float().sigmoid())
    torch.testing.assert_close(refined.sigmoid(), expected, atol=1e-3, rtol=0)


def test_bad_input_is_named(scene):
    photo, probs, _ = scene()
    logits = torch.tensor(probs).log()
    for call, message in [
        (lambda: DenseCRF(4)(photo, logits), "the layer's 4"),
        (lambda: DenseCRF(3)(photo, logits.permute(1, 2, 0)), "labels first"),
        (lambda: DenseCRF(3)((photo - 115.0) / 58, logits), "photo"),
        (lambda: DenseCRF(1), "2 or more"),
    ]:
        with pytest.raises(mw.InputError, match=message):
            call()
