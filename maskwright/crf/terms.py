"""Pairwise terms, and the geometry that the Numba and the torch lattice share."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from maskwright.crf.parameters import CrfParameters
from maskwright.errors import InputError

_MOST_WIDTHS = 1e7  # beyond this, float32 cannot place a point in the lattice


@dataclass(frozen=True)
class Term:
    """One Gaussian kernel over the features of N points.

    Attributes:
        values: (N, c) features, such as colours. c may be 0.
        sigmas: The kernel's width along x, y and each of the values.
        width: The points are the pixels of rows this long. With 0 they have no x and y.
        before, after: Values are divided by this power of each point's total weight, before and
            after filtering. A half of each is the symmetric normalisation.
    """

    values: Any
    sigmas: tuple[float, ...]
    width: int = 0
    before: float = 0.5
    after: float = 0.5

    def __post_init__(self) -> None:
        sizes: list[float] = [self.width, len(self.values) // self.width] if self.width else []
        if self.values.dtype == np.uint8:
            sizes += [255] * self.values.shape[1]
        elif self.values.size:
            largest = max(float(self.values.max()), -float(self.values.min()))
            sizes += [largest] * self.values.shape[1]
        for size, sigma in zip(sizes, self.sigmas, strict=True):
            if not 0 <= size < sigma * _MOST_WIDTHS:
                raise InputError(
                    f"a pairwise term has features up to {size:g} and a width of {sigma:g}; "
                    f"give a positive width, and finite features under {_MOST_WIDTHS:g} widths"
                )

    @property
    def corners(self) -> int:
        """How many lattice vertices enclose a point."""
        return len(self.sigmas) + 1

    @property
    def gain(self) -> float:
        """The constant factor of Adams et al.'s filter, which shows only without normalisation."""
        return 1 / (1 + 2.0 ** -len(self.sigmas))

    @cached_property
    def lifting(self) -> np.ndarray:
        """The (d + 1, d) matrix that takes features to lattice coordinates.

        The permutohedral lattice is the integer grid of d + 1 dimensions, seen along its diagonal.
        The columns are orthogonal to that diagonal, and so long that the blur has variance 1.
        """
        return (_basis(len(self.sigmas)) / self.sigmas).astype(np.float32)


@cache
def _basis(d: int) -> np.ndarray:
    j = np.arange(1, d + 1)
    basis = np.triu(np.ones((d + 1, d))) - np.eye(d + 1, d, -1) * j
    return basis * np.sqrt(2 / 3 / (j * (j + 1)))


def terms_of(photo: np.ndarray, parameters: CrfParameters) -> tuple[Term, Term]:
    """Return the bilateral and the Gaussian term of an RGB photo."""
    wide, narrow = parameters.sigmas(*photo.shape[:2])
    colours, width = photo.reshape(-1, 3), photo.shape[1]
    return (
        Term(colours, (wide, wide, *[parameters.colour_sigma] * 3), width),
        Term(colours[:, :0], (narrow, narrow), width),
    )


@cache
def key_steps(corners: int) -> np.ndarray:
    """Return what a step along each lattice axis adds to a vertex's 64-bit key.

    The steps are random and sum to 0, so a key is a hash of the vertex in any dimension, and its
    neighbours' keys are one addition away. Two vertices share a key with a chance near 2⁻⁶⁴.
    """
    steps = np.random.PCG64(0).random_raw(corners).view(np.int64)
    steps[-1:] = -steps[:-1].sum(keepdims=True)
    return steps
