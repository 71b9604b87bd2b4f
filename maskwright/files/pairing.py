"""Deciding which photo a mask, strokes or scores file belongs to, by its name."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from maskwright.errors import InputError
from maskwright.files.images import IMAGE_SUFFIXES
from maskwright.files.photos import (
    Photo,
    PhotoSet,
    describe_photo,
    fold,
    list_files,
    result_stems,
    without_mask_tag,
    without_suffix,
)

MASK_SUFFIXES = IMAGE_SUFFIXES | {".json"}
STRAY = "a mark that matches no photo's name"


class NameIndex:
    """Finds a.jpg from a.png, a.jpg.png, a_mask.png, a.mask.png or a.jpg.mask.png."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        stems = result_stems(self.names)
        self._exact = {stem: index for index, stem in enumerate(stems)}
        self._results = {fold(stem): [index] for index, stem in enumerate(stems)}
        self._whole: dict[str, list[int]] = defaultdict(list)
        self._tails: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(self.names):
            for key in (fold(name), fold(without_suffix(name))):
                self._whole[key].append(index)
                for start in range(1, key.count("/") + 1):
                    self._tails[key.split("/", start)[-1]].append(index)

    def find(self, file: str, loose: bool = False) -> list[int]:
        """Return the best matches of a relative name. `loose` lets its first folders be others."""
        stem = without_suffix(file)
        if stem in self._exact:
            return [self._exact[stem]]
        keys = [fold(stem), without_mask_tag(stem)]
        for start in range(file.count("/") + 1 if loose else 1):
            for table in (self._results, self._whole, self._tails):
                for key in keys:
                    if found := table.get(key.split("/", start)[-1]):
                        return found
        return []


def pair_folder(
    photos: PhotoSet, source: Path, suffixes: Collection[str] = MASK_SUFFIXES
) -> tuple[dict[int, Path], list[Path]]:
    """Return {photo index: file} for a folder or one file, and the files that have no photo."""
    if not source.exists():
        raise InputError(f"{source}: no such folder or file; check the path")
    index = NameIndex(photo.name for photo in photos)
    if source.is_file():
        matches = {source: index.find(source.absolute().as_posix(), loose=True)}
    else:
        source = results_in(source)
        own = {photo.path.absolute() for photo in photos}
        names = [n for n in list_files(source, suffixes)[0] if (source / n).absolute() not in own]
        loose = len(photos) == 1 and "/" not in photos[0].name
        matches = {source / name: index.find(name, loose) for name in names}
        # Of a.jpg and a.json, or a.jpg and a_mask.png, the first is a copy of the photo.
        claims = Counter(found[0] for found in matches.values() if found)
        for number in (number for number, count in claims.items() if count > 1):
            matches.pop(source / photos[number].name, None)
    pairs: dict[int, Path] = {}
    for file, found in matches.items():
        if found and pairs.setdefault(only_match(found, index.names, file), file) != file:
            raise InputError(
                f"{file}: {pairs[found[0]]} also belongs to {photos[found[0]].name}; "
                "keep one of the two"
            )
    return dict(sorted(pairs.items())), [file for file, found in matches.items() if not found]


def only_match(found: list[int], names: list[str], file: Path) -> int:
    """Return the one photo that a file's name fits, or refuse a name that fits several."""
    if len(found) > 1:
        first, second = (names[i] for i in found[:2])
        raise InputError(
            f"{file}: it fits both {first} and {second}; name it {first}.png inside a folder"
        )
    return found[0]


def pair_names(names: list[str], true_names: list[str], loose: bool = False) -> dict[str, str]:
    """Return the true mask's name for each predicted one that has a namesake."""
    # Either side may carry the longer name, as a.jpg.png or a_mask.png does beside a.png.
    index, matches = NameIndex(true_names), {}
    shortened = NameIndex(f"{_photo_stem(name)}.png" for name in true_names)
    for name in names:
        found = index.find(name, loose) or shortened.find(f"{_photo_stem(name)}.png", loose)
        if len(found) > 1:
            first, second = (true_names[i] for i in found[:2])
            raise InputError(f"{name}: it fits both {first} and {second}; rename it")
        if found:
            matches[name] = true_names[found[0]]
    return matches


def _photo_stem(name: str) -> str:
    stem = without_mask_tag(without_suffix(name))
    return without_suffix(stem) if Path(stem).suffix in IMAGE_SUFFIXES else stem


def results_in(folder: Path) -> Path:
    """Return OUT/masks or OUT/maps when given OUT, and any other folder as it is."""
    inner = [folder / name for name in ("masks", "maps") if (folder / name).is_dir()]
    return inner[0] if inner and (folder / "report.json").exists() else folder


def split_mark(argument: str) -> tuple[str | None, Path]:
    """Split `PHOTO=FILE`. A path that exists is a file or folder alone, whatever its name."""
    if not Path(argument).exists():
        cuts = [i for i, letter in enumerate(argument) if letter == "="]
        for cut in [i for i in cuts if Path(argument[i + 1 :]).expanduser().is_file()] or cuts:
            return argument[:cut], Path(argument[cut + 1 :]).expanduser()
    return None, Path(argument)


def find_owner(photos: PhotoSet, owner: str, outside: list[Photo]) -> int:
    """Return the index of a photo by its name or path. One outside the set joins `outside`."""
    path = Path(owner).expanduser()
    if path.is_file():
        for index, photo in enumerate([*photos, *outside]):
            if photo.path.exists() and photo.path.samefile(path):
                return index
        outside.append(describe_photo(path))
        return len(photos) + len(outside) - 1
    found = NameIndex(photo.name for photo in photos).find(f"{Path(owner).as_posix()}.png")
    if len(found) != 1:
        cause = "several photos have" if found else "no readable photo has"
        raise InputError(f"{owner}: {cause} this name in {photos.root}; give the photo's path")
    return found[0]
