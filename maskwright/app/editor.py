"""What the page shows of one photo, and the edits that it can make there."""

import threading
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from maskwright.app import edits
from maskwright.app.drawings import Drawings
from maskwright.app.gestures import (
    Corners,
    Gesture,
    check_in_view,
    request_of,
    strokes_under,
    target_of,
    visible,
)
from maskwright.app.outlines import Outline, describe_object, describe_stroke, outline
from maskwright.errors import InputError
from maskwright.files.drawing import Drawing, Stroke
from maskwright.files.images import read_opaque
from maskwright.objects import Category, Object, Objects
from maskwright.pipelines.canvas import Canvas
from maskwright.workspace import Runner
from maskwright.workspace.classes import is_named

KEPT_CANVASES = 3


class Editor:
    def __init__(self, runner: Runner) -> None:
        self.workspace, self._runner = runner.workspace, runner
        self.drawings = Drawings(self.workspace, self.canvas)
        self._canvases = lru_cache(KEPT_CANVASES)(self._open)
        self._opening, self._editing = threading.Lock(), threading.Lock()
        self._is_warm = False

    def canvas(self, index: int) -> Canvas:
        return self._opened(index)[0]

    def prepare(self, index: int, view: Corners | None) -> None:
        """Encode what is on the screen, so that the first click does not wait."""
        canvas, shape = self.canvas(index), self.workspace.photos[index].shape
        canvas.prepare(visible(view, shape))
        if not self._is_warm:  # the first click of all also loads the decoder and the kernels
            self._is_warm = True
            box = visible(view, shape)
            middle = (box.left + box.right) / 2, (box.top + box.bottom) / 2
            click = Gesture(tool="object", points=[middle], view=view, choice=1)
            blank = Drawing(Objects.of(shape))
            self._region(index, click, self._stroke(index, click, blank), blank)

    def view(self, index: int) -> dict[str, Any]:
        """Return the outlines of the photo's objects and strokes."""
        self.workspace.refresh([index])
        stamp, drawing = self.drawings.stamp(index), self.drawings.read(index)
        history, here = self.drawings.histories[index], {item.id for item in drawing.objects}
        known = self._known(index)
        return {
            "stamp": stamp,
            "objects": [describe_object(item) for item in drawing.objects],
            "missing": [{"id": id, "number": known[id]} for id in sorted(known.keys() - here)],
            "strokes": [describe_stroke(one) for one in drawing.strokes if one.paint.box.area],
            "awaitsObject": bool(drawing.strokes) and drawing.awaits_object,
            "canUndo": bool(history.past),
            "canRedo": bool(history.future),
        }

    def preview(self, index: int, gesture: Gesture) -> Outline | None:
        """Return roughly what a gesture would add or remove. Nothing is saved."""
        if gesture.tool == "eraser":
            return None
        canvas, drawing = self.canvas(index), self.drawings.read(index)
        request = request_of(gesture, self._stroke(index, gesture, drawing), drawing)
        if request.is_void or (gesture.hover and not canvas.is_prepared(request.view)):
            return None
        proposal = canvas.propose(request)
        return outline(proposal.change, proposal.window) if proposal.change.any() else None

    def draw(self, index: int, gesture: Gesture) -> int | None:
        """Carry out a gesture, and return the id of the object that it went to."""
        with self._editing:
            self.workspace.refresh([index])
            drawing = self.drawings.read(index)
            paint = gesture.paint(self._category(gesture.number), drawing.objects.shape)
            if not paint.box.area:
                return None
            if gesture.tool == "eraser":
                self._erase(index, gesture, paint, drawing)
                return None
            is_again = gesture.again and any(s.paint.box == paint.box for s in drawing.strokes[-1:])
            if is_again:
                drawing = edits.without_last_stroke(drawing)
            stroke = self._stroke(index, gesture, drawing)
            region = self._region(index, gesture, stroke, drawing)
            if gesture.tool == "box" and not region.box.area:
                raise InputError("Nothing new was found in that box; click on the object instead")
            self.drawings.write(index, edits.painted(drawing, stroke, region), not is_again)
            return stroke.paint.id or None

    def act(self, index: int, action: str, ids: Collection[int], number: int) -> None:
        """Change a photo's mark as a whole, or the objects `ids`, which may get class `number`."""
        steps = {"undo": self.drawings.undo, "redo": self.drawings.redo}
        with self._editing:
            self.workspace.refresh([index])
            if step := (steps | {"unmark": self.drawings.unmark}).get(action):
                return step(index)
            drawing, status = self.drawings.read(index), self.workspace.status(index)
            if action == "keep" and status.version is None and not drawing.objects:
                raise InputError("This photo has no mask yet; apply the marks first")
            changes = {
                "keep": lambda: edits.kept(drawing, self.workspace.marked_classes()),
                "empty": lambda: edits.emptied(drawing),
                "delete": lambda: edits.deleted(drawing, ids),
                "merge": lambda: edits.merged(drawing, ids),
                "reclass": lambda: edits.reclassed(drawing, ids, self._category(number)),
            }
            self.drawings.write(index, changes[action]())

    def set_class(self, category: Category) -> None:
        """Add, rename or recolour a class. The first name of all turns instances on."""
        with self._editing:
            classes = self.workspace.classes
            taken = {
                one.name.casefold() for one in classes.values() if one.number != category.number
            }
            if category.name.casefold() in taken:
                raise InputError(f"There is a class {category.name} already; choose another name")
            if not classes:  # the page has shown the first class from the start
                self.workspace.set_class(Category.numbered(1))
            old = classes.get(category.number, category)
            self.workspace.set_class(replace(category, coco_id=old.coco_id))
            if is_named(category) and not any(map(is_named, classes.values())):
                self.workspace.configure(instances=True)

    def _erase(self, index: int, gesture: Gesture, eraser: Object, drawing: Drawing) -> None:
        if wrong := strokes_under(eraser, drawing):
            view = visible(gesture.view, drawing.objects.shape)
            after = edits.erased(drawing, wrong)
            check_in_view(edits.differences(drawing, after), view)
            self.drawings.write(index, after)

    def _stroke(self, index: int, gesture: Gesture, drawing: Drawing) -> Stroke:
        assert gesture.tool != "eraser"
        paint = gesture.paint(self._category(gesture.number), drawing.objects.shape)
        if gesture.tool != "background":
            known, has_instances = self._known(index), self.workspace.has_instances()
            paint = replace(paint, id=target_of(gesture, paint, drawing, known, has_instances))
        return Stroke(gesture.tool, paint, gesture.exact and gesture.tool != "box")

    def _region(self, index: int, gesture: Gesture, stroke: Stroke, drawing: Drawing) -> Object:
        """Return the pixels that a stroke gives to its object, or to the background."""
        (canvas, opaque), region = self._opened(index), stroke.paint
        request = request_of(gesture, stroke, drawing)
        if not (stroke.is_exact or request.is_void):
            found = canvas.settle(request, canvas.propose(request))
            # A click only points, so its disc must not spill over the edge of what it found.
            is_pointer = gesture.is_click and found.area > stroke.paint.area
            region = (
                found
                if stroke.tool == "box"
                else found | (request.stroke if is_pointer else region)
            )
        if opaque is None or not region.box.area:
            return region
        return region.with_mask(region.mask & region.box.of(opaque), region.box)

    def _category(self, number: int) -> Category:
        return self.workspace.classes.get(number) or Category.numbered(number)

    def _known(self, index: int) -> dict[int, int]:
        """Return the class of each object that is marked in the same clip, by its id."""
        workspace = self.workspace
        known: dict[int, int] = {}
        if workspace.is_tracked():
            folder = workspace.photos[index].name.rpartition("/")[0]
            for other in workspace.marks.entries():
                is_inside = other < len(workspace.photos)
                if is_inside and workspace.photos[other].name.rpartition("/")[0] == folder:
                    known |= self.drawings.classes_by_id(other)
        return known

    def _opened(self, index: int) -> tuple[Canvas, np.ndarray | None]:
        with self._opening:
            return self._canvases(index, self.workspace.status(index).photo_version)

    def _open(self, index: int, _version: str) -> tuple[Canvas, np.ndarray | None]:
        canvas = Canvas(self.workspace.read(index), self._runner.device, self._runner.weights)
        return canvas, read_opaque(self.workspace.photos[index].path)
