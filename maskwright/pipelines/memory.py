"""What a run knows of its objects: learnt from the priors, then from the photos that it masks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from maskwright.features.backbone import resize
from maskwright.features.matching import Embedding, Match, Matcher, MatchParameters, calibrate
from maskwright.features.views import Box, View, box_around
from maskwright.pipelines.edges import sharpen

Zoom = Callable[[Box], View]
MARGIN = 0.15  # around the object in a zoomed view, as a share of its size
FAINT = 0.35  # the cover that draws a patch into the zoomed view
FOUND_WEIGHT = 0.3  # of a photo that we masked, against a prior
LEAST_LIKENESS = 0.0
LOG = []


@dataclass(frozen=True)
class Seen:
    """A view with its embedding."""

    view: View
    inputs: np.ndarray


@dataclass(frozen=True)
class Sketch:
    """A photo's objects at the working size: `logits` (objects, H, W) cover `zoomed`'s picture."""

    whole: Seen
    zoomed: Seen
    objects: list[int]  # those that are present, as positions in the run's labels
    logits: np.ndarray
    confidence: float

    def covers(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return how much of each patch of the two views each of `count` objects covers."""
        whole, zoomed = self.whole.view, self.zoomed.view
        wide, close = (np.zeros((count, *view.grid), np.float32) for view in (whole, zoomed))
        for position, logits in zip(self.objects, self.logits, strict=True):
            soft = (0.6 * logits + 0.5).clip(0, 1) * (logits >= self.logits.max(axis=0))
            canvas = np.zeros(whole.picture.shape[:2], np.float32)
            part = zoomed.box.of(canvas)
            part[:] = resize(soft, *part.shape)
            wide[position], close[position] = (
                resize(canvas, *whole.grid),
                resize(soft, *zoomed.grid),
            )
        return wide, close


class Memory:
    """Finds the objects `labels` in photos like `sample`, once it has learnt their priors."""

    def __init__(self, labels: list[int], sample: Sequence[View], parameters: MatchParameters):
        self.labels = labels
        self._embed = Embedding(sample, parameters)
        self._matcher = Matcher(len(labels), parameters)

    def see(self, view: View) -> Seen:
        return Seen(view, self._embed(view))

    def learn_prior(self, whole: Seen, zoom: Zoom, prior: np.ndarray, rough: bool) -> None:
        """Learn a label map. A `rough` one is first moved onto the photo's edges."""
        wide = cover_of(prior, self.labels, whole.view)
        zoomed = self.see(zoom(box_around(wide.any(axis=0), MARGIN)))
        close = cover_of(prior, self.labels, zoomed.view)
        if rough:
            logits = np.stack([sharpen(cover, zoomed.view.picture) for cover in close])
            objects = list(range(len(close)))
            wide, close = Sketch(whole, zoomed, objects, logits, 1.0).covers(len(close))
        known = np.flatnonzero(wide.any(axis=(1, 2)))
        for seen, cover in ((whole, wide), (zoomed, close)):
            # An empty prior says that no object is there. Any other speaks of its own objects.
            self._matcher.learn(seen.view, seen.inputs, cover, 1.0, known if len(known) else None)

    def learn(self, sketch: Sketch) -> None:
        covers = sketch.covers(len(self.labels))
        for seen, cover in zip((sketch.whole, sketch.zoomed), covers, strict=True):
            self._matcher.learn(seen.view, seen.inputs, cover, FOUND_WEIGHT)

    def familiarity(self, whole: Seen) -> float:
        """Return how readily the objects are recognised in a photo, from about 0 to 1."""
        return max(
            calibrate(scores)[1] for scores in self._matcher.scores(whole.view, whole.inputs)
        )

    def sketch(self, whole: Seen, zoom: Zoom) -> Sketch:
        """Find the objects in the whole photo, then again in a view zoomed in on them."""
        first = self._matcher.match(whole.view, whole.inputs)
        zoomed = self.see(zoom(box_around((first.cover > FAINT).any(axis=0), MARGIN)))
        match = self._matcher.match(zoomed.view, zoomed.inputs)
        objects = np.flatnonzero(match.likeness > LEAST_LIKENESS).tolist()
        picture = zoomed.view.picture
        logits = np.empty((len(objects), *picture.shape[:2]), np.float32)
        for position, plane in zip(objects, logits, strict=True):
            plane[:] = sharpen(match.cover[position], picture)
        return Sketch(whole, zoomed, objects, logits, _confidence(match))


def _confidence(match: Match) -> float:
    return float(match.strength.max().clip(0, 1))


def cover_of(prior: np.ndarray, labels: list[int], view: View) -> np.ndarray:
    """Return how much of each patch of `view` each label covers: (labels, rows, columns)."""
    part = view.box.of(prior)
    if part.size > 16 * view.picture.size:
        size = 4 * view.picture.shape[1], 4 * view.picture.shape[0]
        part = cv2.resize(part, size, interpolation=cv2.INTER_NEAREST_EXACT)
    return np.stack([resize((part == label).astype(np.float32), *view.grid) for label in labels])
