"""What the page knows of OUT: each photo's strokes file and its latest result."""

import hashlib
import threading
from base64 import b64decode
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from maskwright.app.drawing import Drawing, History
from maskwright.arrays import Legend, labels_in
from maskwright.errors import InputError
from maskwright.files.journal import Journal, file_digest
from maskwright.files.masks import label_colour, read_prior
from maskwright.files.old_exports import FORMATS
from maskwright.files.output import (
    STATE,
    check_out,
    claim_out,
    protect_inputs,
    read_json,
    write_json,
)
from maskwright.files.pairing import pair_folder
from maskwright.files.photos import PhotoSet
from maskwright.report.results import legend_beside


@dataclass
class Entry:
    """One photo's files, as last seen."""

    history: History
    mask: Path
    strokes: str | None = None  # the digest of its strokes file
    facts: dict[str, Any] = field(default_factory=dict)  # of its result, as in the report
    made_from: dict[str, Any] = field(default_factory=dict)  # `Project.origins` at that time
    stamp: str | None = None  # changes with its mask file
    retouched: bool = False
    error: str | None = None
    revision: int = 0

    def describe(self) -> dict[str, Any]:
        """Return what the page shows of the photo."""
        return {
            "marked": self.strokes is not None,
            "result": self.stamp,
            "retouched": self.retouched,
            "error": self.error,
            **{key: self.facts.get(key) for key in ("confidence", "doubtful", "empty")},
        }


class Project:
    """A photo set with its OUT. The files are the truth: `look` catches up with them."""

    def __init__(self, photos: PhotoSet, out: Path) -> None:
        check_out(out, reuse=True)
        for name in () if (out / STATE).is_dir() else ("report.html", "report.json", *FORMATS):
            if (out / name).exists():
                raise InputError(f"{out / name}: the page could replace it; choose another OUT")
        self.photos, self.out = photos, out
        self.lock = threading.RLock()
        self.revision = 0
        self._journal = Journal(out)
        folder = out / "strokes"
        named = pair_folder(photos, folder, {".png"})[0] if folder.is_dir() else {}
        self.entries = [
            Entry(
                History(named.get(index, folder / f"{photo.stem}.png")),
                out / "masks" / f"{photo.stem}.png",
            )
            for index, photo in enumerate(photos)
        ]
        files = [path for entry in self.entries for path in (entry.history.path, entry.mask)]
        protect_inputs(files, (photo.path for photo in photos))
        claim_out(out)
        self.look(range(len(photos)))
        for index, entry in enumerate(self.entries):  # take over the priors of a `segment` run
            if entry.facts.get("prior") and not (entry.made_from or entry.strokes):
                self._pin(index)
        self._inherited = self._marks_at_takeover()
        with suppress(InputError, KeyError, TypeError):  # there may be no report, or not ours
            failed = {
                row["name"]: row["reason"] for row in read_json(out / "report.json")["failed"]
            }
            for index, photo in enumerate(photos):
                self.fail(index, failed.get(photo.name))

    def look(self, indices: Iterable[int]) -> None:
        """Read these photos' state from the disk."""
        for index in indices:
            with self.lock:
                entry, record = self.entries[index], self._journal.latest(self.photos[index])
                before = vars(entry).copy()
                path = entry.history.path
                entry.strokes = file_digest(path) if path.exists() else None
                entry.stamp = str(entry.mask.stat().st_mtime_ns) if entry.mask.exists() else None
                if entry.stamp is None or self.out / (record.get("result") or "") != entry.mask:
                    record = {}
                entry.facts = record.get("facts", {})
                entry.made_from = record.get("payload") or {}
                entry.retouched = entry.stamp is not None and (
                    not record or self._journal.is_retouched(record)
                )
                if vars(entry) != before:
                    self._touch(entry)

    def fail(self, index: int, reason: str | None) -> None:
        """Note why a photo has no result, or that nothing is wrong with it any more."""
        with self.lock:
            if self.entries[index].error != reason:
                self.entries[index].error = reason
                self._touch(self.entries[index])

    def origins(self, labels: Iterable[int]) -> list[dict[str, Any]]:
        """Return what each photo's result would now be made from, to be kept in its record."""
        shared = {"marks": self._marks_digest(), "labels": sorted(labels)}
        return [shared | {"strokes": e.strokes, "stamp": e.stamp} for e in self.entries]

    def outdated(self) -> list[int]:
        """Return the photos whose result does not follow from the marks as they are now."""
        digest = self._marks_digest()
        return [
            index
            for index, entry in enumerate(self.entries)
            if entry.error is None
            if entry.made_from.get("marks", self._inherited if entry.facts else None) != digest
            or (entry.retouched and entry.made_from.get("stamp") != entry.stamp)
        ]

    def drawing(self, index: int) -> Drawing:
        return Drawing(self.entries[index].history, self.photos[index].shape)

    def result(self, index: int) -> np.ndarray | None:
        """Return the photo's mask file as labels, at full size."""
        entry = self.entries[index]
        if entry.stamp is None:
            return None
        if used := entry.made_from.get("labels"):
            # An editor may have saved the palette as plain colours.
            legend = Legend({label: label_colour(label) for label in used}, used=set(used))
        else:
            legend = legend_beside(self.out)
            used = sorted(legend.used)
        labels = read_prior(entry.mask, self.photos[index].shape, legend)
        if len(used) == 1 and labels_in(labels) == [1]:  # one object is stored without its label
            return labels * np.uint8(used[0])
        return labels

    def thumbnail(self, index: int) -> bytes | None:
        """Return the report's picture of the photo, if it still shows the mask file."""
        entry = self.entries[index]
        if entry.stamp is None or entry.retouched:
            return None
        picture = self._journal.latest(self.photos[index]).get("pictures", {}).get("mask")
        return b64decode(picture) if picture else None

    def pin_retouched(self) -> None:
        """Store the retouched masks in their strokes files, where they serve as priors."""
        self.look(range(len(self.entries)))
        for index, entry in enumerate(self.entries):
            if entry.retouched:
                self._pin(index)

    def _pin(self, index: int) -> None:
        if (mask := self.result(index)) is not None:
            self.drawing(index).pin(mask)
            self.look([index])

    def _marks_at_takeover(self) -> str | None:
        """Return the marks that the page first saw with the results of a `segment` run."""
        theirs = [i for i, entry in enumerate(self.entries) if entry.facts and not entry.made_from]
        if not theirs:
            return None
        run = self._journal.latest(self.photos[theirs[0]])["run"]
        note = self.out / STATE / "page.json"
        if not note.exists() or read_json(note)["run"] != run:
            write_json(note, {"run": run, "marks": self._marks_digest()})
        return str(read_json(note)["marks"])

    def _marks_digest(self) -> str:
        marks = [(p.name, e.strokes) for p, e in zip(self.photos, self.entries, strict=True)]
        return hashlib.sha256(ascii([m for m in marks if m[1]]).encode()).hexdigest()[:32]

    def _touch(self, entry: Entry) -> None:
        self.revision += 1
        entry.revision = self.revision
