"""Nearest-neighbour checks on what the regression finds.

A regression tells the object from the background that it has seen, so it also fires on things
that are new, and on look-alikes. Comparing patches with remembered ones tells those apart.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np

from maskwright.matching.regression import calibrate
from maskwright.matching.views import View
from maskwright.models.dino import unit

MOST_PATCHES = 2048  # in each store
COLOUR_SHARE = 0.7  # how much of a likeness a wholly different colour takes away
FOUND_TRUST = 0.85  # of a patch that we labelled, against one from a prior
UNLIKE = 0.7  # a patch whose claim is under this loses score
STRANGER = 0.85  # a region is dropped under this share of the best region's likeness
SURE = 0.76  # a likeness above this sets no higher bar for the other regions
LEAST_LEVEL = 0.7  # a view's scores are never stretched further than from this to 1
PRESENT = 0.62  # the least sum of likeness and a fifth of strength, for an object to be there


@dataclass(frozen=True)
class Match:
    """What a view shows of one object."""

    cover: np.ndarray  # (rows, columns): about 0 outside and 1 inside
    strength: float = 0.0  # the regression's own value inside, near 1 when sure
    likeness: float = 0.0  # the mean likeness of its patches to remembered ones
    has_twin: bool = False  # something that a prior calls background looks just the same
    is_certain: bool = False  # the user says that the object is in every photo

    @property
    def is_present(self) -> bool:
        return self.evidence > 0 or (self.is_certain and self.likeness > 0)

    @property
    def evidence(self) -> float:
        """Above 0 if the object is present. Matching alone always finds something."""
        return self.likeness + self.strength / 5 - PRESENT

    @property
    def confidence(self) -> float:
        """From 0 to 1: low for a close call on presence, a faint score or a vague outline."""
        if self.evidence <= 0:
            return min(-5 * self.evidence, 1.0)
        crispness = np.count_nonzero(self.cover > 0.65) / np.count_nonzero(self.cover > 0.35)
        margin = min(0.4 + 6 * self.evidence, 1) * (0.45 if self.has_twin else 1)
        return float(crispness * min(self.strength / 0.9, 1) * margin)


@dataclass
class _Store:
    """A bounded sample of rows, thinned evenly as it fills."""

    rows: np.ndarray = field(default_factory=lambda: np.empty(0))

    def add(self, rows: np.ndarray) -> None:
        self.rows = np.concatenate([self.rows, rows]) if len(self.rows) else rows
        if len(self.rows) > MOST_PATCHES:
            self.rows = self.rows[::2].copy()


class Exemplars:
    """Remembered patches of one object, and of the priors' background that is most like it."""

    def __init__(self) -> None:
        self._meanings, self._colours = _Store(), _Store()
        self._marked, self._rivals = _Store(), _Store()

    def learn(self, view: View, cover: np.ndarray, is_prior: bool) -> None:
        on_object = cover.ravel() > cover.max() / 2
        if not (count := np.count_nonzero(on_object)):
            return
        inside = np.flatnonzero(on_object)[:: 1 + count // (400 if is_prior else 120)]
        meanings = view.embeddings(inside)
        self._meanings.add(meanings if is_prior else meanings * FOUND_TRUST)
        self._colours.add(unit(view.colours[inside]))
        if is_prior:
            near = cv2.dilate((cover > 0.05).view(np.uint8), np.ones((3, 3), np.uint8))
            others = view.embeddings(near.ravel() == 0)
            self._marked.add(meanings)
            self._rivals.add(others[np.argsort(-_nearest(others, meanings), kind="stable")[:200]])

    def claims(self, view: View) -> np.ndarray:
        """Return how nearly each patch is the view's best match of some exemplar, from 0 to 1."""
        return _claims(self._likeness(view, slice(None)))

    def check(self, view: View, scores: np.ndarray, is_certain: bool = False) -> Match:
        """Turn the regression's (rows, columns) scores into a cover, without what is unlike."""
        candidates = np.flatnonzero(calibrate(scores)[0] > 0.2)
        if not len(candidates) or not len(self._meanings.rows):
            return Match(np.zeros_like(scores))
        meanings, table = view.embeddings(candidates), self._likeness(view, candidates)
        likeness = table.max(axis=1)
        claims = (_claims(table) + likeness / np.sort(likeness)[-3:][0].clip(0.05)) / 2
        kin = np.exp((meanings @ meanings.T - 1) / 0.1)  # alike patches stand or fall together
        shortfall = np.maximum(UNLIKE - kin @ claims / kin.sum(axis=1), 0)
        scores = scores.copy()
        scores.flat[candidates] *= (1 - 3 * shortfall).clip(0)
        cover, strength = calibrate(scores, LEAST_LEVEL)

        count, numbers = cv2.connectedComponents((cover > 0.4).view(np.uint8))
        regions = numbers.astype(np.intp)
        owners = regions.flat[candidates]
        if not owners.any():
            return Match(np.zeros_like(scores))
        weights = cover.flat[candidates].clip(0, 1) * (owners > 0)
        masses = np.bincount(owners, weights, count)

        def by_region(values: np.ndarray) -> np.ndarray:
            return np.bincount(owners, weights * values, count) / masses.clip(1e-6)

        alike = by_region(likeness)
        kept = alike >= STRANGER * min(alike.max(), np.quantile(likeness[owners > 0], 0.7), SURE)
        rivalry = by_region(_nearest(meanings, self._rivals.rows))
        lead = by_region(_nearest(meanings, self._marked.rows)) - rivalry
        kept &= lead >= min(0, lead[kept & (masses > 0)].max(initial=-1))
        twins = (rivalry > 0.75) & (abs(lead) < 0.06) & (masses > 0.2 * masses.max())
        return Match(
            np.where(kept[regions] | (regions == 0), cover, 0),
            strength,
            float(np.average(alike, weights=masses * kept + 1e-9)),
            bool(twins.any()),
            is_certain,
        )

    def _likeness(self, view: View, patches: np.ndarray | slice) -> np.ndarray:
        """Return (patches, exemplars): alike in meaning and in colour."""
        if not len(self._meanings.rows):
            return np.zeros((len(view.colours[patches]), 1), np.float32)
        colour = unit(view.colours[patches]) @ self._colours.rows.T
        return (view.embeddings(patches) @ self._meanings.rows.T) * (
            1 + COLOUR_SHARE * (colour - 1)
        )


def _claims(likeness: np.ndarray) -> np.ndarray:
    return (likeness / likeness.max(axis=0).clip(0.5)).max(axis=1)


def _nearest(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return (rows @ others.T).max(axis=1) if len(others) else np.zeros(len(rows), np.float32)
