import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest

from maskwright import InputError
from maskwright.files.video import Video

KINDS = [
    ("a.mp4", "libx264", {"movflags": "faststart"}),
    ("fragments.mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
    ("a.mov", "libx265", {"movflags": "faststart"}),
    ("a.mkv", "libx264", None),
    ("a.webm", "libvpx", None),
    ("reordered.avi", "libx264", None),
    ("a.avi", "mjpeg", None),
    ("a.mts", "libx264", None),
    ("a.mpg", "mpeg2video", None),
    ("a.wmv", "wmv2", None),
]


@pytest.mark.parametrize("threads", ["1", "4"])
@pytest.mark.parametrize(("name", "codec", "muxer"), KINDS)
def test_any_frame_comes_in_any_order_and_a_cut_is_named(
    clip, frame_numbers, monkeypatch, name, codec, muxer, threads
):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    number_of = frame_numbers[1]
    path = clip(name, 60, codec, muxer=muxer)
    video = Video(path)
    assert (len(video), video.shape, video.damage) == (60, (64, 96), None)
    assert np.allclose(video.times, np.arange(60) / 25)
    order = np.random.default_rng(0).permutation(60)[:30].tolist()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda n: number_of(video.frame(n)), order)) == order
    whole = path.read_bytes()
    for part in (0.6, 0.75, 0.8):
        path.write_bytes(whole[: int(len(whole) * part) | 1])  # never between two packets
        short = Video(path)
        assert "cut short" in short.damage and name in short.damage
        shown = [number_of(short.frame(number)) for number in range(len(short))]
        assert len(shown) < 60 and shown[:-4] == list(range(len(shown) - 4))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.mts", "a.avi"])
def test_sound_that_outlasts_the_picture_is_no_damage(clip, name):
    video = Video(clip(name, 20, "mpeg4" if "avi" in name else "libx264", sound=3))
    assert (len(video), video.damage) == (20, None)


@pytest.mark.parametrize("data", [b"", b"no video", None])
def test_a_file_that_does_not_open_is_named(clip, data):
    path = clip("a.mp4")
    path.write_bytes(path.read_bytes()[:3000] if data is None else data)
    with pytest.raises(InputError, match=r"a\.mp4: .*copy it again"):
        Video(path)


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_frames_are_turned_and_mirrored_as_ffmpeg_defines_it(clip, turns, is_mirrored):
    plain = Video(clip("plain.mp4", 2)).frame(1)
    path = clip("a.mp4", 2, prepare=lambda s: s.set_display_rotation(90 * turns, hflip=is_mirrored))
    shown = np.rot90(plain, turns)[:, :: -1 if is_mirrored else 1]
    assert Video(path).shape == shown.shape[:2] and np.array_equal(Video(path).frame(1), shown)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.mts"])
def test_wide_pixels_become_square(clip, frame_numbers, name):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    video = Video(clip(name, 6, prepare=widen))
    assert video.frame(5).shape == (64, 128, 3) and frame_numbers[1](video.frame(5)) == 5
    assert video.frame(5, longer=64).shape == (32, 64, 3)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_rate_keeps_each_frame_once_with_its_time(clip, frame_numbers, name):
    times = [0, 1, 2, 10, 11, 30, 31, 32, 33, 34, 35, 80]
    video = Video(clip(name, 12, times=times))
    assert np.allclose(video.times * 25, times) and video.damage is None
    assert [frame_numbers[1](video.frame(n)) for n in range(12)] == list(range(12))
    assert [video.number_at(seconds) for seconds in (0, 0.39, 0.4, 1)] == [0, 2, 3, 4]


def test_frames_that_a_phone_trimmed_away_are_not_counted(clip, frame_numbers, tmp_path):
    with av.open(str(clip("whole.mp4"))) as whole, av.open(str(tmp_path / "a.mp4"), "w") as trimmed:
        stream = trimmed.add_stream_from_template(whole.streams.video[0])
        for packet in (packet for packet in whole.demux() if packet.size):
            shift = round(Fraction(5, 25) / packet.time_base)
            packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
            trimmed.mux(packet)
    video = Video(tmp_path / "a.mp4")
    assert (len(video), video.damage) == (35, None)
    assert [frame_numbers[1](video.frame(n)) for n in (20, 0, 34)] == [25, 5, 39]


@pytest.mark.parametrize(("curve", "grey"), [(18, 0.38), (16, 0.38)])
def test_the_grey_card_of_high_dynamic_range_is_a_middle_grey(clip, curve, grey):
    def tag(stream):
        stream.codec_context.color_trc = curve

    # ITU-R BT.2408 puts a grey card at 38% and 26 cd/m² in both HLG and PQ. That is 100 in sRGB.
    frame = np.full((64, 96, 3), round(255 * grey), np.uint8)
    frame[:, 48:] = 150, 90, 90
    shown = Video(clip("a.mp4", [frame], prepare=tag)).frame(0).astype(int)
    assert np.abs(shown[:, :40] - 100).max() <= 4
    assert shown[32, 80, 0] - shown[32, 80, 1] > 80  # unconverted colours look washed out


def test_memory_does_not_grow_with_the_frames_read(clip):
    video = Video(clip("a.mp4", 200, "mpeg4"))
    tracemalloc.start()
    for number in range(200):
        video.frame(number)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * video.frame(0).nbytes
