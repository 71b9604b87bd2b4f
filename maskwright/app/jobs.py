"""The page's long work: features in the background, applying the marks, and exporting."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from maskwright.app.messages import in_page_words
from maskwright.errors import InputError
from maskwright.files.exports import ExportOptions
from maskwright.workspace import Runner, Summary, Workspace

QUIET_SECONDS = 3.0  # background work waits this long after the user has done something
PREPARED_PHOTOS = 100  # more would crowd out the photos that the segmenter learns from


class CancelledError(Exception):
    """The user asked to stop."""


@dataclass
class Job:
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

    def __init__(self, workspace: Workspace, runner: Runner) -> None:
        self.workspace, self.runner = workspace, runner
        self.job = Job()
        self.unprepared = 0 if workspace.clips else min(len(workspace.photos), PREPARED_PHOTOS)
        self._starting = threading.Lock()
        self._cancel, self._closed = threading.Event(), threading.Event()
        self._last_use = 0.0
        self._chores: deque[Callable[[], None]] = deque(maxlen=1)
        self._worker: threading.Thread | None = None
        self._encoder = threading.Thread(target=self._work_when_idle, daemon=True)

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
        """Hold back the background work for a moment: the user is marking."""
        self._last_use = time.monotonic()

    def when_idle(self, chore: Callable[[], None]) -> None:
        """Do this in the next quiet moment, instead of any chore that is still waiting."""
        self._chores.append(chore)

    def cancel(self) -> None:
        self._cancel.set()

    def apply(self) -> None:
        self._start("apply", lambda: self.runner.apply(self._progress))

    def export(self, format: str, options: ExportOptions) -> None:
        self._start("export", lambda: self.runner.export(format, options, self._progress))

    def explain(self, error: Exception | str) -> str:
        return in_page_words(error, [self.workspace.out, self.workspace.photos.root])

    def _start(self, kind: str, work: Callable[[], Summary]) -> None:
        with self._starting:
            if self.job.state == "running":
                raise InputError("Another job is running; wait for it, or cancel it")
            self._cancel.clear()
            self.job = Job(self.job.number + 1, kind, "running")
            self._worker = threading.Thread(target=self._run, args=(work,), daemon=True)
            self._worker.start()

    def _run(self, work: Callable[[], Summary]) -> None:
        try:
            self.job.message, state = self._summarise(work()), "done"
        except CancelledError:
            state = "cancelled"
        except Exception as error:
            if not isinstance(error, InputError | OSError):
                logging.getLogger(__name__).exception("The job failed")
            self.job.message, state = self.explain(error), "failed"
        self.job.state = state

    def _summarise(self, summary: Summary) -> str:
        lines = summary.remarks if self.job.kind == "export" else ["The masks are saved."]
        lines = [*lines, *map(self.explain, summary.warnings)]
        if summary.failed:
            first = self.explain(next(iter(summary.failed.values())))
            lines = [*lines, f"Left out: {len(summary.failed)}. {first}"]
        return " ".join(line.removesuffix(".") + "." for line in lines)

    def _progress(self, stage: str, done: int, total: int) -> None:
        if self._cancel.is_set():
            raise CancelledError
        self.job.stage, self.job.done, self.job.total = stage, done, total

    def _work_when_idle(self) -> None:
        self.make_way()  # the first photo that the page opens comes first
        total = self.unprepared
        while not self._closed.is_set():
            is_marking = time.monotonic() < self._last_use + QUIET_SECONDS
            if is_marking or self.job.state == "running" or not (self._chores or self.unprepared):
                self._closed.wait(0.2)
                continue
            with suppress(InputError, OSError):  # the user meets it again, and is told then
                if self._chores:
                    self._chores.pop()()
                else:
                    self.unprepared -= 1
                    self.runner.segmenter().features(total - self.unprepared - 1)
