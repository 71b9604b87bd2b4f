"""One pass through a video: SAM 2.1 follows the objects, and the matcher finds lost ones again."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from maskwright.matching.matcher import Finding, Matcher
from maskwright.matching.views import View, class_covers
from maskwright.objects import Box, Object, Objects
from maskwright.pipelines.outline import full_size, look_of
from maskwright.tracking.footage import SAME_SHOT, continuity, thumbnail
from maskwright.tracking.pieces import pieces
from maskwright.tracking.track import centre_of
from maskwright.tracking.tracker import Tracker

if TYPE_CHECKING:
    from maskwright.pipelines.segment import Segmenter

EXAMPLE_STRIDE, EXAMPLES = 8, 3  # the tracked frames that the matcher learns from
TRIES = 2  # places per frame at which a lost object is tried
UNCHANGED = 0.8  # the similarity of a place in two frames, if the same thing is there
SAME = 0.55  # the evidence with which the matcher takes a piece for the very same object


class Follower:
    """Follows objects from marked frames.

    Args:
        marks: By frame, the objects to follow. Each id occurs once.
        index, objects: The frame to begin at, and its objects.
        cuts: The frames that are known to begin a new shot. Other cuts are seen in the pictures.
    """

    def __init__(
        self,
        segmenter: "Segmenter",
        marks: Mapping[int, Objects],
        index: int,
        objects: Objects,
        cuts: Collection[int] = (),
    ):
        self._cuts = cuts
        self._segmenter, self._marks, quality = segmenter, marks, segmenter.quality
        enlarge = partial(full_size, p=quality.outline)
        self._tracker = Tracker(segmenter.outliner.sam, enlarge, quality.track)
        for marked, mark in marks.items():
            self._tracker.add_mark(segmenter.photos[marked], list(mark))
        self._examples: deque[tuple[int, Objects]] = deque(maxlen=EXAMPLES)
        self._matcher: Matcher | None = None
        self._look_alikes: list[Box] = []
        self._before: tuple[View, Objects] | None = None  # the frame before an object was lost
        frame = segmenter.photos[index]
        if list(marks) != [index]:
            self._tracker.jump(frame, list(objects))
        self._last, self._thumbnail = (index, objects), thumbnail(frame)

    def step(self, index: int, frame: np.ndarray) -> tuple[Objects, float]:
        """Return the objects in the next frame, and the confidence in them."""
        tracker, before, self._thumbnail = self._tracker, self._thumbnail, thumbnail(frame)
        earlier, later = sorted((self._last[0], index))
        is_cut = (
            any(earlier < cut <= later for cut in self._cuts)
            or frame.shape[:2] != self._last[1].shape
            or continuity(before, self._thumbnail) < SAME_SHOT
        )
        if is_cut:
            tracker.lose_all()
        items = tracker.step(frame)
        doubts = []
        if lost := [id for id, track in tracker.tracks.items() if track.unseen]:
            doubts = self._search(index, frame, lost, items, is_cut)
        else:
            self._matcher = None
        objects = Objects.of(frame.shape, sorted(items, key=lambda item: item.id))
        confidence = min([*objects.scores.tolist(), *doubts], default=1.0)
        if not lost and confidence > 0.8 and index % EXAMPLE_STRIDE == 0:
            self._examples.append((index, objects))
        self._last = index, objects
        return objects, confidence

    def _search(
        self, index: int, frame: np.ndarray, lost: list[int], items: list[Object], is_cut: bool
    ) -> list[float]:
        """Add the lost objects that are found again to `items`. Rate the absence of the others.

        What resembled the objects while they were still in view is something else. Such
        look-alikes are followed by their boxes, and left alone.
        """
        if self._matcher is None:
            self._matcher, self._look_alikes = self._taught_matcher(), []
            self._before = self._segmenter.views(self._last[0]).whole, self._last[1]
        if is_cut:
            self._before, self._look_alikes = None, []
        views = self._segmenter.views(index)
        guesses = _guesses(self._matcher.find(views), items)
        others = [one for one in guesses if self._is_look_alike(one, views.whole)]
        self._look_alikes = [one.box for one in others]
        confidences = []
        for id in lost:
            track, confidence = self._tracker.tracks[id], 0.9
            kind = track.expected.category.number
            fitting = [one for one in guesses if one.category.number == kind and one not in others]
            fitting.sort(key=lambda one: np.hypot(*centre_of(one) - track.centre) / one.area**0.5)
            for guess in fitting[:TRIES]:
                item = self._tracker.find_again(frame, id, guess, items)
                confidence = 0.4 if item is None else item.score * 0.7
                if item is not None:
                    items.append(item)
                    others.append(guess)
                    break
            confidences.append(confidence)
        return confidences

    def _taught_matcher(self) -> Matcher:
        known = [*self._marks.items(), *self._examples]
        views = [self._segmenter.views(index) for index, _ in known]
        matcher = self._segmenter.predictor([one.whole for one in views]).matcher
        for one, (_, objects) in zip(views, known, strict=True):
            matcher.add_mark(one, objects)
        return matcher

    def _is_look_alike(self, guess: Object, view: View) -> bool:
        """Tell whether a guess continues a look-alike, or was there beside the objects."""
        if any((guess.box & box).area for box in self._look_alikes):
            return True
        if self._before is None:
            return False
        earlier, objects = self._before
        if any((guess & item).area for item in objects):
            return False
        alone = Objects.of(objects.shape, [guess])
        (cover,) = class_covers(alone, Box.whole(objects.shape), view.grid).values()
        return bool(look_of(earlier, cover) @ look_of(view, cover) > UNCHANGED)


def _guesses(finding: Finding, taken: Sequence[Object]) -> list[Object]:
    """Return the pieces that the matcher found, however weak, apart from those on `taken`."""
    guesses = []
    for kind, match in finding.matches.items():
        (numbers, areas), score = pieces(match.cover > 0.5), float(match.evidence > SAME)
        found = [Object.from_mask(n, kind, numbers == n, None, score) for n in range(1, len(areas))]
        for one in Objects.of(numbers.shape, found).resized(finding.box.shape):
            one = replace(one, box=one.box.shifted(*finding.box[:2]))
            if 3 * sum((one & item).area for item in taken) < one.area:
                guesses.append(one)
    return guesses
