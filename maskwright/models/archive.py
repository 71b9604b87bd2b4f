"""Zip files for caches, which are read whole or not at all."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile


def write_archive(file: Path | IO[bytes], members: Mapping[str, bytes]) -> None:
    """Write named bytes. Their count is noted, as no checksum covers the list of names."""
    with ZipFile(file, "w") as archive:
        archive.comment = b"%d" % len(members)
        for name, data in members.items():
            archive.writestr(name, data)


def read_archive(path: Path) -> dict[str, bytes]:
    """Return the members in their order, or nothing if the file is missing or damaged."""
    try:
        with ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
            return members if archive.comment == b"%d" % len(members) else {}
    except (OSError, BadZipFile, EOFError, RuntimeError, ValueError, zlib.error):
        return {}
