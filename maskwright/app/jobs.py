"""The page's long work: features in the background, applying the marks, and exporting."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from maskwright.app.project import Project
from maskwright.errors import InputError
from maskwright.files.images import read_photo
from maskwright.files.marks import Marks, PackedMaps, read_marks
from maskwright.files.old_exports import Export
from maskwright.pipelines.cut import Canvas, marks_object
from maskwright.pipelines.marks import priors_from_marks
from maskwright.pipelines.quality import QUALITIES
from maskwright.pipelines.segment import Result, Segmenter
from maskwright.report.pictures import SIDE
from maskwright.report.results import Results, legend_beside, mask_outcome

QUIET_SECONDS = 1.5  # background work waits this long after a stroke
PREPARED_PHOTOS = 100  # more would crowd out the photos that the segmenter learns from


class CancelledError(Exception):
    """The user asked to stop."""


@dataclass
class Status:
    """The latest job, as the page shows it."""

    number: int = 0
    kind: str = ""  # "apply" or "export"
    state: str = "idle"  # then "running", and "done", "cancelled" or "failed"
    stage: str = ""
    done: int = 0
    total: int = 0
    message: str = ""


class Jobs:
    """Runs one job at a time on a thread, and computes features while there is none."""

    def __init__(
        self, project: Project, segmenter: Segmenter, canvases: Callable[[int], Canvas]
    ) -> None:
        self.project, self.segmenter, self._canvases = project, segmenter, canvases
        self.status = Status()
        self.unprepared = min(len(project.photos), PREPARED_PHOTOS)
        self._cancel, self._closed = threading.Event(), threading.Event()
        self._last_stroke = 0.0
        self._cuts = PackedMaps()  # priors that follow from one strokes file alone
        self._cut_from: dict[int, str | None] = {}
        self._worker: threading.Thread | None = None
        self._encoder = threading.Thread(target=self._encode_all, daemon=True)

    def open(self) -> None:
        self._encoder.start()

    def close(self) -> None:
        """Stop at the next photo, and wait for that."""
        self._closed.set()
        self._cancel.set()
        for thread in (self._encoder, self._worker):
            if thread is not None and thread.is_alive():
                thread.join()

    def make_way(self) -> None:
        """Hold back the background work for a moment: the user is painting."""
        self._last_stroke = time.monotonic()

    def cancel(self) -> None:
        self._cancel.set()

    def apply(self) -> None:
        self._start("apply", self._apply)

    def export(self, format: str, grow: int, invert: bool, smooth: bool) -> None:
        folder = self.project.out.absolute() / format
        export = Export(self.project.photos, format, folder, grow, invert, smooth)
        self._start("export", partial(self._export, export))

    def _start(self, kind: str, work: Callable[[], str]) -> None:
        with self.project.lock:
            if self.status.state == "running":
                raise InputError("Another job is running; wait for it, or cancel it")
            self._cancel.clear()
            self.status = Status(self.status.number + 1, kind, "running")
            self._worker = threading.Thread(target=self._run, args=(work,), daemon=True)
            self._worker.start()

    def _run(self, work: Callable[[], str]) -> None:
        try:
            self.status.message, state = work(), "done"
        except CancelledError:
            state = "cancelled"
        except Exception as error:
            if not isinstance(error, InputError | OSError):
                logging.getLogger(__name__).exception("The job failed")
            self.status.message, state = str(error) or type(error).__name__, "failed"
        self.status.state = state

    def _progress(self, stage: str, done: int, total: int) -> None:
        if self._cancel.is_set():
            raise CancelledError
        self.status.stage, self.status.done, self.status.total = stage, done, total

    def _encode_all(self) -> None:
        self.make_way()  # the first photo that the page opens comes first
        total = self.unprepared
        while self.unprepared and not self._closed.is_set():
            is_painting = time.monotonic() < self._last_stroke + QUIET_SECONDS
            if is_painting or self.status.state == "running":
                self._closed.wait(0.1)
                continue
            with suppress(InputError):  # applying meets it again, and reports it
                self.segmenter.features(total - self.unprepared)
            self.unprepared -= 1

    def _apply(self) -> str:
        project = self.project
        with project.lock:
            project.pin_retouched()
            if not any(entry.strokes for entry in project.entries):
                raise InputError("No photo is marked; paint a stroke on the object first")
            marks = read_marks(project.photos, [], [str(project.out / "strokes")])
            results = self._begin(marks)
            origins = project.origins(marks.legend.used)
            todo = sorted({*results.unfinished(), *project.outdated()})

        def on_error(index: int, error: InputError) -> None:
            results.failed[project.photos[index].name] = str(error)
            project.fail(index, str(error))

        def save(result: Result) -> None:
            index = result.index
            small, is_marked = read_photo(project.photos[index].path, SIDE), index in marks.strokes
            outcome = mask_outcome(small, result.mask, result.confidence, is_marked, marks.legend)
            outcome.payload = origins[index]
            with project.lock:
                results.save(index, outcome)
                project.fail(index, None)
                project.look([index])

        try:
            self._progress("Cutting the marked photos", 0, 0)
            priors = self._priors(marks, [origin["strokes"] for origin in origins])
            with ThreadPoolExecutor(1) as writer:  # saving overlaps with the next photos
                saving = []
                for result in self.segmenter.run(priors, todo, self._progress, on_error):
                    saving.append(writer.submit(save, result))
                    if len(saving) > 4:
                        saving.pop(0).result()
                for task in saving:
                    task.result()
        finally:
            results.write_report()
        return f"The masks are in {project.out / 'masks'}"

    def _begin(self, marks: Marks) -> Results:
        photos = self.project.photos
        quality = next(name for name, one in QUALITIES.items() if one == self.segmenter.quality)
        results = Results(
            "app",
            photos,
            self.project.out,
            settings={"strokes": [photos[i].name for i in marks.stroke_files], "quality": quality},
            inputs=marks.files,
            order="confidence",
            legend=marks.legend,
            kept={i for i, entry in enumerate(self.project.entries) if entry.retouched},
        )
        try:
            results.begin(resume=True)
        except InputError:  # the marks or the quality have changed since the last run
            results.begin(overwrite=True)
        return results

    def _priors(self, marks: Marks, digests: list[str | None]) -> Mapping[int, np.ndarray]:
        """Return `priors_from_marks`, cutting only the photos whose strokes have changed."""
        for index in list(marks.strokes):
            if index in self._cuts and self._cut_from[index] == digests[index]:
                marks.priors[index] = self._cuts[index]
        fresh = {i: marks.strokes[i] for i in marks.strokes if self._cut_from.get(i) != digests[i]}
        priors = priors_from_marks(self.segmenter, fresh, marks.priors, canvases=self._canvases)
        for index, strokes in fresh.items():
            if index in marks.priors or marks_object(strokes):
                self._cuts[index], self._cut_from[index] = priors[index], digests[index]
        return priors

    def _export(self, export: Export) -> str:
        project = self.project
        project.look(range(len(project.entries)))
        if project.outdated() and any(e.strokes or e.retouched for e in project.entries):
            self._apply()
        masks = {i: entry.mask for i, entry in enumerate(project.entries) if entry.stamp}
        if not masks:
            raise InputError("There are no masks yet; apply the marks first")
        failed = export.write(
            masks, legend_beside(project.out), lambda _, *done: self._progress("Exporting", *done)
        )
        if failed:
            raise InputError(f"{len(failed)} not exported. {next(iter(failed.values()))}")
        missing = len(project.entries) - len(masks)
        return export.advice + (f". Photos left out for want of a mask: {missing}" * bool(missing))
