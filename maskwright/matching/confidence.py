"""How good a mask is likely to be: its expected IoU with the truth, whether it is empty or not."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from maskwright.matching.matcher import Match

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
        likeness: That of the mean likeness inside the mask. A look-alike lowers it.
        strength: That of the regression's score inside the object.
        length: That of the logarithm of the outline's length. Intricate things come out worse.
        bias: The constant beside those six.
        margin: In the odds of presence, the weight of the match's margin.
        least_odds: The least that the margin adds there, as a tiny object leaves no trace.
        prior: There, the weight of the odds that any photo of the set shows the class.
    """

    outline: float = 1.95
    sureness: float = 2.25
    agreement: float = 1.7
    likeness: float = 1.8
    strength: float = 1.0
    length: float = -0.65
    bias: float = -3.2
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
    score: float,
    length: float,
    masked: np.ndarray,
    match: Match,
    p: ConfidenceParameters = DEFAULTS,
) -> float:
    """Return the expected IoU of an object that was outlined from a match.

    Args:
        score: The outliner's own score.
        length: The length of the object's outline, over the root of its area.
        masked: The share of each of the match's patches that all objects of the class cover.
    """
    alike = np.interp(match.likeness, ALIKE, (0, 1))
    inside = masked >= min(0.5, masked.max())
    odds = (
        p.bias
        + p.outline * score
        + p.sureness * np.mean(match.cover[inside] > SURE)
        + p.agreement * np.minimum(masked, alike).sum() / max(np.maximum(masked, alike).sum(), 1e-6)
        + p.likeness * np.average(match.likeness.clip(0), weights=masked + 1e-9)
        + p.strength * min(match.strength, 1)
        + p.length * np.log1p(length)
    )
    return presence(match, p) * float(expit(odds))
