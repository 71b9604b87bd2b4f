"""The work of `maskwright segment`: it drives the workspace, and says what it did."""

from pathlib import Path
from typing import Any

from maskwright.cli.console import say
from maskwright.cli.job import Session, say_resuming
from maskwright.cli.processes import from_first, join, process_count, rank
from maskwright.files.marks import Marks
from maskwright.files.output import quoted
from maskwright.files.pairing import STRAY
from maskwright.files.photos import PhotoSet
from maskwright.workspace import Runner, Workspace
from maskwright.workspace.command import Command
from maskwright.workspace.exports import Request, note_requests
from maskwright.workspace.marks import GIVEN, RETOUCHES
from maskwright.workspace.plain import open_run
from maskwright.workspace.runner import AUTOMATIC
from maskwright.workspace.source import Source
from maskwright.workspace.store import Store

SUGGESTIONS = 3  # so many photos are named as worth marking next
LISTED_MARKS = 50


def segment_photos(
    command: Command,
    requests: list[Request],
    out: Path,
    overwrite: bool,
    resume: bool,
    device: str | None,
    weights: Path | None,
) -> None:
    """Write the masks, the exports and the report."""
    session, runners = Session(out), []

    def runner_of(workspace: Workspace) -> Runner:
        return Runner(workspace, device, weights, "segment", rank(), process_count())

    def begin() -> tuple[PhotoSet, list[list[int]]]:
        store, goes_on = open_run(out, overwrite, resume)
        session.stack.enter_context(store)
        workspace, marks = command.read(store, goes_on, session.progress)
        for request in requests:
            export = request.make(store, workspace.photos)
            export.check_classes(list((workspace.classes | marks.categories).values()))
            names = (name for i in workspace.results.indices for name in export.names(i))
            store.protect((f"{export.folder}/{name}" for name in names), marks.files)
        runners.append(runner := runner_of(workspace))
        if not goes_on:
            runner.load_models()  # what is missing stops the command before OUT changes
        note_requests(store, requests, goes_on)
        command.enter(workspace, marks, goes_on)
        _say_marks(workspace, marks)
        todo = runner.prepare(session.progress, replace_retouched=not goes_on)
        _say_method(workspace, command)
        if goes_on:
            say_resuming(len(workspace.photos), todo)
        elif (kept := len(workspace.photos) - len(todo)) > 0:
            say(f"Keeping {kept} of {len(workspace.photos)} masks, which the changes do not reach.")
        shares = runner.shares(todo, process_count())
        store.commit()
        return workspace.photos, shares

    join()
    with session.running():
        photos, shares = from_first(begin)
        if rank():
            helper = Workspace(Source(Store.helping(out, rank()), photos))
            runners.append(runner_of(helper))
        runner, workspace = runners[0], runners[0].workspace
        runner.work(shares[rank()], session.progress)
        if not session.regroup(workspace.store):
            return
        workspace.results.forget_files()
        summary = runner.finish(requests, session.progress)
        summary.remarks += _remarks(workspace, summary.rows)
        findings = _findings(workspace, summary.rows)
    session.close(summary, findings)


def _say_marks(workspace: Workspace, marks: Marks) -> None:
    """Say what was understood, one line for each mark."""
    photos, clips, entries = workspace.photos, workspace.clips, workspace.marks.entries()
    lines = list(marks.lines)
    for index, entry in entries.items():
        name = entry.get("name") or photos[index].name
        if index not in marks.marks or workspace.marks.kind(index) not in (GIVEN, None):
            count = len(entry["objects"])
            objects = f"{count or 'no'} object{'s' * (count > 1)}"
            lines.append(f"{entry['source']}: {objects} in {name}, as marked earlier in this OUT")
        if clips and index < len(photos):
            lines.append(f"{entry['source']} marks {clips.describe(photos[index].stem)}")
    for line in lines[:LISTED_MARKS]:
        say(line)
    if len(lines) > LISTED_MARKS:
        say(f"The report lists all {len(entries)} marks.")
    if strays := [name for name, reason in photos.skipped.items() if reason == STRAY]:
        say(f"Left out {len(strays)} of the marks, which match no photo, such as {strays[0]}")


def _say_method(workspace: Workspace, command: Command) -> None:
    if workspace.is_tracked():
        way = "Tracking the marked objects through the frames"
        other = "--no-track finds everything of their kind instead"
    elif workspace.marked_classes() and not workspace.settings.config:
        way = "Taking the photos as unordered, and finding everything of the marked kind"
        other = "--track follows one object through a video's frames instead"
    else:
        return
    way += ", instance by instance" if workspace.has_instances() else ""
    say(f"{way}." if "track" in command.settings else f"{way}; {other}.")


def _remarks(workspace: Workspace, rows: list[dict[str, Any]]) -> list[str]:
    remarks = [] if workspace.marked_classes() else [AUTOMATIC]
    learnt = workspace.store[RETOUCHES]
    idle = [
        row for row in rows if row["retouched"] and not row["prior"] and row["name"] not in learnt
    ]
    if idle:
        remarks.append(
            f"Retouched masks stay as they are: {len(idle)}. To learn from one, "
            f"add --prior {quoted(workspace.out / idle[0]['result'])} and --overwrite."
        )
    return remarks


def _findings(workspace: Workspace, rows: list[dict[str, Any]]) -> str:
    """Count the empty and the doubtful masks, and name the photos that a mark would help most."""
    empty, doubtful = (sum(row[fact] for row in rows) for fact in ("empty", "doubtful"))
    places = {photo.name: index for index, photo in enumerate(workspace.photos)}
    # A mark on a frame also mends its neighbours, so the frames that are named lie apart.
    gap = len(places) // (4 * SUGGESTIONS) if workspace.is_tracked() else 0
    names: list[str] = []
    for row in rows:
        is_apart = all(abs(places[row["name"]] - places[name]) > gap for name in names)
        is_open = not (row["prior"] or row["retouched"]) and (row["doubtful"] or not doubtful)
        if is_open and is_apart and len(names) < SUGGESTIONS:
            names.append(row["name"])
    advice = f". Most worth marking next: {', '.join(names)}" if names else ""
    return f"; {empty} empty, {doubtful} doubtful{advice}"
