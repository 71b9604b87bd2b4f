"""How good a mask is likely to be: its expected IoU with the truth, whether it is empty or not."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from maskwright.matching.matcher import Match
from maskwright.objects import Object

SURE = 0.8  # the cover of a patch about which the regression has no doubt
ALIKE = 0.4, 0.7  # between these likenesses, a patch goes from background to object


@dataclass(frozen=True)
class ConfidenceParameters:
    """The weights of two logistic models. `benchmarks/instances.py` checks them.

    Attributes:
        outline: The weight of the outliner's own score.
        sureness: That of the share of the class's mask about which the regression has no doubt.
        agreement: That of the mask's IoU with the patches that resemble the class. A missed
            instance lowers it.
        extent: That of the share of its box that an object fills. Thin things come out worse.
        bias: The constant beside those four.
        margin: In the odds of presence, the weight of the match's margin.
        least_odds: The least that the margin adds there, as a tiny object leaves no trace.
        prior: There, the weight of the odds that any photo of the set shows the class.
    """

    outline: float = 2.8
    sureness: float = 3.3
    agreement: float = 2.05
    extent: float = 1.0
    bias: float = -4.35
    margin: float = 25.0
    least_odds: float = -3.0
    prior: float = 1.3


DEFAULTS = ConfidenceParameters()


def presence(match: Match, p: ConfidenceParameters = DEFAULTS) -> float:
    """Return the chance that the photo shows the class. An empty mask is right if it does not."""
    if match.is_certain:
        return 1.0
    odds = max(p.margin * match.margin, p.least_odds) + p.prior * logit(match.frequency)
    return float(expit(odds))


def expected_iou(
    item: Object, masked: np.ndarray, match: Match, p: ConfidenceParameters = DEFAULTS
) -> float:
    """Return the expected IoU of an object that was outlined from a match.

    `masked` is the share of each of the match's patches that all objects of the class cover.
    """
    alike = np.interp(match.likeness, ALIKE, (0, 1))
    inside = masked >= min(0.5, masked.max())
    odds = (
        p.bias
        + p.outline * item.score
        + p.sureness * np.mean(match.cover[inside] > SURE)
        + p.agreement * np.minimum(masked, alike).sum() / max(np.maximum(masked, alike).sum(), 1e-6)
        + p.extent * item.area / item.box.area
    )
    return presence(match, p) * float(expit(odds))
