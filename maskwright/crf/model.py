"""The CRF of a photo: checks what the caller gives, builds the energy and runs a solver."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from maskwright.arrays import as_photo
from maskwright.crf import solvers
from maskwright.crf.cliques import Cliques
from maskwright.crf.field import blocks_of
from maskwright.crf.lattice import Lattice
from maskwright.crf.mean_field import field_of
from maskwright.crf.parameters import SOLVERS, CrfParameters
from maskwright.crf.scores import FLOOR, Scores
from maskwright.crf.terms import terms_of
from maskwright.errors import InputError
from maskwright.scores import SLACK, is_tensor, on_host, photos_of_batch, range_error


@dataclass(frozen=True)
class Energy:
    """How good a result is. Lower is better.

    Attributes:
        f: The unary and pairwise energy of the probabilities.
        discrete: E, which compares solvers: f of the winning labels, plus the mixed cliques' costs.
        objective: What the solver minimises. That is f less the entropy for mean field, f for
            `qp`, and f plus the relaxed clique term for `qp_h`.
    """

    f: float
    discrete: float
    objective: float


@dataclass(frozen=True)
class Trace:
    """A result, with the energy and the solver's seconds at the start and after each iteration."""

    probs: Any
    energies: list[Energy]
    seconds: list[float]


class PhotoCrf:
    """The CRF of one photo, for solving it more than once or reading its energy.

    It keeps the lattice of the last kernel widths and the last superpixels, so a search over
    weights or solvers pays for them once. The arguments are those of `dense_crf`.
    """

    def __init__(self, photo: Any, cliques: Any = None) -> None:
        self._photo = as_photo(photo)
        self._shape = self._photo.shape[:2]
        self._numbers = None if cliques is None else self._checked(cliques)
        self._kept: dict[str, tuple[Any, Any]] = {}

    def solve(
        self, probs: Any, solver: str = "mean_field", parameters: CrfParameters | None = None
    ) -> Any:
        """Return the refined probabilities."""
        scores, parameters = Scores(probs, self._shape), parameters or CrfParameters()
        field = self._field(scores, parameters)
        marginals, _ = solvers.last(self._iterates(field, solver, parameters))
        return scores.like_given(marginals())

    def trace(
        self, probs: Any, solver: str = "mean_field", parameters: CrfParameters | None = None
    ) -> Trace:
        """Solve, and record each iteration. The time of measuring the energies is left out."""
        scores, parameters = Scores(probs, self._shape), parameters or CrfParameters()
        energies, seconds, origin = [], [], time.perf_counter()
        field = self._field(scores, parameters)
        judge = None
        for marginals, objective in self._iterates(field, solver, parameters):
            seconds.append(time.perf_counter() - origin)
            judge = judge or self._field(scores, parameters)
            y = marginals()
            energy = self._energy(judge, y, parameters)
            if objective is None:
                objective = energy.f - solvers.entropy(on_host(y))
            energies.append(replace(energy, objective=objective))
            origin = time.perf_counter() - seconds[-1]
        return Trace(scores.like_given(y), energies, seconds)

    def energy(self, probs: Any, result: Any, parameters: CrfParameters | None = None) -> Energy:
        """Return the energy of `result`: refined probabilities, or an (H, W) map of labels."""
        scores, parameters = Scores(probs, self._shape), parameters or CrfParameters()
        field, result = self._field(scores, parameters), on_host(result)
        labels = field.shape[0]
        if result.ndim == 2 and result.dtype.kind in "biu":
            if not 0 <= result.min() <= result.max() < labels:
                raise InputError(f"result: give labels from 0 to {labels - 1}, as in the scores")
            result = result == np.arange(labels)[:, None, None]
        y = Scores(result, self._shape, "result").matrix
        if len(y) != labels:
            raise InputError(f"result: it has {len(y)} labels; give {labels}, as in the scores")
        return self._energy(field, field.from_host(y), parameters)

    def clique_map(self, parameters: CrfParameters | None = None) -> np.ndarray:
        """Return the (H, W) cliques: the caller's, or else the mean-shift superpixels."""
        if self._numbers is not None:
            return self._numbers
        from maskwright.crf.mean_shift import superpixels

        p = parameters or CrfParameters()
        key = p.superpixel_sigma, p.superpixel_range, p.superpixel_size
        return self._keep("superpixels", key, lambda: superpixels(self._photo, *key))

    def _iterates(
        self, field: solvers.Field, solver: str, p: CrfParameters
    ) -> Iterator[tuple[Callable[[], Any], float | None]]:
        """Yield, per iteration, a function that gives y, and the objective if it is known."""
        if solver not in SOLVERS:
            raise InputError(f"solver is {solver!r}; use one of {', '.join(SOLVERS)}")
        if solver == "mean_field":
            for messages in solvers.mean_field(field, p.iterations):
                yield partial(field.marginals, messages), None
            return
        warm_up = p.iterations if p.start == "mean_field" else 0
        y = field.marginals(solvers.last(solvers.mean_field(field, warm_up)))
        cliques = self._cliques(p) if solver == "qp_h" else None
        for objective in solvers.frank_wolfe(field, y, cliques, p.qp_iterations, p.tolerance):
            yield lambda: y, objective

    def _field(self, scores: Scores, p: CrfParameters) -> Any:
        both = list(
            zip((p.bilateral_weight, p.gaussian_weight), terms_of(self._photo, p), strict=True)
        )
        pulls, terms = zip(*([pair for pair in both if pair[0]] or both[1:]), strict=True)
        make: Any
        build: partial[Any]
        unary: Any
        if is_tensor(scores.matrix):
            from maskwright.crf.torch_field import TorchField, TorchLattice, negative_log

            unary, reach = negative_log(scores.matrix, FLOOR)
            make, build = TorchField, partial(TorchLattice, device=unary.device)
        else:
            unary, reach = blocks_of(scores.matrix, FLOOR)
            make, build = field_of, partial(Lattice)
        if not reach <= 0.5 + SLACK:
            raise range_error(scores.channels, "scores")
        key = [term.sigmas for term in terms], build.func, build.keywords
        return make(
            self._keep("lattice", key, lambda: build(len(terms[0].values), terms)), unary, pulls
        )

    def _cliques(self, p: CrfParameters) -> Cliques:
        key = [getattr(p, name) for name in vars(p) if name.startswith(("clique", "superpixel"))]
        return self._keep("cliques", key, lambda: Cliques(self._photo, self.clique_map(p), p))

    def _energy(self, field: Any, y: Any, p: CrfParameters) -> Energy:
        labels, cliques = y.argmax(0), self._cliques(p)
        one_hot = labels == field.from_host(np.arange(len(y))[:, None])
        one_hot = one_hot * field.from_host(np.ones(1, np.float32))
        counts = field.clique_sums(field.from_host(cliques.members), len(cliques), labels)
        f = solvers.relaxed_energy(field, y)
        discrete = solvers.relaxed_energy(field, one_hot) + cliques.discrete_energy(counts)
        return Energy(f, discrete, f)

    def _keep(self, name: str, key: Any, build: Callable[[], Any]) -> Any:
        kept = self._kept.get(name)
        if kept is None or kept[0] != key:
            kept = self._kept[name] = key, build()
        return kept[1]

    def _checked(self, cliques: Any) -> np.ndarray:
        numbers = on_host(cliques)
        if numbers.shape != self._shape or numbers.dtype.kind not in "biu":
            raise InputError(
                f"cliques: they are {numbers.dtype} of shape {numbers.shape}; "
                f"give whole numbers of the photo's shape, {self._shape}"
            )
        return numbers


def dense_crf(
    photo: Any,
    probs: Any,
    solver: str = "mean_field",
    parameters: CrfParameters | None = None,
    *,
    cliques: Any = None,
    **changes: Any,
) -> Any:
    """Sharpen per-pixel probabilities along the photo's edges, with a fully connected CRF.

    Args:
        photo: RGB (H, W, 3), or one photo per item of a batch.
        probs: Probabilities as (labels, H, W), as one sigmoid channel (H, W) or (1, H, W), or as
            a batch (B, labels, H, W). An array or a tensor. Values under 1e-5 count as 1e-5.
        solver: "mean_field" (Krähenbühl and Koltun 2011), "qp", the quadratic relaxation solved
            by Frank-Wolfe, or "qp_h", which adds higher-order cliques (Gao et al.).
        parameters: The energy and the stopping rules. See `CrfParameters`.
        cliques: For "qp_h", an (H, W) map of whole numbers, or one per item of a batch. Pixels of
            a negative number are in no clique. The default is mean-shift superpixels.
        **changes: Fields of `parameters` to replace.

    Returns:
        float32 probabilities, of the shape, kind and device of `probs`. No gradient flows.

    >>> photo = np.zeros((20, 30, 3), np.uint8)
    >>> photo[:, 12:] = 200
    >>> blurred = np.tile(np.linspace(0.3, 0.7, 30), (20, 1))  # crosses 0.5 at column 15
    >>> int(np.argmax(dense_crf(photo, blurred, bilateral_sigma=20)[0] > 0.5))
    12
    """
    parameters = replace(parameters or CrfParameters(), **changes)
    if np.ndim(probs) != 4:
        return PhotoCrf(photo, cliques).solve(probs, solver, parameters)
    photos = photos_of_batch(photo, tuple(np.shape(probs)))
    maps = [None] * len(probs) if cliques is None else cliques
    if getattr(maps, "ndim", None) == 2 and len(probs) == 1:
        maps = [maps]
    if len(maps) != len(probs):
        raise InputError(f"cliques: give one (H, W) map for each of the {len(probs)} photos")
    out = probs.detach().float().clone() if is_tensor(probs) else np.empty_like(probs, np.float32)
    for i in range(len(probs)):
        out[i] = PhotoCrf(photos[i], maps[i]).solve(probs[i], solver, parameters)
    return out
