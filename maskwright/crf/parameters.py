"""The settings of the dense CRF. Importing this module loads neither torch nor Numba."""

import math
from dataclasses import dataclass, fields
from numbers import Integral, Real

from maskwright.errors import InputError

SOLVERS = ("mean_field", "qp", "qp_h")
STARTS = ("mean_field", "unary")
_MAY_BE_ZERO = ("weight", "iterations", "cost", "tolerance", "clique_share")


@dataclass(frozen=True)
class CrfParameters:
    """The energy that every solver minimises, and when the solvers stop.

    Attributes:
        bilateral_weight: Cost of differing from nearby pixels of like colour. 0 turns it off.
        bilateral_sigma: How near, in pixels. None takes `bilateral_share` of the diagonal.
        bilateral_share: The default of `bilateral_sigma`, as a share of the photo's diagonal.
        colour_sigma: How like, in RGB levels from 0 to 255.
        gaussian_weight: Cost of differing from nearby pixels of any colour. 0 turns it off.
        gaussian_sigma: How near, in pixels. None takes `gaussian_share` of the diagonal.
        gaussian_share: The default of `gaussian_sigma`, which is never under one pixel.
        iterations: Mean-field iterations.
        start: Where `qp` and `qp_h` start: at mean field's result, or at the given scores.
        qp_iterations: The most Frank-Wolfe iterations.
        tolerance: Frank-Wolfe stops when its gap is under this share of the energy.
        clique_cost: Γ, what a clique of one flat colour and mixed labels costs.
        clique_variance: η. A clique's cost is Γ exp(−colour variance / η).
        clique_share: The share of a clique's pixels that must dissent before it pays in full
            (Kohli et al. 2009). At 0, one pixel is enough.
        superpixel_sigma: Mean shift's spatial radius, in pixels.
        superpixel_range: Mean shift's colour radius, in CIELAB units.
        superpixel_size: The fewest pixels in a superpixel.
    """

    bilateral_weight: float = 4.0
    bilateral_sigma: float | None = None
    bilateral_share: float = 0.06
    colour_sigma: float = 6.0
    gaussian_weight: float = 2.0
    gaussian_sigma: float | None = None
    gaussian_share: float = 0.004
    iterations: int = 5
    start: str = "mean_field"
    qp_iterations: int = 100
    tolerance: float = 1e-4
    clique_cost: float = 50.0
    clique_variance: float = 1000.0
    clique_share: float = 0.0
    superpixel_sigma: int = 8
    superpixel_range: float = 4.0
    superpixel_size: int = 100

    def __post_init__(self) -> None:
        if self.start not in STARTS:
            raise InputError(f"start is {self.start!r}; use one of {', '.join(STARTS)}")
        for field in fields(self):
            value = getattr(self, field.name)
            if field.type is str or (value is None and field.default is None):
                continue
            kind, noun = (Integral, "a whole number") if field.type is int else (Real, "a number")
            zero = field.name.endswith(_MAY_BE_ZERO)
            if not (isinstance(value, kind) and math.isfinite(value)) or (
                value < 0 if zero else value <= 0
            ):
                bound = "0 or more" if zero else "above 0"
                raise InputError(f"{field.name} is {value!r}; give {noun}, {bound}")
        if self.clique_share > 0.5:
            raise InputError(f"clique_share is {self.clique_share!r}; give 0 to 0.5")

    def sigmas(self, height: int, width: int) -> tuple[float, float]:
        """Return the bilateral and the Gaussian kernel's width in pixels, for a photo's size."""
        diagonal = math.hypot(height, width)
        return (
            self.bilateral_sigma or self.bilateral_share * diagonal,
            self.gaussian_sigma or max(1.0, self.gaussian_share * diagonal),
        )
