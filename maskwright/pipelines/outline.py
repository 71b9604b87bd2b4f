"""The outlining step of the main job: from what the matcher found to masks at full size."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import NamedTuple

import cv2
import numpy as np

from maskwright.edges.enlarge import COVER_SLOPE, enlarge_objects
from maskwright.edges.sharpen import sharpen
from maskwright.matching.matcher import Finding
from maskwright.matching.views import View, Views, class_covers
from maskwright.metrics import iou
from maskwright.models.dino import unit
from maskwright.models.sam import Memory, Sam
from maskwright.objects import Box, Category, Object, Objects
from maskwright.resampling import grid_transform
from maskwright.tracking.carry import MarkedView
from maskwright.tracking.crops import (
    Crop,
    crop_around,
    cut_sides,
    detail,
    extended,
    overhang,
    shared_crops,
)
from maskwright.tracking.parameters import OutlineParameters
from maskwright.tracking.pieces import contested, exclusive, missed, without_crumbs, without_specks
from maskwright.tracking.recall import Outline, recall, remember, remember_mark, remember_scene


class _Mark(NamedTuple):
    look: np.ndarray
    memory: Memory
    scene: Memory
    detail: float
    margin: float
    view: MarkedView | None


class Outliner:
    """Outlines each found class from SAM 2.1's memory of the most similar marks.

    `outline` may run on several threads at once.
    """

    def __init__(self, sam: Sam, parameters: OutlineParameters):
        self.sam, self.parameters = sam, parameters
        self._marks: dict[int, list[_Mark]] = defaultdict(list)

    def fresh(self) -> "Outliner":
        """Return an outliner with the same network and settings, and no marks."""
        return Outliner(self.sam, self.parameters)

    def add_mark(self, views: Views, objects: Objects) -> None:
        """Remember each class of a marked photo."""
        p, shape = self.parameters, objects.shape
        covers = class_covers(objects, Box.whole(shape), views.whole.grid)
        members = {k: [one for one in objects if one.category.number == k.number] for k in covers}
        joined = {kind: reduce(or_, items) for kind, items in members.items()}
        details = {
            k: max(detail(o.mask, p.intricate, p.detail) for o in members[k]) for k in covers
        }
        boxes = {kind: crop_around(item.box, shape, p.margin) for kind, item in joined.items()}
        for box, cells, kinds in shared_crops(boxes, p.cells):
            crop = Crop(self.sam, views.photo, box, cells * max(details[kind] for kind in kinds))
            around = box.widened(p.scene_margin * box.area**0.5, shape)
            wide = Crop(self.sam, views.photo, around, p.scene_cells)
            for kind in kinds:
                mask, cover = joined[kind].mask_in(box), covers[kind]
                memory = remember_mark(crop, mask)
                scene = remember_scene(wide, joined[kind].mask_in(around), box)
                core = Box.around(cover > cover.max() / 2).scaled(cover.shape, shape)
                reach = overhang(joined[kind].box, core)
                margin = max([p.margin, *(wide for wide in p.wide_margins if reach > wide)])
                view = MarkedView.of(box.of(views.photo), mask, p.carry)
                mark = _Mark(
                    look_of(views.whole, cover), memory, scene, details[kind], margin, view
                )
                self._marks[kind.number].append(mark)

    def outline(self, photo: np.ndarray, finding: Finding) -> Objects:
        """Return one object for each class that is present. Its id is its class number."""
        boxes = {kind: self._box(kind, finding, photo.shape) for kind in finding.covers}
        found = [
            item
            for box, cells, kinds in shared_crops(boxes, self.parameters.cells)
            for item in self._outline_together(photo, finding, box, cells, kinds)
        ]
        return Objects.of(photo.shape, exclusive(found))

    def recognises(self, photo: np.ndarray, finding: Finding, kind: Category) -> bool:
        """Tell whether the network is sure of a class where the matcher, in doubt, would put it."""
        if not ((cover := finding.matches[kind].cover) > 0.5).any():
            return False
        box, marks = self._box(kind, finding, photo.shape), self._nearest(kind, finding)
        crop = Crop(self.sam, photo, box, self.parameters.cells * marks[0].detail)
        found = resampled(cover, finding.box, box, crop) > 0.5
        return self._first_try(crop, marks, found)[1]

    def _box(self, kind: Category, finding: Finding, shape: tuple[int, ...]) -> Box:
        """Return the crop of a class.

        Its margin and cells take one of few values, by the nearest mark. So a further mark mostly
        leaves the crops as they were, and their features are known.
        """
        cover = finding.matches[kind].cover
        patches = Box.around(cover > min(self.parameters.faint, cover.max() / 2))
        box = patches.scaled(cover.shape, finding.box.shape).shifted(*finding.box[:2])
        return crop_around(box, shape, self._nearest(kind, finding)[0].margin)

    def _outline_together(
        self, photo: np.ndarray, finding: Finding, box: Box, cells: float, kinds: list[Category]
    ) -> Iterator[Object]:
        p, marks = self.parameters, {kind: self._nearest(kind, finding) for kind in kinds}
        cells *= max(nearest[0].detail for nearest in marks.values())
        for _ in range(1 + p.extensions):
            crop, place = Crop(self.sam, photo, box, cells), box
            covers = [resampled(finding.covers[kind], finding.box, box, crop) for kind in kinds]
            patch = finding.box.shape[0] / finding.view.grid[0] * len(covers[0]) / box.shape[0]
            outlines = [
                self._outline_one(crop, marks[kind], cover, round(patch))
                for kind, cover in zip(kinds, covers, strict=True)
            ]
            union = np.max([one.logits for one in outlines], axis=0)
            sides = cut_sides(union, box, photo.shape, p.cut_share)
            if not any(sides):
                break
            box = extended(box, sides, photo.shape)
        logits = contested(np.stack([one.logits for one in outlines]), 8 * np.stack(covers))
        if len(kinds) == 1 and (view := marks[kinds[0]][0].view):
            finer = view.carried_to(place.of(photo), logits[0])
            logits = logits if finer is None else finer[None]
        masks = full_size(logits, place.of(photo), p)
        for kind, mask, outline, cover in zip(kinds, masks, outlines, covers, strict=True):
            yield Object.from_mask(kind.number, kind, mask, place, _score(outline, cover))

    def _nearest(self, kind: Category, finding: Finding) -> list[_Mark]:
        look = look_of(finding.view, finding.matches[kind].cover)
        marks = sorted(self._marks[kind.number], key=lambda mark: -mark.look @ look)
        return marks[: self.parameters.marks]

    def _first_try(self, crop: Crop, marks: list[_Mark], found: np.ndarray) -> tuple[Outline, bool]:
        """Recall the object from the marks alone, and tell whether the network is sure of it."""
        p = self.parameters
        best = max(
            recall(crop, [*((0, mark.memory) for mark in marks), (0, marks[0].scene)]),
            key=lambda one: one.iou + p.agreement_weight * iou(one.logits > 0, found),
        )
        agrees = iou(best.logits > 0, found) > p.least_agreement
        return best, bool(best.presence > p.sure_presence and best.iou > p.sure_iou and agrees)

    def _outline_one(
        self, crop: Crop, marks: list[_Mark], cover: np.ndarray, patch: int
    ) -> Outline:
        """Recall the object from the marks and, if that does not do, from the matcher's cover too.

        The network follows one instance, and is unsure where it sees several, or none that is like
        the marked one. The cover then joins its memory, as if it were the previous frame's mask.
        If the network still sees nothing, the cover stands.
        """
        p, found = self.parameters, cover > 0.5
        first, is_sure = self._first_try(crop, marks, found)
        rest = missed(found, first.logits > 0, patch, p.missed_share)
        if is_sure and not (rest.any() and cover[rest].mean() > p.missed_cover):
            return first
        memories = [(0, mark.memory) for mark in marks]
        second = recall(crop, [*memories, (1, remember(crop, (4 * cover - 1.5).clip(0, 1)))])[0]
        if is_sure:
            return replace(second, logits=np.maximum(first.logits, second.logits))
        if (second.logits > 0).any():
            return second
        return replace(second, logits=COVER_SLOPE * (cover - 0.5))


def full_size(logits: np.ndarray, pixels: np.ndarray, p: OutlineParameters) -> list[np.ndarray]:
    """Turn the (objects, h, w) logits of a crop into masks of its `pixels`, with no specks."""
    logits = np.stack([without_specks(sharpen(one, pixels), p.speck) for one in logits])
    numbers = enlarge_objects(logits, pixels)
    least = max(numbers.size * max(1 / logits[0].size, p.crumb), 9)  # colour alone made these
    return [without_crumbs(numbers == i + 1, least) for i in range(len(logits))]


def look_of(view: View, cover: np.ndarray) -> np.ndarray:
    """Describe an object by the mean of its patches' embeddings."""
    return unit(cover.ravel().clip(0, 1) @ view.embeddings())


def resampled(cover: np.ndarray, source: Box, target: Box, crop: Crop) -> np.ndarray:
    """Move a cover that spans `source` to the grid of a crop's logits, which spans `target`."""
    matrix = grid_transform(cover.shape, source, target, crop.logits_shape)
    matrix[:, 2] += 2  # the padding
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    padded = np.pad(np.pad(cover.astype(np.float32), 1, "edge"), 1)
    return cv2.warpAffine(padded, matrix, crop.logits_shape[::-1], flags=flags)


def _score(outline: Outline, cover: np.ndarray) -> float:
    return float(np.sqrt(outline.iou * iou(outline.logits > 0, cover > 0.5)))
