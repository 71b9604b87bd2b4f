"""Starting and correcting one object's mask with SAM 2.1, from clicks, strokes and boxes.

Every region and every map of logits here lies on one grid, twice as fine as SAM's logits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from maskwright.models.sam import BACKGROUND, OBJECT, Embedding, Sam
from maskwright.objects import Box
from maskwright.regions import dilated, overlap, touching
from maskwright.resampling import resize
from maskwright.tracking.prompts import box_points, deepest_point, spread_points

SURE = 8.0  # the logit of a pixel of a mask that is given

# From an object's strokes and the strokes beside it to the region that it probably covers.
Guess = Callable[[np.ndarray, np.ndarray], np.ndarray]


class _Candidate(NamedTuple):
    logits: np.ndarray
    rating: float  # SAM's own estimate of its IoU


@dataclass(frozen=True)
class ClickParameters:
    """The settings. Lengths are in cells of the grid.

    Attributes:
        points: The most points that stand for strokes of one kind. SAM does worse with more.
        spacing: The length of stroke that earns a point.
        size: The weight of a candidate's log area, since a click mostly means a whole object.
        stability: The weight of the share of a candidate that does not hang on the threshold.
        rating: The weight of SAM's own rating, to the fourth power. A middling one says little,
            but a very high one tells a single object from the heap that it lies in.
        bias: Added to SAM's logits, as its masks leave out thin and doubtful parts.
        gap: A new object's pieces may lie this far apart, as when a pole hides its middle.
        speck: Doubtful islands and holes under this share of a new object's area are dropped.
        hint: The logit with which a mask is shown to SAM for correction.
        rim: A correction that moves the outline no more than this...
        reach: ...ends this far from the stroke, and does not run around the object.
        rounds: The most corrections that are made to fit a mask to its strokes.
        tolerance: The share of the strokes that a mask may contradict without another round.
        same: Candidates that overlap more than this are one choice.
    """

    points: int = 3
    spacing: int = 24
    size: float = 0.2
    stability: float = 0.5
    rating: float = 0.5
    bias: float = 1.0
    gap: int = 24
    speck: float = 0.01
    hint: float = 2.0
    rim: int = 3
    reach: int = 80
    rounds: int = 4
    tolerance: float = 0.02
    same: float = 0.9


class Clicks:
    """One encoded picture. `inside` holds an object's strokes, and `outside` all the others.

    `choice` steps from the likeliest answer through the larger ones, and on from the smallest.
    """

    def __init__(
        self, sam: Sam, embedding: Embedding, guess: Guess, parameters: ClickParameters
    ) -> None:
        self._sam, self._embedding, self._guess, self._p = sam, embedding, guess, parameters
        self.shape = 2 * embedding.logits_shape[0], 2 * embedding.logits_shape[1]
        self._answer = lru_cache(8)(self._answer_anew)  # a click repeats the hover before it

    def start(
        self, inside: np.ndarray, outside: np.ndarray, box: Box | None = None, choice: int = 0
    ) -> np.ndarray:
        """Return the logits of the object under strokes, or in a box."""
        if box:
            prompt = np.vstack([box_points(box, self.shape), self._points(inside, OBJECT)])
            candidates = self._decode(prompt)
            merits = [_obedience(one.logits > 0, inside, outside) for one in candidates]
            merits[0] += 0.1  # a box leaves little doubt, so SAM's single answer is preferred
        else:
            candidates = self._decode(spread_points(inside, 1))
            if len(points := self._points(inside, OBJECT)) > 1:
                candidates = [*candidates, *self._decode(points)]
            likely = self._guess(inside, outside)
            merits = [
                self._merit(one, likely) + _obedience(one.logits > 0, inside, outside)
                for one in candidates
            ]
        best = self._choose([one.logits > 0 for one in candidates], merits, choice)
        logits = candidates[best].logits
        if not box:
            logits = self._within_its_box(self._without_strays(logits, inside))
            logits = self._without_strays(logits, inside)
        logits = self.add(_without_specks(logits, self._p.speck), inside, inside, outside)
        return self.remove(logits, outside, inside, outside)

    def add(
        self,
        logits: np.ndarray,
        stroke: np.ndarray,
        inside: np.ndarray,
        outside: np.ndarray,
        choice: int = 0,
    ) -> np.ndarray:
        """Return logits that have gained what lies under a stroke, and have lost nothing."""
        return self._correct(logits, stroke, inside, outside & ~stroke, OBJECT, choice)

    def remove(
        self,
        logits: np.ndarray,
        stroke: np.ndarray,
        inside: np.ndarray,
        outside: np.ndarray,
        choice: int = 0,
    ) -> np.ndarray:
        """Return logits that have lost what lies under a stroke, and have gained nothing."""
        return self._correct(logits, stroke, inside & ~stroke, outside, BACKGROUND, choice)

    def _without_strays(self, logits: np.ndarray, inside: np.ndarray) -> np.ndarray:
        """Drop the pieces that lie apart from the strokes, such as a look-alike."""
        near = touching(dilated(logits > 0, self._p.gap // 2) | inside, inside)
        return np.where(near, logits, -np.abs(logits))

    def _within_its_box(self, logits: np.ndarray) -> np.ndarray:
        """Ask again with the mask's box, with which SAM finds more of the thin parts."""
        box = Box.around(logits > 0)
        if not box.area:
            return logits
        return (logits + self._decode(box_points(box, self.shape))[0].logits) / 2

    def _correct(
        self,
        logits: np.ndarray,
        stroke: np.ndarray,
        inside: np.ndarray,
        outside: np.ndarray,
        label: int,
        choice: int,
    ) -> np.ndarray:
        """Correct the largest part of the stroke that the mask contradicts, and then the next."""
        sign, barred = (1, outside) if label == OBJECT else (-1, inside)
        tried = np.zeros_like(stroke)
        for _ in range(self._p.rounds):
            wrong = stroke & (sign * logits <= 0) & ~tried
            if np.count_nonzero(wrong) <= self._p.tolerance * np.count_nonzero(stroke):
                break
            mask, place = logits > 0, _largest_part(wrong)
            options = self._options(mask, place, inside & mask, outside & ~mask, label)
            changes = [self._local_change(mask, one > 0, place, label) & ~barred for one in options]
            merits = [
                overlap(change & place, place)
                + (0.1 if rank == 0 else 0.01 * overlap(one > 0, mask ^ change))
                for rank, (one, change) in enumerate(zip(options, changes, strict=True))
            ]
            best = self._choose(changes, merits, choice)
            moved = sign * np.maximum(sign * logits, sign * options[best])
            logits = np.where(dilated(changes[best], 1), moved, logits)
            if np.count_nonzero(changes[best] & place) < np.count_nonzero(place) / 4:
                tried |= place
            choice = 0
        return logits

    def _options(
        self,
        mask: np.ndarray,
        place: np.ndarray,
        inside: np.ndarray,
        outside: np.ndarray,
        label: int,
    ) -> list[np.ndarray]:
        """Return logits that the object might have after a correction, the likeliest first."""
        if not inside.any():  # a predicted mask has no strokes, and SAM needs a point on it
            far = mask & ~dilated(place, self._p.reach)
            known = deepest_point(far if far.any() else mask) if mask.any() else np.zeros((0, 3))
        else:
            known = self._points(inside, OBJECT)
        near = outside & dilated(mask, self._p.reach)
        prompt = np.vstack([known, self._points(near, BACKGROUND), spread_points(place, 1, label)])
        options = [one.logits for one in self._decode(prompt, mask)]
        if label == OBJECT and not dilated(place, self._p.rim)[mask].any():
            if not touching((options[0] > 0) | mask, place)[mask].any():  # a separate object
                options.insert(0, self._alone(place, outside | mask))
        elif label == BACKGROUND:
            piece = touching(mask, place)
            if not inside[piece].any() and np.count_nonzero(piece) < 0.9 * np.count_nonzero(mask):
                is_meant = overlap(self._alone(place, inside) > 0, piece) > 0.7
                options.insert(0 if is_meant else len(options), logits_of(mask & ~piece))
        return options

    def _alone(self, place: np.ndarray, outside: np.ndarray) -> np.ndarray:
        """Return the logits of what a stroke would select if there were no mask yet."""
        likely = self._guess(place, outside)
        return max(
            self._decode(self._points(place, OBJECT)),
            key=lambda one: self._merit(one, likely) - 2 * overlap(one.logits > 0, outside),
        ).logits

    def _local_change(
        self, mask: np.ndarray, proposal: np.ndarray, place: np.ndarray, label: int
    ) -> np.ndarray:
        """Return the part of a proposed change that goes the stroke's way, and connects to it."""
        change = proposal & ~mask if label == OBJECT else mask & ~proposal
        rim = change & dilated(mask & proposal, self._p.rim)
        core = touching(change & (~rim | dilated(place, self._p.reach)), place)
        return change & (core | (rim & dilated(core & ~rim, self._p.rim + 1)))

    def _merit(self, candidate: _Candidate, likely: np.ndarray) -> float:
        logits, p = candidate.logits, self._p
        size = np.log(np.mean(logits > 0) + 1e-4)
        stability = np.count_nonzero(logits > 1) / (1 + np.count_nonzero(logits > -1))
        own = p.size * size + p.stability * stability + p.rating * candidate.rating**4
        return overlap(logits > 0, likely) + own

    def _choose(self, regions: list[np.ndarray], merits: list[float], choice: int) -> int:
        distinct: list[int] = []
        for one in np.argsort(np.negative(merits), kind="stable"):
            is_new = all(overlap(regions[one], regions[other]) < self._p.same for other in distinct)
            if not distinct or (is_new and regions[one].any()):
                distinct.append(int(one))
        by_size = sorted(distinct, key=lambda one: np.count_nonzero(regions[one]))
        return by_size[(by_size.index(distinct[0]) + choice) % len(by_size)]

    def _points(self, strokes: np.ndarray, label: int) -> np.ndarray:
        count = 1 + max(Box.around(strokes).shape) // self._p.spacing
        return spread_points(strokes, min(count, self._p.points), label)

    def _decode(self, prompt: np.ndarray, mask: np.ndarray | None = None) -> list[_Candidate]:
        packed = None if mask is None else np.packbits(mask).tobytes()
        return self._answer(prompt.astype(np.float32).tobytes(), packed)

    def _answer_anew(self, prompt: bytes, mask: bytes | None) -> list[_Candidate]:
        points, hints = np.frombuffer(prompt, np.float32).reshape(1, -1, 3), None
        if mask is not None:
            cover = np.unpackbits(np.frombuffer(mask, np.uint8)).reshape(self.shape)
            small = resize(cover.astype(np.float32), *self._embedding.logits_shape)
            hints = (2 * small[None] - 1) * self._p.hint
        answers = self._sam.decode(self._embedding, points, hints)
        return [
            _Candidate(resize(logits + np.float32(self._p.bias), *self.shape), float(rating))
            for logits, rating in zip(answers.logits[0], answers.ious[0], strict=True)
        ]


def logits_of(mask: np.ndarray) -> np.ndarray:
    return np.where(mask, np.float32(SURE), np.float32(-SURE))


def _without_specks(logits: np.ndarray, share: float) -> np.ndarray:
    """Flip the islands and holes that are smaller than a `share` of the mask, and doubtful."""
    mask, tidy = logits > 0, logits.copy()
    for side in (mask, ~mask):
        count, labels = cv2.connectedComponents(side.view(np.uint8))
        parts = np.asarray(labels, np.int32)
        is_small = np.bincount(parts.ravel(), minlength=count) < share * np.count_nonzero(mask)
        is_doubtful = np.bincount(parts[np.abs(logits) > SURE / 4], minlength=count) == 0
        tidy[side & (is_small & is_doubtful)[parts]] *= -1
    return tidy


def _obedience(mask: np.ndarray, inside: np.ndarray, outside: np.ndarray) -> float:
    """Return the share of its own strokes that a mask covers, less that of the others."""
    return overlap(mask & inside, inside) - overlap(mask & outside, outside)


def _largest_part(region: np.ndarray) -> np.ndarray:
    parts = cv2.connectedComponents(region.view(np.uint8))[1]
    return parts == np.bincount(parts[region]).argmax()
