"""Mean field and Frank-Wolfe, over any implementation of the filter.

With labels y (labels, N) on the simplex, unary φ and the weighted sum K of the kernels,

    f(y) = ⟨φ, y⟩ + ½ (⟨1, K1⟩ − ⟨y, Ky⟩)

K is splat, blur, slice. Slicing is the transpose of splatting, so ⟨y, Ky⟩ is taken on the lattice.
"""

from collections import deque
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

from maskwright.crf.cliques import Cliques


class MeanField(Protocol):
    """What mean field needs. Only the field itself reads these messages."""

    def update(self, messages: Any) -> Any:
        """Return the messages of `marginals(messages)`. Give None, and then the last result."""

    def marginals(self, messages: Any) -> Any:
        """Return softmax(Ky − φ), or softmax(−φ) for None."""


class Field(MeanField, Protocol):
    """A unary and a filter. A grid holds splatted values, and messages are a blurred grid."""

    shape: tuple[int, int]

    def unary_cost(self, y: Any) -> float:
        """Return ⟨φ, y⟩."""

    def splat(self, y: Any) -> Any:
        """Return the grid of (labels, N) values."""

    def blur(self, grid: Any, overwrite: bool = False) -> Any:
        """Return a grid's messages, with the terms' weights. `overwrite` allows reusing `grid`."""

    def slice(self, messages: Any) -> Any:
        """Return the (labels, N) values that the messages bring: Ky."""

    def best_labels(self, messages: Any, cliques: Any, bonus: Any) -> tuple[Any, Any, float]:
        """Return argmax(Ky − φ + bonus[cliques]), with its one-hot form's grid and unary cost.

        The next call may write over them.
        """

    def move_towards(self, y: Any, labels: Any, step: float) -> None:
        """Move y, in place, by `step` towards the one-hot form of (N,) labels."""

    def blend(self, grid: Any, other: Any, step: float) -> None:
        """Move a grid, in place, by `step` towards another."""

    def dot(self, a: Any, b: Any) -> float:
        """Return the inner product of two grids."""

    def clique_sums(self, cliques: Any, count: int, y: Any) -> np.ndarray:
        """Return (count, labels) sums over each clique, of y or of (N,) labels in one-hot form."""

    def from_host(self, array: np.ndarray) -> Any:
        """Return a NumPy array as the field's kind of array."""


def last(iterates: Iterator[Any]) -> Any:
    """Run a solver to its end, and return what it yielded last."""
    return deque(iterates, maxlen=1).pop()


def entropy(y: np.ndarray) -> float:
    """Return −⟨y, ln y⟩."""
    return -float(np.sum(y * np.log(np.maximum(y, 1e-20)), dtype=np.float64))


def mean_field(field: MeanField, iterations: int) -> Iterator[Any]:
    """Yield the messages at the start and after each update (Krähenbühl and Koltun 2011).

    `field.marginals` turns them into y.
    """
    messages = None
    yield messages
    for _ in range(iterations):
        messages = field.update(messages)
        yield messages


def kernel_mass(field: Field) -> float:
    """Return ⟨1, K1⟩."""
    ones = np.ones((1, field.shape[1]), np.float32)
    grid = field.splat(field.from_host(ones))
    return field.dot(grid, field.blur(grid))


def relaxed_energy(field: Field, y: Any) -> float:
    """Return f(y)."""
    grid = field.splat(y)
    return field.unary_cost(y) + (kernel_mass(field) - field.dot(grid, field.blur(grid))) / 2


def frank_wolfe(
    field: Field, y: Any, cliques: Cliques | None, iterations: int, tolerance: float
) -> Iterator[float]:
    """Minimise f, plus the cliques' term if given, changing `y` in place.

    Yield the objective at the start and after each step (Desmaison et al. 2016, Joy et al. 2019).
    Only the vertex s is filtered. All that is needed of y is linear in it, and moves with it.
    """
    grid = field.splat(y)
    messages = field.blur(grid)
    cost, yy, mass = field.unary_cost(y), field.dot(grid, messages), kernel_mass(field)
    members = bonus = None
    if cliques:
        members = field.from_host(cliques.members)
        sums = field.clique_sums(members, len(cliques), y)
        z = cliques.first_switches(sums)

    def objective() -> float:
        return cost + (mass - yy) / 2 + (cliques.relaxed_energy(sums, z) if cliques else 0)

    yield objective()
    for _ in range(iterations):
        if cliques:
            bonus = cliques.bonus(z)
        labels, s_grid, s_cost = field.best_labels(messages, members, bonus)
        s_messages = field.blur(s_grid)
        # The lattice's blur is not quite symmetric, so the step is exact only with both products.
        sy = field.dot(s_grid, messages) + field.dot(grid, s_messages)
        ss = field.dot(s_grid, s_messages)
        slope, curvature = s_cost - cost - (sy - 2 * yy) / 2, -(ss - sy + yy) / 2
        if cliques:
            d_sums = field.clique_sums(members, len(cliques), labels) - sums
            d_z = cliques.best_switches(sums) - z
            more_slope, more_curvature = cliques.along(sums, z, d_sums, d_z)
            slope, curvature = slope + more_slope, curvature + more_curvature
        if -slope <= tolerance * abs(objective()):
            return
        step = exact_step(slope, curvature)
        cost += step * (s_cost - cost)
        yy = (1 - step) ** 2 * yy + step * (1 - step) * sy + step**2 * ss
        field.blend(grid, s_grid, step)
        field.blend(messages, s_messages, step)
        field.move_towards(y, labels, step)
        if cliques:
            sums, z = sums + step * d_sums, z + step * d_z
        yield objective()


def exact_step(slope: float, curvature: float) -> float:
    """Return the t in [0, 1] that minimises slope t + curvature t², for a negative slope."""
    return min(1.0, -slope / (2 * curvature)) if curvature > 0 else 1.0
