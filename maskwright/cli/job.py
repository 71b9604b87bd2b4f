"""Running a command over a photo set, in one process or several, and saying how it went."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from maskwright.cli.console import Progress, say, say_failed, tell
from maskwright.cli.processes import from_first, gather, part, process_count, rank
from maskwright.errors import InputError
from maskwright.files.images import read_opaque
from maskwright.files.photos import PhotoSet
from maskwright.legend import Legend
from maskwright.objects import Objects
from maskwright.workspace.batch import Batch, Pending, Summary, check_some_done, conclude
from maskwright.workspace.exports import Request, note_requests
from maskwright.workspace.plain import Recipe, open_run
from maskwright.workspace.results import MASKS, Outcome, objects_outcome
from maskwright.workspace.source import Source, choose_frames
from maskwright.workspace.store import Store

if TYPE_CHECKING:
    from maskwright.files.frames import Clips


class Session:
    """What every command does around its work: progress, the other processes, the last lines."""

    def __init__(self, out: Path) -> None:
        self.out, self.stack = out, ExitStack()
        self._bars, self._start = self.stack.enter_context(Progress()), time.monotonic()

    def progress(self, stage: str, done: int, total: int) -> None:
        if rank() == 0:
            self._bars(stage, done, total)

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            with self.stack:
                yield
        except KeyboardInterrupt:
            if rank() == 0 and self.out.exists():
                say("Interrupted. Run the same command with --resume to go on.")
            raise

    def regroup(self, store: Store) -> bool:
        """Wait for all processes. Tell whether this is the first, which now knows all results."""
        gather(None)
        part()
        if rank() == 0 and process_count() > 1:
            store.load()
            store.commit()
        return rank() == 0

    def close(self, summary: Summary, findings: str = "") -> None:
        """Print the last lines. Exit with status 1 if a photo failed."""
        say_failed(summary.failed)
        for warning in summary.warnings:
            say(warning)
        for remark in summary.remarks:
            tell(remark)
        done, seconds = summary.done, time.monotonic() - self._start
        line = f"{done} photo{'s' * (done != 1)} done in {seconds:.1f} s"
        line += f", {len(summary.failed)} failed" if summary.failed else ""
        tell(f"{line}{findings}. The report is {self.out / 'report.html'}")
        if summary.failed:
            sys.exit(1)


class Job:
    """A run in which each photo stands alone. Inside `with`, call `map`.

    `details` are the fields of `Recipe`. `photos` may be clips, of which `every` or `count` choose
    the frames. Leaving the block writes the exports and the report.
    """

    def __init__(
        self,
        command: str,
        photos: "PhotoSet | Clips",
        out: Path,
        *,
        overwrite: bool = False,
        resume: bool = False,
        legend: Legend | None = None,
        requests: Sequence[Request] = (),
        every: int | None = None,
        count: int | None = None,
        **details: Any,
    ) -> None:
        if legend is not None:
            details["classes"] = [legend.category(number) for number in sorted(legend.used)]
        if not isinstance(photos, PhotoSet):
            frames = {"every": every, "frames": count}
            details["settings"] = details.get("settings", {}) | frames
        self.todo: list[int] = []  # this process's share of the unfinished photos
        self.remarks: list[str] = []  # printed at the end
        self._recipe, self._session = Recipe(command, **details), Session(out)
        self._given, self._frames = photos, (1 if every is None and count is None else every, count)
        self._overwrite, self._resume = overwrite, resume
        self._requests = requests
        self._is_first: bool | None = None

    def __enter__(self) -> "Job":
        self._running = self._run()
        return self._running.__enter__()

    def __exit__(self, *error: Any) -> bool | None:
        return self._running.__exit__(*error)

    def progress(self, stage: str, done: int, total: int) -> None:
        self._session.progress(stage, done, total)

    def map(self, work: Callable[[int, np.ndarray], Pending]) -> None:
        """Save `work(index, photo)` for each of `todo`, while the next photo is decoded."""
        read, stage = self.results.source.read, self._recipe.command
        with ThreadPoolExecutor(1) as reader:
            ahead = deque(reader.submit(read, index) for index in self.todo[:1])
            for done, index in enumerate(self.todo):
                self.progress(stage, done, len(self.todo))
                ahead.extend(reader.submit(read, later) for later in self.todo[done + 1 : done + 2])
                try:
                    outcome = work(index, ahead.popleft().result())
                except InputError as error:
                    self._batch.fail(index, error)
                else:
                    self._batch.save(index, outcome)
        self.progress(stage, len(self.todo), len(self.todo))

    def outcome(
        self, index: int, photo: np.ndarray, objects: Objects, confidence: float | None = None
    ) -> Outcome:
        """Return the outcome of finding these objects, of the job's classes, in a photo."""
        objects = objects.inside(read_opaque(self.photos[index].path))
        return objects_outcome(photo, objects, self._recipe.classes, confidence)

    def write(self, name: str, data: bytes | str) -> None:
        """Write a file of the whole run into OUT."""
        self.results.store.write(name, data)

    def finish(self) -> dict[int, Any] | None:
        """Wait for all processes. The first gets the payloads of the finished photos."""
        if not self._regroup():
            return None
        check_some_done(self.results)
        done = (index for index in self.results.indices if not self.results.is_stale(index))
        return {index: self.results.details(index).get("payload") for index in done}

    @contextmanager
    def _run(self) -> Iterator["Job"]:
        session, summary = self._session, None
        with session.running():
            self.photos, todo = from_first(self._begin)
            if rank():
                store = Store.helping(session.out, rank())
                self.results = self._recipe.results(Source(store, self.photos))
            self.todo = todo[rank() :: process_count()]
            with Batch(self.results, self.todo) as self._batch:
                yield self
            if self._regroup():
                heading = self._recipe.heading
                summary = conclude(self.results, heading, self._requests, self.progress)
        if summary:
            summary.remarks += self.remarks
            session.close(summary)

    def _begin(self) -> tuple[PhotoSet, list[int]]:
        store, resume = open_run(self._session.out, self._overwrite, self._resume)
        self._session.stack.enter_context(store)
        if isinstance(self._given, PhotoSet):
            source = Source(store, self._given)
        else:
            frames = choose_frames(store, self._given, *self._frames, (), self.progress)
            source = Source(store, frames, self._given)
        for request in self._requests:
            request.make(store, source.photos).check_classes(self._recipe.classes)
        if self._recipe.folder == MASKS:
            note_requests(store, self._requests, resume)
        self.results = self._recipe.results(source)
        todo = self._recipe.begin(self.results, resume, self.progress)
        store.commit()
        say_resuming(len(self.results.indices), todo)
        return source.photos, todo

    def _regroup(self) -> bool:
        if self._is_first is None:
            self._batch.wait()
            self._is_first = self._session.regroup(self.results.store)
            self.results.forget_files()
        return self._is_first


def say_resuming(count: int, todo: list[int]) -> None:
    if len(todo) < count:
        say(f"Resuming: {count - len(todo)} of {count} photos were done.")
