"""Finding marked objects in other photos, patch by patch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from maskwright.matching.exemplars import Exemplars
from maskwright.matching.parameters import MatchParameters
from maskwright.matching.prototype import Prototype
from maskwright.matching.regression import Projection, Regression, calibrate
from maskwright.matching.twins import has_twin
from maskwright.matching.views import View, Views, box_around, class_covers
from maskwright.objects import Box, Category, Objects


@dataclass(frozen=True)
class Match:
    """What a view shows of one class.

    Attributes:
        cover: (rows, columns), about 0 outside the object and 1 inside.
        strength: The regression's own score inside, which is near 1 when it is sure.
        evidence: How much the object resembles the class, up to 1.
        threshold: The evidence that it needs to count as present.
        frequency: The share of the set's photos that seem to show the class.
        is_certain: The user says that the class is in every photo.
    """

    cover: np.ndarray
    strength: float
    evidence: float
    threshold: float
    frequency: float
    is_certain: bool = False

    @property
    def is_present(self) -> bool:
        return (self.is_certain or self.evidence > self.threshold) and bool(
            (self.cover > 0.5).any()
        )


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

    `add_mark` and `learn` must not run beside any other call. The rest may.

    Args:
        projection: Made from a few photos like those to come. It holds the parameters.
        everywhere: Take every class as present, however weak the evidence.
    """

    def __init__(self, projection: Projection, everywhere: bool = False):
        self._inputs, self._everywhere = projection, everywhere
        self.parameters: MatchParameters = projection.parameters
        self._regression = Regression(self.parameters.ridge)
        self._exemplars: dict[Category, Exemplars] = {}
        self.prototypes: dict[Category, Prototype] = {}
        self._twinned: set[Category] = set()

    @property
    def categories(self) -> list[Category]:
        """The classes marked so far, by number."""
        return sorted(self.prototypes, key=lambda kind: kind.number)

    def has_twin(self, kind: Category) -> bool:
        """Tell whether a class is one object, with a look-alike that a mark calls background."""
        return kind in self._twinned and self.prototypes[kind].sameness > 0.5

    def add_mark(self, views: Views, objects: Objects) -> None:
        """Learn a mark. It speaks of its own classes only, but an empty one says all are absent."""
        covers = class_covers(objects, Box.whole(objects.shape), views.whole.grid)
        for kind, cover in covers.items():
            if prototype := self.prototypes.get(kind):  # marks show how alike the set is, too
                prototype.observe(prototype.similarity(views.whole, cover))
            else:
                self._exemplars[kind] = Exemplars(self.parameters)
                self.prototypes[kind] = Prototype(self.parameters)
            if has_twin(views.whole, cover, self.parameters):
                self._twinned.add(kind)
        self._learn(views.whole, covers, is_mark=True)
        if covers and (box := self._zoom_box(views, np.any([*covers.values()], axis=0))):
            view = views.zoom(box)
            self._learn(view, class_covers(objects, box, view.grid), is_mark=True)

    def learn(self, views: Views, finding: Finding, objects: Objects) -> None:
        """Learn from the objects, if any, that were outlined from `finding`, with less weight."""
        for kind, match in finding.matches.items():
            self.prototypes[kind].observe(match.evidence)
        evidence = [finding.matches[kind].evidence for kind in objects.categories.values()]
        if max(evidence, default=-1) > self.parameters.learnt_evidence:
            boxes = {finding.view: finding.box, views.whole: Box.whole(objects.shape)}
            for view, box in boxes.items():
                self._learn(view, class_covers(objects, box, view.grid), is_mark=False)

    def familiarity(self, wholes: Sequence[View]) -> np.ndarray:
        """Rate photos: higher where an object scores strongly and little else is new."""
        novelty = self._regression.novelty([self._inputs(view)[::5] for view in wholes])
        strengths = [max(calibrate(s)[1] for s in self._scores(view).values()) for view in wholes]
        return strengths - np.log(novelty)

    def find(self, views: Views) -> Finding:
        """Match the whole photo and then, if it is worth a zoom, the part with the objects."""
        finding = Finding(Box.whole(views.photo.shape), views.whole, self._matches(views.whole))
        if not (box := self._zoom_box(views, self._zoom_cells(finding))):
            return finding
        view = views.zoom(box)
        return Finding(box, view, self._matches(view))

    def _zoom_box(self, views: Views, cells: np.ndarray) -> Box | None:
        """Return the box around some patches, if `views` always zooms or the box is small."""
        p, shape = self.parameters, views.photo.shape
        box = box_around(cells, p.zoom_margin, shape)
        return box if views.zoom_patches or box.area < p.small_box * shape[0] * shape[1] else None

    def _zoom_cells(self, finding: Finding) -> np.ndarray:
        """Choose the patches to zoom in on. An object smaller than a patch is only a faint peak."""
        p = self.parameters
        covers = [m.cover * min(m.strength / p.full_strength, 1) for m in finding.matches.values()]
        cover = np.max(covers, axis=0)
        return cover >= min(p.zoom_cover, cover.max())

    def _learn(self, view: View, covers: dict[Category, np.ndarray], is_mark: bool) -> None:
        targets = {kind.number: cover.ravel() for kind, cover in covers.items()}
        weight = 1.0 if is_mark else self.parameters.learnt_weight
        self._regression.learn(self._inputs(view), targets, weight, is_partial=is_mark)
        for kind, cover in covers.items():
            self._exemplars[kind].learn(view, cover, is_mark)
            self.prototypes[kind].learn(view, cover, is_mark)

    def _scores(self, view: View) -> dict[Category, np.ndarray]:
        scores = self._regression.scores(self._inputs(view))
        return {kind: scores[kind.number].reshape(view.grid) for kind in self.categories}

    def _matches(self, view: View) -> dict[Category, Match]:
        scores = self._scores(view)
        best = np.max([*scores.values()], axis=0)
        return {kind: self._match(kind, view, outbid(own, best)) for kind, own in scores.items()}

    def _match(self, kind: Category, view: View, scores: np.ndarray) -> Match:
        prototype, exemplars = self.prototypes[kind], self._exemplars[kind]
        scores = exemplars.suppress_dissimilar_patches(view, scores, prototype.colour_share)
        cover, strength = calibrate(scores, self.parameters.least_level)
        cover = prototype.drop_dissimilar_regions(view, cover)
        evidence = prototype.evidence(view, cover, strength)
        threshold, frequency = prototype.threshold, prototype.frequency
        return Match(cover, strength, evidence, threshold, frequency, self._everywhere)


def outbid(scores: np.ndarray, best: np.ndarray) -> np.ndarray:
    """Lower one class's scores by the lead of the `best` class, so that it claims no other's."""
    return scores - np.minimum(best - scores, scores.clip(0))
