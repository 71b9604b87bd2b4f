"""Writing results so that nothing is lost: whole files only, and never over an input."""

import json
import os
import shlex
import subprocess
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from maskwright.errors import InputError

STATE = ".maskwright"  # the hidden folder that marks an OUT and holds what a resume needs
RESULT_FOLDERS = {
    *("masks", "maps", "strokes", "retouched"),
    *("colmap", "meshroom", "metashape", "nerfstudio", "openmvs", "realitycapture", "rgba"),
    *("colmap-undistorted", "openmvs-undistorted", "rgba-undistorted"),
    *("coco", "labelme", "preview", "voc", "yolo"),
}
_LITTER = {STATE, ".DS_Store", "Thumbs.db", "desktop.ini"}


def write_atomic(path: Path, data: bytes | str) -> None:
    """Write a file, and its folders, so that it appears whole or not at all."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(data.encode(errors="backslashreplace") if isinstance(data, str) else data)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    """Write JSON in ASCII, which reads the same under every default encoding."""
    write_atomic(path, json.dumps(value, indent=indent) + "\n")


def read_json(path: Path) -> Any:
    """Read a JSON file, with or without a byte-order mark."""
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON ({error}); save it again, as UTF-8") from None


def check_out(out: Path, reuse: bool = False, remedy: str = "add --overwrite") -> None:
    """Refuse an OUT that cannot be written, or that holds files unless `reuse`. Writes nothing."""
    nearest = next(path for path in (out, *out.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest}: it is a file; give a folder for the results")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest}: it is read-only; choose another folder for the results")
    if not reuse and nearest == out and {path.name for path in out.iterdir()} - _LITTER:
        raise InputError(f"{out}: it is not empty; choose another folder, or {remedy}")


def claim_out(out: Path) -> None:
    """Create and mark OUT, and clear the drafts that a killed run left there."""
    (out / STATE).mkdir(parents=True, exist_ok=True)
    for draft in out.rglob(f".{'[0-9a-f]' * 32}.part"):
        draft.unlink(missing_ok=True)


def protect_inputs(outputs: Iterable[Path | str], inputs: Iterable[Path]) -> None:
    """Refuse to go on if a planned output is one of the inputs, under any name."""
    existing = set(map(_identity, outputs)) - {None}
    for path in inputs if existing else ():
        if _identity(path) in existing:
            raise InputError(f"{path}: a result would replace this input; choose another OUT")


def quoted(path: Path) -> str:
    """Return a path as one word of a command that the user may paste."""
    return subprocess.list2cmdline([path]) if os.name == "nt" else shlex.quote(str(path))


def _identity(path: Path | str) -> Any:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
