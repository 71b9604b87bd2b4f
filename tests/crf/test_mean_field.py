import numpy as np
import pytest

from maskwright.crf import field, lattice, mean_field, solvers
from maskwright.crf.terms import Term


def make_field(photo, probs, pulls):
    colours, width = photo.reshape(-1, 3), photo.shape[1]
    terms = [Term(colours, (20, 20, 9, 9, 9), width), Term(colours[:, :0], (2, 2), width)]
    unary = field.blocks_of(probs.reshape(len(probs), -1), 1e-30)[0]
    return mean_field.field_of(lattice.Lattice(len(colours), terms), unary, pulls)


def slow_mean_field(crf, probs, iterations):
    """Filter every label at every point."""
    y = first = probs.reshape(crf.shape)
    for _ in range(iterations):
        y = first * np.exp(crf.slice(crf.blur(crf.splat(y))).astype(float))
        y /= y.sum(axis=0)
    return y


def confident(truth, labels):
    probs = np.exp(9.0 * (truth == np.arange(labels)[:, None, None]))
    return (probs / probs.sum(axis=0)).astype(np.float32)


@pytest.mark.parametrize("pulls", [(10, 3), (0.5, 0.1), (-2, 3)])
def test_skipping_absent_labels_changes_no_result(scene, pulls):
    photo, _, truth = scene(40, 41, 75)
    probs = confident(truth, 40)
    crf = make_field(photo, probs, pulls)
    messages = solvers.last(solvers.mean_field(crf, 4))
    assert len(crf._messages.labels) == (4 if min(pulls) > 0 else 40)
    np.testing.assert_allclose(crf.marginals(messages), slow_mean_field(crf, probs, 4), atol=1e-4)


def test_twenty_objects_of_four_pixels_each_are_all_filtered(scene):
    photo, _, truth = scene(40, 41, 75)
    for label in range(11, 31):
        spot = slice(label, label + 2), slice(3 * label - 30, 3 * label - 28)
        truth[spot], photo[spot] = label, (255, 8 * label, 0)
    probs = confident(truth, 40)
    crf = make_field(photo, probs, (10, 3))
    y = crf.marginals(solvers.last(solvers.mean_field(crf, 4)))
    np.testing.assert_allclose(y, slow_mean_field(crf, probs, 4), atol=1e-4)
    assert set(y.argmax(0)) >= set(range(11, 31))


@pytest.mark.parametrize("iterations", [1, 2, 5])
def test_labels_that_the_guess_missed_are_caught(scene, monkeypatch, iterations):
    monkeypatch.setattr(mean_field, "_LEAD", 30.0)  # guesses that every label vanishes
    monkeypatch.setattr(mean_field, "_CONTENDER", 1.0)
    photo, probs, _ = scene(11, 41, 75)
    crf = make_field(photo, probs, (10, 3))
    y = crf.marginals(solvers.last(solvers.mean_field(crf, iterations)))
    np.testing.assert_allclose(y, slow_mean_field(crf, probs, iterations), atol=2e-3)


def test_a_label_that_is_second_everywhere_is_filtered_once(scene):
    photo, _, truth = scene(12, 141, 175)
    probs = 0.8 * confident(truth, 12)
    probs[1] += 0.2
    crf = make_field(photo, probs, (10, 3))
    y = crf.marginals(solvers.last(solvers.mean_field(crf, 3)))
    assert list(crf._needs[:3]) == [2, 1, 0]
    np.testing.assert_allclose(y, slow_mean_field(crf, probs, 3), atol=2e-3)


def test_reading_every_iteration_changes_nothing(scene):
    photo, probs, _ = scene(11, 41, 75)
    crf = make_field(photo, probs, (10, 3))
    ys = [crf.marginals(messages) for messages in solvers.mean_field(crf, 3)]
    assert np.array_equal(ys[-1], crf.marginals(solvers.last(solvers.mean_field(crf, 3))))


@pytest.mark.parametrize("seed", range(12))
def test_random_smooth_scores_equal_the_slow_way(scene, seed):
    random = np.random.default_rng(seed)
    labels, pulls = int(random.integers(3, 40)), random.uniform(0, (10, 3))
    photo, _, truth = scene(labels, 41, 75, seed)
    noise = random.normal(size=(labels, 6, 11)).repeat(7, 1).repeat(7, 2)[:, :41, :75]
    probs = np.exp(random.uniform(2, 10) * (truth == np.arange(labels)[:, None, None]) + noise)
    probs = (probs / probs.sum(0)).astype(np.float32)
    crf = make_field(photo, probs, tuple(pulls))
    y = crf.marginals(solvers.last(solvers.mean_field(crf, 5)))
    np.testing.assert_allclose(y, slow_mean_field(crf, probs, 5), atol=0.01)


def test_two_labels_in_one_channel_equal_the_slow_way(scene):
    photo, probs, _ = scene(2, 41, 75)
    crf = make_field(photo, probs, (10, 3))
    y = crf.marginals(solvers.last(solvers.mean_field(crf, 10)))
    np.testing.assert_allclose(y, slow_mean_field(crf, probs, 10), atol=1e-4)


@pytest.mark.parametrize("labels", [1, 2, 3, 8, 9, 21])
def test_both_layouts_hold_the_same_numbers(scene, monkeypatch, labels):
    monkeypatch.setattr(lattice, "_band_cuts", lambda n: [0, n // 3, n])
    photo, probs, _ = scene(labels, 13, 71)
    crf = make_field(photo, probs, (3, 1))
    messages = crf.update(None)
    by_point, by_label = crf.marginals(messages, by_point=True), crf.marginals(messages)
    assert by_point.flags.f_contiguous and by_label.flags.c_contiguous
    assert np.array_equal(by_point, by_label)


def test_a_blur_that_threads_share_gives_the_same_result(scene, monkeypatch):
    photo, probs, _ = scene(3)
    crf = make_field(photo, probs, (3, 1))
    expected = slow_mean_field(crf, probs, 1)
    monkeypatch.setattr(lattice, "_MANY_VALUES", 0)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert np.array_equal(slow_mean_field(crf, probs, 1), expected)
