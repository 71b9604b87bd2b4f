"""What the page shows of the whole set, and what has changed since it last asked."""

import threading
from collections.abc import Callable
from dataclasses import replace
from itertools import groupby
from typing import Any

from maskwright.app.drawings import drawing_stamp, is_applied
from maskwright.files.exports import FORMATS
from maskwright.objects import MAX_CLASS, Category
from maskwright.workspace import Workspace
from maskwright.workspace.classes import coloured

FRAME_RATE = 15  # at which a folder of frames is played
_MASKS = ["grow", "invert"]
# Each format's title, a file that it writes, and the options that the dialog offers for it.
_FORMATS = {
    "colmap": ("COLMAP", "a.jpg.png", _MASKS),
    "meshroom": ("Meshroom", "a.png", _MASKS),
    "openmvs": ("OpenMVS", "a.mask.png", _MASKS),
    "realitycapture": ("RealityCapture", "a.jpg.mask.png", _MASKS),
    "metashape": ("Metashape", "a_mask.png", _MASKS),
    "rgba": ("Cut-outs", "a.png, with alpha", [*_MASKS, "smooth"]),
    "nerfstudio": ("Nerfstudio", "masks_2/a.png", _MASKS),
    "coco": ("COCO", "annotations.json", ["grow", "polygons"]),
    "yolo": ("YOLO", "data.yaml", ["grow"]),
    "labelme": ("labelme", "a.json", ["grow"]),
    "voc": ("PASCAL VOC", "SegmentationClass/", ["grow"]),
    "preview": ("Preview video", "preview.webm", ["grow"]),
}


class Overview:
    def __init__(self, workspace: Workspace, explain: Callable[[str], str]) -> None:
        self.workspace, self._explain = workspace, explain
        self._lock = threading.Lock()
        self._seen: int | None = None  # the workspace's revision, when the rows were made
        self._revision = 0
        self._rows: dict[int, tuple[int, dict[str, Any]]] = {}  # each with when it last changed
        self._summary: dict[str, Any] = {}

    def describe(self, name: str) -> dict[str, Any]:
        """Return the photos' names, the clips that they form, and the export formats."""
        photos, keys = self.workspace.photos, ("title", "example", "options")
        return {
            "name": name,
            "photos": [{"name": photo.name} for photo in photos],
            "unreadable": [self._explain(reason) for reason in photos.failed.values()],
            "clips": self._clips(),
            "formats": {name: dict(zip(keys, _FORMATS[name], strict=True)) for name in FORMATS},
        }

    def news(self, since: int) -> dict[str, Any]:
        """Return the classes, the totals, and the photos that changed after revision `since`."""
        with self._lock:
            if self._seen != self.workspace.revision:
                self._seen = self.workspace.revision
                self._renew()
            photos = {index: row for index, (when, row) in self._rows.items() if when > since}
            return {"revision": self._revision, "photos": photos, **self._summary}

    def _renew(self) -> None:
        workspace, self._revision = self.workspace, self._revision + 1
        with workspace.store.lock:
            entries = workspace.marks.entries()
        for index in range(len(workspace.photos)):
            row = self._row(index, entries.get(index))
            if index not in self._rows or self._rows[index][1] != row:
                self._rows[index] = self._revision, row
        classes = workspace.classes or {1: Category.numbered(1)}
        unused = next((n for n in range(1, MAX_CLASS + 1) if n not in classes), None)
        outdated = sum(row["stale"] for _, row in self._rows.values())
        self._summary = {
            "classes": [_describe_class(one) for one in classes.values()],
            "unusedClass": unused and _describe_class(Category.numbered(unused)),
            "hasClasses": bool(workspace.classes),
            "hasInstances": workspace.has_instances(),
            "outdated": outdated,
            "isTracked": workspace.is_tracked(),
            "isCurrent": not outdated and workspace.is_current(),
        }

    def _row(self, index: int, mark: dict[str, Any] | None) -> dict[str, Any]:
        status, (height, width) = self.workspace.status(index), self.workspace.photos[index].shape
        digest = mark["digest"] if mark else None
        if mark and not is_applied(self.workspace, index):  # the mark is newer than the result
            classes, is_empty = tuple(mark["classes"]), not (mark["classes"] or mark["drawn"])
            status = replace(status, confidence=None, is_doubtful=False)
            status = replace(status, classes=classes, is_empty=is_empty)
        return {
            "width": width,
            "height": height,
            "file": status.photo_version,
            "stamp": drawing_stamp(status.version, status.photo_version, digest),
            "result": status.version is not None,
            "marked": status.is_marked,
            "retouched": status.is_retouched,
            "stale": status.is_stale,
            "confidence": status.confidence,
            "doubtful": status.is_doubtful,
            "empty": status.is_empty,
            "classes": status.classes,
            "error": status.error and self._explain(status.error),
        }

    def _clips(self) -> list[dict[str, Any]]:
        """Return each clip's name, its first photo, and when each of its frames is shown."""
        photos, videos = self.workspace.photos, self.workspace.clips
        if not (videos or self.workspace.is_tracked()):
            return []
        clips = []
        for folder, group in groupby(
            range(len(photos)), lambda i: photos[i].name.rpartition("/")[0]
        ):
            indices = list(group)
            stems = [photos[index].stem for index in indices]
            if videos:
                name, times = videos.locate(stems[0])[0].path.name, list(map(videos.time, stems))
            else:
                name, times = folder, [place / FRAME_RATE for place in range(len(stems))]
            clips.append(
                {"name": name, "start": indices[0], "times": times, "isVideo": bool(videos)}
            )
        return clips


def _describe_class(one: Category) -> dict[str, Any]:
    colour = bytes(coloured(one).colour or ())
    return {"number": one.number, "name": one.name, "colour": f"#{colour.hex()}"}
