"""pydensecrf's classes and constants.

Arrays may have any real dtype and any layout, and are copied when given. Results are NumPy arrays.
"""

import operator
from enum import IntEnum
from typing import Any

import numpy as np

from maskwright.crf.field import CpuField, blocks_of
from maskwright.crf.lattice import Lattice
from maskwright.crf.mean_field import field_of
from maskwright.crf.solvers import entropy, last, mean_field
from maskwright.crf.terms import Term
from maskwright.errors import InputError
from maskwright.scores import on_host


class KernelType(IntEnum):
    """How a kernel would be learnt. As in pydensecrf, this has no effect on inference."""

    CONST_KERNEL = 0
    DIAG_KERNEL = 1
    FULL_KERNEL = 2


class NormalizationType(IntEnum):
    """When values are divided by each point's total kernel weight."""

    NO_NORMALIZATION = 0
    NORMALIZE_BEFORE = 1
    NORMALIZE_AFTER = 2
    NORMALIZE_SYMMETRIC = 3


CONST_KERNEL, DIAG_KERNEL, FULL_KERNEL = KernelType
NO_NORMALIZATION, NORMALIZE_BEFORE, NORMALIZE_AFTER, NORMALIZE_SYMMETRIC = NormalizationType
_POWERS = {
    NO_NORMALIZATION: (0.0, 0.0),
    NORMALIZE_BEFORE: (1.0, 0.0),
    NORMALIZE_AFTER: (0.0, 1.0),
    NORMALIZE_SYMMETRIC: (0.5, 0.5),
}


class Unary:
    """A (labels, points) energy, for `DenseCRF.setUnary`."""

    energy: np.ndarray


class ConstUnary(Unary):
    """The energy `u`."""

    def __init__(self, u: Any) -> None:
        self.energy = np.array(on_host(u), np.float32)


class LogisticUnary(Unary):
    """The energy L f, from weights (labels, k) and features (k, points)."""

    def __init__(self, L: Any, f: Any) -> None:
        weights, features = on_host(L), on_host(f)
        if not weights.ndim == features.ndim == 2 or weights.shape[1] != len(features):
            raise InputError(
                f"Bad shapes for a logistic unary: L is {weights.shape} and f is "
                f"{features.shape}; give (labels, k) and (k, points)"
            )
        self.energy = weights.astype(np.float32) @ features.astype(np.float32)


class DenseCRF:
    """A fully connected CRF over `nvar` points with `nlabels` labels."""

    def __init__(self, nvar: int, nlabels: int) -> None:
        self._shape = operator.index(nlabels), operator.index(nvar)
        if min(self._shape) < 1:
            raise InputError(f"the CRF has {nvar} points and {nlabels} labels; give at least 1")
        self._unary: np.ndarray | None = None
        self._terms: list[Term] = []
        self._pulls: list[Any] = []
        self._lattice: Lattice | None = None

    def setUnary(self, u: Unary) -> None:
        """Set the unary energy from a `ConstUnary` or a `LogisticUnary`."""
        self.setUnaryEnergy(u.energy)

    def setUnaryEnergy(self, u: Any, f: Any = None) -> None:
        """Set the (labels, points) unary energy, −ln p. With `f`, it is that of `LogisticUnary`."""
        energy = self._per_label(u if f is None else LogisticUnary(u, f).energy, "unary energy")
        unary, reach = blocks_of(energy)
        if np.isinf(reach):
            raise InputError("the unary energy holds NaN or −inf; give −ln p, for p from 0 to 1")
        self._unary = unary

    def addPairwiseEnergy(
        self,
        features: Any,
        compat: Any,
        kernel: int = DIAG_KERNEL,
        normalization: int = NORMALIZE_SYMMETRIC,
    ) -> None:
        """Add a Gaussian kernel of width 1 over (dimensions, points) features.

        `compat` is a number, the cost of unlike labels; a vector, each label's cost beside itself;
        or a matrix, the cost of each pair of labels, which is made symmetric.
        """
        features, points = on_host(features), self._shape[1]
        if features.ndim != 2 or features.shape[1] != points or not len(features):
            raise InputError(
                f"Bad shape for pairwise energy (Need (?, {points}), got {features.shape})"
            )
        values = np.array(features.T, np.float32, order="C")
        self._add(values, (1.0,) * len(features), 0, compat, normalization)

    def inference(self, niter: int) -> np.ndarray:
        """Return the (labels, points) probabilities after `niter` mean-field iterations.

        As in pydensecrf, each point's labels lie together in memory, which `np.argmax` wants.
        """
        field = field_of(*self._parts())
        return field.marginals(last(mean_field(field, niter)), by_point=True)

    def startInference(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the unary's probabilities, and two placeholders to hand to `stepInference`."""
        return self.inference(0), np.empty((0, 0), np.float32), np.empty((0, 0), np.float32)

    def stepInference(self, Q: np.ndarray, tmp1: Any = None, tmp2: Any = None) -> None:
        """Run one iteration on `Q`, in place."""
        field, y = CpuField(*self._parts()), self._per_label(Q, "Q")
        Q[...] = field.step(y, by_point=Q.flags.f_contiguous).reshape(Q.shape)

    def klDivergence(self, Q: Any) -> float:
        """Return pydensecrf's figure: Q's unary and pairwise energy, less its entropy.

        As there, each pair counts twice, so the figure need not fall at every iteration.
        """
        field, y = CpuField(*self._parts()), self._per_label(Q, "Q")
        pull = field.slice(field.blur(field.splat(y), overwrite=True))
        return field.unary_cost(y) - float(np.sum(y * pull, dtype=np.float64)) - entropy(y)

    def _per_label(self, given: Any, name: str) -> np.ndarray:
        array = on_host(given)
        if array.shape != self._shape:
            raise InputError(f"Bad shape for {name} (Need {self._shape}, got {array.shape})")
        return array

    def _add(
        self, values: np.ndarray, sigmas: tuple, width: int, compat: Any, normalization: int
    ) -> None:
        labels, compat = self._shape[0], on_host(compat).astype(np.float32)
        if compat.shape not in ((), (labels,), (labels, labels)) or not np.isfinite(compat).all():
            raise InputError(
                f"Bad compat of shape {compat.shape}; give a finite number, {labels} of them, "
                f"or a {labels}×{labels} matrix"
            )
        self._terms.append(Term(values, sigmas, width, *_POWERS[NormalizationType(normalization)]))
        compat = np.diag(compat) if compat.ndim == 1 else compat
        self._pulls.append(-(compat + compat.T) / 2 if compat.ndim else float(compat))
        self._lattice = None

    def _parts(self) -> tuple[Lattice, np.ndarray, list[Any]]:
        points = self._shape[1]
        if self._unary is None:
            self._unary = blocks_of(np.zeros(self._shape, np.float32))[0]
        if self._lattice is None:
            terms = self._terms or [Term(np.zeros((points, 1), np.float32), (1.0,))]
            self._lattice = Lattice(points, terms)
        return self._lattice, self._unary, self._pulls or [0.0]


class DenseCRF2D(DenseCRF):
    """A fully connected CRF over the pixels of a photo `w` wide and `h` high."""

    def __init__(self, w: int, h: int, nlabels: int) -> None:
        self._size = operator.index(h), operator.index(w)
        super().__init__(max(0, self._size[0]) * self._size[1], nlabels)

    def addPairwiseGaussian(
        self,
        sxy: Any,
        compat: Any,
        kernel: int = DIAG_KERNEL,
        normalization: int = NORMALIZE_SYMMETRIC,
    ) -> None:
        """Add a kernel over position. `sxy` is its width in pixels, or a pair for x and y."""
        values = np.empty((self._shape[1], 0), np.uint8)
        self._add(values, _widths(sxy, 2, "sxy"), self._size[1], compat, normalization)

    def addPairwiseBilateral(
        self,
        sxy: Any,
        srgb: Any,
        rgbim: Any,
        compat: Any,
        kernel: int = DIAG_KERNEL,
        normalization: int = NORMALIZE_SYMMETRIC,
    ) -> None:
        """Add a kernel over position and colour. `rgbim` is (h, w, 3), from 0 to 255."""
        photo, needed = on_host(rgbim), (*self._size, 3)
        if photo.shape != needed:
            raise InputError(
                f"Bad shape for pairwise bilateral (Need {needed}, got {photo.shape}); for other "
                "channel counts, give utils.create_pairwise_bilateral to addPairwiseEnergy"
            )
        if photo.dtype.kind == "f":
            low, high = photo.min(), photo.max()
            if 0 < high <= 1 or -4 < low < 0 < high < 4:  # scaled, or normalised for a network
                raise InputError(
                    f"rgbim runs from {low:.3g} to {high:.3g}; give the photo's own 0 to 255"
                )
        values = np.array(photo, np.uint8 if photo.dtype == np.uint8 else np.float32, order="C")
        sigmas = _widths(sxy, 2, "sxy") + _widths(srgb, 3, "srgb")
        self._add(values.reshape(-1, 3), sigmas, self._size[1], compat, normalization)

    def _per_label(self, given: Any, name: str) -> np.ndarray:
        array = on_host(given)
        is_maps = array.shape == (self._shape[0], *self._size)
        return super()._per_label(array.reshape(self._shape) if is_maps else array, name)


def _widths(given: Any, count: int, name: str) -> tuple[float, ...]:
    widths = np.asarray(given, np.float64).ravel()
    if len(widths) != 1 and len(widths) < count:
        raise InputError(f"{name} is {given!r}; give one width, or {count}")
    return tuple(np.broadcast_to(widths[:count], count).tolist())
