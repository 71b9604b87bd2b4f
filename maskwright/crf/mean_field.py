"""Mean field on the CPU, which filters only the labels and splats only the points that matter.

These fields keep state between iterations, so they take only None or their latest messages.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np

from maskwright.crf import mean_field_kernels as kernels
from maskwright.crf.field import NO_GRID, CpuField
from maskwright.crf.lattice import Lattice
from maskwright.crf.mean_field_kernels import Channels
from maskwright.crf.memory import aligned
from maskwright.crf.simd import LANES, ROW
from maskwright.threads import run_each

# How much leaving out one label's messages may change its probabilities, on average over a band.
_NEGLIGIBLE_AT_FIRST, _NEGLIGIBLE_LATER = 5e-5, 2.5e-5
_LEAD = 0.7  # a guess at how far the first messages favour a point's best label, per unit of pull
_CAUTION = 3.0  # labels are chosen for this many times their y², so that few repeats are needed
_CONTENDER = 0.25  # a label that is this likely anywhere is always filtered


class _Need(IntEnum):
    """In how many iterations a label is filtered."""

    NEVER = 0
    ONCE = 1
    ALWAYS = 2


class ManyLabelField(CpuField):
    """Leaves out the labels whose messages would change next to nothing.

    Many labels matter only in the first iteration, so each is filtered never, once or always.
    That is guessed from the unary, and checked in every pass. If the guess was too low for a
    label, the iterations so far are repeated. That replaces the messages, so the field keeps them
    and hands out only their number.
    """

    def update(self, messages: Any) -> int:
        if messages is None:
            self._guess_needs()
            self._restart()
        self._splat_enough_labels()
        self._send_messages()
        return self._iterations

    def marginals(self, messages: Any, by_point: bool = False) -> np.ndarray:
        given = NO_GRID, np.arange(0)
        if messages is not None:
            if self._iterations == 1:  # the first messages are checked by the next splat
                self._splat_enough_labels()
            given = self._messages.grid, self._messages.labels
        return self._marginals(kernels.marginals_pass, given, by_point)

    @property
    def _band_size(self) -> float:
        return self._lattice.points / len(self._bands)

    def _guess_needs(self) -> None:
        """Filter all labels always, unless the model is Potts's and its kernels are normalised."""
        labels = self.shape[0]
        self._softmax = aligned(len(self._unary), 2, LANES)
        self._needs = np.full(labels, _Need.ALWAYS)
        is_potts = all(np.ndim(pull) == 0 and pull >= 0 for pull in self._pulls)
        if is_potts and self._lattice.is_normalised:
            pull = float(sum(self._pulls))
            sums = self._sums(kernels.survey_pass, (3, labels), _LEAD * pull, self._softmax)
            highest = sums[:, 0].max(axis=(0, 2)).clip(1e-9).astype(float)
            squares, expected = sums[:, 1:].sum(axis=3).swapaxes(0, 1) / self._band_size
            self._leverage = np.expm1((pull * highest).clip(max=80)) / highest * np.sqrt(squares)
            needs = self._needs_of(_CAUTION * expected)
            self._needs = np.where(highest > _CONTENDER, _Need.ALWAYS, needs)

    def _needs_of(self, squares: np.ndarray) -> np.ndarray:
        """Tell what each label needs, from its (bands, labels) mean y² after some iterations.

        With kernels of weight w, a label's first message is at most w max p, for its first
        probabilities p. A message m multiplies y by eᵐ, so the first ones change it on average by
        at most rms(p) rms(y) (exp(w max p) − 1) / max p. For later ones that is about w mean(y²).
        """
        once = self._leverage * np.sqrt(squares) > _NEGLIGIBLE_AT_FIRST
        always = sum(self._pulls) * squares > _NEGLIGIBLE_LATER
        return np.maximum(once * _Need.ONCE, always * _Need.ALWAYS).max(axis=0)

    def _restart(self) -> None:
        self._order, self._iterations = np.argsort(-self._needs, kind="stable"), 0
        self._out = self._new_channels(_Need.ONCE)
        self._messages = self._out._replace(grid=NO_GRID)

    def _new_channels(self, need: int) -> Channels:
        labels = self._order[: max(1, np.count_nonzero(self._needs >= need))]
        grid = self._new_grid(-(-len(labels) // ROW))
        return Channels(grid, labels, aligned(len(self._unary), LANES))

    def _splat_enough_labels(self) -> None:
        while True:
            squares, iterations = self._splat_marginals(), self._iterations
            if not squares.any() or np.all(self._needs_of(squares) <= self._needs):
                return
            self._needs = np.maximum(self._needs, self._needs_of(_CAUTION * squares))
            self._restart()
            for _ in range(iterations):
                self._splat_marginals()
                self._send_messages()

    def _splat_marginals(self) -> np.ndarray:
        """Return the (bands, labels) mean y² of the labels that were left out.

        The first iteration changes every point, and so only the later ones go on from the last.
        """
        if self._iterations == 1:
            self._out = self._new_channels(_Need.ALWAYS)
        is_new = self._iterations < 2
        if is_new:
            blocks = len(self._unary) if self._iterations else 0
            self._values = aligned(blocks, len(self._out.labels), LANES)
        arrays = self._softmax, self._order, self._messages, is_new, self._out, self._values
        squares = self._sums(kernels.update_pass, self.shape[:1], *arrays)
        return squares.sum(axis=2) / self._band_size

    def _send_messages(self) -> None:
        """Blur in place, unless the next splat goes on from this one."""
        grid, self._iterations = self._out.grid, self._iterations + 1
        del self._messages  # so that the new ones can take their memory
        messages = self.blur(grid, overwrite=self._iterations == 1)
        self._messages = self._out._replace(grid=messages)

    def _sums(self, kernel: Any, shape: tuple[int, ...], *args: Any) -> np.ndarray:
        """Run a kernel that adds to vectors, and return those of each band."""
        sums = aligned(len(self._bands), *shape, LANES)
        sums.fill(0)
        run_each(lambda i: kernel(self._bands[i], self._unary, *args, sums[i]), range(len(sums)))
        return sums


class TwoLabelField(CpuField):
    """Two labels under the Potts model, where one channel, y₁ − y₀, is enough."""

    def update(self, messages: Any) -> np.ndarray:
        if messages is None:
            messages = NO_GRID.ravel()
            self._splatted = aligned(len(self._unary), LANES)
            self._grid = aligned(1, self._lattice.slots)
        kernel = kernels.two_label_update_pass
        self._run(kernel, self._unary, messages, self._splatted, self._grid[0])
        return self.blur(self._grid)[0]

    def marginals(self, messages: Any, by_point: bool = False) -> np.ndarray:
        given = NO_GRID.ravel() if messages is None else messages
        return self._marginals(kernels.two_label_marginals_pass, given, by_point)


def field_of(
    lattice: Lattice, unary: np.ndarray, pulls: Sequence[Any]
) -> ManyLabelField | TwoLabelField:
    """Return the quickest field for these arguments of `CpuField`."""
    is_two_label_potts = unary.shape[1] == 2 and not any(map(np.ndim, pulls))
    return (TwoLabelField if is_two_label_potts else ManyLabelField)(lattice, unary, pulls)
