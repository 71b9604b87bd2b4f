"""The cache of exported networks, which spares later runs the import of torch."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from hashlib import sha256
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from maskwright.errors import InputError
from maskwright.models.archive import read_archive

KEPT_SECONDS = 30 * 86400  # an export of other versions may still serve another environment
START = "from maskwright.models.export import export; export(*sys.argv[1:])"


def exported_graphs(module: str, library: str, weights: Path) -> dict[str, bytes]:
    """Return the ONNX graphs that `module` defines, exporting them if no sound export is cached."""
    folder = Path(os.environ.get("MASKWRIGHT_CACHE") or user_cache_path("maskwright"))
    name = module.rpartition(".")[2]
    path = folder / f"{name}-{_fingerprint(module, library, weights)}.zip"
    if graphs := read_archive(path):
        return graphs
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not (folder.is_dir() and os.access(folder, os.W_OK)):  # as in some containers
        print(
            f"{folder}: cannot write there, so each run prepares its networks again. "
            "Set MASKWRIGHT_CACHE to a writable folder.",
            file=sys.stderr,
        )
        with TemporaryDirectory() as scratch:
            return _export(module, weights, Path(scratch, path.name))
    with FileLock(folder / f"{name}.lock"):
        for other in folder.glob(f"{name}-*"):
            with suppress(OSError):  # it may be another user's
                if other.stat().st_mtime < time.time() - KEPT_SECONDS:
                    other.unlink()
        return read_archive(path) or _export(module, weights, path)


def _fingerprint(module: str, library: str, weights: Path) -> str:
    """Digest everything that an export is made from."""
    status = weights.stat()
    versions = [version(package) for package in ("onnxruntime", "torch", library)]
    digest = sha256(repr((versions, status.st_size, status.st_mtime_ns)).encode())
    for source in (module, f"{__package__}.graph", f"{__package__}.export"):
        spec: Any = find_spec(source)
        digest.update(spec.loader.get_data(spec.origin))
    return digest.hexdigest()[:16]


def _export(module: str, weights: Path, path: Path) -> dict[str, bytes]:
    """Export in a process of its own, so that torch's memory does not stay in this one."""
    print("Preparing a network for this CPU, once.", file=sys.stderr)
    # It gets this process's import path, so that no module in the current folder gets in the way.
    start = f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; {START}"
    command = [sys.executable, "-c", start, module, str(weights), str(path)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise InputError(
            f"{weights}: cannot export this network to {path.parent} ({cause[:200]}). Check that "
            "these are its published weights, and that there is room on the disk and in memory."
        )
    return read_archive(path)
