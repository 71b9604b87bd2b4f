"""The predictor that serves every order of work: add a mark, predict a photo, learn a result."""

from dataclasses import dataclass, replace

from maskwright.matching.matcher import Finding, Matcher
from maskwright.matching.twins import without_twin
from maskwright.matching.views import Views
from maskwright.objects import Objects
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
        scores = {kind: match.confidence for kind, match in finding.matches.items()}
        outlined = Objects.of(
            views.photo.shape,
            (
                without_twin(item, finding.covers[item.category], finding.box)
                if item.category in self.matcher.twinned
                else item
                for item in self.outliner.outline(views.photo, finding)
            ),
        )
        found = [replace(item, score=item.score * scores[item.category]) for item in outlined]
        objects = Objects.of(outlined.shape, found) if mark is None else mark.joined(found)
        return Prediction(finding, objects, min(scores.values(), default=1.0))

    def learn(self, views: Views, prediction: Prediction) -> None:
        """Learn from a prediction, so that photos which resemble this one come out better."""
        self.matcher.learn(views, prediction.finding, prediction.objects)
