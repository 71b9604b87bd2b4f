"""Is the class in a photo at all? Matching always finds something, so that needs its own test.

A photo's *peak* is the similarity of its best few patches to the class. A few marks describe a
kind of thing poorly, so the best patches of the set's other photos join that description. No fixed
threshold serves, since two views of one dog are far more alike than two dogs. So the threshold
follows the set's typical peak.
"""

from collections.abc import Sequence

import numpy as np

from maskwright.matching.parameters import MatchParameters
from maskwright.matching.views import View
from maskwright.models.dino import unit

PEAK = 5  # patches
TEMPERATURE = 0.05  # of the similarity by which a photo's best patches are averaged
TYPICAL = 35  # the percentile of the peaks; under the median, as a set's hard photos matter most
USUAL_PEAK = 0.7  # counts as one more photo, which matters only in a small set


class Presence:
    """Rates photos by how much their best patches resemble one class.

    Attributes:
        threshold: The peak that a photo needs.
    """

    def __init__(self, parameters: MatchParameters):
        self._parameters = parameters
        self._marked: list[np.ndarray] = []  # the mean embedding of each marked object
        self._surveyed: dict[int, np.ndarray] = {}  # that of each photo's best patches, weighted
        self._shown = self._lacking = 0  # surveyed photos
        self.threshold = self._threshold(USUAL_PEAK)

    def add_mark(self, view: View, cover: np.ndarray) -> None:
        """Add the object that a (rows, columns) cover lies on."""
        self._marked.append(view.mean_embedding(cover))

    def survey(self, wholes: Sequence[View]) -> np.ndarray:
        """Learn from unmarked photos, of which any number may lack the class. Returns the peaks."""
        p, self._surveyed = self._parameters, {}
        maps = [self.similarities(view, view) for view in wholes]
        peaks = np.array([peak(one) for one in maps])
        # Photos of something else may be the majority, so the best few photos set the scale.
        is_likely = peaks > min(p.likely_share * np.sort(peaks)[-3:].mean(), p.likely_peak)
        shares = is_likely * peaks / _typical(peaks[is_likely])
        weights = np.interp(shares, (p.likely_share, 1), (0, p.survey_weight))
        for view, one, weight in zip(wholes, maps, weights.tolist(), strict=True):
            best = np.exp((one - one.max()) / TEMPERATURE)
            self._surveyed[view.digest] = weight * view.mean_embedding(best)
        peaks = np.array([peak(self.similarities(view, view)) for view in wholes])
        threshold = self._threshold(_typical(peaks[is_likely]))
        margins = np.minimum(peaks, [self.ceiling(view) for view in wholes]) - threshold
        self._shown, self._lacking = int(np.sum(margins > 0)), int(np.sum(margins <= 0))
        # If hardly any photo plainly lacks the class, a close call probably shows it.
        share = (np.sum(margins > -p.leniency) + 1) / (len(peaks) + 2)
        self.threshold = threshold - float(np.interp(share, p.common, (0, p.leniency)))
        return peaks

    def frequency(self, is_shown: bool) -> float:
        """Return the share of the other photos that show the class, by Laplace's rule.

        The photo in question, of which `is_shown` speaks, is no evidence about itself.
        """
        shown, lacking = max(self._shown - is_shown, 0), max(self._lacking - (not is_shown), 0)
        return (shown + 1) / (shown + lacking + 2)

    def _threshold(self, typical: float) -> float:
        constant, share = self._parameters.threshold
        return min(constant + share * typical, self._parameters.highest_threshold)

    def ceiling(self, view: View) -> float:
        """Return the highest peak that the marks allow a view.

        Many views of some other object would otherwise vouch for each other.
        """
        marked = unit(np.vstack([np.sum(self._marked, axis=0), self._marked]))
        return peak(_best(view, marked)) + self._parameters.most_gain

    def similarities(self, view: View, whole: View) -> np.ndarray:
        """Compare each patch of a view with the class. Its `whole` photo cannot vouch for itself.

        A patch may also resemble one mark alone, since a class may have a rare look.
        """
        others = [one for digest, one in self._surveyed.items() if digest != whole.digest]
        mean = unit(np.sum([*self._marked, *others], axis=0))
        marked = self._parameters.single_mark * np.array(self._marked)
        return _best(view, np.vstack([mean, marked]))


def peak(similarities: np.ndarray) -> float:
    """Return the mean of the highest few similarities, or 0 if there are none."""
    return float(np.sort(similarities, axis=None)[-PEAK:].mean()) if similarities.size else 0.0


def _best(view: View, embeddings: np.ndarray) -> np.ndarray:
    table = view.last_block(np.ones(view.grid, bool)) @ embeddings.T
    return table.max(axis=1).reshape(view.grid)


def _typical(peaks: np.ndarray) -> float:
    return float(np.percentile([*peaks, USUAL_PEAK], TYPICAL))
