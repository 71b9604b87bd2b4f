"""The main job on a workspace: from its marks to its masks, for the command and the page."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from maskwright.errors import InputError
from maskwright.files.exports import ExportOptions
from maskwright.files.images import read_opaque
from maskwright.files.photos import PREVIEW_SIDE
from maskwright.models.cached import NO_CACHE
from maskwright.objects import Category, Mark, Objects, Progress
from maskwright.report.pictures import SIDE, at_report_size, marked
from maskwright.workspace.batch import Batch, Summary, begin, conclude
from maskwright.workspace.cache import DiskCache
from maskwright.workspace.classes import legend_of, renamed
from maskwright.workspace.exports import Masks, Request
from maskwright.workspace.marks import RETOUCHES, STROKES
from maskwright.workspace.project import Part, Workspace
from maskwright.workspace.reporting import Heading, write_report
from maskwright.workspace.results import MASKS, Outcome, objects_outcome
from maskwright.workspace.source import Pixels

if TYPE_CHECKING:
    from maskwright.pipelines.segment import Result, Segmenter

AUTOMATIC = (
    "The object was chosen automatically, as the one that stands out and is common to the photos. "
    "To choose another, mark it in one photo: add --prior MASK or --strokes FILE, "
    "or paint on it in maskwright app."
)
NEXT_STEP = (
    "To mend a wrong mask, mark that photo too, with another --prior or --strokes, and run again "
    "with --overwrite. Marks on the least certain photos help the most."
)
MARK_PICTURES = 24  # the report draws so many of the marks
_SMALL_COPIES = 16


@dataclass(frozen=True)
class _Task:
    """What one part is masked from. Places count along `order`, the part's photos."""

    order: list[int]
    marks: dict[int, Mark]
    wanted: list[int]
    done: Masks
    cuts: range  # when tracking, each frame from another clip is a shot of its own


class Runner:
    """Makes the masks that are stale. Keep one runner, and features are kept between runs.

    It is number `rank` of the `processes` that share a run.
    """

    def __init__(
        self,
        workspace: Workspace,
        device: str | None = None,
        weights: Path | None = None,
        command: str = "app",
        rank: int = 0,
        processes: int = 1,
    ) -> None:
        self.workspace, self.device, self.weights = workspace, device, weights
        self._command, self._phase = command, rank / processes
        self._cache = DiskCache(workspace.store, device, weights, is_shared=processes > 1)
        self._segmenter: tuple[Any, Segmenter] | None = None
        self._small: dict[int, np.ndarray] = {}

    def load_models(self) -> None:
        """Load the networks, so that missing weights or a wrong device are named early."""
        from maskwright.models.dino import load_backbone
        from maskwright.models.sam import load_sam

        load_backbone(self.device, self.weights)
        load_sam(self.device, self.weights)

    def segmenter(self, order: Sequence[int] | None = None) -> "Segmenter":
        """Return the segmenter for some photos, by default the set and its marked outsiders."""
        from maskwright.pipelines.segment import Segmenter

        workspace, settings = self.workspace, self.workspace.settings
        with workspace.store.lock:
            entries, count = workspace.marks.entries(), len(workspace.photos)
            outside = {index: entry["copy"] for index, entry in entries.items() if index >= count}
            order = [*range(count), *outside] if order is None else list(order)
            track = workspace.is_tracked()
            key = order, outside, workspace.source.revision, settings.quality, track
            if self._segmenter is None or self._segmenter[0] != key:
                arrays = Pixels(self._read, order)
                previews = Pixels(workspace.read, order, PREVIEW_SIDE)
                made = Segmenter(
                    *(arrays, previews, settings.quality, self.device, self.weights),
                    track=track,
                    cache=NO_CACHE if track else self._cache,  # a tracker's crops never repeat
                    phase=self._phase,
                )
                self._segmenter = key, made
                self._small.clear()
            segmenter = self._segmenter[1]
            segmenter.instances = workspace.has_instances()
            segmenter.everywhere = settings.everywhere
        return segmenter

    def apply(self, progress: Progress, requests: Sequence[Request] = ()) -> Summary:
        """Bring the masks, the exports and the report up to date. `progress` may raise."""
        workspace = self.workspace
        workspace.refresh()
        todo = self.prepare(progress)
        try:
            self.work(todo, progress)
        except BaseException:
            write_report(workspace.results, self._heading(), workspace.results.failures())
            raise
        return self.finish(requests, progress)

    def export(self, format: str, options: ExportOptions, progress: Progress) -> Summary:
        """Apply the marks if that is needed, and write an export."""
        request = Request(format, options)
        export = request.make(self.workspace.store, self.workspace.photos)
        export.check_classes(list(self.workspace.classes.values()))
        return self.apply(progress, [request])

    def prepare(self, progress: Progress, replace_retouched: bool = False) -> list[int]:
        """Write the frames, clear away what no longer belongs, and return the photos to do."""
        workspace, results = self.workspace, self.workspace.results
        workspace.source.write_frames(progress)
        self._cache.trim()
        with workspace.store.lock:
            workspace.marks.clear_outranked()
            for index in workspace.marks.entries() if replace_retouched else ():
                if workspace.marks.kind(index) == RETOUCHES:
                    workspace.marks.take_retouch_away(index)
                    workspace.marks.look(index)
            if replace_retouched or workspace.stale():
                self._check_marks()
            return begin(results, replace_retouched)

    def shares(self, todo: list[int], count: int) -> list[list[int]]:
        """Share photos among `count` processes. Frames that are tracked together stay together."""
        if not self.workspace.is_tracked():
            return [todo[rank::count] for rank in range(count)]
        stretches = defaultdict(list)
        shares: list[list[int]] = [[] for _ in range(count)]
        for index in todo:
            stretches[self.workspace.origin(index)].append(index)
        for stretch in sorted(stretches.values(), key=len, reverse=True):
            min(shares, key=len).extend(stretch)
        return [sorted(share) for share in shares]

    def work(self, todo: list[int], progress: Progress) -> None:
        """Make and save these photos' masks."""
        workspace = self.workspace
        with workspace.store.lock:  # the page may change the marks while the work goes on
            digests = {i: entry["digest"] for i, entry in workspace.marks.entries().items()}
            tasks = [self._task(part, set(todo)) for part in workspace.parts() if todo]
            palette, batch = self._palette(), Batch(workspace.results, todo, digests)
        count = 0

        def report(stage: str, done: int, total: int) -> None:
            progress(
                *((stage, count + done, len(todo)) if stage == "Masking" else (stage, done, total))
            )

        with batch:
            for task in filter(None, tasks):
                for result in self._results(task, batch, report):
                    index, mark = task.order[result.index], task.marks.get(result.index)
                    batch.save(index, partial(self._outcome, index, result, mark, palette))
                count += len(task.wanted)

    def finish(self, requests: Sequence[Request], progress: Progress) -> Summary:
        self._cache.trim()
        summary = conclude(self.workspace.results, self._heading(), requests, progress)
        summary.warnings += self.workspace.marks.problems.values()
        return summary

    def _check_marks(self) -> None:
        workspace = self.workspace
        if not (workspace.marked_classes() or workspace.settings.automatic):
            raise InputError(
                next(iter(workspace.marks.problems.values()), None)
                or "No mark shows an object; mark it in at least one photo"
            )

    def _task(self, part: Part, todo: set[int]) -> _Task | None:
        workspace, results = self.workspace, self.workspace.results
        order = [*part.lent, *part.own] if workspace.is_tracked() else [*part.own, *part.lent]
        own = set(part.own)
        wanted = [at for at, index in enumerate(order) if index in todo and index in own]
        if not wanted:
            return None
        entries = workspace.marks.entries()
        marks = {at: workspace.marks.mark(i) for at, i in enumerate(order) if i in entries}
        ready = [at for at, i in enumerate(order) if i in own and not results.is_stale(i)]
        done = Masks(dict.fromkeys(ready, ""), lambda at: results.objects(order[at]))
        given = {at: mark for at, mark in marks.items() if mark}
        return _Task(order, given, wanted, done, part.cuts)

    def _results(self, task: _Task, batch: Batch, progress: Progress) -> Iterator["Result"]:
        from maskwright.pipelines.marks import cut_marks
        from maskwright.pipelines.segment import Result

        def on_error(at: int, error: InputError) -> None:
            if task.order[at] >= len(self.workspace.photos):
                raise error
            batch.fail(task.order[at], error)

        settings, wanted = self.workspace.settings, task.wanted
        segmenter = self.segmenter(task.order)
        is_rough = not any(mark.objects or _starts_object(mark) for mark in task.marks.values())
        priors: Mapping[int, Any]
        if is_rough:
            from maskwright.pipelines.discover import discover_priors

            priors = discover_priors(segmenter, progress)
            priors = {at: prior for at, prior in priors.items() if at not in task.marks}
            for at in set(wanted) & task.marks.keys():  # such a mark says that there is no object
                yield Result(at, Objects.of(self.workspace.photos[task.order[at]].shape), 1.0, True)
            wanted = [at for at in wanted if at not in task.marks]
        else:
            priors = cut_marks(segmenter, task.marks, settings.cut, self._cache)
        calls: dict[str, Any] = {"only": wanted, "progress": progress, "on_error": on_error}
        if settings.config:
            yield from self._fine_tuned(segmenter.photos, priors, calls)
        else:
            yield from segmenter.run(
                priors, rough=is_rough, done=task.done, cuts=task.cuts, **calls
            )

    def _fine_tuned(
        self, photos: Sequence[np.ndarray], priors: Mapping[int, Any], calls: dict[str, Any]
    ) -> Iterator["Result"]:
        from maskwright.pipelines.segment import fitted
        from maskwright.projects.launch import segment_with_config

        settings = self.workspace.settings
        maps = {at: fitted(p, photos[at].shape, "prior").class_map() for at, p in priors.items()}
        calls |= {"checkpoint": settings.checkpoint, "device": self.device, "weights": self.weights}
        calls["cache"] = self._cache if self._cache.is_shared else NO_CACHE
        return segment_with_config(settings.config, photos, maps, **calls)

    def _outcome(
        self, index: int, result: "Result", mark: Mark | None, palette: list[Category]
    ) -> Outcome:
        from maskwright.pipelines.marks import without_absent

        workspace, settings = self.workspace, self.workspace.settings
        objects = without_absent(result.objects, mark)
        objects = objects.inside(read_opaque(workspace.source.path(index)))
        objects = ExportOptions(min_area=settings.min_area, largest=settings.largest).select(
            objects
        )
        if workspace.results.is_held(index):  # its file stays, so the record must agree with it
            with suppress(InputError):
                objects = workspace.results.objects(index)
        small = self._small.pop(index, None)
        small = workspace.read(index, SIDE) if small is None else small
        objects = renamed(objects, {one.number: one for one in palette})
        return objects_outcome(small, objects, palette, result.confidence, mark is not None)

    def _read(self, index: int, longer: int | None) -> np.ndarray:
        """Read a photo, and keep a small copy, which spares the report a second decoding."""
        photo = self.workspace.read(index, longer)
        self._small[index] = at_report_size(photo)
        for old in list(self._small)[:-_SMALL_COPIES]:
            self._small.pop(old, None)
        return photo

    def _palette(self) -> list[Category]:
        classes, numbers = self.workspace.classes, self.workspace.marked_classes() or [1]
        return [classes.get(number, Category.numbered(number)) for number in numbers]

    def _heading(self) -> Heading:
        workspace, settings, palette = self.workspace, self.workspace.settings, self._palette()
        with workspace.store.lock:
            entries, run = workspace.marks.entries(), workspace.store["run"].get(MASKS, {})
            names = {i: e.get("name") or workspace.photos[i].name for i, e in entries.items()}
            drawn = [
                i for i in entries if entries[i]["drawn"] or workspace.marks.kind(i) == STROKES
            ]
            marks = [self._mark_row(index, names[index], entries[index]) for index in entries]
            shown = {i: workspace.marks.mark(i) for i in islice(entries, MARK_PICTURES)}
        if run.get("origin") and workspace.origin(0) == run["origin"]:
            classes = list(workspace.classes.values())
            return Heading(run["command"], run["recipe"], run["order"], classes=classes)
        facts = {
            "priors": [name for index, name in names.items() if index not in drawn],
            "strokes": [names[index] for index in drawn],
            **(
                {"config": Path(settings.config).name}
                if settings.config
                else {"quality": settings.quality}
            ),
            **({"cut": settings.cut} if drawn else {}),
            "tracked": workspace.is_tracked(),
            "instances": workspace.has_instances(),
            "everywhere": settings.everywhere,
        }
        legend = legend_of(palette)
        pictures = [marked(workspace.read(i, SIDE), m, legend) for i, m in shown.items() if m]
        notes = [NEXT_STEP if workspace.marked_classes() else AUTOMATIC]
        return Heading(self._command, facts, "confidence", notes, palette, marks, pictures)

    def _mark_row(self, index: int, name: str, entry: dict[str, Any]) -> dict[str, Any]:
        classes, clips = self.workspace.classes, self.workspace.clips
        row = {"name": name, "source": entry["source"], "objects": len(entry["objects"])}
        row["classes"] = [classes.get(n, Category.numbered(n)).name for n in entry["classes"]]
        if clips and index < len(self.workspace.photos):
            row["frame"] = clips.describe(self.workspace.photos[index].stem)
        return row


def _starts_object(mark: Mark) -> bool:
    return bool(mark.classes or mark.boxes)
