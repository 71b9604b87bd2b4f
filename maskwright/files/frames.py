"""Videos as a photo set: which frames to take, what they are called, and which one a mark means.

A frame is called "000012". In a folder of clips, that frame of a.mp4 is called "a/a_000012", so
that formats without subfolders keep the clips apart too.
"""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from maskwright.errors import InputError
from maskwright.files.images import IMAGE_SUFFIXES, UnreadableError
from maskwright.files.output import read_json
from maskwright.files.pairing import MASK_SUFFIXES, results_in, split_mark
from maskwright.files.photos import (
    MAX_PHOTOS,
    VIDEO_SUFFIXES,
    Photo,
    PhotoSet,
    fold,
    list_files,
    result_stems,
    without_mask_tag,
    without_suffix,
)
from maskwright.files.video import Video
from maskwright.objects import Progress

_MARKS_PER_CLIP = 3
_OPEN_CLIPS = 2  # so many decoders stay open, however many clips there are
_JPEG = [
    *(cv2.IMWRITE_JPEG_QUALITY, 95),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
]


def find_clips(source: Path, exclude: Iterable[Path] = ()) -> "Clips | None":
    """Open a video, or a folder that holds videos and no photos. Return None for anything else.

    A few PNG files whose names start with a clip's are its marks, and no photos.
    """
    source = Path(source)
    if not source.is_dir():
        is_video = source.suffix.lower() in VIDEO_SUFFIXES and source.is_file()
        return Clips({"": source}) if is_video else None
    files = list_files(source, VIDEO_SUFFIXES | IMAGE_SUFFIXES, exclude)[0]
    names = [name for name in files if PurePosixPath(name).suffix.lower() in VIDEO_SUFFIXES]
    starts = tuple(fold(without_suffix(name)) for name in names)
    pictures = set(files) - set(names)
    are_marks = all(fold(n).startswith(starts) and fold(n).endswith(".png") for n in pictures)
    if not names or not are_marks or len(pictures) > _MARKS_PER_CLIP * len(names):
        return None
    prefixes = [f"{stem}/{stem.replace('/', '_')}_" for stem in result_stems(names)]
    return Clips({prefix: source / name for prefix, name in zip(prefixes, names, strict=True)})


class Clips:
    """One video or several.

    Attributes:
        videos: Each video that opens, by the text before the number in its frames' names.
        files: All the videos' files.
        failed: The reason for each file that is cut short or does not open, by its name.
    """

    def __init__(self, paths: dict[str, Path]) -> None:
        self.files = list(paths.values())
        self.videos: dict[str, Video] = {}
        self.failed: dict[str, str] = {}
        self._recent: list[Video] = []
        for prefix, path in paths.items():
            name = PurePosixPath(prefix).parent.with_name(path.name) if prefix else path.name
            try:
                self.videos[prefix] = Video(path)
            except UnreadableError as error:
                self.failed[str(name)] = str(error)
            else:
                if damage := self.videos[prefix].damage:
                    self.failed[str(name)] = damage
        if not self.videos:
            raise InputError(next(iter(self.failed.values())))

    def plan(
        self,
        folder: Path,
        marked: Collection[str] = (),
        every: int = 1,
        count: int | None = None,
        progress: Progress | None = None,
    ) -> PhotoSet:
        """List the `marked` frames and every `every`-th as photos in `folder`. Write nothing.

        With `count`, take the sharpest frame in each of so many stretches instead. Clips share
        the stretches by their lengths, and each gets at least one.
        """
        if every < 1 or (count is not None and count < 1):
            raise InputError("--every and --frames count frames; give 1 or more")
        if every > 1 and count:
            raise InputError("--every and --frames both choose frames; give one of them")
        lengths = [len(video) for video in self.videos.values()]
        if min(sum(lengths) / every, count or np.inf) > MAX_PHOTOS:
            raise InputError(
                f"{self.files[0]}: that is over {MAX_PHOTOS:,} frames; give a larger --every"
            )
        shares = np.diff(np.rint(np.cumsum([0, *lengths]) * (count or 0) / sum(lengths))).clip(1)
        places = [self.locate(stem) for stem in marked]
        photos = []
        for (prefix, video), share in zip(self.videos.items(), shares, strict=True):
            numbers = (
                sharpest(video, int(share), progress) if count else range(0, len(video), every)
            )
            for number in sorted({*numbers, *(n for owner, n in places if owner is video)}):
                stem = f"{prefix}{number:06d}"
                photos.append(Photo(folder / f"{stem}.jpg", f"{stem}.jpg", stem, video.shape))
        return PhotoSet(folder, photos, failed=dict(self.failed))

    def locate(self, stem: str) -> tuple[Video, int]:
        """Return a frame's video, and its number there."""
        prefix = stem.rstrip("0123456789")
        return self.videos[prefix], int(stem[len(prefix) :])

    def read(self, stem: str, longer: int | None = None) -> np.ndarray:
        """Return a frame's pixels, as `Video.frame` does."""
        video, number = self.locate(stem)
        recent = [*(other for other in self._recent if other is not video), video]
        self._recent = recent[-_OPEN_CLIPS:]
        for other in recent[:-_OPEN_CLIPS]:
            other.close()
        return video.frame(number, longer)

    def jpeg(self, stem: str) -> bytes:
        """Return a frame as the file that stands for it among the photos."""
        pixels = cv2.cvtColor(self.read(stem), cv2.COLOR_RGB2BGR)
        return cv2.imencode(".jpg", pixels, _JPEG)[1].tobytes()

    def time(self, stem: str) -> float:
        """Return when a frame is shown, in seconds after its clip's first."""
        video, number = self.locate(stem)
        return float(video.times[number])

    def describe(self, stem: str) -> str:
        video, number = self.locate(stem)
        return f"frame {number} of {video.path.name}, at {self.time(stem):.2f} s"

    def name_marks(self, arguments: Iterable[str]) -> tuple[list[str], set[str]]:
        """Rewrite marks as `FRAME=FILE`, and return them with the names of their frames.

        A mark names its frame as `12=FILE`, `1.5s=FILE` or `a.mp4:12=FILE`, or by the last number
        in the file's name. Digits of the clip's own name do not count.
        """
        rewritten: list[str] = []
        stems: set[str] = set()
        for argument in arguments:
            owner, path = split_mark(argument)
            if not path.exists():
                raise InputError(f"{path}: no such folder or file; check the path")
            if owner and self._is_outside(Path(owner)):
                rewritten.append(argument)
                continue
            if owner:
                frames = {path: self._frame_named(owner, path, is_file_name=False)}
            else:
                frames = {file: self._frame_named(_bare(file), file) for file in _marked_in(path)}
            stems.update(frames.values())
            # What is named as we name frames stays whole, with the class names that lie beside it.
            is_ours = all(_bare(file) == fold(Path(stem).name) for file, stem in frames.items())
            if not owner and (is_ours or not all(map(Path.exists, frames))):
                rewritten.append(argument)
            else:
                rewritten += [f"{stem}={file}" for file, stem in frames.items()]
        return rewritten, stems

    def _is_outside(self, owner: Path) -> bool:
        """Tell whether `owner` is a photo of the object from elsewhere, and no frame of ours."""
        is_frame = "frames" in owner.absolute().parts and re.search(r"\d{6}\.jpg$", owner.name)
        return owner.is_file() and owner.suffix.lower() in IMAGE_SUFFIXES and not is_frame

    def _frame_named(self, text: str, file: Path, is_file_name: bool = True) -> str:
        if text.isdigit() and not is_file_name and len(self.files) == 1:
            prefix, rest = next(iter(self.videos)), text  # even if the clip is called 1.mp4
        else:
            prefix, rest = self._clip_named(fold(text), file)
        video = self.videos[prefix]
        example = f"{video.path.name}:0={file}" if prefix else f"0={file}"
        if seconds := re.fullmatch(r"\W*?([0-9]*\.?[0-9]+)s", rest):
            if float(seconds[1]) > video.times[-1] + 1:
                raise InputError(
                    f"{video.path}: it ends at {video.times[-1]:.2f} s; mark an earlier frame"
                )
            number = video.number_at(float(seconds[1]))
        elif re.search(r"[0-9][.:,][0-9]|^-[0-9]+$", rest) and rest == fold(text):
            raise InputError(
                f"{file}: {rest!r} is no frame number; write {example}, or 1.5s={file}"
            )
        elif digits := re.findall(r"[0-9]+", rest):
            number = int(digits[-1])
        else:
            raise InputError(f"{file}: its name does not say which frame it shows; write {example}")
        if number >= len(video):
            raise InputError(
                f"{video.path}: it has no frame {number}; mark a frame from 0 to {len(video) - 1}"
            )
        return f"{prefix}{number:06d}"

    def _clip_named(self, text: str, file: Path) -> tuple[str, str]:
        """Return the prefix of the clip that `text` names, and what follows that name."""
        found = []
        for prefix, video in self.videos.items():
            folder, own = fold(str(PurePosixPath(prefix).parent)), fold(video.path.stem)
            suffix = re.escape(fold(video.path.suffix))
            for name in {own, folder, folder.replace("/", "_")} - {"."}:
                pattern = rf"(?:.*[\W_])?{re.escape(name)}({suffix})?((?![^\W_]).*)"
                if match := re.fullmatch(pattern, text):
                    fit = len(name) + len(match[1] or ""), len(name) == len(folder)
                    found.append((fit, prefix, match[2]))
        best = {prefix: rest for fit, prefix, rest in found if fit == max(found)[0]}
        if len(best) == 1:
            return best.popitem()
        if len(self.files) == 1:
            return next(iter(self.videos)), text
        example = next(iter(self.videos.values())).path.name
        raise InputError(f"{file}: its name does not say of which clip; write {example}:0={file}")


def sharpest(video: Video, count: int, progress: Progress | None = None) -> list[int]:
    """Split the frames into `count` even stretches, and return the sharpest frame of each."""
    if count >= len(video):
        return list(range(len(video)))
    sharpness = np.empty(len(video))
    for number in range(len(video)):
        if progress:
            progress("Choosing frames", number + 1, len(video))
        sharpness[number] = video.sharpness(number)
    video.close()
    starts = np.arange(count + 1) * len(video) // count
    return [int(a + sharpness[a:b].argmax()) for a, b in pairwise(starts)]


def _bare(file: Path) -> str:
    """Return a mark's name without its suffixes: "12" of 12.png, 12.jpg.png or 12_mask.png."""
    stem = without_mask_tag(file.stem)
    return without_suffix(stem) if PurePosixPath(stem).suffix in IMAGE_SUFFIXES else stem


def _marked_in(path: Path) -> list[Path]:
    """Return a folder's marks, the photos that a COCO file annotates, or else the file itself."""
    if path.is_dir() or path.suffix.lower() in (".yaml", ".yml"):
        folder = results_in(path) if path.is_dir() else path.parent
        names = list_files(folder, MASK_SUFFIXES | {".txt"})[0]
        labels = [name for name in names if name.lower().endswith((".json", ".txt"))]
        # An annotation's namesake is its photo, and a text with no number lists the classes.
        marks = [name for name in labels if re.search("[0-9]", Path(name).stem)]
        annotated = {Path(name).stem for name in marks}
        marks += [n for n in names if n not in labels and Path(n).stem not in annotated]
        if marks:
            return [folder / name for name in marks]
        if len(lists := [name for name in labels if name.lower().endswith(".json")]) == 1:
            return _marked_in(folder / lists[0])
        raise InputError(f"{path}: no file in it names a frame; name a mark like 0.png")
    document = read_json(path) if path.suffix.lower() == ".json" else {}
    with suppress(KeyError, TypeError):
        annotated = {entry["image_id"] for entry in document["annotations"]}
        return [Path(i["file_name"]) for i in document["images"] if i["id"] in annotated]
    return [path]
