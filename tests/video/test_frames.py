import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from maskwright import InputError
from maskwright.files.frames import find_clips


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def frame_of(source, argument):
    file = Path(argument.split("=")[-1])
    file.parent.mkdir(exist_ok=True)
    file.touch()
    clips = find_clips(Path(source))
    (rewritten,), (stem,) = clips.name_marks([argument])
    assert rewritten in (f"{stem}={file}", str(file))
    return stem


@pytest.mark.parametrize(
    ("argument", "number"),
    [
        ("12.png", 12),
        ("frame_012.jpg.png", 12),
        ("take2_12_mask.png", 12),
        ("IMG_0008_3.png", 3),
        ("IMG_0008.MOV_frame_3.png", 3),
        ("8=IMG_0008.png", 8),
        ("0.5s=a.png", 12),
        ("IMG_0008.MOV:0.2s=a.png", 5),
        ("out/frames/000007.jpg=a.png", 7),
    ],
)
def test_a_mark_names_its_frame(clip, argument, number):
    clip("IMG_0008.MOV", 20, "mpeg4")
    assert frame_of("IMG_0008.MOV", argument) == f"{number:06d}"


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("IMG_0008.png", "write 0=IMG_0008.png"),
        ("img_0008_mask.png", "which frame"),
        ("mask-IMG_0008.png", "which frame"),
        ("IMG_0008.MOV.png", "which frame"),
        ("IMG_0008.MOV=a.png", "which frame"),
        ("first.png", "which frame"),
        ("20.png", "from 0 to 19"),
        ("9s=a.png", "ends at 0.76 s"),
        ("0.5=a.png", "no frame number"),
        ("-1=a.png", "no frame number"),
    ],
)
def test_a_mark_whose_frame_is_unclear_is_refused(clip, argument, cause):
    clip("IMG_0008.MOV", 20, "mpeg4")
    with pytest.raises(InputError, match=cause):
        frame_of("IMG_0008.MOV", argument)


def test_a_clip_that_is_named_by_a_number(clip):
    clip("1.mp4", 5, "mpeg4")
    assert frame_of("1.mp4", "1=a.png") == frame_of("1.mp4", "1=1.png") == "000001"
    with pytest.raises(InputError, match="which frame"):
        frame_of("1.mp4", "1.png")


def test_a_folder_of_clips(clip, frame_numbers):
    for name, length in [("a.mp4", 6), ("a_2.mp4", 12), ("top/a.mp4", 6)]:
        clip(f"clips/{name}", length, "mpeg4")
    Path("clips/broken.mp4").touch()
    assert (
        frame_of("clips", "a_2.mp4:3=m.png") == frame_of("clips", "a_2_3.png") == "a_2/a_2_000003"
    )
    assert frame_of("clips", "top/a.mp4:1=m.png") == "top/a/top_a_000001"
    assert frame_of("clips", "a.mp4:1=m.png") == frame_of("clips", "a_000001.png") == "a/a_000001"
    with pytest.raises(InputError, match="which clip"):
        frame_of("clips", "3.png")
    clips = find_clips(Path("clips"))
    photos = clips.plan(Path("frames"), {"a/a_000001"}, every=6)
    assert [Path(photo.name).name for photo in photos] == [
        *("a_000000.jpg", "a_000001.jpg", "a_2_000000.jpg", "a_2_000006.jpg", "top_a_000000.jpg")
    ]
    assert [frame_numbers[1](clips.read(photo.stem)) for photo in photos] == [0, 1, 0, 6, 0]
    assert list(photos.failed) == ["broken.mp4"]
    assert clips.describe("a_2/a_2_000006") == "frame 6 of a_2.mp4, at 0.24 s"
    assert len(clips.plan(Path("frames"), count=8)) == 8


@pytest.mark.parametrize(
    ("picture", "is_clips"), [("IMG_1_0.png", True), ("IMG_1.HEIC", False), ("b.jpg", False)]
)
def test_a_clip_among_photos_leaves_them_a_photo_set(clip, picture, is_clips):
    clip("set/IMG_1.MOV", 2, "mpeg4")
    Path("set", picture).touch()
    assert (find_clips(Path("set")) is not None) == is_clips


def test_the_sharpest_frame_of_each_stretch_is_taken(clip):
    random = np.random.default_rng(1)
    scene = cv2.resize(
        random.integers(0, 255, (24, 50, 3), dtype=np.uint8), (200, 96), None, 0, 0, 0
    )
    sharp = [3, 11, 27, 30]
    frames = [
        cv2.blur(scene, (1 if n in sharp else random.integers(3, 9), 1))[:, n : n + 128].copy()
        for n in range(40)
    ]
    photos = find_clips(clip("a.mp4", frames)).plan(Path("frames"), {"000020"}, count=4)
    assert [int(photo.stem) for photo in photos] == sorted([*sharp, 20])


def test_annotations_name_their_frames(clip):
    clips = find_clips(clip("clips/A.mp4", 9, "mpeg4").parent)
    for name in ["ours/A/A_000003.json", "ours/A/A_000003.jpg", "ours/class_names.txt"]:
        for path in (Path(name), Path(name.replace("ours", "theirs").replace("00000", ""))):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    images = [{"id": n, "file_name": f"A/A_00000{n}.jpg"} for n in (3, 4)]
    Path("coco.json").write_text(json.dumps({"images": images, "annotations": [{"image_id": 3}]}))
    for argument in ("ours", "coco.json"):
        assert clips.name_marks([argument]) == ([argument], {"A/A_000003"})
    assert clips.name_marks(["theirs"])[0] == [f"A/A_000003={Path('theirs/A/A_3.json')}"]
    Path("theirs/first.png").touch()
    with pytest.raises(InputError, match=r"first\.png: .*which frame"):
        clips.name_marks(["theirs"])
