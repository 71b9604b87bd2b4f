import sys

import numpy as np
import pytest
from PIL import Image

import maskwright as mw
import maskwright.pydensecrf
from maskwright.pydensecrf import densecrf as dcrf
from maskwright.pydensecrf import utils


@pytest.fixture
def peer():
    return pytest.importorskip("pydensecrf.densecrf")


def build(module, photo, unary, compat=6, normalization="NORMALIZE_SYMMETRIC"):
    crf = module.DenseCRF2D(photo.shape[1], photo.shape[0], len(unary))
    crf.setUnaryEnergy(unary)
    crf.addPairwiseGaussian(sxy=(3, 2), compat=3)
    crf.addPairwiseBilateral(
        sxy=20,
        srgb=(13, 9, 11),
        rgbim=photo,
        compat=compat,
        kernel=module.FULL_KERNEL,
        normalization=getattr(module, normalization),
    )
    return crf


def compat_of(form, labels):
    random = np.random.default_rng(0)
    if form == "vector":
        return -3 * random.random(labels, np.float32)
    return 2 if form == "number" else 3 * random.random((labels, labels), np.float32)


@pytest.mark.parametrize("labels", [1, 2, 21])
@pytest.mark.parametrize("form", ["number", "vector", "matrix"])
@pytest.mark.parametrize("normalization", [kind.name for kind in dcrf.NormalizationType])
def test_every_compatibility_and_normalisation_matches(peer, scene, labels, form, normalization):
    photo, probs, _ = scene(labels, width=52)
    compat = compat_of(form, labels) / (100 if normalization == "NO_NORMALIZATION" else 1)
    arguments = photo, utils.unary_from_softmax(probs), compat, normalization
    ours, theirs = build(dcrf, *arguments), build(peer, *arguments)
    q, expected = ours.inference(3), theirs.inference(3)
    np.testing.assert_allclose(q, np.array(expected), atol=1e-3)
    assert ours.klDivergence(q) == pytest.approx(theirs.klDivergence(expected), rel=1e-4)


@pytest.mark.parametrize(("shape", "channels"), [((24, 30), 1), ((6, 10, 12), 1), ((20, 18), 12)])
def test_grey_volumes_and_many_channels_match(peer, shape, channels):
    random = np.random.default_rng(1)
    image = random.random((*shape, channels)) + (np.indices(shape)[0] > 3)[..., None]
    features = utils.create_pairwise_bilateral([5.3] * len(shape), 1.1, image, len(shape))
    weights, scores = random.random((3, 4), np.float32), random.random((4, features.shape[1]), "f4")
    results = []
    for module in (dcrf, peer):
        crf = module.DenseCRF(features.shape[1], 3)
        crf.setUnary(module.LogisticUnary(weights, scores))
        crf.addPairwiseEnergy(features, compat=2)
        results.append(np.array(crf.inference(4)))
    np.testing.assert_allclose(*results, atol=1e-3)


def test_real_photos_get_the_same_labels(peer, data):
    for folder in sorted((data / "davis").iterdir())[:2]:
        photo = np.array(Image.open(min((folder / "images").iterdir())))
        mask = Image.open(min((folder / "masks").iterdir())).convert("L")
        coarse = np.array(mask.reduce(24).resize(mask.size)) > 0
        unary = utils.unary_from_labels(coarse, 2, 0.7, zero_unsure=False)
        ours, theirs = (np.argmax(build(m, photo, unary).inference(5), 0) for m in (dcrf, peer))
        assert np.mean(ours == theirs) > 0.9995
        assert np.mean(ours == coarse.ravel()) < 0.998


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_helpers_match(peer, scene):
    from pydensecrf import utils as their_utils

    photo, probs, truth = scene()
    for name, *arguments in [
        ("unary_from_labels", truth, 2, 0.7),
        ("unary_from_labels", truth, 3, 0.6, False),
        ("compute_unary", truth, 4),
        ("unary_from_softmax", probs.round(1)),
        ("unary_from_softmax", probs * 1.2 - 0.1),
        ("unary_from_softmax", probs, 0.8, None),
        ("softmax_to_unary", probs, 0.9),
        ("create_pairwise_gaussian", (2, 3, 4), (3, 5, 4)),
        ("create_pairwise_bilateral", (2, 3), (4, 5, 6), photo, 2),
        ("create_pairwise_bilateral", (2, 3), (4,), photo, 2),
        ("create_pairwise_bilateral", (2, 3), 0.1, probs, 0),
        ("create_pairwise_bilateral", (2, 3), 7, truth),
    ]:
        ours, theirs = getattr(utils, name)(*arguments), getattr(their_utils, name)(*arguments)
        assert ours.dtype == np.float32 and ours.flags.c_contiguous
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-6)


def test_a_large_softmax_is_converted_and_checked_to_its_end(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    probs = np.random.default_rng(0).random((301, 400, 3)).transpose(2, 0, 1)
    expected = -np.log(probs.clip(1e-5)).reshape(3, -1)
    np.testing.assert_allclose(utils.unary_from_softmax(probs), expected, rtol=1e-6)
    probs[-1, -1, -1] = np.nan
    with pytest.raises(mw.InputError, match="NaN"):
        utils.unary_from_softmax(probs)


def test_it_equals_dense_crf_and_its_own_steps(scene):
    photo, probs, _ = scene()
    crf = dcrf.DenseCRF2D(50, 37, 3)
    crf.setUnary(dcrf.ConstUnary(utils.unary_from_softmax(probs)))
    np.testing.assert_allclose(crf.inference(2), probs.reshape(3, -1), atol=1e-6)
    crf.addPairwiseGaussian(3, 3)
    crf.addPairwiseBilateral(80, 13, photo, 10)
    q, *scratch = crf.startInference()
    for _ in range(5):
        crf.stepInference(q, *scratch)
    np.testing.assert_allclose(q, crf.inference(5), atol=1e-4)
    settings = {"gaussian_sigma": 3, "bilateral_sigma": 80, "colour_sigma": 13}
    expected = mw.dense_crf(photo, probs, gaussian_weight=3, bilateral_weight=10, **settings)
    np.testing.assert_allclose(q.reshape(probs.shape), expected, atol=1e-4)


def test_it_takes_what_pydensecrf_rejects_and_copies_it(scene):
    photo, probs, _ = scene()
    unary = utils.unary_from_softmax(probs)
    expected = build(dcrf, photo, unary).inference(2)
    for given in [
        (np.asfortranarray(photo), np.asfortranarray(unary, np.float64)),
        (photo.astype(np.float64), unary.reshape(probs.shape).copy()),
        (photo.astype(np.int64), np.repeat(unary, 2, axis=1)[:, ::2]),
        (photo.copy(), unary.copy()),
    ]:
        crf = build(dcrf, *given)
        given[0][:], given[1][:] = 0, 0
        assert np.array_equal(crf.inference(2), expected)


@pytest.mark.parametrize("labels", [2, 3])
def test_an_infinite_energy_forbids_a_label(scene, labels):
    photo, probs, _ = scene(labels)
    unary = utils.unary_from_softmax(probs)
    unary[0, :100] = unary[:, 200] = np.inf
    q = build(dcrf, photo, unary).inference(3)
    assert not q[0, :100].any()
    np.testing.assert_allclose(q.sum(0), 1, atol=1e-5)


def test_bad_input_is_named(scene):
    photo, probs, truth = scene()
    crf, unary = dcrf.DenseCRF2D(50, 37, 3), utils.unary_from_softmax(probs)
    for call, message in [
        (lambda: crf.addPairwiseBilateral(9, 9, photo / 255, 1), "0 to 255"),
        (lambda: crf.addPairwiseBilateral(9, 9, photo.swapaxes(0, 1), 1), r"Need \(37, 50, 3\)"),
        (lambda: crf.addPairwiseGaussian(0, 1), "positive width"),
        (lambda: crf.addPairwiseGaussian(3, np.ones(2)), "3×3 matrix"),
        (lambda: crf.addPairwiseEnergy(unary.T, 1), r"Need \(\?, 1850\)"),
        (lambda: crf.addPairwiseEnergy(unary * np.nan, 1), "finite features"),
        (lambda: crf.setUnaryEnergy(unary.T), r"Need \(3, 1850\)"),
        (lambda: crf.setUnaryEnergy(unary * np.nan), "NaN"),
        (lambda: utils.unary_from_softmax(np.log(probs)), "from 0 to 1"),
        (lambda: utils.unary_from_labels(truth, 2, 0.7, zero_unsure=False), "from 0 to 1"),
        (lambda: dcrf.DenseCRF2D(0, 37, 3), "at least 1"),
    ]:
        with pytest.raises(mw.InputError, match=message):
            call()
    np.testing.assert_allclose(crf.inference(1), 1 / 3, rtol=1e-6)  # the refusals left no trace


def test_install_answers_to_the_old_name(monkeypatch):
    for name in ("", ".densecrf", ".eigen", ".utils"):
        monkeypatch.setitem(sys.modules, f"pydensecrf{name}", None)
    maskwright.pydensecrf.install()
    import pydensecrf.densecrf as imported
    from pydensecrf.eigen import matrixXf
    from pydensecrf.utils import unary_from_softmax

    assert imported is dcrf and unary_from_softmax is utils.unary_from_softmax
    assert matrixXf([[1, 2]]).dtype == np.float32


def test_a_normalised_photo_is_refused_and_one_less_its_mean_is_not(scene):
    photo = scene()[0].astype(np.float32)
    crf = dcrf.DenseCRF2D(photo.shape[1], photo.shape[0], 2)
    crf.addPairwiseBilateral(80, 13, photo - 115, 10)
    with pytest.raises(mw.InputError, match="0 to 255"):
        crf.addPairwiseBilateral(80, 13, (photo - 115) / 58, 10)
