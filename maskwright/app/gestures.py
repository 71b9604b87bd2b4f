"""What the user did on the canvas, and which object it is meant for."""

from collections.abc import Mapping
from itertools import count
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import BaseModel, Field

from maskwright.errors import InputError
from maskwright.files.drawing import Drawing, Stroke
from maskwright.objects import MAX_CLASS, Box, Category, Object
from maskwright.pipelines.canvas import Request, joined

Length = Annotated[float, Field(ge=-1e7, le=1e7)]
Corners = tuple[Length, Length, Length, Length]
ClassNumber = Annotated[int, Field(ge=1, le=MAX_CLASS)]

NEAR = 0.25  # a stroke within this share of an object's size belongs to it
SAME_BOX = 0.5  # a box that overlaps an object's box this much is around that object
MAX_ID = 60_000
_WIDEST = 8192


class Gesture(BaseModel):
    """One click, stroke or box, in the photo's pixels.

    Attributes:
        number: The class that it marks.
        view: The part of the photo that is on the screen.
        target: The selected object.
        fresh: The user has asked for a new object.
        choice: How many steps to take through part and whole.
        again: It replaces the latest stroke, with another choice.
        hover: The mouse only rests there, so the answer is not worth a wait.
    """

    tool: Literal["object", "background", "box", "eraser"]
    points: list[tuple[Length, Length]] = Field(min_length=1, max_length=100_000)
    width: Length = 1
    number: ClassNumber = 1
    exact: bool = False
    view: Corners | None = None
    target: int | None = Field(default=None, ge=1, le=MAX_ID)
    fresh: bool = False
    choice: int = Field(default=0, ge=0)
    again: bool = False
    hover: bool = False

    @property
    def is_click(self) -> bool:
        return len(self.points) == 1 and not self.exact

    def paint(self, category: Category, shape: tuple[int, int]) -> Object:
        """Return the pixels on the screen that the brush touched, or that the box frames."""
        view = visible(self.view, shape)
        if self.tool == "box":
            corners = np.sort(np.rint([self.points[0], self.points[-1]]).astype(int), axis=0)
            box = Box(*corners.ravel().tolist()) & view
            return Object(0, category, box, np.broadcast_to(True, box.shape))
        line = np.floor([self.points[0], *self.points]).astype(np.int32)
        # OpenCV's lines come out about one pixel wider than it is asked for.
        thickness = min(max(1, round(self.width) - 1), _WIDEST)
        box = Box(*line.min(axis=0).tolist(), *(line.max(axis=0) + 1).tolist())
        box = box.widened(thickness / 2 + 1, shape) & view
        mask = np.zeros(box.shape, np.uint8)
        if box.area:
            cv2.polylines(mask, [line - np.array(box[:2], np.int32)], False, 1, thickness)
        return Object.from_mask(0, category, mask, box)


def visible(view: Corners | None, shape: tuple[int, int]) -> Box:
    """Return the photo's pixels that a view shows."""
    if view is None:
        return Box.whole(shape)
    return Box(*map(int, np.floor(view[:2])), *map(int, np.ceil(view[2:]))) & Box.whole(shape)


def target_of(
    gesture: Gesture, paint: Object, drawing: Drawing, known: Mapping[int, int], has_instances: bool
) -> int:
    """Return the id of the object that a gesture is for. It may be a new one.

    `known` gives the class number of each object that is marked elsewhere in the same clip.
    If the set `has_instances`, a stroke far from the objects of its class starts another one.
    """
    number, here = paint.category.number, {item.id: item for item in drawing.objects}
    alike = [item for item in here.values() if item.category.number == number]
    missing = [id for id in sorted(known) if known[id] == number and id not in here]
    if not gesture.fresh:
        if gesture.target in missing:
            return gesture.target
        if gesture.tool == "box":
            alike = [item for item in alike if _overlap(item.box, paint.box) > SAME_BOX]
        elif has_instances:
            shape = drawing.objects.shape
            alike = [
                item
                for item in alike
                if item.id == gesture.target
                or (item.box.widened(NEAR * max(item.box.shape), shape) & paint.box).area
            ]
        if alike:
            return min(alike, key=lambda one: (one.id != gesture.target, _gap(one, paint))).id
        if missing:
            return missing[0]
    taken = {*here, *known, *(stroke.paint.id for stroke in drawing.strokes)}
    return next(id for id in count(number) if id not in taken)


def request_of(gesture: Gesture, stroke: Stroke, drawing: Drawing) -> Request:
    """Return the question to the canvas. A stroke overrules the earlier ones that it touches."""
    paint, shape = stroke.paint, drawing.objects.shape
    if gesture.is_click and stroke.tool != "box":
        paint = gesture.model_copy(update={"width": 1}).paint(paint.category, shape)
    if stroke.tool == "background":
        own, others = [item for item in drawing.objects if (item & paint).box.area], []
    else:
        own = [item for item in drawing.objects if item.id == stroke.paint.id]
        others = [item for item in drawing.objects if item.id != stroke.paint.id]
    inside: list[Object] = []
    outside: list[Object] = []
    for old in drawing.strokes:
        is_own = old.tool == "object" and any(item.id == old.paint.id for item in own)
        is_contrary = is_own == (stroke.tool == "background")
        is_touched = stroke.tool != "box" and (old.paint & stroke.paint).box.area
        if old.tool != "box" and not (is_contrary and is_touched):
            (inside if is_own else outside).append(old.paint)
    view = visible(gesture.view, shape)
    return Request(stroke.tool, paint, joined(own), inside, outside, others, view, gesture.choice)


def strokes_under(eraser: Object, drawing: Drawing) -> list[Stroke]:
    """Return the strokes that the eraser touches, and the boxes whose frame it touches."""

    def is_touched(stroke: Stroke) -> bool:
        box = stroke.paint.box
        if stroke.tool != "box":
            return bool((stroke.paint & eraser).box.area)
        inner = Box(box.left + 1, box.top + 1, box.right - 1, box.bottom - 1)
        return (box & eraser.box).area > (inner & eraser.box).area

    return list(filter(is_touched, drawing.strokes))


def check_in_view(changes: list[Object], view: Box) -> None:
    if any(change.box.area and change.box & view != change.box for change in changes):
        raise InputError("That stroke also changed what is off the screen; zoom out to erase it")


def _overlap(first: Box, second: Box) -> float:
    common = (first & second).area
    return common / (first.area + second.area - common)


def _gap(item: Object, paint: Object) -> float:
    """Return about how far the middle of a stroke lies from an object."""
    step = 1 + max(item.box.shape) // 128
    places = np.argwhere(item.mask[::step, ::step]) * step + (item.box.top, item.box.left)
    middle = (paint.box.top + paint.box.bottom) / 2, (paint.box.left + paint.box.right) / 2
    return float(np.hypot(*(places - middle).T).min(initial=np.inf))
