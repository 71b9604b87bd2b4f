"""Following several objects together from frame to frame, each on a crop that moves with it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import combinations
from operator import sub

import cv2
import numpy as np

from maskwright.metrics import iou
from maskwright.models.sam import BACKGROUND, Sam
from maskwright.objects import Box, Object
from maskwright.regions import signed_distance
from maskwright.resampling import resize
from maskwright.threads import run_each
from maskwright.tracking.carry import MarkedView
from maskwright.tracking.crops import (
    Crop,
    crop_around,
    cut_sides,
    detail,
    extended,
    painted_out,
    shared_crops,
)
from maskwright.tracking.parameters import TrackParameters
from maskwright.tracking.pieces import contested, exclusive, without_strays
from maskwright.tracking.prompts import deepest_point
from maskwright.tracking.recall import Outline, candidates, remember, remember_mark
from maskwright.tracking.track import Sighting, Track, centre_of

# From the (objects, h, w) logits of a crop and its pixels to the objects' boolean masks.
Enlarge = Callable[[np.ndarray, np.ndarray], Sequence[np.ndarray]]
Seen = tuple[Object, Outline, Crop]


class Tracker:
    """Holds the tracks of one pass through a video. Its memory does not grow with the frames."""

    def __init__(self, sam: Sam, enlarge: Enlarge, parameters: TrackParameters):
        self.sam, self.enlarge, self.parameters = sam, enlarge, parameters
        self.tracks: dict[int, Track] = {}
        self._details: dict[int, float] = {}

    def add_mark(self, frame: np.ndarray, items: Sequence[Object]) -> None:
        """Start a track for each marked object."""
        p = self.parameters
        self._details |= {item.id: detail(item.mask, p.intricate, p.detail) for item in items}
        for item, sighting in self._sightings(frame, items):
            track = self.tracks[item.id] = Track(item, sighting, p)
            picture, mask = sighting.box.of(frame), item.mask_in(sighting.box)
            track.view = MarkedView.of(picture, mask, p.carry)

    def jump(self, frame: np.ndarray, items: Sequence[Object]) -> None:
        """Go on from another frame, in which `items` are known. The other objects are lost."""
        self.lose_all()
        for item, sighting in self._sightings(frame, [i for i in items if i.id in self.tracks]):
            self.tracks[item.id].put(item)
            self.tracks[item.id].remember(sighting.memory, sighting.box)

    def lose_all(self) -> None:
        """Forget where the objects are, as after a cut."""
        for track in self.tracks.values():
            track.unseen = self.parameters.patience + 1

    def step(self, frame: np.ndarray) -> list[Object]:
        """Return the objects that are visible near where they are expected in the next frame."""
        p, boxes = self.parameters, {}
        for id, track in self.tracks.items():
            track.advance()
            if track.unseen <= p.patience and (reach := track.reach & Box.whole(frame.shape)).area:
                boxes[id] = crop_around(reach, frame.shape, p.margin, grain=0)
        crossing = self._crossing(list(boxes))
        groups = run_each(partial(self._outline, frame), shared_crops(boxes, p.cells))
        seen = {item.id: (item, outline, crop) for group in groups for item, outline, crop in group}
        for id, box in boxes.items():
            if again := self._apart_from_others(frame, id, box, seen):
                seen[id] = again
        items = [item for item in exclusive([one[0] for one in seen.values()]) if item.box.area]
        visible = {item.id: item for item in items}
        for id, track in self.tracks.items():
            track.unseen = 0 if id in visible else 1 if id in crossing else track.unseen + 1
            if id in crossing:
                track.pass_by(visible.get(id))
            elif id in visible:
                track.move_to(visible[id])
                self._remember(*seen[id])
        return items

    def find_again(
        self, frame: np.ndarray, id: int, guess: Object, taken: Sequence[Object]
    ) -> Object | None:
        """Outline a lost object where `guess` lies. Returns it if the network recognises it.

        The lower the score of the guess, the surer the network has to be.
        """
        p, track = self.parameters, self.tracks[id]
        trial = Track(replace(guess, id=id, category=track.expected.category), track.mark, p)
        trial.recent, self.tracks[id] = track.recent, trial
        least_presence = (1 - guess.score) * p.sure_presence
        box = crop_around(guess.box, frame.shape, p.search_margin, grain=0)
        for item, outline, crop in self._outline(painted_out(frame, taken), (box, p.cells, [id])):
            least = min(item.area, guess.area) / 2
            item = reduce(sub, taken, item)
            is_known = outline.iou > p.trusted_iou and outline.presence > least_presence
            if is_known and (item & guess).area > least:
                trial.put(item)
                self._remember(item, outline, crop)
                return item
        self.tracks[id] = track
        return None

    def _sightings(
        self, frame: np.ndarray, items: Sequence[Object]
    ) -> list[tuple[Object, Sighting]]:
        p, sightings = self.parameters, []
        boxes = {item: crop_around(item.box, frame.shape, p.margin, grain=0) for item in items}
        for box, cells, members in shared_crops(boxes, p.cells):
            crop = self._crop(frame, box, cells, [item.id for item in members])
            for item in members:
                memory = remember_mark(crop, item.mask_in(box))
                sightings.append((item, Sighting(memory, box, centre_of(item))))
        return sightings

    def _crop(self, frame: np.ndarray, box: Box, cells: float, ids: list[int]) -> Crop:
        return Crop(self.sam, frame, box, cells * max(self._details[id] for id in ids))

    def _apart_from_others(
        self, frame: np.ndarray, id: int, box: Box, seen: dict[int, Seen]
    ) -> Seen | None:
        """Outline an object again with its neighbours painted out, if most of it is missing.

        The network may have taken its twin for it.
        """
        others = [one for key, (one, *_) in seen.items() if key != id and (one.box & box).area]
        expected = self.tracks[id].expected
        free = reduce(sub, others, expected).area
        found = reduce(sub, others, seen[id][0]).area if id in seen else 0
        if not others or free < self.parameters.clear * expected.area or 2 * found > free:
            return None
        painted = painted_out(frame, others)
        for item, outline, crop in self._outline(painted, (box, self.parameters.cells, [id])):
            if (item := reduce(sub, others, item)).area > found:
                return item, outline, crop
        return None

    def _crossing(self, ids: list[int]) -> set[int]:
        pairs = combinations(ids, 2)
        return {id for a, b in pairs if self.tracks[a].crosses(self.tracks[b]) for id in (a, b)}

    def _outline(self, frame: np.ndarray, group: tuple[Box, float, list[int]]) -> list[Seen]:
        """Outline the objects that share a crop, which is extended if one goes on beyond it."""
        p, (box, cells, ids) = self.parameters, group
        for _ in range(1 + p.extensions):
            crop = self._crop(frame, box, cells, ids)
            masks = self._expected_in(crop, ids)
            outlines = {id: self._choose(crop, id, masks) for id in ids}
            outlines = {id: one for id, one in outlines.items() if one.presence > 0}
            if not outlines:
                return []
            union = np.max([one.logits for one in outlines.values()], axis=0)
            if not any(sides := cut_sides(union, box, frame.shape, p.cut_share)):
                break
            box = extended(box, sides, frame.shape)
        outlines = self._without_covered(outlines, masks)
        logits = np.stack([one.logits for one in outlines.values()])
        if len(outlines) > 1:
            logits = contested(logits, np.stack([_nearness(masks[id]) for id in outlines]))
        elif view := (track := self.tracks[next(iter(outlines))]).view:
            finer = view.carried_to(crop.box.of(frame), logits[0])
            logits, track.view = (logits, None) if finer is None else (finer[None], view)
        seen = []
        for (id, outline), own, mask in zip(
            outlines.items(), logits, self.enlarge(logits, crop.box.of(frame)), strict=True
        ):
            item = Object.from_mask(
                id, self.tracks[id].expected.category, mask, crop.box, outline.iou
            )
            seen.append((item, replace(outline, logits=own), crop))
        return [one for one in seen if one[0].box.area]

    def _without_covered(
        self, outlines: dict[int, Outline], expected: dict[int, np.ndarray]
    ) -> dict[int, Outline]:
        """If twins are due in one place and got one outline, leave it to the one in front."""
        p, kept = self.parameters, dict(outlines)
        for front, back in combinations(sorted(kept, key=lambda id: -self.tracks[id].in_view), 2):
            is_same = iou(outlines[front].logits > 0, outlines[back].logits > 0) > p.same_outline
            if front in kept and is_same and iou(expected[front], expected[back]) > p.same_place:
                kept.pop(back, None)
        return kept

    def _expected_in(self, crop: Crop, ids: list[int]) -> dict[int, np.ndarray]:
        """Return the expected masks of `ids`, and of the other objects that are due in a crop."""
        masks = {
            id: track.expected.mask_in(crop.box).view(np.uint8)
            for id, track in self.tracks.items()
            if id in ids or (track.unseen <= 1 and (track.expected.box & crop.box).area)
        }
        return {id: cv2.resize(one, crop.logits_shape[::-1]) > 0 for id, one in masks.items()}

    def _choose(self, crop: Crop, id: int, expected: dict[int, np.ndarray]) -> Outline:
        """Outline one object, with its motion as evidence.

        The network cannot tell twins apart. So if much of its outline strays from where the object
        should be, it is asked again with a click on that place and one against the stray part.
        """
        p, track, own = self.parameters, self.tracks[id], expected[id]
        twins = [key for key in expected if key != id and track.is_as_large_as(self.tracks[key])]
        others = np.any([own & False, *(expected[key] for key in twins)], axis=0)
        recalled = self.sam.recall(crop.embedding, track.memories(crop.box))
        outlines = candidates(recalled, self.sam)
        if track.steadiness < p.steady and not others.any():
            return outlines[0]

        def merit(outline: Outline) -> float:
            return outline.iou + p.motion_weight * iou(outline.logits > 0, own)

        best = max(outlines, key=merit)
        stray, alone = (best.logits > 0) & ~own, own & ~others
        is_astray = stray.sum() > p.stray * own.sum() and alone.sum() > p.clear * own.sum()
        if best.presence > 0 and is_astray:
            clicks = np.concatenate([deepest_point(alone), deepest_point(stray, BACKGROUND)])[None]
            again = candidates(recalled, self.sam, clicks)
            best = max([best, *(one for one in again if one.iou > p.trusted_iou)], key=merit)
        return replace(best, logits=without_strays(best.logits, own, others))

    def _remember(self, item: Object, outline: Outline, crop: Crop) -> None:
        if outline.iou > self.parameters.trusted_iou:
            rows, columns = crop.logits_shape
            soft = 0.5 + np.tanh(resize(outline.logits, 4 * rows, 4 * columns) / 2) / 2
            self.tracks[item.id].remember(remember(crop, soft, outline.pointer), crop.box)


def _nearness(expected: np.ndarray) -> np.ndarray:
    """Rate each pixel by how deep it lies inside the expected mask, or how far outside."""
    distance = signed_distance(expected)
    return np.where(distance > 0, 0.4 * np.tanh(distance / 20), distance.clip(min=-100))
