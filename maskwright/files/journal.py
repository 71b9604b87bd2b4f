"""What a run has finished, kept in OUT's hidden folder so that a killed run can go on.

`run.json` says which run OUT holds. Each finished photo then adds one record, after its result.
"""

import hashlib
import json
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from maskwright.errors import InputError
from maskwright.files.output import STATE, check_out, claim_out, read_json, write_atomic, write_json
from maskwright.files.photos import Photo

RETOUCHED = "retouched"


class Journal:
    def __init__(self, out: Path) -> None:
        self.out = out
        self._run_file = out / STATE / "run.json"
        self.run: dict[str, Any] = {}

    def begin(
        self, recipe: dict[str, Any], results: Iterable[str], overwrite: bool, resume: bool
    ) -> None:
        """Start a run, or with `resume` take up OUT's run if it had the same `recipe`."""
        if overwrite and resume:
            raise InputError("--overwrite starts again and --resume goes on; give one of them")
        resume = resume and self._run_file.exists()
        remedy = "add --resume or --overwrite" if self._run_file.exists() else "add --overwrite"
        check_out(self.out, overwrite or resume, remedy)
        recipe = json.loads(json.dumps(recipe, default=str))
        if resume:
            self.run = read_json(self._run_file)
            earlier = self.run["recipe"]
            if changed := [key for key in recipe | earlier if recipe.get(key) != earlier.get(key)]:
                raise InputError(
                    f"{self.out}: its run differs in {', '.join(changed)}; "
                    "repeat that run's command, or start again with --overwrite"
                )
        claim_out(self.out)
        if not resume:
            stale = {name: stamp for name in results if (stamp := self._stamp(name))}
            self.run = {"id": uuid.uuid4().hex, "recipe": recipe, "stale": stale}
            write_json(self._run_file, self.run)

    def record(self, photo: Photo) -> dict[str, Any] | None:
        """Return the photo's record, if this run finished it and its result is still there."""
        record = self.latest(photo)
        if record.get("run") != self.run["id"] or not photo.path.exists():
            return None
        if record["photo"] != _sample_digest(photo.path):
            return None
        return record if record["result"] is None or self._stamp(record["result"]) else None

    def is_retouched(self, record: dict[str, Any]) -> bool:
        """Tell whether a record's result differs from what we wrote."""
        name = record["result"]
        if name is None or self._stamp(name) == record["stamp"]:
            return False
        return file_digest(self.out / name) != record["digest"]

    def save(
        self, photo: Photo, name: str | None, data: bytes | None, details: dict[str, Any]
    ) -> None:
        """Write a result as OUT/name, then its record. With no `data`, the file stays as it is."""
        stamp = None
        if name is not None and data is not None and self._make_room(photo, name, data):
            write_atomic(self.out / name, data)
            stamp = self._stamp(name)
        record = {
            "run": self.run["id"],
            "photo": _sample_digest(photo.path),
            "result": name,
            "stamp": stamp,
            "digest": self.latest(photo).get("digest") if data is None else _digest(data),
        }
        write_json(self._record_file(photo), record | details, indent=None)

    def _make_room(self, photo: Photo, name: str, data: bytes) -> bool:
        """Tell whether to write a result. What someone else wrote is never lost."""
        if not (stamp := self._stamp(name)):
            return True
        present = (self.out / name).read_bytes()
        if present == data or _digest(present) == self.latest(photo).get("digest"):
            return True
        if stamp != self.run["stale"].get(name):  # made or changed since this run began
            return False
        copy = self.out / RETOUCHED / name.split("/", 1)[1]
        if copy.exists() and copy.read_bytes() != present:
            copy = copy.with_stem(f"{copy.stem}.{_digest(present)[:8]}")
        write_atomic(copy, present)
        return True

    def latest(self, photo: Photo) -> dict[str, Any]:
        """Return the photo's last record, of any run, or an empty one."""
        try:
            return read_json(self._record_file(photo))
        except InputError:
            return {}

    def _record_file(self, photo: Photo) -> Path:
        key = _digest(f"{photo.name}/{photo.stem}".encode(errors="backslashreplace"))
        return self.out / STATE / "photos" / f"{key}.json"

    def _stamp(self, name: str) -> list[int] | None:
        try:
            status = (self.out / name).stat()
        except FileNotFoundError:
            return None
        return [status.st_size, status.st_mtime_ns]


def file_digest(*paths: Path) -> str:
    """Return one digest of the files' contents."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()[:32]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _sample_digest(path: Path) -> str:
    """Identify a photo by its size and two samples: quick, and unchanged by copying."""
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(2**14)
        file.seek(size // 2)
        return _digest(b"%d" % size + head + file.read(2**14))
