from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from maskwright.crf import SOLVERS, CrfParameters, PhotoCrf, dense_crf, solvers
from maskwright.crf.cliques import Cliques
from maskwright.crf.scores import Scores
from maskwright.crf.terms import Term

SMALL = CrfParameters(
    bilateral_weight=1.5,
    bilateral_sigma=4,
    colour_sigma=40,
    gaussian_weight=1,
    gaussian_sigma=1,
    clique_variance=1e4,
    start="unary",
    tolerance=1e-7,
)


class Problem:
    """A tiny random problem, with its energies written out from their definitions."""

    def __init__(self, exact_kernel, seed, shape=(5, 7), labels=3, share=0.0, cost=3, lead=0):
        random = np.random.default_rng(seed)
        self.photo = random.integers(60, 160, (*shape, 3), np.uint8)
        self.probs = np.moveaxis(
            random.dirichlet([3 + lead] + [3] * (labels - 1), shape), 2, 0
        ).astype(np.float32)
        if lead:  # some pixels dissent so firmly that only their clique can turn them
            self.probs[:, 1:3, ::2] = np.reshape(
                [0.002] * (labels - 1) + [1 - 0.002 * (labels - 1)], (-1, 1, 1)
            )
        self.numbers = np.indices(shape)[1] // 2 * 10
        self.numbers[0, 0] = -1
        self.parameters = replace(SMALL, clique_share=share, clique_cost=cost)
        self.crf = PhotoCrf(self.photo, self.numbers)
        self.field = self.crf._field(Scores(self.probs, shape), self.parameters)
        self.cliques = Cliques(self.photo, self.numbers, self.parameters)
        colours = self.photo.reshape(-1, 3)
        self.kernel = 1.5 * exact_kernel(Term(colours, (4, 4, 40, 40, 40), shape[1]))
        self.kernel += exact_kernel(Term(colours[:, :0], (1, 1), shape[1]))
        self.unary = -np.log(self.probs.reshape(labels, -1).astype(float))
        self.members = [self.numbers.ravel() == n for n in np.unique(self.numbers)[1:]]
        self.costs = [cost * np.exp(-colours[m].var(0).sum() / 1e4) for m in self.members]
        self.tolerated = [max(1, share * m.sum()) for m in self.members]

    def f(self, y):
        potts = 1 - np.eye(len(y))
        return np.sum(self.unary * y) + np.einsum("ia,ij,ab,jb", y, potts, self.kernel, y) / 2

    def objective(self, y, z):
        result = self.f(y)
        for m, cost, most, zp in zip(self.members, self.costs, self.tolerated, z, strict=True):
            u = (1 - y[:, m]).sum(1) / most
            result += cost * (np.sum(zp + (1 - zp) * u) - (len(y) - 1))
        return result

    def discrete(self, labels):
        result = self.unary[labels, np.arange(len(labels))].sum()
        result += self.kernel[labels[:, None] != labels].sum() / 2
        for m, cost, most in zip(self.members, self.costs, self.tolerated, strict=True):
            result += cost * min(1, (m.sum() - np.bincount(labels[m]).max()) / most)
        return result

    def sums(self, y):
        return self.field.clique_sums(self.cliques.members, len(self.cliques), y)


@pytest.fixture
def problem(exact_filter, exact_kernel):
    return lambda *args, **kwargs: Problem(exact_kernel, *args, **kwargs)


@pytest.mark.parametrize("labels", [2, 3, 18])
def test_mean_field_follows_its_formula(problem, labels):
    p = problem(0, labels=labels)
    y = np.exp(-p.unary)
    for _ in range(5):
        y = np.exp(y @ p.kernel - p.unary)
        y /= y.sum(0)
    result = p.crf.solve(p.probs, "mean_field", p.parameters)
    np.testing.assert_allclose(result.reshape(labels, -1), y, atol=1e-5)


@pytest.mark.parametrize("share", [0, 0.3])
def test_gradient_matches_finite_differences(problem, share):
    p = problem(1, share=share)
    y, z = np.exp(-p.unary), np.random.default_rng(0).random((len(p.cliques), 3))
    pull = p.field.slice(p.field.blur(p.field.splat(y)))
    gradient = p.unary + pull.sum(0) - pull - p.cliques.bonus(z)[p.cliques.members].T
    for at in np.ndindex(y.shape):
        d = np.zeros_like(y)
        d[at] = 1e-4
        change = p.objective(y + d, z[1:]) - p.objective(y - d, z[1:])
        assert gradient[at] == pytest.approx(change / 2e-4, abs=1e-4)
    for at in np.ndindex(z.shape):
        d = np.zeros_like(z)
        d[at] = 1e-4
        change = p.objective(y, (z + d)[1:]) - p.objective(y, (z - d)[1:])
        slope, _ = p.cliques.along(p.sums(y), z, 0 * z, d)
        assert slope == pytest.approx(change / 2, abs=1e-8)


@pytest.mark.parametrize("share", [0, 0.15])
def test_every_qp_h_step_matches_a_line_search(problem, monkeypatch, share):
    inner_steps = 0
    for seed in range(6):
        p = problem(seed, labels=2 + seed % 2, share=share, cost=200, lead=15)
        y = p.field.marginals(None)
        z = p.cliques.first_switches(p.sums(y))[1:]
        steps = []
        exact_step = solvers.exact_step
        with monkeypatch.context() as patch:
            patch.setattr(
                solvers, "exact_step", lambda *a, s=steps, f=exact_step: s.append(f(*a)) or s[-1]
            )
            old = y.astype(float)
            for objective in solvers.frank_wolfe(p.field, y, p.cliques, 8, 1e-5):
                if steps:
                    step = steps[-1]
                    d_y, d_z = (y - old) / step, p.cliques.best_switches(p.sums(old))[1:] - z
                    line = [p.objective(old + t * d_y, z + t * d_z) for t in np.linspace(0, 1, 101)]
                    assert step == pytest.approx(np.argmin(line) / 100, abs=0.011)
                    old, z = y.astype(float), z + step * d_z
                    inner_steps += step < 1
                assert objective == pytest.approx(p.objective(old, z), rel=1e-5)
    assert inner_steps


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("seed", range(6))
def test_energy_never_rises(problem, solver, seed):
    p = problem(seed, labels=2 + seed % 3, share=0.25 * (seed % 2))
    trace = p.crf.trace(p.probs, solver, p.parameters)
    objectives = [energy.objective for energy in trace.energies]
    assert np.diff(objectives).max() < 1e-4
    assert objectives[-1] < objectives[0]
    assert trace.energies[-1].f == pytest.approx(p.f(trace.probs.reshape(p.unary.shape)), rel=1e-5)
    assert len(trace.seconds) == len(objectives) and trace.seconds == sorted(trace.seconds)
    assert np.array_equal(trace.probs, p.crf.solve(p.probs, solver, p.parameters))


@pytest.mark.parametrize(("labels", "shape", "share"), [(3, (2, 3), 0), (2, (4, 2), 0.4)])
def test_relaxation_is_tight_at_every_labelling(problem, labels, shape, share):
    p = problem(2, shape, labels, share)
    for labelling in map(np.array, product(range(labels), repeat=shape[0] * shape[1])):
        y, expected = np.eye(labels)[labelling].T, p.discrete(labelling)
        sums = p.sums(y)
        higher = p.cliques.relaxed_energy(sums, p.cliques.best_switches(sums))
        assert solvers.relaxed_energy(p.field, y) + higher == pytest.approx(expected, rel=1e-5)
        energy = p.crf.energy(p.probs, labelling.reshape(shape), p.parameters)
        assert energy.discrete == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("start", ["unary", "mean_field"])
@pytest.mark.parametrize(("cost", "label"), [(50, 0), (0, 1)])
def test_a_clique_flips_its_one_dissenter(cost, label, start):
    probs = np.array([[0.9] * 100 + [0.2], [0.1] * 100 + [0.8]])[:, None]
    parameters = CrfParameters(bilateral_weight=0, gaussian_weight=0, clique_cost=cost, start=start)
    photo, cliques = np.zeros((1, 101, 3), np.uint8), np.zeros((1, 101), int)
    result = dense_crf(photo, probs, "qp_h", parameters, cliques=cliques)
    assert result.argmax(0).tolist() == [[0] * 100 + [label]]


@pytest.mark.parametrize("solver", SOLVERS)
def test_solvers_clean_noisy_scores(scene, solver):
    photo, probs, truth = scene(labels=21)
    result = dense_crf(photo, probs, solver, bilateral_sigma=15, bilateral_weight=12)
    assert np.mean(probs.argmax(0) == truth) < 0.5
    assert np.mean(result.argmax(0) == truth) > 0.99
    np.testing.assert_allclose(result.sum(0), 1, atol=1e-5)
