"""Finding marked objects in other photos, patch by patch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from maskwright.matching.likeness import Exemplars, Match
from maskwright.matching.regression import Projection, Regression, calibrate
from maskwright.matching.views import View, Views, box_around, class_covers
from maskwright.objects import Box, Category, Objects

MARGIN = 0.15  # around the object in a zoomed view, as a share of its size
FAINT = 0.35  # the cover that draws a patch into the zoomed view
FOUND_WEIGHT = 0.3  # of a photo that we masked, against a mark
SURROUNDINGS = 0.75  # a patch at a photo's border is background if its claim is under this


@dataclass(frozen=True)
class Finding:
    """What the matcher found in one photo.

    Attributes:
        box: The part of the photo, in its pixels, over which each match's cover lies.
        view: That part's patches, and a small picture of it.
        matches: One for each marked class, whether or not it is present.
    """

    box: Box
    view: View
    matches: dict[Category, Match]

    @property
    def covers(self) -> dict[Category, np.ndarray]:
        """The (rows, columns) cover of each class that is present."""
        return {kind: match.cover for kind, match in self.matches.items() if match.is_present}


class Matcher:
    """Learns classes from marked photos, and finds them in others.

    `add_mark` and the `learn` methods must not run beside any other call. The rest may.

    Args:
        sample: Whole views of a few photos like those to come. One is enough.
        everywhere: Take every class as present, however weak the evidence.
    """

    def __init__(self, sample: Sequence[View], everywhere: bool = False):
        self._everywhere = everywhere
        self._inputs = lru_cache(maxsize=40)(Projection(sample))
        self._regression = Regression()
        self._exemplars: dict[Category, Exemplars] = {}

    @property
    def categories(self) -> list[Category]:
        """The classes marked so far, by number."""
        return sorted(self._exemplars, key=lambda kind: kind.number)

    def add_mark(self, views: Views, objects: Objects) -> None:
        """Learn a mark. It speaks of its own classes only, but an empty one says all are absent."""
        whole = Box.whole(objects.shape)
        covers = class_covers(objects, whole, views.whole.grid)
        for kind in covers:
            self._exemplars.setdefault(kind, Exemplars())
        self._learn(views.whole, covers, is_mark=True)
        if covers and views.can_zoom:
            box = box_around(np.any([*covers.values()], axis=0), MARGIN, objects.shape)
            view = views.zoom(box)
            self._learn(view, class_covers(objects, box, view.grid), is_mark=True)

    def learn(self, views: Views, finding: Finding, objects: Objects) -> None:
        """Learn from the objects that were outlined from `finding`, with less weight."""
        boxes = {finding.view: finding.box, views.whole: Box.whole(objects.shape)}
        for view, box in boxes.items():
            self._learn(view, class_covers(objects, box, view.grid), is_mark=False)

    def learn_surroundings(self, whole: View) -> None:
        """Take what lies at a photo's border, and is unlike the objects, as background."""
        border = np.ones(whole.grid, bool)
        border[2:-2, 2:-2] = False
        claims = np.max([one.claims(whole) for one in self._exemplars.values()], axis=0)
        rows = self._inputs(whole)[border.ravel() & (claims < SURROUNDINGS)]
        self._regression.learn(rows, {}, FOUND_WEIGHT)

    def familiarity(self, wholes: Sequence[View]) -> np.ndarray:
        """Rate photos: higher where an object scores strongly and little else is new."""
        novelty = self._regression.novelty([self._inputs(view)[::5] for view in wholes])
        strengths = [max(calibrate(s)[1] for s in self._scores(view).values()) for view in wholes]
        return strengths - np.log(novelty)

    def find(self, views: Views) -> Finding:
        """Match the whole photo and then, if `views` can zoom, the part that holds the objects."""
        finding = Finding(Box.whole(views.photo.shape), views.whole, self._matches(views.whole))
        return self._zoomed(views, finding) if views.can_zoom else finding

    def _zoomed(self, views: Views, first: Finding) -> Finding:
        cells = np.any([match.cover > FAINT for match in first.matches.values()], axis=0)
        if not cells.any():  # an object smaller than a patch leaves only a faint peak
            scores = np.max([*self._scores(first.view).values()], axis=0)
            cells = scores == scores.max()
        box = box_around(cells, MARGIN, views.photo.shape)
        view = views.zoom(box)
        return Finding(box, view, self._matches(view))

    def _learn(self, view: View, covers: dict[Category, np.ndarray], is_mark: bool) -> None:
        targets = {kind.number: cover.ravel() for kind, cover in covers.items()}
        weight = 1.0 if is_mark else FOUND_WEIGHT
        self._regression.learn(self._inputs(view), targets, weight, is_partial=is_mark)
        for kind, cover in covers.items():
            self._exemplars[kind].learn(view, cover, is_mark)

    def _scores(self, view: View) -> dict[Category, np.ndarray]:
        scores = self._regression.scores(self._inputs(view))
        return {kind: scores[kind.number].reshape(view.grid) for kind in self.categories}

    def _matches(self, view: View) -> dict[Category, Match]:
        return {
            kind: self._exemplars[kind].check(view, scores, self._everywhere)
            for kind, scores in self._scores(view).items()
        }
