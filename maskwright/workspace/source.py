"""The photos that OUT belongs to: what each holds now, and the frames of a video."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from maskwright.errors import InputError
from maskwright.files.images import read_header, read_photo
from maskwright.files.photos import Photo, PhotoSet, find_photos
from maskwright.objects import Progress
from maskwright.workspace.store import Store, stamp_of

if TYPE_CHECKING:
    from maskwright.files.frames import Clips

FRAMES = "frames"
SKETCH_SIDE = 32
SAME_VIEW = 0.97  # two photos whose small grey copies correlate this well show the same view


class Source:
    """A photo set, as it was when `look` last saw each photo.

    With `clips`, the photos are frames, and each is written to OUT/frames when it is first needed.
    """

    def __init__(self, store: Store, photos: PhotoSet, clips: "Clips | None" = None) -> None:
        self.store, self.photos, self.clips = store, photos, clips
        self.revision = 0  # it grows when a photo changes
        self._stamps = [stamp_of(photo.path) for photo in photos]
        self._digests: dict[int, str | None] = {}
        self._sketches: dict[str | None, np.ndarray] = {}
        self._frames_in_place: set[int] = set()

    def look(self, index: int) -> None:
        """Notice that a photo was changed, turned or deleted."""
        photo = self.photos[index]
        if (stamp := stamp_of(photo.path)) == self._stamps[index]:
            return
        self._stamps[index] = stamp
        self._digests.pop(index, None)
        self._frames_in_place.discard(index)
        self.revision += 1
        with suppress(InputError):  # whoever reads its pixels names the cause
            if not self.clips:
                shape, orientation = read_header(photo.path)
                self.photos.photos[index] = replace(photo, shape=shape, orientation=orientation)

    def is_gone(self, index: int) -> bool:
        return self._stamps[index] is None and not self.clips

    def version(self, index: int) -> str:
        """Return a word that changes when the photo does, without reading it."""
        return "" if self.clips else "-".join(map(str, self._stamps[index] or ()))

    def digest(self, index: int) -> str | None:
        """Return the digest of a photo's file, or `None` if there is none."""
        if index not in self._digests:
            photo = self.photos[index]
            with suppress(InputError):
                self.path(index)
            key = f"{FRAMES}/{photo.name}" if self.clips else f"/{photo.name}"
            self._digests[index] = self.store.digest(key, photo.path, self._stamps[index])
        return self._digests[index]

    def path(self, index: int) -> Path:
        """Return the photo's file."""
        photo = self.photos[index]
        if self.clips and index not in self._frames_in_place:
            name, video = f"{FRAMES}/{photo.name}", self._video_digest(photo)
            with self.store.lock:
                is_ours = self.store.is_ours(name, self.store.content(name))
                if not is_ours or self.store["frames"].get(photo.name) != video:
                    self.store.write(name, self.clips.jpeg(photo.stem))
                    self.store.put("frames", photo.name, video)
                self._stamps[index] = stamp_of(photo.path)
                self._frames_in_place.add(index)
        return photo.path

    def read(self, index: int, longer: int | None = None) -> np.ndarray:
        return read_photo(self.path(index), longer)

    def write_frames(self, progress: Progress) -> None:
        """Bring OUT/frames in line with the chosen frames."""
        if not self.clips:
            return
        wanted = {f"{FRAMES}/{photo.name}" for photo in self.photos}
        for name in set(self.store.files_in(FRAMES)) - wanted:
            self.store.remove(name)
            self.store.put("frames", name.removeprefix(f"{FRAMES}/"), None)
        before = self.store.revision
        for index in range(len(self.photos)):
            self.digest(index)
            if self.store.revision != before:
                progress("Frames", index + 1, len(self.photos))

    def claim_frames(self) -> None:
        """Take the frames that are in OUT/frames to be those of this video."""
        for photo in self.photos if self.clips else ():
            self.store.put("frames", photo.name, self._video_digest(photo))

    def view(self, index: int) -> dict[str, Any]:
        """Return what `shows` needs in order to know this photo again."""
        sketch = b64encode(self._sketch(index).tobytes()).decode()
        shape = list(self.photos[index].shape)
        return {"photo": self.digest(index), "shape": shape, "sketch": sketch}

    def shows(self, index: int, view: dict[str, Any]) -> bool:
        """Tell whether a photo still shows a view, as it does after new tags or new colours."""
        if self.digest(index) == view["photo"]:
            return True
        if list(self.photos[index].shape) != view["shape"]:
            return False
        try:
            now = self._sketch(index).ravel().astype(float)
        except InputError:
            return False
        then = np.frombuffer(b64decode(view["sketch"]), np.uint8).astype(float)
        now, then = now - now.mean(), then - then.mean()
        return bool(now @ then > SAME_VIEW * np.linalg.norm(now) * np.linalg.norm(then))

    def _sketch(self, index: int) -> np.ndarray:
        if (key := self.digest(index)) not in self._sketches:
            grey = cv2.cvtColor(self.read(index, 4 * SKETCH_SIDE), cv2.COLOR_RGB2GRAY)
            size = SKETCH_SIDE, SKETCH_SIDE
            self._sketches[key] = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
        return self._sketches[key]

    def _video_digest(self, frame: Photo) -> str | None:
        assert self.clips
        return self.store.input_digest(self.clips.locate(frame.stem)[0].path)


@dataclass
class Pixels(Sequence[np.ndarray]):
    """Some photos of a set, each read when it is asked for."""

    read: Callable[[int, int | None], np.ndarray]
    indices: Sequence[int]
    longer: int | None = None

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return replace(self, indices=self.indices[index])
        return self.read(self.indices[index], self.longer)


def video_digests(store: Store, clips: "Clips") -> list[str | None]:
    return [store.input_digest(file) for file in clips.files]


def list_photos(store: Store, source: Path, exclude: list[Path]) -> PhotoSet:
    """Do what `find_photos` does, but read only the headers of files that have changed."""

    def header(path: Path) -> tuple[tuple[int, int], int]:
        stamp, known = stamp_of(path), store["headers"].get(str(path))
        if not known or known[0] != stamp:
            shape, orientation = read_header(path)
            store.put("headers", str(path), known := [stamp, *shape, orientation])
        return (known[1], known[2]), known[3]

    photos = find_photos(source, exclude, header)
    for key in store["headers"].keys() - {str(photo.path) for photo in photos}:
        store.put("headers", key, None)
    return photos


def open_clips(
    source: Path, exclude: list[Path], every: int | None, count: int | None
) -> "Clips | None":
    """Open a video or a folder of clips. Return `None` for photos."""
    from maskwright.files.frames import find_clips

    clips = find_clips(source, exclude)
    if clips is None and (every not in (None, 1) or count is not None):
        raise InputError(f"{source}: --every and --frames pick a video's frames; give a video")
    return clips


def check_same_video(store: Store, clips: "Clips") -> None:
    """Refuse a video that has nothing to do with the masks in OUT."""
    earlier = store["run"].get("frames", {}).get("videos")
    if (
        earlier
        and store["results of masks"]
        and set(earlier).isdisjoint(video_digests(store, clips))
    ):
        raise InputError(
            f"{store.out}: it holds the masks of another video; "
            "choose another folder, or start again with segment --overwrite"
        )


def choose_frames(
    store: Store,
    clips: "Clips",
    every: int | None = None,
    count: int | None = None,
    marked: Collection[str] | None = None,
    progress: Progress | None = None,
) -> PhotoSet:
    """Choose a video's frames, and add those that are marked. By default OUT's own choice holds."""
    folder, earlier = store.out / FRAMES, store["run"].get("frames", {})
    videos = video_digests(store, clips)
    rule = earlier.get("rule") if every is None and count is None else [every, count]
    chosen = earlier.get("chosen", [])
    is_same = rule == earlier.get("rule") and videos == earlier.get("videos", videos)
    if not (is_same and chosen and all(_has_frame(clips, stem) for stem in chosen)):
        every, count = rule or (None, None)
        planned = clips.plan(folder, (), 1 if every is None else every, count, progress)
        chosen = [photo.stem for photo in planned]
    if marked is None:
        marked = [name.removesuffix(".jpg") for name in store["given"]]
    strokes = store.out / "strokes"
    painted = [p.relative_to(strokes).with_suffix("").as_posix() for p in strokes.rglob("*.png")]
    stems = {*chosen, *(stem for stem in (*marked, *painted) if _has_frame(clips, stem))}
    places = {id(video): place for place, video in enumerate(clips.videos.values())}
    frames = sorted(
        (places[id(video)], number, stem, video.shape)
        for stem in stems
        for video, number in [clips.locate(stem)]
    )
    photos = [Photo(folder / f"{s}.jpg", f"{s}.jpg", s, shape) for *_, s, shape in frames]
    times = {photo.stem: clips.time(photo.stem) for photo in photos}
    store.put("run", "frames", {"rule": rule, "videos": videos, "chosen": chosen, "times": times})
    return PhotoSet(folder, photos, failed=dict(clips.failed))


def _has_frame(clips: "Clips", stem: str) -> bool:
    try:
        video, number = clips.locate(stem)
    except (KeyError, ValueError, InputError):
        return False
    return number < len(video) and stem.endswith(f"{number:06d}")
