"""The predictor that serves every order of work: add a mark, predict a photo, learn a result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from maskwright.matching.confidence import expected_iou, presence
from maskwright.matching.matcher import Finding, Match, Matcher
from maskwright.matching.twins import without_twin
from maskwright.matching.views import Views, class_covers
from maskwright.objects import Category, Object, Objects
from maskwright.pipelines.instances import InstanceOutliner
from maskwright.pipelines.outline import Outliner
from maskwright.tracking.crops import outline_length

CONFIRMED = 0.03  # the margin of a class that only the outliner was sure of


@dataclass(frozen=True)
class Prediction:
    """One photo's objects, what they were outlined from, and how good they are likely to be."""

    finding: Finding
    objects: Objects
    confidence: float


class Predictor:
    """Finds objects with a matcher, and hands what it found to an outliner.

    Several threads may predict at once. `add_mark` and `learn` must run alone.
    """

    def __init__(self, matcher: Matcher, outliner: Outliner | InstanceOutliner):
        self.matcher, self.outliner = matcher, outliner

    def add_mark(self, views: Views, objects: Objects) -> None:
        """Take `objects`, which have the photo's size, as the truth about their classes."""
        self.matcher.add_mark(views, objects)
        self.outliner.add_mark(views, objects)

    def predict(self, views: Views, mark: Objects | None = None) -> Prediction:
        """Predict a photo. If it has a `mark`, that stays, and only other classes are added."""
        finding = self.matcher.find(views)
        if mark is not None:
            rest = {k: m for k, m in finding.matches.items() if k.number not in mark.categories}
            finding = replace(finding, matches=rest)
        finding = self._confirmed(views.photo, finding)
        outlined = Objects.of(views.photo.shape, self._outline(views.photo, finding))
        masked = class_covers(outlined, finding.box, finding.view.grid)
        found = [_rated(o, masked[o.category], finding.matches[o.category]) for o in outlined]
        objects = Objects.of(views.photo.shape, found) if mark is None else mark.joined(found)
        return Prediction(finding, objects, _confidence(found, finding.matches))

    def learn(self, views: Views, prediction: Prediction) -> None:
        """Learn from a prediction, so that photos which resemble this one come out better."""
        self.matcher.learn(views, prediction.finding, prediction.objects)

    def _confirmed(self, photo: np.ndarray, finding: Finding) -> Finding:
        """Let the outliner's memory of the marks settle the matcher's closest calls."""
        confirmed = {
            kind: replace(match, margin=CONFIRMED)
            for kind, match in finding.matches.items()
            if isinstance(self.outliner, Outliner)
            and self.matcher.is_undecided(kind, match)
            and self.outliner.recognises(photo, finding, kind)
        }
        return replace(finding, matches=finding.matches | confirmed)

    def _outline(self, photo: np.ndarray, finding: Finding) -> Iterator[Object]:
        for item in self.outliner.outline(photo, finding):
            if self.matcher.has_twin(item.category):
                item = without_twin(item, finding.covers[item.category], finding.box)
            if item.box.area:
                yield item


def _rated(item: Object, masked: np.ndarray, match: Match) -> Object:
    return replace(item, score=expected_iou(item.score, outline_length(item.mask), masked, match))


def _confidence(found: list[Object], matches: dict[Category, Match]) -> float:
    """Return the expected mean IoU of a photo's classes. One that was missed has an IoU of 0."""
    ious, missed = [], []
    for kind, match in matches.items():
        if items := [item for item in found if item.category == kind]:
            ious.append(np.average([o.score for o in items], weights=[o.area for o in items]))
        else:
            missed.append(presence(match))
    return float(sum(ious) / (len(ious) + sum(missed))) if ious else 1 - max(missed, default=0.0)
