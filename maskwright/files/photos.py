"""Finding the photos in a folder, naming their results, and reading them on demand."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from maskwright.errors import InputError
from maskwright.files.images import IMAGE_SUFFIXES, UnreadableError, read_header, read_photo
from maskwright.files.output import RESULT_FOLDERS, STATE

MAX_PHOTOS = 200_000
PREVIEW_SIDE = 1024
VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".webm", ".wmv"}

LOCKED = "this folder may not be read"

_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "lost+found", "System Volume Information", "$RECYCLE.BIN"}
_MASK_TAG = re.compile(r"[._-]mask$")


@dataclass(frozen=True)
class Photo:
    path: Path
    name: str  # inside the set: "cam1/a.jpg"
    stem: str  # what its results are called: "cam1/a", or "cam1/a.jpg" beside "cam1/a.png"
    shape: tuple[int, int]  # upright (H, W)
    orientation: int = 1  # EXIF


@dataclass
class PhotoSet(Sequence[Photo]):
    """The photos in natural order, and the files that were left out, each with the reason."""

    root: Path
    photos: list[Photo]
    skipped: dict[str, str] = field(default_factory=dict)  # not photos
    failed: dict[str, str] = field(default_factory=dict)  # photos whose header cannot be read

    def __len__(self) -> int:
        return len(self.photos)

    def __getitem__(self, index: Any) -> Any:
        return self.photos[index]

    def __iter__(self) -> Iterator[Photo]:
        return iter(self.photos)

    def arrays(self) -> "PhotoArrays":
        """Return the full-size pixels as a lazy sequence."""
        return PhotoArrays([photo.path for photo in self])


@dataclass
class PhotoArrays(Sequence[Any]):
    """Photos that are decoded each time they are asked for. Safe from several threads."""

    paths: list[Path]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return PhotoArrays(self.paths[index])
        return read_photo(self.paths[index])


def find_photos(
    source: Path,
    exclude: Iterable[Path] = (),
    header: Callable[[Path], tuple[tuple[int, int], int]] = read_header,
) -> PhotoSet:
    """List the photos of a folder and its subfolders, or one file, reading only their headers.

    `exclude` names files and folders that may lie among them but are not photos: the marks, OUT.
    `header` gives a photo's shape and orientation, if the caller knows them already.
    """
    source = Path(source)
    if not source.exists():
        raise InputError(f"{source}: no such folder or file; check the path")
    if source.is_file():
        if source.suffix.lower() in VIDEO_SUFFIXES:
            raise InputError(
                f"{source}: this command reads no video; give the OUT/frames that segment writes"
            )
        return PhotoSet(source.parent, [describe_photo(source)])
    results = RESULT_FOLDERS if (source / STATE).is_dir() else {"masks"}
    files, skipped = list_files(source, IMAGE_SUFFIXES, exclude, not_folders=results)
    masks = masks_among(files)
    skipped |= dict.fromkeys(sorted(masks), "a photo's mask")
    names = [name for name in files if name not in masks]
    if len(names) > MAX_PHOTOS:
        raise InputError(f"{source}: it holds over {MAX_PHOTOS:,} photos; split the folder")
    found = PhotoSet(source, [], skipped=skipped)
    for name in [name for name, reason in skipped.items() if reason == LOCKED]:
        found.failed[name] = f"{source / name}: {skipped.pop(name)}; allow it, or move it away"
    for name, stem in zip(names, result_stems(names), strict=True):
        path = source / name
        try:
            found.photos.append(Photo(path, name, stem, *header(path)))
        except UnreadableError as error:
            found.failed[name] = str(error)
    if not found.photos:
        raise InputError(
            next(iter(found.failed.values()), None)
            or f"{source}: it holds no photos; give a folder of JPEG, PNG, TIFF, WebP or HEIC files"
        )
    return found


def describe_photo(path: Path) -> Photo:
    """Describe one photo that belongs to no folder."""
    return Photo(path, path.name, path.stem, *read_header(path))


def list_files(
    folder: Path,
    suffixes: Collection[str],
    exclude: Iterable[Path] = (),
    not_folders: Collection[str] = (),
) -> tuple[list[str], dict[str, str]]:
    """Return the relative names of the files with `suffixes`, and why the others were skipped."""
    excluded = {os.path.realpath(path) for path in exclude}
    excluded_names = {os.path.basename(path) for path in excluded}
    names, skipped = [], {}

    def visit(here: Path, prefix: str, parents: set[str]) -> None:
        for entry in list(os.scandir(here)):
            name = prefix + entry.name
            if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
                skipped[name] = "hidden"
            elif entry.name in excluded_names and os.path.realpath(entry) in excluded:
                skipped[name] = "another input or the output of this run"
            elif not entry.is_dir():
                if os.path.splitext(entry.name)[1].lower() in suffixes:
                    names.append(name)
                else:
                    skipped[name] = "not a kind of picture that we read"
            elif entry.name.lower() in not_folders or os.path.exists(Path(entry, STATE)):
                skipped[name] = "a folder of results"
            elif (real := os.path.realpath(entry)) not in parents:  # a link may lead back up
                try:
                    visit(Path(entry), f"{name}/", parents | {real})
                except OSError:
                    skipped[name] = LOCKED

    try:
        visit(folder, "", {os.path.realpath(folder)})
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; give a folder that may be read") from None
    return sorted(names, key=natural_key), dict(sorted(skipped.items()))


def natural_key(name: str) -> tuple[str, str]:
    """Sort names as text, but numbers in them by value: img2 comes before img10."""
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(24), name), name


def fold(name: str) -> str:
    """Return a name as macOS and Windows compare it: whatever its case and form of accents."""
    return unicodedata.normalize("NFC", name).casefold()


def without_suffix(name: str) -> str:
    return os.path.splitext(name)[0]


def without_mask_tag(stem: str) -> str:
    """Return the folded "a" of "a_mask", "a-mask" or "a.mask"."""
    return _MASK_TAG.sub("", fold(stem))


def masks_among(names: list[str]) -> set[str]:
    """Return the names that mark themselves as another's mask, like a_mask.png beside a.jpg."""
    whole = {fold(name) for name in names}
    stems = {fold(without_suffix(name)) for name in names}
    masks = set()
    for name in names:
        stem = fold(without_suffix(name))
        owner = without_mask_tag(stem)
        if (owner != stem and (owner in stems or owner in whole)) or (
            stem in whole and fold(name).endswith(".png")
        ):
            masks.add(name)
    return masks


def result_stems(names: list[str]) -> list[str]:
    """Drop each name's suffix, unless two results would then share a file."""
    stems = [without_suffix(name) for name in names]
    while True:
        counts = Counter(map(fold, stems))
        kept = [n if counts[fold(s)] > 1 else s for n, s in zip(names, stems, strict=True)]
        if kept == stems:
            return stems
        stems = kept
