"""The predictor that serves every order of work: add a mark, predict a photo, learn a result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from maskwright.matching.confidence import expected_iou, presence
from maskwright.matching.matcher import Finding, Match, Matcher
from maskwright.matching.twins import without_twin
from maskwright.matching.views import Views, class_covers
from maskwright.objects import Object, Objects
from maskwright.pipelines.instances import InstanceOutliner
from maskwright.pipelines.outline import Outliner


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
        outlined = Objects.of(views.photo.shape, self._outline(views.photo, finding))
        masked = class_covers(outlined, finding.box, finding.view.grid)
        found = [
            replace(o, score=expected_iou(o, masked[o.category], finding.matches[o.category]))
            for o in outlined
        ]
        confidences = [
            _confidence([item for item in found if item.category == kind], match)
            for kind, match in finding.matches.items()
        ]
        objects = Objects.of(views.photo.shape, found) if mark is None else mark.joined(found)
        return Prediction(finding, objects, min(confidences, default=1.0))

    def learn(self, views: Views, prediction: Prediction) -> None:
        """Learn from a prediction, so that photos which resemble this one come out better."""
        self.matcher.learn(views, prediction.finding, prediction.objects)

    def _outline(self, photo: np.ndarray, finding: Finding) -> Iterator[Object]:
        for item in self.outliner.outline(photo, finding):
            if self.matcher.has_twin(item.category):
                item = without_twin(item, finding.covers[item.category], finding.box)
            if item.box.area:
                yield item


def _confidence(items: list[Object], match: Match) -> float:
    """Return the expected IoU of one class's mask, which is made of `items`."""
    if not items:
        return 1 - presence(match)
    return float(np.average([item.score for item in items], weights=[item.area for item in items]))
