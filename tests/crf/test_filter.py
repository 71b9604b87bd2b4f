import numpy as np
import pytest

from maskwright.crf import lattice, simd, simd_functions
from maskwright.crf.field import CpuField, blocks_of
from maskwright.crf.terms import Term


def filtered(term, values):
    field = CpuField(lattice.Lattice(values.shape[1], [term]), blocks_of(values)[0], [1.0])
    return field.slice(field.blur(field.splat(values)))


def slow_lattice(term, values):
    """The same filter, with a dictionary of coordinates in place of hashed keys."""
    y, x = np.divmod(np.arange(len(term.values)), term.width)
    lifted = np.column_stack([x, y, term.values]) @ term.lifting.T.astype(float)
    vertices, entries = {}, []
    for point, place in enumerate(lifted):
        corner = np.floor(place).astype(int)
        order = np.argsort(corner - place, kind="stable")
        parts = (place - corner)[order]
        for axis, weight in zip(order, -np.diff(parts, append=parts[0] - 1), strict=True):
            corner[axis] += 1
            vertex = vertices.setdefault(tuple(corner - corner[0]), len(vertices))
            entries.append((vertex, point, weight))
    splat = np.zeros((len(vertices), len(lifted)))
    for vertex, point, weight in entries:
        splat[vertex, point] = weight
    grid = splat
    for step in np.eye(term.corners, dtype=int):
        blurred = grid.copy()
        for corner, vertex in vertices.items():
            for other in (corner + step, corner - step):
                if (found := vertices.get(tuple(other - other[0]))) is not None:
                    blurred[vertex] += grid[found] / 2
        grid = blurred
    kernel = splat.T @ grid
    scale = kernel.sum(1) ** -0.5
    return values @ (kernel * scale * scale[:, None]).T


def term_of(photo, sigmas):
    return Term(photo.reshape(-1, 3)[:, : len(sigmas) - 2], sigmas, photo.shape[1])


@pytest.mark.parametrize(("sigmas", "error"), [((3, 4), 0.01), ((12, 12, 20, 20, 20), 0.03)])
def test_filter_is_close_to_the_exact_kernel(scene, exact_kernel, sigmas, error):
    photo, probs, _ = scene(height=25, width=33)
    term, values = term_of(photo, sigmas), probs.reshape(3, -1)
    ours = filtered(term, values)
    assert np.abs(ours - values @ exact_kernel(term)).mean() < error * ours.mean()
    for factor in (0.7, 1.4):  # so the width is right, and the bound is a real one
        other = exact_kernel(term_of(photo, tuple(factor * sigma for sigma in sigmas)))
        assert np.abs(ours - values @ other).mean() > error * ours.mean()


@pytest.mark.parametrize("bands", [1, 4])
@pytest.mark.parametrize("sigmas", [(0.61, 2.3), (7.1, 5.3, 4.1, 9.7, 13.3)])
def test_filter_equals_its_slow_twin(scene, monkeypatch, sigmas, bands):
    monkeypatch.setattr(lattice, "_band_cuts", lambda n: [n * i // bands for i in range(bands + 1)])
    photo, probs, _ = scene(labels=19, height=13, width=21)
    term, values = term_of(photo, sigmas), probs.reshape(19, -1)
    np.testing.assert_allclose(filtered(term, values), slow_lattice(term, values), atol=2e-3)


def test_vector_exp_and_log_match_numpy():
    @simd.inline
    def both(values, out):
        for i in range(len(values)):
            simd.store(out, (0, i), simd_functions.exp(simd.load(values, i)))
            simd.store(out, (1, i), simd_functions.log(0 - simd.load(values, i)))

    from numba import njit

    values = -np.geomspace(1e-6, 59, 4096, dtype=np.float32).reshape(-1, 16)
    out = np.empty((2, *values.shape), np.float32)
    njit(lambda values, out: both(values, out))(values, out)
    np.testing.assert_allclose(out[0], np.exp(values.astype(float)), rtol=3e-6)
    np.testing.assert_allclose(out[1], np.log(-values.astype(float)), rtol=1e-6, atol=1e-7)
