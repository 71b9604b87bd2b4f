"""Finding marked objects in other photos, patch by patch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from maskwright.matching.exemplars import Exemplars
from maskwright.matching.parameters import MatchParameters
from maskwright.matching.presence import Presence, peak
from maskwright.matching.prototype import INSIDE, Prototype
from maskwright.matching.regression import Projection, Regression, calibrate
from maskwright.matching.twins import has_twin
from maskwright.matching.views import View, Views, box_around, class_covers
from maskwright.objects import Box, Category, Objects

BEST_LIKENESS = 0.8  # a second look takes in the patches with more than this


@dataclass(frozen=True)
class Match:
    """What a view shows of one class.

    Attributes:
        cover: (rows, columns), about 0 outside the object and 1 inside.
        likeness: (rows, columns): each patch's similarity to the class, as a share of the peak.
            It is 0 where another class leads.
        strength: The regression's own score inside, which is near 1 when it is sure.
        evidence: How much the object as a whole resembles the class, up to 1.
        margin: By how much its best patches exceed the similarity that presence needs.
        frequency: The share of the set's other photos that seem to show the class.
        is_certain: The user says that the class is in every photo.
    """

    cover: np.ndarray
    likeness: np.ndarray
    strength: float
    evidence: float
    margin: float
    frequency: float
    is_certain: bool = False

    @property
    def is_present(self) -> bool:
        return (self.is_certain or self.margin > 0) and bool((self.cover > 0.5).any())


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

    `add_mark`, `survey` and `learn` must not run beside any other call. The rest may.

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
        self._presences: dict[Category, Presence] = {}
        self._twinned: set[Category] = set()

    @property
    def categories(self) -> list[Category]:
        """The classes marked so far, by number."""
        return sorted(self.prototypes, key=lambda kind: kind.number)

    def has_twin(self, kind: Category) -> bool:
        """Tell whether a class is one object, with a look-alike that a mark calls background."""
        return kind in self._twinned and self.prototypes[kind].sameness > 0.5

    def is_undecided(self, kind: Category, match: Match) -> bool:
        """Tell whether a class is one object, which a photo only just fails to show."""
        is_close = not match.is_certain and -self.parameters.closest_call < match.margin <= 0
        return is_close and self.prototypes[kind].sameness > 0.5

    def add_mark(self, views: Views, objects: Objects) -> None:
        """Learn a mark. It speaks of its own classes only, but an empty one says all are absent."""
        covers = class_covers(objects, Box.whole(objects.shape), views.whole.grid)
        for kind, cover in covers.items():
            if prototype := self.prototypes.get(kind):  # marks show how alike the set is, too
                prototype.observe(prototype.similarity(views.whole, cover))
            else:
                self._exemplars[kind] = Exemplars(self.parameters)
                self.prototypes[kind] = Prototype(self.parameters)
                self._presences[kind] = Presence(self.parameters)
            if has_twin(views.whole, cover, self.parameters):
                self._twinned.add(kind)
        self._learn(views.whole, covers, is_mark=True)
        if covers and (box := self._zoom_box(views, np.any([*covers.values()], axis=0))):
            view = views.zoom(box)
            self._learn(view, class_covers(objects, box, view.grid), is_mark=True)

    def survey(self, wholes: Sequence[View]) -> np.ndarray:
        """Learn from unmarked photos what presence looks like. Returns how familiar each is."""
        return np.max([presence.survey(wholes) for presence in self._presences.values()], axis=0)

    def learn(self, views: Views, finding: Finding, objects: Objects) -> None:
        """Learn from the objects, if any, that were outlined from `finding`, with less weight."""
        matches = {kind: finding.matches[kind] for kind in objects.categories.values()}
        for kind, match in matches.items():
            self.prototypes[kind].observe(match.evidence, match.strength)
        if any(match.margin > 0 for match in matches.values()):
            boxes = {finding.view: finding.box, views.whole: Box.whole(objects.shape)}
            for view, box in boxes.items():
                self._learn(view, class_covers(objects, box, view.grid), is_mark=False)

    def find(self, views: Views) -> Finding:
        """Match the whole photo and then, if it is worth a zoom, the part with the objects."""
        whole = views.whole
        finding = Finding(Box.whole(views.photo.shape), whole, self._matches(whole, whole))
        if box := self._zoom_box(views, self._zoom_cells(finding), bool(finding.covers)):
            return self._zoomed(views, box, finding)
        return finding if finding.covers else self._second_look(views, finding)

    def _second_look(self, views: Views, finding: Finding) -> Finding:
        """Zoom in on a close call, as an object that is smaller than usual has a lower peak."""
        p, match = self.parameters, max(finding.matches.values(), key=lambda one: one.margin)
        box = box_around(match.likeness > BEST_LIKENESS, p.zoom_margin, views.photo.shape)
        if match.margin < -p.close_call or 2 * box.area > finding.box.area:
            return finding
        closer = self._zoomed(views, box, finding)
        return closer if closer.covers else finding

    def _zoomed(self, views: Views, box: Box, finding: Finding) -> Finding:
        """Match a part of the photo. A class that the whole photo's `finding` has stays present."""
        view = views.zoom(box)
        matches = {
            kind: replace(match, margin=max(match.margin, finding.matches[kind].margin))
            for kind, match in self._matches(view, views.whole).items()
        }
        return Finding(box, view, matches)

    def _zoom_box(self, views: Views, cells: np.ndarray, is_present: bool = True) -> Box | None:
        """Return the box around some patches, if it is small or `views` zooms on every object."""
        p, shape = self.parameters, views.photo.shape
        box = box_around(cells, p.zoom_margin, shape)
        is_small = box.area < p.small_box * shape[0] * shape[1]
        return box if is_small or (views.zoom_patches and is_present) else None

    def _zoom_cells(self, finding: Finding) -> np.ndarray:
        """Choose the patches to zoom in on. An object smaller than a patch is only a faint peak."""
        p, matches = self.parameters, finding.matches.values()
        covers = [match.cover * min(match.strength / p.full_strength[1], 1) for match in matches]
        cover = np.max(covers, axis=0)
        return cover >= min(p.zoom_cover, cover.max())

    def _learn(self, view: View, covers: dict[Category, np.ndarray], is_mark: bool) -> None:
        targets = {kind.number: cover.ravel() for kind, cover in covers.items()}
        weight = 1.0 if is_mark else self.parameters.learnt_weight
        self._regression.learn(self._inputs(view), targets, weight, is_partial=is_mark)
        for kind, cover in covers.items():
            self._exemplars[kind].learn(view, cover, is_mark)
            self.prototypes[kind].learn(view, cover, is_mark)
            if is_mark:
                self._presences[kind].add_mark(view, cover)

    def _matches(self, view: View, whole: View) -> dict[Category, Match]:
        flat = self._regression.scores(self._inputs(view))
        scores = {kind: flat[kind.number].reshape(view.grid) for kind in self.categories}
        best = np.max([*scores.values()], axis=0)
        return {kind: self._match(kind, view, whole, own, best) for kind, own in scores.items()}

    def _match(
        self, kind: Category, view: View, whole: View, own: np.ndarray, best: np.ndarray
    ) -> Match:
        """Match one class, from its `own` scores and the `best` of any class's."""
        p, prototype, presence = self.parameters, self.prototypes[kind], self._presences[kind]
        similarities = presence.similarities(view, whole) * (own == best)
        top = peak(similarities[own == best])
        scores = self._exemplars[kind].suppress_dissimilar_patches(
            view, outbid(own, best), prototype.colour_share
        )
        likeness = (similarities / max(top, 1e-6)).clip(-1, 1)
        cover, strength = calibrate(scores, p.least_level)
        cover = prototype.drop_dissimilar_regions(view, cover)
        clarity = prototype.clarity(strength)
        evidence = clarity * prototype.similarity(view, cover.clip(0, 1) * (cover > INSIDE))
        margin = clarity * min(top, presence.ceiling(view)) - presence.threshold
        return Match(
            cover,
            likeness,
            strength,
            evidence,
            margin,
            presence.frequency(margin > 0),
            self._everywhere,
        )


def outbid(scores: np.ndarray, best: np.ndarray) -> np.ndarray:
    """Lower one class's scores by the lead of the `best` class, so that it claims no other's."""
    return scores - np.minimum(best - scores, scores.clip(0))
