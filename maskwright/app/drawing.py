"""One photo's strokes file, and the steps that can be undone. Every step is written at once."""

from pathlib import Path

import cv2
import numpy as np

from maskwright.arrays import check_proportions, fit_labels
from maskwright.files.masks import read_strokes
from maskwright.files.output import write_atomic
from maskwright.files.underlay import encode_correction, pack_underlay, read_underlay
from maskwright.pipelines.cut import LABEL_OF_STROKE, fit_strokes, shrunk

STROKES_SIDE = 2048
UNDO_STEPS = 100


class History:
    """The earlier and later contents of a file. `None` stands for no file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.past: list[bytes | None] = []
        self.future: list[bytes | None] = []

    def write(self, contents: bytes | None) -> None:
        if (before := self._swap(contents)) != contents:
            self.past, self.future = [*self.past, before][-UNDO_STEPS:], []

    def undo(self) -> None:
        self._move(self.past, self.future)

    def redo(self) -> None:
        self._move(self.future, self.past)

    def _move(self, source: list[bytes | None], target: list[bytes | None]) -> None:
        if source:
            target.append(self._swap(source[-1]))
            source.pop()

    def _swap(self, contents: bytes | None) -> bytes | None:
        before = self.path.read_bytes() if self.path.exists() else None
        if contents is None:
            self.path.unlink(missing_ok=True)
        elif contents != before:
            write_atomic(self.path, contents)
        return before


class Drawing:
    """The strokes on a photo of `shape`, and the mask that they correct, if any."""

    def __init__(self, history: History, shape: tuple[int, int]) -> None:
        self.history, self.shape = history, shape
        self.strokes = np.zeros(shrunk(shape, STROKES_SIDE), np.uint8)
        self.underlay: np.ndarray | None = None
        self._packed: str | None = None
        if history.path.exists():
            self.strokes = read_strokes(history.path)
            check_proportions(self.strokes.shape, shape, str(history.path))
            self._lay(read_underlay(history.path))

    def paint(
        self, value: int, points: list[tuple[float, float]], width: float, over: np.ndarray | None
    ) -> None:
        """Draw a line of `value`, which 0 erases. Lengths are in the photo's pixels.

        A first stroke corrects the mask `over`.
        """
        scale = self.strokes.shape[1] / self.shape[1]
        line = np.floor(np.array([points[0], *points]) * scale).astype(np.int32)
        strokes = self.strokes.copy()
        cv2.polylines(strokes, [line], False, value, min(max(1, round(width * scale)), 4096))
        if np.array_equal(strokes, self.strokes):
            return
        if not self.history.path.exists():
            self._lay(over)
        self._save(strokes)

    def pin(self, mask: np.ndarray) -> None:
        """Make the file stand for exactly this full-size mask. Strokes that agree with it stay."""
        full = fit_labels(self.strokes, self.shape)
        wrong = (full > 0) & (cv2.LUT(full, LABEL_OF_STROKE) != mask)
        near = cv2.dilate(fit_strokes(wrong.view(np.uint8), self.strokes.shape), np.ones((5, 5)))
        self._lay(mask)
        self._save(self.strokes * (near == 0))

    def empty(self) -> None:
        """Start again from no strokes and an empty mask."""
        self._lay(np.zeros(self.shape, np.uint8))
        self._save(np.zeros_like(self.strokes))

    def _lay(self, mask: np.ndarray | None) -> None:
        self.underlay, self._packed = mask, None

    def _save(self, strokes: np.ndarray) -> None:
        if self.underlay is not None and self._packed is None:
            self._packed = pack_underlay(self.underlay)
        is_blank = self.underlay is None and not strokes.any()
        self.history.write(None if is_blank else encode_correction(strokes, self._packed))
        self.strokes = strokes
