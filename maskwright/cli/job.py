"""Running a command over a photo set: resumable, shared among processes, with one report."""

import shutil
import sys
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from maskwright.cli.console import Progress, say, say_failed, tell
from maskwright.cli.processes import gather, part, process_count, rank
from maskwright.errors import InputError
from maskwright.files.images import read_photo
from maskwright.files.journal import RETOUCHED
from maskwright.files.output import STATE
from maskwright.files.photos import PhotoSet
from maskwright.report.results import Outcome, Results

Pending = Outcome | Callable[[], Outcome]


class Job:
    """Inside `with`, call `map`, or `save` and `fail` for each of `todo`.

    `details` are those of `Results`. Leaving the block writes the report, and exits with status 1
    if a photo failed.
    """

    def __init__(
        self,
        command: str,
        photos: PhotoSet,
        out: Path,
        *,
        overwrite: bool = False,
        resume: bool = False,
        **details: Any,
    ) -> None:
        self.results = Results(command, photos, out, **details)
        self.todo: list[int] = []  # this process's share of the unfinished photos
        self.remarks: list[str] = []  # printed at the end
        self._command, self._overwrite, self._resume = command, overwrite, resume
        self._progress = Progress()
        self._writer = ThreadPoolExecutor(1)
        self._writes: deque[tuple[int, Future[None]]] = deque()
        self._records: dict[int, dict[str, Any]] | None = None
        self._finished = False
        self._is_new = not out.exists()
        self._start = time.monotonic()

    def __enter__(self) -> "Job":
        plan: Any = None
        if rank() == 0:
            try:
                self.results.begin(self._overwrite, self._resume)
                plan = self.results.journal.run, self.results.unfinished()
            except (InputError, OSError) as error:
                plan = error
        plan = gather(plan)[0]
        if isinstance(plan, Exception):
            part()
            raise plan if rank() == 0 else SystemExit(2)
        self.results.journal.run, unfinished = plan
        self.todo = unfinished[rank() :: process_count()]
        if rank() == 0 and (done := len(self.results.indices) - len(unfinished)):
            say(f"Resuming: {done} of {len(self.results.indices)} photos were done.")
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self.finish()
        finally:
            self._writer.shutdown()
            self._progress.__exit__()
            self._leave_no_trace()
        if kind is KeyboardInterrupt and rank() == 0 and self.results.out.exists():
            say("Interrupted. Run the same command with --resume to go on.")
        if kind is None and self._records is not None:
            self._summarise(len(self._records))

    def progress(self, stage: str, done: int, total: int) -> None:
        if rank() == 0:
            self._progress(stage, done, total)

    def map(self, work: Callable[[int, np.ndarray], Pending]) -> None:
        """Save `work(index, photo)` for each of `todo`, while the next photo is decoded."""
        paths = [self.results.photos[index].path for index in self.todo]
        with ThreadPoolExecutor(1) as reader:
            ahead = deque(reader.submit(read_photo, path) for path in paths[:1])
            for done, index in enumerate(self.todo):
                self.progress(self._command, done, len(paths))
                ahead.extend(reader.submit(read_photo, path) for path in paths[done + 1 : done + 2])
                try:
                    outcome = work(index, ahead.popleft().result())
                except InputError as error:
                    self.fail(index, error)
                else:
                    self.save(index, outcome)
        self.progress(self._command, len(paths), len(paths))

    def save(self, index: int, outcome: Pending) -> None:
        """Write an outcome in the background. A function that makes one is called there too."""

        def write() -> None:
            self.results.save(index, outcome() if callable(outcome) else outcome)

        self._writes.append((index, self._writer.submit(write)))
        self._wait(leave=2)

    def fail(self, index: int, error: InputError) -> None:
        """Go on without a photo, unless another failed in the same words: then all would."""
        name, failed = self.results.photos[index].name, self.results.failed
        if any(other != name and why == str(error) for other, why in failed.items()):
            raise error
        failed[name] = str(error)

    def finish(self) -> dict[int, Any] | None:
        """Wait for all processes. The first writes the report, and gets the photos' payloads."""
        if not self._finished:
            self._finished = True
            self._wait(leave=0)
            for failed in gather(self.results.failed):
                self.results.failed.update(failed)
            part()
            if rank() == 0:
                names = [self.results.photos[index].name for index in self.results.indices]
                if names and self.results.failed.keys() >= set(names):
                    raise InputError(self.results.failed[names[0]])
                self._records = self.results.write_report()
        if self._records is None:
            return None
        return {index: record["payload"] for index, record in self._records.items()}

    def _wait(self, leave: int) -> None:
        while len(self._writes) > leave:
            index, write = self._writes.popleft()
            try:
                write.result()
            except InputError as error:
                self.fail(index, error)

    def _leave_no_trace(self) -> None:
        """Remove an OUT that this run created and put nothing in."""
        out = self.results.out
        with suppress(OSError):
            is_bare = list(out.iterdir()) == [out / STATE] and not (out / STATE / "photos").exists()
            if self._is_new and is_bare and process_count() == 1:
                shutil.rmtree(out / STATE)
                out.rmdir()

    def _summarise(self, done: int) -> None:
        out, failed = self.results.out, self.results.failed
        say_failed(failed)
        if self._overwrite and (out / RETOUCHED).is_dir():
            say(f"Results that had been changed by hand are kept in {out / RETOUCHED}.")
        for remark in self.remarks:
            tell(remark)
        count = f"{done} photo{'s' * (done != 1)} done in {time.monotonic() - self._start:.1f} s"
        count += f", {len(failed)} failed" if failed else ""
        tell(f"{count}. The report is {out / 'report.html'}")
        if failed:
            sys.exit(1)
