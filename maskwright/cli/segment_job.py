"""The work of `maskwright segment`: from files to the pipelines, and back."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from maskwright.arrays import fit_labels
from maskwright.cli.console import say
from maskwright.cli.job import Job
from maskwright.errors import InputError
from maskwright.files.images import read_photo
from maskwright.files.marks import Marks, read_marks
from maskwright.files.old_exports import FORMATS, Export
from maskwright.files.old_frames import is_video, name_frames, plan_frames, write_frames
from maskwright.files.pairing import STRAY, split_mark
from maskwright.files.photos import PREVIEW_SIDE, PhotoArrays, PhotoSet, find_photos
from maskwright.report.pictures import SIDE, shrink
from maskwright.report.results import Outcome, mask_outcome

AUTOMATIC = (
    "The object was chosen automatically, as the one that stands out and is common to the photos. "
    "To choose another, mark it in one photo: add --prior MASK or --strokes FILE, "
    "or paint on it in maskwright app."
)
NEXT_STEP = (
    "To mend a wrong mask, mark that photo too, with another --prior or --strokes, and run again. "
    "Marks on the least certain photos help the most."
)


@dataclass(frozen=True)
class Method:
    quality: str
    cut: str
    config: str | None
    checkpoint: Path | None
    device: str | None
    weights: Path | None


@dataclass
class MarkedSet:
    photos: PhotoSet
    marks: Marks
    video: Path | None = None
    marked_frames: set[int] = field(default_factory=set)


@dataclass
class _Watched(PhotoArrays):
    """Photos that leave a small copy behind when decoded, to spare the report a second decoding."""

    copies: dict[int, np.ndarray] = field(default_factory=dict)

    def __getitem__(self, index: Any) -> Any:
        photo = super().__getitem__(index)
        if not isinstance(index, slice):
            self.copies[index] = shrink(photo)
            for old in list(self.copies)[:-16]:
                self.copies.pop(old, None)
        return photo

    def small(self, index: int) -> np.ndarray:
        copy = self.copies.pop(index, None)
        return read_photo(self.paths[index], SIDE) if copy is None else copy


def open_set(
    source: Path, out: Path, priors: list[str], strokes: list[str], every: int
) -> MarkedSet:
    """List the photos or frames and read their marks. Write nothing."""
    if every < 1 or (every > 1 and not is_video(source)):
        raise InputError(f"--every {every}: it picks a video's frames; give a video, and 1 or more")
    if not is_video(source):
        marks = [split_mark(argument)[1] for argument in (*priors, *strokes)]
        photos = find_photos(source, exclude=[out, *marks])
        return MarkedSet(photos, read_marks(photos, priors, strokes))
    priors, with_priors = name_frames(priors, out / "frames")
    strokes, with_strokes = name_frames(strokes, out / "frames")
    marked = with_priors | with_strokes
    photos = plan_frames(source, out / "frames", every, marked)
    return MarkedSet(photos, read_marks(photos, priors, strokes), source, marked)


def segment_photos(
    source: MarkedSet,
    method: Method,
    exports: list[Export],
    out: Path,
    overwrite: bool,
    resume: bool,
) -> None:
    """Write the masks, the report and the exports."""
    photos, marks = source.photos, source.marks
    for export in exports:
        export.protect(marks.files)
    job = _make_job(source, method, out, overwrite, resume)
    with job:
        if strays := [name for name, reason in photos.skipped.items() if reason == STRAY]:
            say(f"Left out {len(strays)} of the marks, which match no photo, such as {strays[0]}")
        if source.video:
            run = job.results.journal.run["id"]
            write_frames(source.video, photos, source.marked_frames, run, job.progress)
        arrays = _Watched([photo.path for photo in (*photos, *marks.outside)])

        def describe(result: Any) -> Outcome:
            small = arrays.small(result.index)
            is_marked = result.index in marks.priors or result.index in marks.strokes
            return mask_outcome(small, result.mask, result.confidence, is_marked, marks.legend)

        if todo := [index for index in job.todo if index < len(photos)]:
            for result in _results(arrays, marks, method, job, todo):
                job.save(result.index, partial(describe, result))
        if (done := job.finish()) is None:
            return
        masks = {index: out / job.results.name_of(index) for index in done}
        for export in exports:
            job.results.failed |= export.write(masks, marks.legend, job.progress)
            job.remarks.append(export.advice)
        for name in sorted(FORMATS.keys() - {export.format for export in exports}):
            if todo and (out / name).is_dir():
                job.remarks.append(
                    f"{out / name} holds earlier masks; renew it with --format {name}"
                )
        if not marks.files:
            job.remarks.append(AUTOMATIC)


def _make_job(source: MarkedSet, method: Method, out: Path, overwrite: bool, resume: bool) -> Job:
    photos, marks = source.photos, source.marks
    names = [photo.name for photo in (*photos, *marks.outside)]
    settings: dict[str, Any] = {
        "priors": [names[index] for index in marks.prior_files],
        "strokes": [names[index] for index in marks.stroke_files],
        **({"config": Path(method.config).name} if method.config else {"quality": method.quality}),
        **({"cut": method.cut} if marks.strokes else {}),
        # With no marks, other photos could mean another object.
        **({"photos": len(photos)} if source.video or not marks.files else {}),
    }
    files = [source.video, method.checkpoint, method.config]
    # A retouched mask in OUT may serve as a prior. It is then its own result, and stays.
    kept = {
        index
        for index, path in marks.prior_files.items()
        if index < len(photos) and index not in marks.strokes
        if path.resolve() == (out / "masks" / f"{photos[index].stem}.png").resolve()
    }
    return Job(
        "segment",
        photos,
        out,
        overwrite=overwrite,
        resume=resume,
        settings=settings,
        inputs=[*marks.files, *(Path(file) for file in files if file)],
        order="confidence",
        notes=[NEXT_STEP if marks.files else AUTOMATIC],
        legend=marks.legend,
        kept=kept,
    )


def _results(
    arrays: PhotoArrays, marks: Marks, method: Method, job: Job, todo: list[int]
) -> Iterator[Any]:
    from maskwright.pipelines.segment import Segmenter

    def on_error(index: int, error: InputError) -> None:
        if index >= len(job.results.photos):
            raise error
        job.fail(index, error)

    calls: dict[str, Any] = {"only": todo, "progress": job.progress, "on_error": on_error}
    previews = PhotoArrays(arrays.paths, PREVIEW_SIDE)
    priors: Mapping[int, np.ndarray] = marks.priors
    if not method.config or marks.strokes or not priors:
        segmenter = Segmenter(arrays, previews, method.quality, method.device, method.weights)
    if marks.strokes:
        from maskwright.pipelines.marks import priors_from_marks

        priors = priors_from_marks(segmenter, marks.strokes, marks.priors, method.cut)
    elif not priors:
        from maskwright.pipelines.discover import discover_priors

        priors = discover_priors(segmenter, job.progress)
    if not method.config:
        return segmenter.run(priors, rough=not marks.files, **calls)
    from maskwright.projects.launch import segment_with_config

    if not marks.files:
        priors = {i: fit_labels(small, job.results.photos[i].shape) for i, small in priors.items()}
    calls |= {"checkpoint": method.checkpoint, "device": method.device, "weights": method.weights}
    return segment_with_config(method.config, arrays, priors, **calls)
