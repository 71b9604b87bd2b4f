"""Messages and progress, on stderr."""

import sys
import time
from datetime import timedelta
from typing import Any


def printable(text: str) -> str:
    """Spell out line breaks and escape codes, which a file's name may hold."""
    return "".join(c if c.isprintable() or c in "\xa0\u3000" else ascii(c)[1:-1] for c in text)


def say(message: str) -> None:
    """Print one line."""
    print(printable(message), file=sys.stderr, flush=True)


def tell(message: str) -> None:
    """Print one line of the outcome, on stdout."""
    print(printable(message))


def say_failed(failed: dict[str, str]) -> None:
    """Name each file that failed, with the reason."""
    for name, reason in sorted(failed.items()):
        is_named = name.rsplit("/", 1)[-1].rsplit(".", 1)[0] in reason
        say(f"Failed: {reason}" if is_named else f"Failed: {name}: {reason}")


class Progress:
    """Call it as `progress(stage, done, total)`, inside `with`.

    A terminal gets a bar per stage, with the time left. A log gets a line every ten seconds.
    """

    def __init__(self) -> None:
        self._bars: Any = None
        self._stages: dict[str, Any] = {}
        self._last_line = time.monotonic()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bars is not None:
            self._bars.stop()

    def __call__(self, stage: str, done: int, total: int) -> None:
        stage = stage[:1].upper() + stage[1:]
        if sys.stderr.isatty():
            self._draw(stage, done, total)
        else:
            self._log(stage, done, total)

    def _draw(self, stage: str, done: int, total: int) -> None:
        from rich import console, progress

        if self._bars is None:
            self._bars = progress.Progress(
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                progress.TimeRemainingColumn(compact=True, elapsed_when_finished=True),
                progress.TextColumn("{task.fields[tail]}"),
                console=console.Console(stderr=True),
                redirect_stdout=False,
                refresh_per_second=4,
            )
            self._bars.start()
        if stage not in self._stages:
            self._stages[stage] = self._bars.add_task(stage, total=total, tail="")
        tail = "left" if done < total else ""
        self._bars.update(self._stages[stage], completed=done, total=total, tail=tail)

    def _log(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        start, first = self._stages.setdefault(stage, (now, done))
        if done == total:
            say(f"{stage}: {done}/{total}")
        elif done > first and now - self._last_line >= 10:
            left = timedelta(seconds=round((now - start) * (total - done) / (done - first)))
            say(f"{stage}: {done}/{total}, {left} left")
        else:
            return
        self._last_line = now
