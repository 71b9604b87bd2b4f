"""The networks' answers in `OUT/.maskwright/cache`, for corrections and for a run's processes."""

import io
import os
import shutil
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from maskwright.files.output import write_atomic
from maskwright.models.archive import read_archive, write_archive
from maskwright.models.cached import MB, Arrays, Kind, key_of, size_of
from maskwright.models.devices import default_device
from maskwright.models.weights import DINO, SAM, find_weights
from maskwright.workspace.store import Store, file_digest

BUDGETS: dict[Kind, int] = {
    "views": 300 * MB,
    "crops": 550 * MB,
    "answers": 150 * MB,
    "model": 1000 * MB,  # fine-tuned for the processes of one run, and removed after it
}
FULL, TRIMMED = 0.9, 0.75  # a run that finds a kind this full first cuts it down to that share
SPARED_DISK = 2000 * MB  # nothing is cached on a disk with less room
RECOUNT = 0.02  # the share of a budget that is written before other processes' files are counted
_LIBRARIES = ("numpy", "onnxruntime", "timm", "torch", "transformers")
_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"  # backup programs skip such a folder


class DiskCache:
    """A `Cache` of one file for each entry. A missing or damaged file is computed again.

    A run removes nothing once it has begun. In a set that is too large for the cache, it would
    otherwise lose every entry just before the next run asks for it.

    Args:
        is_shared: Other processes ask for the same entries. One computes each, and the rest wait.
    """

    def __init__(self, store: Store, device: str | None, weights: Path | None, is_shared: bool):
        self._folder, self.is_shared = store.cache, is_shared
        self._device, self._weights = device, weights
        self._allowed: dict[Kind, float] = {}  # the bytes to write before counting again
        self._full: set[Kind] = set()
        self._lock = threading.Lock()

    def once(self, kind: Kind, key: bytes, compute: Callable[[], Arrays]) -> Arrays:
        path = self._folder / kind / f"{key_of(self._maker, key).hex()[:32]}.npz"
        if arrays := _read(path):
            return arrays
        with self._turn(kind, path):
            if not (arrays := _read(path)):
                arrays = compute()
                with suppress(OSError):  # the results' own files will name the cause
                    self._write(kind, path, arrays)
        return arrays

    def trim(self) -> None:
        """Make room for a run, by removing the entries that were used longest ago."""
        shutil.rmtree(self._folder / "model", ignore_errors=True)
        for kind, budget in BUDGETS.items():
            files = self._files(kind)
            used = sum(size for _, size, _ in files)
            limit = TRIMMED * budget if used > FULL * budget else used
            for _, size, path in sorted(files):
                if used > limit or path.endswith(".lock"):
                    Path(path).unlink(missing_ok=True)
                    used -= size
        with self._lock:
            self._allowed, self._full = {}, set()

    @cached_property
    def _maker(self) -> bytes:
        """A digest of what makes the answers: our code, its libraries, the weights, the device."""
        code = file_digest(*sorted(Path(__file__).parents[1].rglob("*.py")))
        files = (find_weights(model, self._weights) for model in (DINO, SAM))
        samples = [np.memmap(file, mode="r")[:: 2**16 + 1] for file in files]
        device = str(self._device or default_device()).partition(":")[0]
        return key_of(code, list(map(version, _LIBRARIES)), samples, device)

    def _turn(self, kind: Kind, path: Path) -> AbstractContextManager[Any]:
        if self.is_shared and kind not in self._full:
            return FileLock(path.with_suffix(".lock")).acquire(poll_interval=0.01)
        return nullcontext()

    def _write(self, kind: Kind, path: Path, arrays: Arrays) -> None:
        if self._admits(kind, size_of(arrays)):
            write_archive(data := io.BytesIO(), {f"{i}.npy": _npy(a) for i, a in enumerate(arrays)})
            write_atomic(path, data.getvalue())

    def _admits(self, kind: Kind, size: int) -> bool:
        with self._lock:
            if kind not in self._full and self._allowed.get(kind, 0) < size:
                if not (tag := self._folder / "CACHEDIR.TAG").exists():
                    write_atomic(tag, _TAG)
                room = BUDGETS[kind] - sum(size for _, size, _ in self._files(kind))
                room = min(room, shutil.disk_usage(self._folder).free - SPARED_DISK)
                self._allowed[kind] = min(room, size + RECOUNT * BUDGETS[kind])
                self._full |= {kind} if room < size else set()
            self._allowed[kind] -= size
            return kind not in self._full

    def _files(self, kind: Kind) -> list[tuple[float, int, str]]:
        """Return the time of last use, the size and the path of each file."""
        files = []
        for path in (self._folder / kind).glob("*"):
            with suppress(OSError):  # another process has renamed its draft
                status = path.stat()
                files.append((status.st_mtime, status.st_size, str(path)))
        return files


def _npy(array: np.ndarray) -> bytes:
    np.save(data := io.BytesIO(), array)
    return data.getvalue()


def _read(path: Path) -> Arrays:
    with suppress(OSError):
        os.utime(path)
    return [np.load(io.BytesIO(data)) for data in read_archive(path).values()]
