"""One run over a set, by any command or the page: saving results, then the exports and report."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from maskwright.errors import InputError
from maskwright.files.exports import FORMATS
from maskwright.files.output import check_out
from maskwright.objects import Progress
from maskwright.workspace.exports import Exports, Request
from maskwright.workspace.reporting import Heading, write_report
from maskwright.workspace.results import MASKS, Outcome, Results
from maskwright.workspace.store import RETOUCHED, Store, digest_of

Pending = Outcome | Callable[[], Outcome]


@dataclass
class Summary:
    """How a run ended. `rows` are the report's, with the photos that most need a look first."""

    rows: list[dict[str, Any]]
    failed: dict[str, str]
    remarks: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)  # files that were moved, marks left out

    @property
    def done(self) -> int:
        return len(self.rows)


class Batch:
    """Saves outcomes on a thread of its own, so that writing overlaps with the next photos.

    Each is recorded as made from the marks as they were when the batch began.
    """

    def __init__(
        self, results: Results, todo: Iterable[int], marks: Mapping[int, str] | None = None
    ) -> None:
        self.results, self._marks = results, marks or {}
        self._origins = {index: results.origin(index) for index in todo}
        self._reasons: dict[str, int] = {}
        self._writer = ThreadPoolExecutor(1)
        self._writes: deque[tuple[int, Future[None]]] = deque()

    def __enter__(self) -> "Batch":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self.wait()
        finally:
            self._writer.shutdown()

    def save(self, index: int, outcome: Pending) -> None:
        """Write an outcome in the background. A function that makes one is called there too."""

        def write() -> None:
            made = outcome() if callable(outcome) else outcome
            self.results.save(index, made, self._origins[index], self._marks.get(index))

        self._writes.append((index, self._writer.submit(write)))
        self.wait(leave=2)

    def fail(self, index: int, error: InputError) -> None:
        """Go on without a photo, unless another failed in the same words: then all would."""
        if self._reasons.setdefault(str(error), index) != index:
            raise error
        self.results.fail(index, str(error))

    def wait(self, leave: int = 0) -> None:
        while len(self._writes) > leave:
            index, write = self._writes.popleft()
            try:
                write.result()
            except InputError as error:
                self.fail(index, error)


def check_reuse(store: Store, overwrite: bool, resume: bool) -> bool:
    """Refuse an OUT that holds files, unless the user allows it. Tell whether a run goes on."""
    if overwrite and resume:
        raise InputError("--overwrite starts again and --resume goes on; give one of them")
    has_run = bool(store["run"] or store["old"])
    remedy = "add --resume or --overwrite" if has_run else "add --overwrite"
    check_out(store.out, overwrite or (resume and has_run), remedy)
    return resume and has_run


def refuse_changes(store: Store, changed: Sequence[str]) -> None:
    if changed:
        raise InputError(
            f"{store.out}: its run differs in {', '.join(changed)}; "
            "repeat that run's command, or start again with --overwrite"
        )


def begin(
    results: Results, replace_retouched: bool = False, spare: Collection[str] = ()
) -> list[int]:
    """Clear away what no longer belongs in OUT, and return the photos to do."""
    results.clear_up(replace_retouched, spare)
    present = (index for index in results.indices if not results.source.is_gone(index))
    todo = [index for index in present if results.is_stale(index)]
    if results.folder == MASKS:
        note_work(results, todo)
        results.store.put("run", "photos", str(results.photos.root.resolve()))
    return todo


def note_work(results: Results, todo: Iterable[int]) -> None:
    """Record for `check_finished` the marks in force, and whether earlier masks await redoing."""
    is_mixed = any(map(results.record, todo))
    results.store.put("run", "work", {"is_mixed": is_mixed, "marks": _marks(results.store)})


def check_finished(store: Store, is_mixed: bool = False) -> None:
    """Refuse to hand on masks that come from two runs, or that lack the page's corrections."""
    work = store["run"].get("work", {})
    is_mixed |= work.get("is_mixed", False)
    if is_mixed or (work and work["marks"] != _marks(store)):
        cause = "its last run was stopped" if is_mixed else "its marks have changed"
        raise InputError(
            f"{store.out}: {cause}, so some masks are out of date; "
            "run its command with --resume, or apply the marks in the page"
        )


def _marks(store: Store) -> str:
    given = {name: entry["digest"] for name, entry in store["given"].items()}
    files = (
        path.relative_to(store.out).as_posix() for path in (store.out / "strokes").rglob("*.png")
    )
    return digest_of({name: store.content(name) for name in files}, given)


def check_some_done(results: Results) -> None:
    """If every photo failed, the input as a whole is bad."""
    if results.indices and all(map(results.failure, results.indices)):
        raise InputError(results.failure(results.indices[0]))


def conclude(
    results: Results, heading: Heading, requests: Sequence[Request], progress: Progress
) -> Summary:
    """Write the exports that were asked for, renew the earlier ones, and write the report."""
    check_some_done(results)
    store, failed = results.store, results.failures()
    remarks: list[str] = []
    try:
        if results.folder == MASKS:
            store.put("run", "work", store["run"]["work"] | {"is_mixed": False})
            remarks, errors = Exports(results).renew(requests, progress)
            failed |= errors
    finally:
        rows = write_report(results, heading, failed)
    for name in FORMATS if results.folder == MASKS else ():
        is_kept_up = name in store["run"] or store["exports"].get(name, {}).get("is_renewed")
        if (store.out / name).is_dir() and not is_kept_up:
            remarks.append(f"{store.out / name} holds earlier masks; renew it with --format {name}")
    return Summary(rows, failed, remarks, kept_files(store))


def kept_files(store: Store) -> list[str]:
    """Return a line on the user's files that have been moved since this was last asked."""
    kept, store.kept = store.kept, []
    place = kept[0] if len(kept) == 1 else store.out / RETOUCHED
    return [f"What had been retouched by hand is kept in {place}."] if kept else []
