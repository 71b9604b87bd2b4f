"""How good a mask is likely to be: its expected IoU with the truth, whether it is empty or not."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from maskwright.matching.matcher import Match
from maskwright.objects import Object


@dataclass(frozen=True)
class ConfidenceParameters:
    """The weights of two logistic models. `benchmarks/instances.py` checks them.

    Attributes:
        outline: The weight of the outliner's own score.
        crispness: That of the share of the cover's patches that are clearly on the object.
        strength: That of the regression's score inside the object.
        extent: That of the share of its box that the mask fills. Thin things come out worse.
        bias: The constant beside those four.
        margin: In the odds of presence, the weight of the evidence beyond the threshold.
        prior: There, the weight of the odds that any photo of the set shows the class.
    """

    outline: float = 3.0
    crispness: float = 1.1
    strength: float = 0.95
    extent: float = 2.1
    bias: float = -3.3
    margin: float = 20.0
    prior: float = 0.7


DEFAULTS = ConfidenceParameters()


def presence(match: Match, p: ConfidenceParameters = DEFAULTS) -> float:
    """Return the chance that the photo shows the class. An empty mask is right if it does not."""
    odds = p.margin * match.margin + p.prior * logit(match.frequency)
    return float(expit(odds))


def expected_iou(item: Object, match: Match, p: ConfidenceParameters = DEFAULTS) -> float:
    """Return the expected IoU of an object that was outlined from a match."""
    clear, vague = (int(np.count_nonzero(match.cover > level)) for level in (0.65, 0.35))
    odds = (
        p.bias
        + p.outline * item.score
        + p.crispness * clear / max(vague, 1)
        + p.strength * min(match.strength, 1)
        + p.extent * item.area / item.box.area
    )
    return presence(match, p) * float(expit(odds))
