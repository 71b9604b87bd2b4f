"""One run's OUT folder: a result per photo, and the report on them."""

from base64 import b64encode
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from maskwright import __version__
from maskwright.arrays import Legend
from maskwright.errors import InputError
from maskwright.files.journal import Journal, file_digest
from maskwright.files.masks import encode_mask, label_colour
from maskwright.files.output import protect_inputs, read_json, write_atomic, write_json
from maskwright.files.photos import PhotoSet
from maskwright.report.page import render
from maskwright.report.pictures import outlined

FORMAT_VERSION = 1
DOUBTFUL = 0.5  # the confidence below which a photo is flagged


@dataclass
class Outcome:
    """What a command made of one photo."""

    file: bytes | None  # the result's contents
    pictures: dict[str, bytes]  # JPEG files for the report, by caption
    facts: dict[str, Any] = field(default_factory=dict)  # shown in the report; true ones as tags
    payload: Any = None  # JSON that the command wants back at the end


def mask_outcome(
    photo: np.ndarray,
    mask: np.ndarray,
    confidence: float,
    is_prior: bool,
    legend: Legend | None = None,
) -> Outcome:
    """Return the outcome of segmenting a photo, which may be given at a smaller size."""
    pixels = int(np.count_nonzero(mask))
    facts = {
        "confidence": round(float(confidence), 4),
        "coverage": round(pixels / mask.size, 4),
        "prior": bool(is_prior),
        "empty": pixels == 0,
        "doubtful": bool(confidence < DOUBTFUL),
    }
    return Outcome(encode_mask(mask, legend), {"mask": outlined(photo, mask, legend)}, facts)


@dataclass
class Results:
    """Call `begin`, then `save` for each of `unfinished()`, then `write_report`."""

    command: str
    photos: PhotoSet
    out: Path
    folder: str = "masks"
    suffix: str | Mapping[int, str] = ".png"
    settings: dict[str, Any] = field(default_factory=dict)  # a resumed run must have the same
    inputs: Iterable[Path] = ()  # never written to; a resumed run must have the same contents
    only: Iterable[int] | None = None  # the photos to work on, if not all
    order: str | None = None  # the fact that sorts the report; "-fact" puts the largest first
    notes: list[str] = field(default_factory=list)
    legend: Legend | None = None
    kept: set[int] = field(default_factory=set)  # photos whose result is there, as an input
    failed: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.journal = Journal(self.out)
        self.only = None if self.only is None else list(self.only)
        self.failed = self.photos.failed | self.failed

    @property
    def indices(self) -> list[int]:
        return list(range(len(self.photos)) if self.only is None else self.only)

    def name_of(self, index: int) -> str:
        """Return the path of a photo's result inside OUT."""
        suffix = self.suffix if isinstance(self.suffix, str) else self.suffix[index]
        return f"{self.folder}/{self.photos[index].stem}{suffix}"

    def begin(self, overwrite: bool = False, resume: bool = False) -> None:
        """Claim OUT, or refuse it."""
        inputs = [Path(path) for path in self.inputs]
        names = [self.name_of(index) for index in self.indices if index not in self.kept]
        protect_inputs(
            [self.out / name for name in (*names, "report.json", "report.html")],
            [*inputs, *(photo.path for photo in self.photos)],
        )
        contents = file_digest(*(path for path in inputs if path.is_file()))
        recipe = {"command": self.command, "input files": contents, **self.settings}
        self.journal.begin(recipe, names, overwrite, resume)

    def unfinished(self) -> list[int]:
        return [i for i in self.indices if self.journal.record(self.photos[i]) is None]

    def save(self, index: int, outcome: Outcome) -> None:
        pictures = {key: b64encode(jpeg).decode() for key, jpeg in outcome.pictures.items()}
        self.journal.save(
            self.photos[index],
            None if outcome.file is None else self.name_of(index),
            None if index in self.kept else outcome.file,
            {"facts": outcome.facts, "pictures": pictures, "payload": outcome.payload},
        )

    def write_report(self) -> dict[int, dict[str, Any]]:
        """Write both reports, and return the finished photos' records, without their pictures."""
        records, rows = {}, {}
        for index in self.indices:
            photo = self.photos[index]
            if (record := self.journal.record(photo)) is not None:
                del record["pictures"]  # the page shows only so many, and reads those again
                records[index] = record
                rows[index] = {
                    "name": photo.name,
                    "result": record["result"],
                    "width": photo.shape[1],
                    "height": photo.shape[0],
                    **record["facts"],
                    "retouched": self.journal.is_retouched(record),
                }
        order = sorted(rows, key=lambda index: self._rank(rows[index]))
        report = {
            "format_version": FORMAT_VERSION,
            "maskwright": __version__,
            "command": self.command,
            "set": _title(self.photos.root),
            "settings": {key: self.journal.run["recipe"].get(key) for key in self.settings},
            "notes": self.notes,
            "labels": self._labels(),
            "order": self.order,
            "photos": [rows[index] for index in order],
            "failed": [{"name": n, "reason": why} for n, why in sorted(self.failed.items())],
            "skipped": [{"name": n, "reason": why} for n, why in self.photos.skipped.items()],
        }
        pictures = ((self.journal.record(self.photos[i]) or {}).get("pictures", {}) for i in order)
        write_json(self.out / "report.json", report)
        write_atomic(self.out / "report.html", render(report, pictures))
        return records

    def _rank(self, row: dict[str, Any]) -> tuple[bool, float]:
        key = self.order or ""
        value = row.get(key.lstrip("-")) or 0
        return bool(row.get("prior")), -value if key.startswith("-") else value

    def _labels(self) -> list[dict[str, Any]]:
        if self.legend is None or (len(self.legend.used) < 2 and not self.legend.names):
            return []
        return [
            {
                "label": label,
                "name": self.legend.names.get(label, f"object {label}"),
                "colour": "#" + bytes(label_colour(label, self.legend)).hex(),
            }
            for label in sorted(self.legend.used)
        ]


def legend_beside(masks: Path) -> Legend:
    """Return the report's names and colours, if `masks` is an OUT or its folder of masks."""
    legend = Legend()
    for folder in (masks, masks.parent):
        with suppress(InputError, KeyError, TypeError, ValueError):
            for entry in read_json(folder / "report.json")["labels"]:
                legend.names[entry["label"]] = entry["name"]
                legend.used.add(entry["label"])
                if "colour" in entry:  # an editor may have saved the palette as plain colours
                    legend.colours[entry["label"]] = tuple(bytes.fromhex(entry["colour"][1:]))
            break
    return legend


def _title(root: Path) -> str:
    """Name a set by its folder, with the folder above if its own name says nothing."""
    root = root.resolve()
    is_generic = root.name.lower() in ("frames", "images", "input", "photos")
    return f"{root.parent.name}/{root.name}" if is_generic else root.name
