"""The settings of the chain, and their defaults for each kind of features."""

from dataclasses import dataclass, fields, replace
from typing import Any, Literal, get_args

from maskwright.errors import InputError

Features = Literal["deep", "lab"]
Borders = Literal["all", "three", "each"]
MAX_SUPERPIXELS = 4000  # per layer; the Lab chain's memory grows with their square


@dataclass(frozen=True)
class SaliencyParameters:
    """The defaults are the method of Jiang et al. (2018).

    `borders="all", threshold=None, layers=[250]` is the MC baseline (Jiang et al. 2013).

    Attributes:
        features: "lab" walks over superpixels and their colours, "deep" over DINOv2 patches.
        borders: "all" absorbs at the four borders, "three" drops the one that differs the most, and
            "each" averages the four maps that one border alone gives.
        threshold: nodes up to this saliency absorb too in a second pass. None skips that pass.
        layers: the number of superpixels in each layer. The first layer selects the borders.
        compactness: SLIC's weight of position against colour.
        sigma_squared: the distance over which a link's weight falls to 1/e.
        sharpen: end with a dense CRF.
    """

    features: Features = "lab"
    borders: Borders = "three"
    threshold: float | None = 0.2
    layers: tuple[int, ...] = (250, 100, 400)
    compactness: float = 20.0
    sigma_squared: float = 0.1
    sharpen: bool = False

    def __post_init__(self) -> None:
        for name, choices in ("features", get_args(Features)), ("borders", get_args(Borders)):
            if getattr(self, name) not in choices:
                raise InputError(f"{name}: {getattr(self, name)!r} is not one of {choices}")
        counts = self.layers if isinstance(self.layers, tuple | list) else ()
        if not counts or not all(1 <= count <= MAX_SUPERPIXELS for count in counts):
            raise InputError(f"layers: give a list of superpixel counts, 1 to {MAX_SUPERPIXELS}")
        if self.threshold is not None and not 0 <= self.threshold < 1:
            raise InputError("threshold: give a saliency from 0 to below 1, or None")
        if not (self.compactness > 0 and self.sigma_squared > 0):
            raise InputError("compactness and sigma_squared: give positive numbers")


PUBLISHED = SaliencyParameters()
DEEP = SaliencyParameters("deep", "each", None, (300, 500, 800), 15.0, 0.09, sharpen=True)


def choose_parameters(features: Features, **changes: Any) -> SaliencyParameters:
    """Return the defaults for a kind of features, with `changes` to any other field."""
    known = [field.name for field in fields(SaliencyParameters)]
    if unknown := sorted(changes.keys() - known):
        raise InputError(f"{unknown[0]}: saliency has no such parameter; use {', '.join(known)}")
    return replace(DEEP if features == "deep" else PUBLISHED, features=features, **changes)
