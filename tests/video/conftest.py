from fractions import Fraction

import av
import numpy as np
import pytest

BITS = 8
QUIET = {"libx265": {"x265-params": "log-level=none:pools=none"}}


def numbered(number, shape=(64, 96)):
    """Return a frame that spells its number in stripes, above a red corner and moving noise."""
    frame = np.random.default_rng(number).integers(90, 140, (*shape, 3), dtype=np.uint8)
    stripes = (number >> np.arange(BITS) & 1).repeat(shape[1] // BITS)
    frame[: shape[0] // 2] = stripes[:, None] * 255
    frame[-16:, :16] = 230, 20, 20
    return frame


def number_of(frame):
    row = frame[frame.shape[0] // 4, :, 1]
    middles = ((np.arange(BITS) + 0.5) * len(row) / BITS).astype(int)
    return int((row[middles] > 127) @ (1 << np.arange(BITS)))


@pytest.fixture
def frame_numbers():
    return numbered, number_of


@pytest.fixture
def clip(tmp_path):
    """Write a video of `frames`, or of so many numbered ones. `times` are in 25ths of a second."""

    def write(name, frames=40, codec="libx264", times=None, prepare=None, muxer=None, sound=0):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        frames = [numbered(n) for n in range(frames)] if isinstance(frames, int) else frames
        with av.open(str(path), "w", options=muxer or {}) as container:
            stream = container.add_stream(codec, 25, QUIET.get(codec))
            encoder = stream.codec_context
            encoder.height, encoder.width = frames[0].shape[:2]
            encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
            encoder.gop_size, encoder.thread_count = 12, 1
            if prepare:
                prepare(stream)
            audio = container.add_stream("mp2", 48000, layout="mono") if sound else None
            for number, pixels in enumerate(frames):
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
                frame.pts, frame.time_base = times[number] if times else number, Fraction(1, 25)
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
            if audio:
                samples = np.zeros((1, int(sound * 48000)), np.int16)
                silence = av.AudioFrame.from_ndarray(samples, "s16", "mono")
                silence.sample_rate, silence.pts = 48000, 0
                container.mux([*audio.encode(silence), *audio.encode()])
        return path

    return write
