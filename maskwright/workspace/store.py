"""OUT's lock, its tables of facts, and the rule that only our own unchanged files are replaced.

The tables are in `.maskwright/state.json`. Each change is first appended to a log, one for each
process, so a kill loses at most the line that was being written.
"""

import hashlib
import json
import os
import shutil
import threading
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from maskwright.errors import InputError
from maskwright.files.output import (
    STATE,
    check_out,
    claim_out,
    protect_inputs,
    read_json,
    write_atomic,
    write_json,
)

RETOUCHED = "retouched"
VERSION = 2
Stamp = list[int]


class Store:
    """One OUT. `store[table]` is a dict to read, and `put` changes it.

    Nothing reaches the disk before `commit`, so a refused command leaves OUT as it was.

    Attributes:
        cache: The folder of the networks' answers, which may be deleted at any time.
        revision: It grows with every change.
        kept: The files of the user's that were moved to OUT/retouched.
    """

    def __init__(self, out: Path) -> None:
        self.out, self.hidden, self.cache = out, out / STATE, out / STATE / "cache"
        self.lock = threading.RLock()
        self.revision = 0
        self.kept: list[Path] = []
        self._root = os.path.join(out, "")
        self._tables: dict[str, dict[str, Any]] = defaultdict(dict)
        self._inputs: set[str] = set()
        self._log: Path | None = None
        self._guard: FileLock | None = None
        self._created: list[Path] = []
        self._is_changed = False

    @classmethod
    def reading(cls, out: Path) -> "Store":
        """Open OUT only to look at it."""
        store = cls(out)
        store.load()
        return store

    @classmethod
    def writing(cls, out: Path) -> "Store":
        """Become OUT's one writer, until `close`. The lock of a process that died is free."""
        check_out(out, reuse=True)
        store = cls(out)
        store._created = [path for path in (store.hidden, out) if not path.exists()]
        store.hidden.mkdir(parents=True, exist_ok=True)
        store._guard = FileLock(store.hidden / "lock", blocking=False, thread_local=False)
        try:
            store._guard.acquire()
        except Timeout:
            raise InputError(
                f"{out}: another run, or the page, is working in it; "
                "wait for that or stop it, or choose another folder"
            ) from None
        try:
            store.load()
        except BaseException:
            store._guard.release()
            raise
        return store

    @classmethod
    def helping(cls, out: Path, rank: int) -> "Store":
        """Open OUT for a further process of the run that holds its lock."""
        store = cls.reading(out)
        store._log = store.hidden / f"{rank}.log"
        return store

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None and self._log:
                self.commit()
        finally:
            self.close(has_failed=kind is not None and kind is not KeyboardInterrupt)

    def __getitem__(self, table: str) -> dict[str, Any]:
        return self._tables[table]

    def put(self, table: str, key: str, value: Any) -> None:
        """Set an entry to a value that JSON holds unchanged, or remove it with `None`."""
        with self.lock:
            if self._tables[table].get(key) != value:
                if self._log:
                    with self._log.open("a") as log:  # the line break parts it from a torn line
                        log.write("\n" + json.dumps([table, key, value]))
                self._set(table, key, value)

    def load(self) -> None:
        """Read the tables, with what any process has added to them."""
        with self.lock:
            if (self.hidden / "state.json").exists():
                state = self._read_state()
                for name in {*self._tables, *state}:
                    self._tables[name] = state.get(name, {})
            for log in sorted(self.hidden.glob("*.log")):
                for line in log.read_bytes().splitlines():
                    with suppress(ValueError):
                        self._set(*json.loads(line))

    def commit(self) -> None:
        """Write the tables out, and from now on each change. No other process may be at work."""
        with self.lock:
            if self._log is None:
                claim_out(self.out)
            if self._is_changed:
                state = {"version": VERSION, "tables": dict(self._tables)}
                write_json(self.hidden / "state.json", state, indent=None)
            for log in self.hidden.glob("*.log"):
                log.unlink()
            self._log, self._is_changed = self.hidden / "0.log", False

    def close(self, has_failed: bool = False) -> None:
        """Give up the lock. A new OUT that got no file before a failure is removed again."""
        if self._guard is None:
            return
        is_bare = self._log is None or (has_failed and not (self["written"] or self["strokes"]))
        self._guard.release()
        self._guard = self._log = None
        if is_bare and self._created:
            shutil.rmtree(self.hidden, ignore_errors=True)
            with suppress(OSError):
                self._created[-1].rmdir()

    def protect(self, outputs: Iterable[str], inputs: Iterable[Path]) -> None:
        """Refuse to plan `outputs` over `inputs`, and never move or remove those in this run."""
        inputs = list(inputs)
        protect_inputs((self._root + name for name in outputs), inputs)
        root, real_folder = os.path.join(os.path.realpath(self.out), ""), cache(os.path.realpath)
        for folder, name in map(os.path.split, inputs):
            real = os.path.join(real_folder(folder), name)
            real = os.path.realpath(real) if os.path.islink(real) else real
            if real.startswith(root):
                self._inputs.add(Path(real.removeprefix(root)).as_posix())

    def is_input(self, name: str) -> bool:
        return name in self._inputs

    def digest(self, key: str, path: str | Path, stamp: Stamp | None) -> str | None:
        """Return the digest of the file that had `stamp`. It is read only if the stamp is new."""
        if stamp is None:
            return None
        known = self["digests"].get(key)
        if known and known[:-1] == stamp:
            return str(known[-1])
        try:
            found = file_digest(Path(path))
        except OSError:
            return "unreadable"
        if stamp_of(path) != stamp:
            return "changed while in use"
        self.put("digests", key, [*stamp, found])
        return found

    def input_digest(self, path: str | Path) -> str | None:
        """Return the digest of a file outside OUT, or `None` if it is not there."""
        return self.digest(f"/{os.path.abspath(path)}", path, stamp_of(path))

    def content(self, name: str) -> str | None:
        """Return the digest of a file in OUT, or `None` if it is not there."""
        path = self._root + name
        return self.digest(name, path, stamp_of(path))

    def is_ours(self, name: str, content: str | None) -> bool:
        """Tell whether we gave the file this content."""
        return content in self["written"].get(name, ())

    def files_in(self, folder: str) -> list[str]:
        """Return the files that we have written in a folder of OUT, changed since or not."""
        with self.lock:
            return [name for name in self["written"] if name.startswith(f"{folder}/")]

    def write(self, name: str, data: bytes | str) -> str:
        """Write OUT/name whole, and return its digest. A file of the user's is kept first."""
        data = data.encode(errors="backslashreplace") if isinstance(data, str) else data
        present, new = self.content(name), data_digest(data)
        if present != new:
            if self.is_input(name):
                raise InputError(f"{self.out / name}: a result would replace this input; move it")
            if not self.is_ours(name, present):
                self.keep(name)
            # Until the new file is in place, the old one is ours too.
            self.put("written", name, [*self["written"].get(name, ()), new])
            write_atomic(self.out / name, data)
            self.put("digests", name, [*(stamp_of(self._root + name) or ()), new])
        self.put("written", name, [new])
        return new

    def remove(self, name: str) -> None:
        """Take a file out of the results. Unless it is ours and unchanged, it is kept."""
        if self.is_input(name):
            return
        if self.is_ours(name, self.content(name)):
            (self.out / name).unlink(missing_ok=True)
        else:
            self.keep(name)
        self.put("written", name, None)
        self.put("digests", name, None)
        with suppress(OSError):
            for folder in list(Path(name).parents)[:-1]:
                (self.out / folder).rmdir()

    def keep(self, name: str) -> None:
        """Move a file of the user's to OUT/retouched, where it replaces no other."""
        path = self.out / name
        if not path.is_file() or self.is_input(name):
            return
        data, copy = path.read_bytes(), self.out / RETOUCHED / name.removeprefix("masks/")
        stem, count = copy.stem, 1
        while copy.exists() and copy.read_bytes() != data:
            count += 1
            copy = copy.with_stem(f"{stem}.{count}")
        write_atomic(copy, data)
        path.unlink()
        self.kept.append(copy)

    def _set(self, table: str, key: str, value: Any) -> None:
        if value is None:
            self._tables[table].pop(key, None)
        else:
            self._tables[table][key] = value
        self.revision += table != "digests"
        self._is_changed = True

    def _read_state(self) -> dict[str, Any]:
        path = self.hidden / "state.json"
        try:
            state = read_json(path)
            version, tables = state["version"], dict(state["tables"])
        except (InputError, KeyError, TypeError, ValueError):
            raise InputError(f"{path}: it cannot be read; delete it, and add --overwrite") from None
        if version != VERSION:
            raise InputError(f"{self.out}: a newer Maskwright wrote it; upgrade to open it")
        return tables


def stamp_of(path: str | Path) -> Stamp | None:
    """Return numbers that change whenever a file does, or `None` if there is no file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def file_digest(*paths: Path) -> str:
    """Return one digest of the files' contents."""
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    return digest.hexdigest()[:32]


def data_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def digest_of(*values: Any) -> str:
    """Return one digest of any values that JSON or `str` can spell."""
    return data_digest(json.dumps(values, default=str, sort_keys=True).encode())
