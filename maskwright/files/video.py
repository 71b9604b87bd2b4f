"""One video file, read as a player shows it. Frames are numbered from 0, in the order shown."""

import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorTrc, VideoReformatter

from maskwright.arrays import check_pixels
from maskwright.files.images import UnreadableError, to_upright
from maskwright.threads import thread_count

SHARPNESS_SIDE = 960  # at this size, blur still shows and most noise is gone
_PROBE = 8  # so many frames are decoded at the start, to see whether the time stamps can be trusted
_KEPT_PIXELS = 32_000_000  # of frames that were passed over, so that stepping back is quick
_HIGH_RANGE = (ColorTrc.ARIB_STD_B67, ColorTrc.SMPTE2084)
_BT2020_TO_SRGB = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
# The signs of the display matrix, for each EXIF orientation.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


@dataclass
class _Index:
    """What a video's packets say without being decoded."""

    stamps: list[int] = field(default_factory=list)
    keys: list[int] = field(default_factory=list)  # the stamps at which decoding can start
    is_ordered: bool = True  # every packet has a stamp, and time never jumps back
    is_cut_short: bool = False
    end: float = 0.0  # when the last packet of any stream ends, in seconds


class Video:
    """The frames of a video: upright, unmirrored and with square pixels.

    Opening it lists the packets, and decodes only the first few frames. Several threads may read.

    Attributes:
        shape: The height and width of a frame.
        times: When each frame is shown, in seconds after the first.
        damage: One line that says what is wrong with the file, if only a part can be read.
    """

    def __init__(self, path: Path) -> None:
        self.path = Path(path)
        self.damage: str | None = None
        self._lock = threading.Lock()
        self._reformatter = VideoReformatter()
        self._cursor: Any = None  # the frames that follow `_shown`
        self._shown: tuple[int, av.VideoFrame] | None = None
        with self._open() as container:
            stream = container.streams.best("video")
            if stream.codec_context.width:
                check_pixels((stream.codec_context.height, stream.codec_context.width), str(path))
            tick, aspect = float(stream.time_base), float(stream.sample_aspect_ratio or 1)
            rate = float(stream.guessed_rate or 25)
            has_no_length = container.format.name in ("asf", "mpeg", "mpegts")
            index = _read_index(container, stream)
        with closing(self._decode()) as frames:
            probe = [(frame.pts, frame.width, frame.height) for frame in islice(frames, _PROBE)]
        if not probe:
            raise UnreadableError(f"{path}: no frame can be decoded; convert it to an H.264 MP4")
        first, width, height = probe[0]
        with closing(self._decode()) as frames:
            self._orientation = _orientation(next(frames))
        self._stored = height, max(1, round(width * aspect))
        self.shape = self._stored[::-1] if self._orientation >= 5 else self._stored
        check_pixels(self.shape, str(path))
        self._passed: deque[Any] = deque(maxlen=_KEPT_PIXELS // (width * height))
        self._stamps = sorted({stamp for stamp in index.stamps if stamp >= (first or 0)})
        self._keys = sorted(index.keys)
        if index.is_ordered and self._stamps[:_PROBE] == [stamp for stamp, _, _ in probe]:
            self.times = (np.array(self._stamps) - first) * tick
        else:  # the frames can only be counted, and found again by counting
            self._stamps, self._keys = [], []
            self.times = np.arange(sum(1 for _ in self._decode())) / rate
        if has_no_length and not index.is_cut_short:  # then only a broken last frame tells
            last = range(len(self))[-4:]
            index.is_cut_short = any(self._is_broken(number) for number in last)
            self.close()
        if index.is_cut_short:
            if len(self._stamps) > 1 and index.stamps[-1] in self._stamps:  # it may be half there
                self.times = np.delete(self.times, self._stamps.index(index.stamps[-1]))
                self._stamps.remove(index.stamps[-1])
            self.damage = (
                f"{path}: it is cut short after {len(self)} frames, "
                f"at {self.times[-1]:.2f} s; copy it again"
            )

    def __len__(self) -> int:
        return len(self.times)

    def frame(self, number: int, longer: int | None = None) -> np.ndarray:
        """Return a frame as RGB `uint8`, shrunk if its longer side is over `longer`.

        Decoding starts at the key frame before it, or goes on from the frame that was read last.
        """
        return to_upright(self._pixels(number, longer, "rgb24"), self._orientation)

    def sharpness(self, number: int) -> float:
        """Return the variance of a frame's Laplacian (Pech-Pacheco et al. 2000)."""
        grey = self._pixels(number, SHARPNESS_SIDE, "gray")
        return float(cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S, ksize=3))[1].item() ** 2)

    def number_at(self, seconds: float) -> int:
        """Return the number of the frame that is on the screen at that time."""
        return int(np.searchsorted(self.times, seconds + 0.005, "right")) - 1  # times are rounded

    def close(self) -> None:
        """Free the decoder and the file, until the next frame is read."""
        with self._lock:
            self._cursor = self._shown = None
            self._passed.clear()

    def _pixels(self, number: int, longer: int | None, format: str) -> np.ndarray:
        if not 0 <= number < len(self):
            raise IndexError(f"{self.path} has no frame {number}")
        scale = min(1, longer / max(self._stored)) if longer else 1
        height, width = (max(1, round(side * scale)) for side in self._stored)
        with self._lock:
            frame = self._find(number)
            is_high = frame.color_trc in _HIGH_RANGE and format == "rgb24"
            picture = self._reformatter.reformat(
                frame,
                width,
                height,
                "rgb48le" if is_high else format,
                interpolation="AREA" if scale < 1 else "BICUBIC",
            )
            pixels = np.array(picture.to_ndarray())
        return _to_standard_range(pixels, frame.color_trc) if is_high else pixels

    def _is_broken(self, number: int) -> bool:
        try:
            return self._find(number).is_corrupt
        except UnreadableError:
            return True

    def _find(self, number: int) -> av.VideoFrame:
        """Decode up to a frame. One that is missing in the middle gives way to the next."""
        wanted = self._stamps[number] if self._stamps else number
        if kept := dict(self._passed).get(wanted):
            return kept
        key = bisect_right(self._keys, wanted) - 1
        start = self._keys[key] if key > 0 else -np.inf
        if self._shown is None or not start <= self._shown[0] <= wanted:
            # A seek may land late, as it does in MPEG streams. Then try an earlier key frame.
            for earlier in (key, key - 1, key - 4, 0):
                frames = self._decode(self._keys[earlier] if earlier > 0 else None)
                self._cursor = ((f.pts, f) for f in frames) if self._stamps else enumerate(frames)
                self._shown = next(self._cursor, None)
                if self._shown and self._shown[0] <= wanted:
                    break
        while self._shown and self._shown[0] < wanted:
            self._shown = next(self._cursor, None)
            if self._shown and self._shown[0] < wanted:
                self._passed.append(self._shown)
        if self._shown is None:
            raise UnreadableError(f"{self.path}: frame {number} cannot be decoded; copy it again")
        return self._shown[1]

    def _decode(self, start: int | None = None) -> Any:
        return _decode(self._open(), start)

    def _open(self) -> Any:
        try:
            container: Any = av.open(str(self.path.absolute()))
        except (av.FFmpegError, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else "it is cut short, or no video"
            raise UnreadableError(f"{self.path}: {cause}; copy it again") from None
        if not container.streams.video or container.streams.best("video").codec_context is None:
            container.close()
            raise UnreadableError(f"{self.path}: it holds no video that we can decode; convert it")
        return container


def _decode(container: Any, start: int | None) -> Iterator[av.VideoFrame]:
    """Yield the frames from the key frame at `start`, passing over damage as a player does."""
    with container, ExitStack() as stack:
        stream = container.streams.best("video")
        decoder = stream.codec_context
        # Freeing a decoder holds the GIL, which its threads need to log damage. Stop them first.
        stack.callback(decoder.flush_buffers)
        decoder.thread_type, decoder.thread_count = "AUTO", min(thread_count(), 4)
        has_begun = start is None
        with suppress(av.FFmpegError):
            if start is not None:
                container.seek(start, stream=stream)
            packets: Iterator[Any] = chain((p for p in container.demux(stream) if p.size), [None])
            for packet, following in pairwise(packets):
                has_begun = has_begun or packet.is_keyframe
                # A broken last packet would take with it the frames that other threads still hold.
                if has_begun and not (following is None and packet.is_corrupt):
                    with suppress(av.FFmpegError):
                        yield from decoder.decode(packet)
        with suppress(av.FFmpegError):
            yield from decoder.decode(None)


def _read_index(container: Any, stream: Any) -> _Index:
    index, last = _Index(), None
    latest: deque[bool] = deque(maxlen=_PROBE)
    try:
        for packet in container.demux():
            if not packet.size:
                continue
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end = (stamp + (packet.duration or 0)) * packet.time_base
                index.end = max(index.end, float(end))
            if packet.stream_index != stream.index:
                continue
            latest.append(packet.is_corrupt)
            index.is_ordered &= packet.pts is not None
            if packet.dts is not None:
                index.is_ordered &= last is None or packet.dts >= last
                last = packet.dts
            if packet.pts is not None and packet.is_keyframe:
                index.keys.append(packet.pts)
            if packet.pts is not None and not packet.is_discard:
                index.stamps.append(packet.pts)
    except av.FFmpegError:
        latest.append(True)
    index.is_cut_short = any(latest) or _promises_more(container, stream, index)
    return index


def _promises_more(container: Any, stream: Any, index: _Index) -> bool:
    """Tell whether the file ends before its header says. Each container says it in its own way."""
    kind, tick = container.format.name.split(",")[0], float(stream.time_base)
    slack = 1.5 * tick * np.diff(sorted(index.stamps)[-_PROBE:]).max(initial=1)
    if kind == "mov":
        return any(entry.pos + entry.size > container.size for entry in stream.index_entries)
    if kind == "avi":
        return bool(index.end + slack < stream.frames * tick)
    if kind == "matroska":
        return bool(index.end + slack < (container.duration or 0) / av.time_base)
    if kind == "asf":  # FFmpeg withholds the duration when the file's size is not the stated one
        return not container.duration
    return kind == "mpegts" and all(container.size % size for size in (188, 192, 204))


def _to_standard_range(picture: np.ndarray, curve: int) -> np.ndarray:
    """Turn 16-bit HLG or PQ (ITU-R BT.2100) into 8-bit sRGB, with its white at 203 cd/m²."""
    signal = np.linspace(0, 1, 1024)
    if curve == ColorTrc.ARIB_STD_B67:
        high = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, high) ** 1.2
    else:
        root = signal ** (1 / 78.84375)
        nits = 1e4 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
    light = nits / 203
    light = np.where(light < 0.5, light, 1 - 0.25 / light.clip(0.5))  # highlights roll off
    linear: np.ndarray = cv2.transform(np.uint16(light * 65535)[picture >> 6], _BT2020_TO_SRGB)
    levels = np.linspace(0, 1, 65536)
    srgb = np.where(levels < 0.0031308, 12.92 * levels, 1.055 * levels ** (1 / 2.4) - 0.055)
    return np.rint(255 * srgb).astype(np.uint8)[linear]


def _orientation(frame: av.VideoFrame) -> int:
    """Return the EXIF orientation that is nearest to the frame's display matrix."""
    if (data := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    a, b, _, c, d = np.frombuffer(bytes(data), np.int32)[:5].tolist()
    signs = np.sign((a, 0, 0, d) if abs(a) >= abs(b) else (0, b, c, 0))
    return _ORIENTATIONS.get(tuple(signs.tolist()), 1)
