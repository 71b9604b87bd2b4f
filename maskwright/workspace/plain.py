"""Runs in which each photo stands alone, as in `refine`, `saliency`, `cutout` and `predict`."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from maskwright.objects import Category, Progress
from maskwright.workspace import legacy
from maskwright.workspace.batch import begin, check_reuse, refuse_changes
from maskwright.workspace.classes import set_class
from maskwright.workspace.exports import remove_export
from maskwright.workspace.marks import GIVEN, OUTSIDE, painted_digest
from maskwright.workspace.reporting import Heading
from maskwright.workspace.results import MASKS, Results
from maskwright.workspace.source import Source
from maskwright.workspace.store import Store, digest_of, file_digest


@dataclass
class Recipe:
    """What a command makes, and from what. A resumed run must have the same settings and inputs."""

    command: str
    folder: str = MASKS
    suffix: str | Mapping[int, str] = ".png"
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: Iterable[Path] = ()  # never written to
    only: Iterable[int] | None = None  # the photos to work on, if not all
    order: str | None = None
    notes: list[str] = field(default_factory=list)
    classes: Sequence[Category] = ()

    def __post_init__(self) -> None:
        self.inputs = [Path(path) for path in self.inputs]
        self.only = None if self.only is None else list(self.only)

    @property
    def heading(self) -> Heading:
        return Heading(self.command, self.settings, self.order, self.notes, self.classes)

    def results(self, source: Source) -> Results:
        def origin(_: int) -> str:
            return str(source.store["run"][self.folder]["origin"])

        return Results(source, origin, self.folder, self.suffix, self.only)

    def begin(self, results: Results, resume: bool, progress: Progress) -> list[int]:
        """Start the run, or take up OUT's. Return the photos to do."""
        store, photos, inputs = results.store, results.photos, list(self.inputs)
        contents = file_digest(*(path for path in inputs if path.is_file()))
        wanted = {"command": self.command, "input files": contents, **self.settings}
        wanted = json.loads(json.dumps(wanted, default=str))
        run, old = store["run"].get(self.folder, {}), legacy.old_recipe(store, self.folder)
        if resume:
            earlier = old or {"command": run.get("command"), **run.get("recipe", {})}
            changed = [key for key in wanted | earlier if wanted.get(key) != earlier.get(key)]
            refuse_changes(store, ["command"] if "command" in changed else changed)
        names = [*map(results.name_of, results.indices), "report.json", "report.html"]
        store.protect(names, [*inputs, *(() if results.source.clips else (p.path for p in photos))])
        store.commit()
        remove_export(store, self.folder)
        results.source.write_frames(progress)
        adopted = legacy.adopt_records(results)
        if not resume or old:
            start = run.get("start", 0) + 1
            run = {"command": self.command, "recipe": wanted, "order": self.order, "start": start}
            made_from = {"origin": digest_of(wanted, start), "painted": painted_digest(store)}
            store.put("run", self.folder, run | made_from)
        if old:
            legacy.vouch(results, list(adopted) if resume else [])
            legacy.retire(store)
        if self.folder == MASKS and not resume:
            for table in (GIVEN, OUTSIDE):
                for name in list(store[table]):
                    store.put(table, name, None)
            for number in store["classes"]:
                store.put("unused", number, True)
            for category in self.classes:
                set_class(store, category)
                store.put("unused", str(category.number), None)
        # Each photo stands alone, so a set may be done piece by piece into one OUT.
        return begin(results, replace_retouched=not resume, spare=results.elsewhere())


def open_run(out: Path, overwrite: bool, resume: bool) -> tuple[Store, bool]:
    """Take OUT for a command, or refuse it. Also tell whether its earlier run goes on."""
    store = Store.writing(out)
    try:
        legacy.adopt_files(store)
        return store, check_reuse(store, overwrite, resume)
    except BaseException:
        store.close()
        raise
