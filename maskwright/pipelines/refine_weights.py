"""How much each cue counts in `refine`'s default, for each kind of given mask.

An exact mask should stay, a coarse one lacks only detail, and a weak detector's misses whole parts.
No single set of weights suits them all. So the mask's traits say how likely each kind is, and the
kinds' weights are mixed accordingly. `benchmarks/refine_weights.py` fits and prints both tables.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import softmax


class Kinds(NamedTuple):
    """The share of each kind in a mask. These are also the columns of the tables."""

    exact: float
    coarse: float
    short: float
    rough: float


# What each trait adds to the log-odds of each kind.
TRAITS = {
    "prior": (-11.40, 3.72, 18.21, -11.76),
    "size": (-0.83, 0.69, 0.06, 0.09),
    "trust": (2.12, -0.26, -2.22, 0.17),
    "sam_trust": (-0.90, 2.68, -0.11, -1.55),
    "roughness": (0.64, -0.37, -0.40, 0.06),
    "sam_roughness": (-0.42, -0.13, 0.72, -0.15),
    "intricacy": (3.39, -0.13, -2.56, -0.86),
    "loose_overlap": (1.40, -5.94, -0.84, 5.56),
    "loose_beyond": (-3.01, 7.32, 2.08, -7.02),
    "loose_offset": (-1.29, -2.05, 3.91, -1.22),
    "hinted_overlap": (2.46, 3.77, -1.00, -4.77),
    "hinted_beyond": (-17.51, -5.37, 21.38, 0.44),
    "hinted_offset": (-2.37, 3.39, 2.15, -3.63),
    "recalled_overlap": (8.03, -4.67, -15.48, 12.51),
    "recalled_beyond": (4.41, 0.19, -12.43, 11.90),
    "recalled_offset": (-10.12, 13.29, -5.92, 2.19),
}
# What each cue adds to the object's log-odds, for each kind.
CUES = {
    "loose": (0.47, 0.50, -0.70, 1.63),
    "loose_union": (0.81, 2.15, 4.23, 1.41),
    "soft": (0.59, 1.76, 1.95, 1.01),
    "hinted": (-0.27, -0.71, -1.17, -0.05),
    "hinted_union": (0.61, 1.46, 0.54, 0.51),
    "recalled": (2.31, 2.60, 4.11, 1.97),
    "bias": (-0.28, -0.08, 1.84, 0.40),
    "blurred_mask": (-1.05, -3.76, -2.01, -0.92),
    "hinted_near_surplus": (0.95, 0.47, 0.06, 1.07),
    "hinted_far_surplus": (0.49, -0.07, 1.49, -0.24),
    "hinted_dispute": (0.25, -0.11, -0.80, -0.86),
    "loose_near_surplus": (0.22, 0.96, 0.37, -1.16),
    "loose_far_surplus": (0.28, 0.66, -0.33, 0.70),
    "loose_dispute": (0.31, 0.22, 0.02, -0.69),
    "mask": (3.65, 0.42, -0.02, -0.23),
    "near_depth": (0.23, -0.19, -0.39, 0.15),
    "far_depth": (0.72, 0.29, -1.12, 1.63),
    "thin": (1.52, 0.30, 0.23, -0.08),
    "colour": (1.43, 3.11, 0.95, 1.49),
}


def kinds_of(traits: dict[str, float]) -> Kinds:
    """Judge a mask by its traits."""
    odds = np.dot([traits[name] for name in TRAITS], list(TRAITS.values()))
    return Kinds(*softmax(odds).tolist())


def object_logits(cues: dict[str, np.ndarray], kinds: Kinds) -> np.ndarray:
    """Return the weighted cues as `float32` logits of the mask's size."""
    size = cues["mask"].shape[::-1]
    logits = np.zeros_like(cues["mask"])
    for name, weights in CUES.items():
        logits += float(np.dot(weights, kinds)) * cv2.resize(cues[name], size)
    return logits
