"""A video as a photo set. Frames are numbered from 0, and named by their number."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2

from maskwright.arrays import check_pixels
from maskwright.errors import InputError
from maskwright.files.output import STATE, read_json, write_atomic, write_json
from maskwright.files.pairing import MASK_SUFFIXES, results_in, split_mark
from maskwright.files.photos import MAX_PHOTOS, VIDEO_SUFFIXES, Photo, PhotoSet, list_files

_JPEG = [
    *(cv2.IMWRITE_JPEG_QUALITY, 95),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
]


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()


def name_frames(arguments: Iterable[str], folder: Path) -> tuple[list[str], set[int]]:
    """Rewrite marks as `FRAME=FILE`, and return them with the numbers of their frames.

    A mark names its frame by `12=FILE`, or by the last number in the file's name.
    """
    rewritten, numbers = [], set()
    for argument in arguments:
        owner, path = split_mark(argument)
        if owner and Path(owner).is_file() and Path(owner).parent.resolve() != folder.resolve():
            rewritten.append(argument)  # a photo of the object, from outside the video
            continue
        files = [path]
        if path.is_dir():
            files = [results_in(path) / n for n in list_files(results_in(path), MASK_SUFFIXES)[0]]
        for file in files or [path]:
            if file.resolve().parent == folder.resolve() and re.fullmatch(r"\d+\.jpg", file.name):
                raise InputError(f"{file}: the frame would replace this mark; move it elsewhere")
            digits = re.findall(r"[0-9]+", Path(owner or file).stem)
            if not digits:
                raise InputError(
                    f"{file}: its name has no frame number; name it like 0.png, or write 0={file}"
                )
            numbers.add(int(digits[-1]))
            rewritten.append(f"{int(digits[-1]):06d}={file}")
    return rewritten, numbers


def plan_frames(video: Path, folder: Path, every: int, marked: set[int]) -> PhotoSet:
    """List every `every`-th frame and the `marked` ones as photos in `folder`. Write nothing."""
    with _open(video) as capture:
        stated = capture.get(cv2.CAP_PROP_FRAME_COUNT)
        found, first = capture.read()
    if not found:
        raise InputError(f"{video}: no frame can be decoded; convert it to an H.264 MP4 file")
    check_pixels(first.shape, str(video))
    with _open(video) as capture:
        capture.set(cv2.CAP_PROP_FORMAT, -1)  # count packets, without decoding them
        count = sum(1 for _ in iter(capture.grab, False))
    if count > MAX_PHOTOS * every:
        raise InputError(f"{video}: that is over {MAX_PHOTOS:,} frames; give a larger --every")
    _check_marked(video, marked, count)
    stems = [f"{number:06d}" for number in sorted({*range(0, count, every), *marked})]
    shape = first.shape[0], first.shape[1]
    frames = PhotoSet(folder, [Photo(folder / f"{s}.jpg", f"{s}.jpg", s, shape) for s in stems])
    if count < 0.9 * stated - 1 and video.suffix.lower() in (".avi", ".m4v", ".mov", ".mp4"):
        frames.failed[video.name] = (
            f"{video}: it ends after {count} of its {stated:.0f} frames; copy it again"
        )
    return frames


def write_frames(
    video: Path,
    frames: PhotoSet,
    marked: set[int],
    run: str,
    progress: Callable[[str, int, int], None],
) -> None:
    """Write the planned frames, once per `run`, and drop from the plan those past the real end."""
    note = frames.root.parent / STATE / "frames.json"
    earlier = read_json(note) if note.exists() else {"run": None, "names": []}
    if earlier["run"] == run and all((frames.root / name).exists() for name in earlier["names"]):
        del frames.photos[len(earlier["names"]) :]
        return
    position = 0
    with _open(video) as capture:
        for done, frame in enumerate(frames):
            progress("Frames", done, len(frames))
            while position <= int(frame.stem) and capture.grab():
                position += 1
            if position <= int(frame.stem):  # a trimmed video holds packets that are never shown
                del frames.photos[done:]
                break
            write_atomic(
                frame.path, cv2.imencode(".jpg", capture.retrieve()[1], _JPEG)[1].tobytes()
            )
    progress("Frames", len(frames), len(frames))
    _check_marked(video, marked, position)
    names = [frame.name for frame in frames]
    for name in set(earlier["names"]) - set(names):
        (frames.root / Path(name).name).unlink(missing_ok=True)
    write_json(note, {"run": run, "names": names}, indent=None)


def _check_marked(video: Path, marked: set[int], count: int) -> None:
    if marked and max(marked) >= count:
        raise InputError(
            f"{video}: it has no frame {max(marked)}; mark a frame from 0 to {count - 1}"
        )


@contextmanager
def _open(video: Path) -> Iterator[cv2.VideoCapture]:
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # we name the cause ourselves
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    capture = cv2.VideoCapture(str(video.absolute()))
    try:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        yield capture
    finally:
        capture.release()
