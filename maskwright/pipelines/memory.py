"""What a run knows of its objects: learnt from the priors, then from the photos that it masks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from maskwright.matching.likeness import Exemplars, Match
from maskwright.matching.regression import Embedding, Regression, calibrate
from maskwright.matching.views import Box, View, box_around
from maskwright.pipelines.edges import sharpen
from maskwright.resampling import resize

Zoom = Callable[[Box], View]
MARGIN = 0.15  # around the object in a zoomed view, as a share of its size
FAINT = 0.35  # the cover that draws a patch into the zoomed view
FOUND_WEIGHT = 0.3  # of a photo that we masked, against a prior
SURROUNDINGS = 0.75  # a patch at a photo's border is background if its claim is under this


@dataclass(frozen=True)
class Seen:
    """A view with its embedding."""

    view: View
    inputs: np.ndarray


@dataclass(frozen=True)
class Sketch:
    """A photo's objects at the size of its zoomed view's picture."""

    whole: Seen
    zoomed: Seen
    logits: dict[int, np.ndarray]  # by label, for the objects that are present
    confidence: float

    def soft_masks(self, labels: list[int]) -> np.ndarray:
        """Return (labels, H, W), from 0 to 1. Where objects overlap, the likelier one stays."""
        masks = np.zeros((len(labels), *self.zoomed.view.picture.shape[:2]), np.float32)
        best = np.max([*self.logits.values()], axis=0)
        for label, logits in self.logits.items():
            masks[labels.index(label)] = (0.6 * logits + 0.5).clip(0, 1) * (logits >= best)
        return masks

    def covers(self, labels: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return how much of each patch each label covers, in the whole and the zoomed view."""
        whole, zoomed, wide, close = self.whole.view, self.zoomed.view, [], []
        for mask in self.soft_masks(labels):
            canvas = np.zeros(whole.picture.shape[:2], np.float32)
            part = zoomed.box.of(canvas)
            part[:] = resize(mask, *part.shape)
            wide.append(resize(canvas, *whole.grid))
            close.append(resize(mask, *zoomed.grid))
        return np.stack(wide), np.stack(close)


class Memory:
    """Finds the objects `labels` in photos like `sample`, once it has learnt their priors.

    Its `learn` methods must not run beside any other call. The rest may run side by side.
    """

    def __init__(self, labels: list[int], sample: Sequence[View]):
        self.labels = labels
        self.is_guess = False  # whether it rests on photos that failed the test for absence
        self._embed = Embedding(sample)
        self._regression = Regression(len(labels))
        self._exemplars = [Exemplars() for _ in labels]

    def see(self, view: View) -> Seen:
        return Seen(view, self._embed(view))

    def learn_prior(self, whole: Seen, zoom: Zoom, prior: np.ndarray, rough: bool) -> Sketch:
        """Learn a label map, and return it as a sketch. A `rough` one first moves to the edges."""
        wide = cover_of(prior, self.labels, whole.view.grid)
        zoomed = self.see(zoom(box_around(wide.any(axis=0), MARGIN)))
        part, picture = zoomed.view.box.of(prior), zoomed.view.picture
        known = np.flatnonzero(wide.any(axis=(1, 2))).tolist()
        shown = [self.labels[position] for position in known or [0]]
        if rough:
            logits = [sharpen(cover, picture) for cover in cover_of(part, shown, zoomed.view.grid)]
        else:
            logits = list((cover_of(part, shown, picture.shape[:2]) - 0.5) / 0.6)
        sketch = Sketch(whole, zoomed, dict(zip(shown, logits, strict=True)), 1.0)
        # An empty prior says that no object is there. Any other speaks of its own objects only.
        self.learn(sketch, is_prior=True, known=known)
        return sketch

    def learn(self, sketch: Sketch, is_prior: bool = False, known: Iterable[int] = ()) -> None:
        weight = 1.0 if is_prior else FOUND_WEIGHT
        views = sketch.whole, sketch.zoomed
        for seen, covers in zip(views, sketch.covers(self.labels), strict=True):
            self._regression.learn(seen.inputs, covers.reshape(len(covers), -1), weight, known)
            for exemplars, cover in zip(self._exemplars, covers, strict=True):
                exemplars.learn(seen.view, cover, is_prior)

    def learn_surroundings(self, whole: Seen) -> None:
        """Take what lies at a photo's border, and is unlike the objects, as background."""
        border = np.ones(whole.view.grid, bool)
        border[2:-2, 2:-2] = False
        claims = np.max([exemplars.claims(whole.view) for exemplars in self._exemplars], axis=0)
        rows = whole.inputs[border.ravel() & (claims < SURROUNDINGS)]
        nothing = np.zeros((len(self.labels), len(rows)), np.float32)
        self._regression.learn(rows, nothing, FOUND_WEIGHT)

    def familiarity(self, wholes: Sequence[Seen]) -> np.ndarray:
        """Rate photos: higher where an object scores strongly and little else is new."""
        novelty = self._regression.novelty([whole.inputs[::5] for whole in wholes])
        strengths = [
            max(calibrate(scores)[1] for scores in self._regression.scores(whole.inputs))
            for whole in wholes
        ]
        return strengths - np.log(novelty)

    def sketch(self, whole: Seen, zoom: Zoom, leniency: float = 0.0) -> Sketch:
        """Find the objects in the whole photo, then again in a view zoomed in on them.

        `leniency` lowers the evidence that an object needs to count as present.
        """
        first = self._matches(whole)
        cells = np.any([match.cover > FAINT for match in first], axis=0)
        if not cells.any():  # an object smaller than a patch leaves only a faint peak
            scores = self._regression.scores(whole.inputs).max(axis=0)
            cells = (scores == scores.max()).reshape(whole.view.grid)
        zoomed = self.see(zoom(box_around(cells, MARGIN)))
        matches = self._matches(zoomed)
        logits = {
            label: sharpen(match.cover, zoomed.view.picture)
            for label, match in zip(self.labels, matches, strict=True)
            if match.evidence > -leniency
        }
        confidence = min(match.confidence for match in matches)
        if self.is_guess or any(match.has_twin for match in (*first, *matches)):
            confidence *= 0.45
        return Sketch(whole, zoomed, logits, confidence)

    def _matches(self, seen: Seen) -> list[Match]:
        scores = self._regression.scores(seen.inputs).reshape(-1, *seen.view.grid)
        return [e.check(seen.view, s) for e, s in zip(self._exemplars, scores, strict=True)]


def cover_of(prior: np.ndarray, labels: list[int], shape: tuple[int, ...]) -> np.ndarray:
    """Return how much of each cell of a grid over `prior` each label covers."""
    if prior.size > 2**21:
        scale = (2**21 / prior.size) ** 0.5
        size = [max(round(side * scale), 1) for side in prior.shape[::-1]]
        prior = cv2.resize(prior, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return np.stack([resize((prior == label).astype(np.float32), *shape) for label in labels])
