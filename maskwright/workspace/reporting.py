"""Writing `report.json` and `report.html` from OUT's records."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from maskwright import __version__
from maskwright.objects import Category
from maskwright.report.page import render
from maskwright.workspace.classes import coloured, is_named
from maskwright.workspace.results import Results

FORMAT_VERSION = 1


@dataclass
class Heading:
    """What the report says about a run as a whole."""

    command: str
    settings: dict[str, Any] = field(default_factory=dict)
    order: str | None = None  # the fact that sorts the photos; "-fact" puts the largest first
    notes: list[str] = field(default_factory=list)
    classes: Sequence[Category] = ()
    marks: list[dict[str, Any]] = field(default_factory=list)
    mark_pictures: list[bytes] = field(default_factory=list)  # of the first few


def write_report(
    results: Results, heading: Heading, failed: dict[str, str]
) -> list[dict[str, Any]]:
    """Write both reports on every photo that has a result, and return their rows."""
    rows = {}
    for index in results.indices:
        if (record := results.record(index)) is not None:
            photo, is_retouched = results.photos[index], results.is_retouched(index)
            rows[index] = {
                "name": photo.name,
                "result": record["file"],
                "width": photo.shape[1],
                "height": photo.shape[0],
                **(results.shown(index)[0] if is_retouched else record["facts"]),
                "retouched": is_retouched,
                "outdated": results.is_stale(index),
            }
    order = sorted(rows, key=lambda index: _rank(rows[index], heading.order or ""))
    report = {
        "format_version": FORMAT_VERSION,
        "maskwright": __version__,
        "command": heading.command,
        "set": _title(results),
        "settings": heading.settings,
        "notes": heading.notes,
        "labels": _labels(heading.classes),
        "marks": heading.marks,
        "order": heading.order,
        "photos": [rows[index] for index in order],
        "failed": [{"name": name, "reason": why} for name, why in sorted(failed.items())],
        "skipped": [{"name": name, "reason": why} for name, why in results.photos.skipped.items()],
    }
    pictures = (results.shown(index)[1] for index in order)
    results.store.write("report.json", json.dumps(report, indent=1, default=str) + "\n")
    results.store.write("report.html", render(report, pictures, heading.mark_pictures))
    return [rows[index] for index in order]


def _rank(row: dict[str, Any], key: str) -> tuple[bool, float]:
    value = row.get(key.lstrip("-")) or 0
    return bool(row.get("prior")), -value if key.startswith("-") else value


def _labels(classes: Sequence[Category]) -> list[dict[str, Any]]:
    if all(one.number == 1 and not is_named(one) for one in classes):
        return []
    return [
        {"label": one.number, "name": one.name, "colour": "#" + bytes(one.colour or ()).hex()}
        | ({} if one.coco_id is None else {"coco_id": one.coco_id})
        for one in map(coloured, classes)
    ]


def _title(results: Results) -> str:
    """Name a set by its video or folder, with the folder above if its own name says nothing."""
    clips = results.source.clips
    if clips and len(clips.files) == 1:
        return clips.files[0].name
    root = Path(clips.files[0].parent if clips else results.photos.root).resolve()
    is_generic = root.name.lower() in ("frames", "images", "input", "photos")
    return f"{root.parent.name}/{root.name}" if is_generic else root.name
