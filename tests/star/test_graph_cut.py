import itertools

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import maximum_flow

from maskwright.star.colours import colour_cost
from maskwright.star.convexity import (
    StarParameters,
    colour_steps,
    contrast_edges,
    geodesic_forest,
    star_cut,
)
from maskwright.star.graph_cut import DIRECTIONS, graph_cut


def links(shape):
    for y, x, (k, (dy, dx)) in itertools.product(*map(range, shape), enumerate(DIRECTIONS)):
        if 0 <= y + dy < shape[0] and 0 <= x + dx < shape[1]:
            yield (y, x), k, (y + dy, x + dx)


def costs(masks, preference, edges):
    """The energy of each of (N, H, W) masks."""
    total = np.where(masks, np.maximum(-preference, 0), np.maximum(preference, 0)).sum(axis=(1, 2))
    for (y, x), k, (v, u) in links(preference.shape):
        total += np.where(masks[:, y, x] & ~masks[:, v, u], edges[y, x, k], 0)
    return total


def every_mask(shape):
    return np.array(list(itertools.product([False, True], repeat=np.prod(shape)))).reshape(
        -1, *shape
    )


def is_star_convex(masks, forest):
    convex = np.ones(len(masks), bool)
    for (y, x), k, (v, u) in links(forest.shape):
        if forest[y, x] == k:
            convex &= ~masks[:, y, x] | masks[:, v, u]
    return convex


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (5, 2), (3, 4)])
def test_the_cut_is_the_cheapest_of_all_masks(shape):
    masks = every_mask(shape)
    for seed in range(25):
        rng = np.random.default_rng(seed)
        preference = rng.normal(0, 3, shape)
        edges = rng.random((*shape, 8)) * (rng.random((*shape, 8)) < 0.7) * 2
        edges[rng.random(edges.shape) < 0.05] = np.inf
        preference.flat[rng.integers(preference.size)] = rng.choice([np.inf, -np.inf])
        found = costs(graph_cut(preference, edges)[None], preference, edges)[0]
        assert found == pytest.approx(costs(masks, preference, edges).min(), abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_the_cut_costs_scipys_maximum_flow(seed):
    rng = np.random.default_rng(seed)
    shape = (31, 47)
    preference = rng.integers(-30, 31, shape)
    edges = rng.integers(0, 4 + 4 * seed, (*shape, 8))
    node = np.arange(preference.size).reshape(shape)
    source, sink = node.size, node.size + 1
    arcs = [(node[a], node[b], edges[(*a, k)]) for a, k, b in links(shape)]
    arcs += [(source, n, p) if p > 0 else (n, sink, -p) for n, p in enumerate(preference.flat)]
    tails, heads, room = np.array(arcs, np.int32).T
    flow = maximum_flow(csr_matrix((room, (tails, heads)), (sink + 1, sink + 1)), source, sink)
    assert costs(graph_cut(preference, edges)[None], preference, edges)[0] == flow.flow_value


@pytest.mark.parametrize("seed", range(10))
def test_the_published_method_finds_the_cheapest_star_convex_mask(seed):
    rng = np.random.default_rng(seed)
    photo = (rng.integers(0, 2, (3, 4, 1)) * 120 + rng.integers(0, 4, (3, 4, 3))).astype(np.uint8)
    strokes = rng.permutation([1, 2] + [0] * 10).reshape(3, 4)
    inside, outside = strokes == 1, strokes == 2
    p = StarParameters(smoothness=3)
    preference = colour_cost(photo, photo[outside], 5, 0.05)
    preference -= colour_cost(photo, photo[inside], 5, 0.05)
    edges = contrast_edges(colour_steps(photo), p.smoothness, p.contrast)
    masks = every_mask((3, 4))
    forest = geodesic_forest(colour_steps(photo), inside, p.gamma)
    masks = masks[is_star_convex(masks, forest) & masks[:, inside][:, 0] & ~masks[:, outside][:, 0]]

    found = star_cut(photo, inside, outside, p)
    assert (masks == found).all(axis=(1, 2)).any()
    least = costs(masks, preference, edges).min()
    assert costs(found[None], preference, edges)[0] == pytest.approx(least, rel=1e-4)


def test_the_forest_holds_shortest_paths():
    rng = np.random.default_rng(0)
    photo = rng.integers(0, 256, (6, 9, 3), np.uint8)
    roots = np.zeros((6, 9), bool)
    roots[1, 2] = roots[5, 8] = True
    pairs = list(links(roots.shape))
    colour = np.array([np.square(photo[a] - photo[b].astype(float)).sum() for a, _, b in pairs])
    space = np.array([np.square(DIRECTIONS[k]).sum() for _, k, _ in pairs])
    lengths = np.sqrt(0.7 * space + 0.3 * 1.5 / colour.mean() * colour)
    distance = np.where(roots, 0, np.inf)
    for _ in range(12):
        for (a, _, b), length in zip(pairs, lengths, strict=True):
            distance[a] = min(distance[a], distance[b] + length)

    forest = geodesic_forest(colour_steps(photo), roots, 0.3)
    assert np.array_equal(forest < 0, roots)
    for (a, k, b), length in zip(pairs, lengths, strict=True):
        if forest[a] == k:
            assert distance[a] == pytest.approx(distance[b] + length, rel=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_every_result_is_star_convex_and_obeys_the_strokes(seed):
    rng = np.random.default_rng(seed)
    blocks = rng.choice([40, 200], (5, 8, 1)).repeat(5, axis=0).repeat(5, axis=1)
    photo = (blocks + rng.integers(0, 20, (25, 40, 3))).astype(np.uint8)
    chosen = rng.random((25, 40)) < 0.03
    inside = chosen & (blocks[..., 0] == 200) & (np.arange(40) < 15)
    outside = chosen & (blocks[..., 0] == 40) & bool(seed % 3)
    mask = star_cut(photo, inside, outside, StarParameters(smoothness=5 * (seed % 4)))
    assert mask[inside].all() and not mask[outside].any()
    assert mask.sum() > inside.sum() or not outside.any()
    assert is_star_convex(mask[None], geodesic_forest(colour_steps(photo), inside, 0.3))[0]


def test_star_convexity_drops_a_distant_patch_of_the_objects_colour():
    photo = np.full((30, 70, 3), 30, np.uint8)
    photo[10:20, 5:20] = photo[10:20, 55:65] = (220, 60, 60)
    strokes = np.zeros((30, 70), int)
    strokes[15, 8:15], strokes[2, 5:60] = 1, 2
    mask = star_cut(photo, strokes == 1, strokes == 2)
    assert mask[10:20, 5:20].all() and mask.sum() == 150


def test_the_colour_model_is_a_density():
    samples = np.random.default_rng(0).normal((90, 130, 150), (20, 10, 15), (500, 3))
    cube = np.mgrid[2:256:4, 2:256:4, 2:256:4].reshape(3, 512, 512).T.astype(np.uint8)
    assert np.exp(-colour_cost(cube, samples, 5, 0.05)).sum() * 4**3 == pytest.approx(1, abs=0.01)
