import numpy as np
import pytest
from skimage.filters import threshold_otsu

from maskwright.markov import chain, patches
from maskwright.markov.superpixels import border_regions, means, neighbours, slic, to_lab


def random_graph(seed, size=7):
    weights = np.triu(np.random.default_rng(seed).random((size, size)) ** 3, 1)
    return weights + weights.T + np.eye(size)


def transitions(weights, copied):
    """The rows of the whole chain: the nodes, then the absorbing copies."""
    rows = np.hstack([weights, weights[:, copied]])
    return rows / rows.sum(axis=1, keepdims=True)


def test_times_match_a_hand_solved_chain():
    # A path 0-1-2 with unit weights, and a copy of node 0:
    # y0 = 1 + (y0 + y1) / 3, y1 = 1 + (y0 + y1 + y2) / 4, y2 = 1 + (y1 + y2) / 2.
    weights = np.array([[1.0, 1, 0], [1, 1, 1], [0, 1, 1]])
    times = chain.absorption_times(weights, np.array([True, False, False]))
    assert times == pytest.approx([4, 5, 7])


def test_times_match_simulated_walks():
    weights, copied = random_graph(0), np.arange(7) < 2
    thresholds = transitions(weights, copied).cumsum(axis=1)
    random = np.random.default_rng(1)
    places = np.repeat(np.arange(7), 20_000)
    steps = np.zeros(len(places))
    while len(walking := np.flatnonzero(places < 7)):
        places[walking] = (thresholds[places[walking]] < random.random((len(walking), 1))).sum(1)
        steps[walking] += 1
    expected = steps.reshape(7, -1).mean(axis=1)
    assert chain.absorption_times(weights, copied) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("seed", range(5))
def test_times_match_the_fundamental_matrix_and_leave_the_weights_alone(seed):
    weights, copied = random_graph(seed, 20), np.arange(20) % (seed + 2) == 0
    expected = np.linalg.inv(np.eye(20) - transitions(weights, copied)[:, :20]).sum(axis=1)
    assert chain.absorption_times(weights, copied) == pytest.approx(expected)
    assert np.array_equal(weights, random_graph(seed, 20))


def test_links_reach_two_steps_and_join_the_border():
    labels = np.arange(63).reshape(7, 9)
    links = chain.link_nodes(neighbours(labels), border_regions(labels))
    y, x = np.divmod(np.arange(63), 9)
    steps = abs(y[:, None] - y) + abs(x[:, None] - x)
    rim = (y % 6 == 0) | (x % 8 == 0)
    assert np.array_equal(links, (steps > 0) & ((steps <= 2) | np.outer(rim, rim)))


def test_weights_follow_the_scaled_distance():
    weights = chain.weigh_links(np.array([[0.0], [1], [3]]), ~np.eye(3, dtype=bool), 0.1)
    assert weights[0] == pytest.approx([1, 1 + 1e-5, np.exp(-10) + 1e-5])
    assert weights[1, 2] == pytest.approx(np.exp(-5) + 1e-5)


@pytest.mark.parametrize(
    ("side", "centre"), list(enumerate([(0.1, 0.5), (0.9, 0.5), (0.5, 0.1), (0.5, 0.9)]))
)
def test_the_border_that_an_object_touches_is_dropped(scene, side, centre):
    lab = to_lab(scene(centre=centre, radii=(0.35, 0.35))[0])
    labels = slic(lab, 250, 20)
    borders = border_regions(labels)
    links = chain.link_nodes(neighbours(labels), borders)
    kept = chain.select_borders(chain.weigh_links(means(labels, lab), links, 0.1), borders)
    assert kept.tolist() == [border != side for border in range(4)]


def test_reabsorption_copies_the_nodes_up_to_the_threshold():
    weights = np.eye(12) + np.eye(12, k=1) + np.eye(12, k=-1)
    first = np.arange(12) == 0
    assert (chain.absorb(weights, first) <= 0.3).sum() == 3
    expected = chain.absorb(weights, np.arange(12) < 3)
    assert chain.reabsorb(weights, first, 0.3) == pytest.approx(expected)


def test_otsu_level_agrees_with_scikit_image():
    random = np.random.default_rng(0)
    values = np.clip(np.r_[random.normal(0.3, 0.12, 3000), random.normal(0.8, 0.1, 900)], 0, 1)
    assert patches.otsu_level(values) == pytest.approx(threshold_otsu(values), abs=0.025)


def test_trap_level_cuts_the_weak_links():
    # Three groups in order of saliency. The first two are one tight background.
    saliency = np.repeat([0.0, 0.6, 1.0], 5)
    inside = saliency == 1
    weights = np.where(inside[:, None] == inside, 1.0, 0.01)
    assert patches.trap_level(saliency, weights, np.arange(15) < 2) == pytest.approx(0.78, abs=0.02)


def test_a_plain_surround_is_cleared_except_where_it_resembles_the_object(scene):
    photo, mask = scene((120, 160))
    photo[~mask] = np.linspace(100, 180, 160)[np.nonzero(~mask)[1], None]
    plain = patches.plain_surround(photo, (30, 40))
    assert plain[:5].min() == 1
    assert plain[12:18, 16:24].max() == 0

    vectors = np.eye(2)[[0, 0, 0, 1, 1]]
    cleared = patches.clear_plain(np.full(5, 0.9), vectors, np.array([1.0, 1, 1, 1, 0]))
    assert cleared.tolist() == [0, 0, 0, 0.9, 0.9]
