"""What `maskwright segment` asks of a workspace: other marks and settings, or the same again."""

from dataclasses import asdict, dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from maskwright.files.marks import Marks, read_marks
from maskwright.files.pairing import split_mark
from maskwright.objects import Progress
from maskwright.workspace import legacy
from maskwright.workspace.batch import refuse_changes
from maskwright.workspace.classes import classes_of
from maskwright.workspace.marks import are_painted
from maskwright.workspace.project import Settings, Workspace
from maskwright.workspace.results import MASKS
from maskwright.workspace.source import (
    Source,
    check_same_video,
    choose_frames,
    list_photos,
    open_clips,
)
from maskwright.workspace.store import Store, digest_of, file_digest


@dataclass
class Command:
    """The arguments of one run. `settings` holds those fields of `Settings` that were given."""

    source: Path
    priors: list[str] = field(default_factory=list)
    strokes: list[str] = field(default_factory=list)
    background: str | None = None
    every: int | None = None
    count: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if config := self.settings.get("config"):
            checkpoint = self.settings.get("checkpoint")
            paths = {"config": Path(config), "checkpoint": checkpoint and Path(checkpoint)}
            self.settings |= {
                key: str(p.absolute()) for key, p in paths.items() if p and p.is_file()
            }
            self.settings["model"] = digest_of(Path(config).name, file_digest(*self._model_files()))

    def read(self, store: Store, resume: bool, progress: Progress) -> tuple[Workspace, Marks]:
        """List the photos, read the marks and check them against OUT. Nothing is written."""
        exclude = [store.out, *(split_mark(one)[1] for one in (*self.priors, *self.strokes))]
        priors, strokes = self.priors, self.strokes
        if clips := open_clips(self.source, exclude, self.every, self.count):
            if resume:
                check_same_video(store, clips)
            priors, with_priors = clips.name_marks(priors)
            strokes, with_strokes = clips.name_marks(strokes)
            marked = with_priors | with_strokes
            every = 1 if not resume and self.every is None and self.count is None else self.every
            earlier = store["run"].get("frames", {}).get("times", {})
            kept = None if resume and not marked else marked
            photos = choose_frames(store, clips, every, self.count, kept, progress)
            if resume and list(earlier) != [photo.stem for photo in photos]:
                refuse_changes(store, ["its frames (--every, --frames or the marked ones)"])
        else:
            photos = list_photos(store, self.source, exclude)
        marks = read_marks(photos, priors, strokes, classes_of(store).values(), self.background)
        workspace = Workspace(Source(store, photos, clips))
        if resume:
            refuse_changes(store, self._differences(workspace, marks))
            workspace.check_same_set()
        # A mask in OUT may serve as its photo's prior. It is then its own result, and stays.
        held = {
            index
            for index, paths in marks.sources.items()
            if index < len(photos) and not marks.marks[index].is_drawn
            if [p.resolve() for p in paths]
            == [(store.out / workspace.results.name_of(index)).resolve()]
        }
        given = [path for path in marks.files if not are_painted(store, [path])]
        workspace.protect([*given, *self._model_files()], set(range(len(photos))) - held)
        return workspace, marks

    def enter(self, workspace: Workspace, marks: Marks, resume: bool) -> None:
        """Make these the workspace's marks and settings, unless its run only goes on."""
        store, old = workspace.store, legacy.old_recipe(workspace.store)
        store.commit()
        if resume:
            legacy.adopt_results(workspace)
        else:
            legacy.adopt_records(workspace.results)
        run, inputs = store["run"].get(MASKS, {}), _inputs(workspace, marks, self.background)
        if resume and old and inputs:
            current = [i for i in workspace.results.indices if not workspace.results.is_stale(i)]
            workspace.marks.give(marks, replaces_strokes=False)
            workspace.configure(**self.settings)
            legacy.vouch(workspace.results, current, workspace.marks.digest)
            store.put("run", MASKS, run | {"command": "segment", "inputs": inputs})
            legacy.retire(store)
        elif not resume:
            before = {entry["digest"] for entry in workspace.marks.entries().values()}
            workspace.marks.give(marks)
            after = {entry["digest"] for entry in workspace.marks.entries().values()}
            settings = replace(Settings(**self.settings), automatic=not marks.marks)
            store.put("run", "footage", None)
            store.put("run", "settings", asdict(settings))
            # Tracking keeps the stretches that a correction does not reach. All else is made again.
            is_correction = inputs != run.get("inputs") or before != after
            start = run.get("start", 0) + (not (is_correction and workspace.is_tracked()))
            store.put("run", MASKS, {"command": "segment", "inputs": inputs, "start": start})
            if old:
                legacy.retire(store)

    def _differences(self, workspace: Workspace, marks: Marks) -> list[str]:
        """Return what was given now, and is not what OUT's run had."""
        store = workspace.store
        run, old = store["run"].get(MASKS, {}), legacy.old_recipe(store)
        command = (old or run).get("command", "app" if "settings" in store["run"] else None)
        if command not in ("segment", "app"):
            return ["command"]
        earlier, inputs = asdict(workspace.settings), _inputs(workspace, marks, self.background)
        if "track" in self.settings and earlier["track"] is None and "footage" in store["run"]:
            earlier["track"] = store["run"]["footage"][1]
        skipped = {"config", "checkpoint", *(["model"] if old else [])}
        changed = [k for k, v in self.settings.items() if k not in skipped and v != earlier[k]]
        changed = [
            f"--{key.replace('_', '-')}" if key != "model" else "--config" for key in changed
        ]
        if inputs and old:
            names = [photo.name for photo in (*workspace.photos, *marks.outside)]
            files = [*(workspace.clips.files if workspace.clips else ()), *self._model_files()]
            return changed + legacy.old_differences(old, marks, names, files)
        if inputs and inputs != run.get("inputs"):
            is_same_photos = inputs.keys() == (run.get("inputs") or {}).keys()
            changed.append("input files" if is_same_photos else "priors or strokes")
        return changed

    def _model_files(self) -> list[Path]:
        paths = (self.settings.get(key) for key in ("checkpoint", "config"))
        return [Path(path) for path in paths if path and Path(path).is_file()]


def _inputs(workspace: Workspace, marks: Marks, background: str | None) -> dict[str, str]:
    """Return a digest of the files that were given for each marked photo."""
    photos, digest = [*workspace.photos, *marks.outside], cache(file_digest)
    return {
        photos[index].name: digest_of([digest(path) for path in paths], background)
        for index, paths in marks.sources.items()
        if not are_painted(workspace.store, paths)
    }
