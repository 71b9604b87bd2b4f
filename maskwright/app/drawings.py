"""Each photo's mark in the workspace, as a drawing to edit, with the steps that can be undone."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count

from maskwright.files.drawing import Drawing, Stroke, encode_drawing, read_drawing
from maskwright.objects import Mark, Objects
from maskwright.pipelines.canvas import Canvas
from maskwright.pipelines.cut import cut_mark, strokes_of
from maskwright.workspace import Workspace
from maskwright.workspace.classes import renamed
from maskwright.workspace.marks import RETOUCHES, STROKES, MarkState
from maskwright.workspace.store import digest_of

UNDO_STEPS = 100


@dataclass
class History:
    past: list[MarkState] = field(default_factory=list)
    future: list[MarkState] = field(default_factory=list)


class Drawings:
    """The workspace is the only truth: every step is written to it at once."""

    def __init__(self, workspace: Workspace, canvas_of: Callable[[int], Canvas]) -> None:
        self.workspace, self._canvas_of = workspace, canvas_of
        self.histories: dict[int, History] = defaultdict(History)
        self._open: tuple[tuple[int, str], Drawing] | None = None
        self._classes: dict[int, tuple[str | None, dict[int, int]]] = {}

    def stamp(self, index: int) -> str:
        """Return a word that changes whenever the photo's drawing does."""
        status = self.workspace.status(index)
        return drawing_stamp(
            status.version, status.photo_version, self.workspace.marks.digest(index)
        )

    def read(self, index: int) -> Drawing:
        """Return what the photo shows now: its mark, its result, or nothing."""
        key, known = (index, self.stamp(index)), self._open
        if known is None or known[0] != key:
            known = self._open = key, self._read(index)
        return replace(known[1], objects=renamed(known[1].objects, self.workspace.classes))

    def glance(self, index: int) -> Objects:
        """Return a photo's objects, without disturbing the drawing that is open."""
        return self._read(index).objects

    def write(self, index: int, drawing: Drawing, is_new_step: bool = True) -> None:
        """Save a drawing. One that has no strokes and is not vouched for is no mark."""
        is_mark = drawing.strokes or drawing.is_checked
        data = encode_drawing(drawing) if is_mark else None
        self._step(index, lambda: self.workspace.set_strokes(index, data), is_new_step)
        if is_mark:
            self._open = (index, self.stamp(index)), drawing

    def unmark(self, index: int) -> None:
        self._step(index, lambda: self.workspace.unmark(index))

    def undo(self, index: int) -> None:
        self._move(index, self.histories[index].past, self.histories[index].future)

    def redo(self, index: int) -> None:
        self._move(index, self.histories[index].future, self.histories[index].past)

    def classes_by_id(self, index: int) -> dict[int, int]:
        """Return the class number of each object that a photo's mark shows."""
        digest = self.workspace.marks.digest(index)
        if self._classes.get(index, [None])[0] != digest:
            mark = self.workspace.mark(index) or Mark()
            shown = {item.id: item.category for item in mark.objects or ()} | dict(mark.classes)
            self._classes[index] = digest, {id: one.number for id, one in shown.items()}
        return self._classes.get(index, (None, {}))[1]

    def _step(self, index: int, change: Callable[[], None], is_new_step: bool = True) -> None:
        before, history = self.workspace.mark_state(index), self.histories[index]
        change()
        if is_new_step and self.workspace.mark_state(index) != before:
            history.past, history.future = [*history.past, before][-UNDO_STEPS:], []

    def _move(self, index: int, source: list[MarkState], target: list[MarkState]) -> None:
        if source:
            now = self.workspace.mark_state(index)
            self.workspace.restore_mark(index, source[-1])
            source.pop()
            target.append(now)

    def _read(self, index: int) -> Drawing:
        shape, result = self.workspace.photos[index].shape, self.workspace.objects(index)
        is_painted = self.workspace.marks.kind(index) == STROKES
        drawing = read_drawing(self.workspace.strokes_path(index)) if is_painted else None
        if drawing is None or drawing.objects.shape != shape:
            mark = self.workspace.mark(index)
            if mark is None:
                return Drawing(result or Objects.of(shape))
            drawing = self._from_mark(index, mark, result)
        if result is None:
            return drawing
        # Applying may have found classes in the photo that its mark says nothing about.
        items, said = list(drawing.objects), {*drawing.objects.categories, *drawing.absent}
        for item in result:
            if item.category.number not in said:
                taken = {one.id for one in items}
                items.append(replace(item, id=next(i for i in count(item.id) if i not in taken)))
        return replace(drawing, objects=Objects.of(shape, items))

    def _from_mark(self, index: int, mark: Mark, result: Objects | None) -> Drawing:
        """Turn a prior, a retouch or strokes from a paint program into a drawing."""
        shape = self.workspace.photos[index].shape
        if not mark.is_drawn:
            objects = Objects.of(shape) if mark.objects is None else mark.objects.resized(shape)
        elif result is not None and is_applied(self.workspace, index):
            objects = result
        else:
            objects = cut_mark(self._canvas_of(index), mark, self.workspace.settings.cut)
        strokes = tuple(
            Stroke("object", replace(paint, id=id, category=mark.classes[id]))
            if id
            else Stroke("background", replace(paint, id=0))
            for id, paint in strokes_of(mark, shape).items()
        )
        is_checked = bool(objects) or mark.objects is not None
        has_instances = self.workspace.marks.entries()[index]["instances"]
        return Drawing(objects, strokes, is_checked, mark.absent, has_instances)


def is_applied(workspace: Workspace, index: int) -> bool:
    """Tell whether a photo's result already follows its own mark, or its lack of one."""
    with workspace.store.lock:
        record, digest = workspace.results.record(index), workspace.marks.digest(index)
        is_retouch = workspace.marks.kind(index) == RETOUCHES
    return is_retouch or digest == (record["mark"] if record else None)


def drawing_stamp(result: str | None, photo: str, mark: str | None) -> str:
    return digest_of(result, photo, mark)[:12]
