"""What the page shows of one photo, and the edits that it can make there."""

import io
import threading
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import cv2
import numpy as np
from PIL import Image

from maskwright.app.drawing import Drawing
from maskwright.app.project import Project
from maskwright.arrays import labels_in
from maskwright.errors import InputError
from maskwright.files.images import read_photo
from maskwright.pipelines.cut import shrink_photo
from maskwright.pipelines.marks import canvas_of
from maskwright.pipelines.segment import Segmenter
from maskwright.report.pictures import SIDE, outlined, shaded


class Editor:
    def __init__(self, project: Project, segmenter: Segmenter) -> None:
        self.project = project
        self._cutting = threading.Lock()
        self.canvas = lru_cache(4)(partial(canvas_of, segmenter))
        self._open: tuple[int, str | None, Drawing] | None = None

    def prepare(self, index: int) -> None:
        """Compute the photo's features and load the kernels, so that a first stroke is quick."""
        with self._cutting:
            canvas = self.canvas(index)
            if "deep" not in vars(canvas):
                click = np.zeros(canvas.deep.photo.shape[:2], bool)
                click[len(click) // 2, click.shape[1] // 2] = True
                canvas.deep.start(click, np.zeros_like(click))

    def view(self, index: int) -> dict[str, Any]:
        """Return the outlines of the photo's strokes and of its mask."""
        with self.project.lock:
            entry, drawing = self.project.entries[index], self._drawing(index)
            strokes, underlay = drawing.strokes, drawing.underlay
            is_applied = entry.stamp and entry.made_from.get("strokes") == entry.strokes
            is_live = entry.strokes and not is_applied and not entry.retouched
            mask = None if is_live else self.project.result(index)
        if is_live:
            with self._cutting:
                mask = self.canvas(index).cut(strokes, underlay)
        return {
            "strokes": outlines(strokes),
            "mask": None if mask is None else outlines(mask),
            "canUndo": bool(entry.history.past) and not entry.retouched,
            "canRedo": bool(entry.history.future) and not entry.retouched,
        }

    def paint(
        self, index: int, value: int, points: list[tuple[float, float]], width: float
    ) -> None:
        def change(drawing: Drawing) -> None:
            is_first = self.project.entries[index].strokes is None
            drawing.paint(value, points, width, self.project.result(index) if is_first else None)

        self._edit(index, change, keeps_drawing=True)

    def act(self, index: int, action: str) -> None:
        """Undo, redo, keep the mask as a prior, start from an empty one, or unmark the photo."""

        def keep(drawing: Drawing) -> None:
            if (mask := self.project.result(index)) is None:
                raise InputError("This photo has no mask yet; apply the marks first")
            drawing.pin(mask)

        changes: dict[str, Callable[[Drawing], None]] = {
            "undo": lambda drawing: drawing.history.undo(),
            "redo": lambda drawing: drawing.history.redo(),
            "unmark": lambda drawing: drawing.history.write(None),
            "empty": Drawing.empty,
            "keep": keep,
        }
        self._edit(index, changes[action], keeps_drawing=False)

    def picture(self, index: int, side: int) -> bytes:
        """Return the upright photo as a JPEG file, no longer than `side`."""
        photo = shrink_photo(read_photo(self.project.photos[index].path, side * 3 // 4), side)
        buffer = io.BytesIO()
        Image.fromarray(photo).save(buffer, "JPEG", quality=92)
        return buffer.getvalue()

    def thumbnail(self, index: int) -> bytes:
        if picture := self.project.thumbnail(index):
            return picture
        try:
            photo = read_photo(self.project.photos[index].path, SIDE)
        except InputError as error:
            self.project.fail(index, str(error))
            raise
        mask = self.project.result(index)
        return shaded(photo) if mask is None else outlined(photo, mask)

    def _edit(self, index: int, change: Callable[[Drawing], None], keeps_drawing: bool) -> None:
        with self.project.lock:
            entry, drawing = self.project.entries[index], self._drawing(index)
            if entry.retouched:
                raise InputError(
                    f"{entry.mask} was retouched in another program, and stays as it is; "
                    "move it away to paint here again"
                )
            self._open = None
            change(drawing)
            self.project.look([index])
            if keeps_drawing:
                self._open = index, entry.strokes, drawing

    def _drawing(self, index: int) -> Drawing:
        """Return the photo's drawing, read again only if its file has changed."""
        self.project.look([index])
        key = index, self.project.entries[index].strokes
        if self._open is None or self._open[:2] != key:
            self._open = *key, self.project.drawing(index)
        return self._open[2]


def outlines(labels: np.ndarray) -> dict[str, Any]:
    """Return a label map as polygons through its edge pixels, [x, y, x, y, ...] each, by label."""
    shapes = {}
    for label in labels_in(labels):
        inside = (labels == label).view(np.uint8)
        contours = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        shapes[label] = [contour.ravel().tolist() for contour in contours]
    return {"width": labels.shape[1], "height": labels.shape[0], "shapes": shapes}
