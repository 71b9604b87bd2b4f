"""The command on a video: what it chooses, and how little a correction or a kill costs."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data as samples

from maskwright.files.drawing import Drawing, encode_drawing
from maskwright.files.masks import read_mask
from maskwright.metrics import iou
from maskwright.objects import Category, Object, Objects
from maskwright.pipelines.segment import Segmenter
from maskwright.workspace import Runner, open_workspace
from maskwright.workspace.batch import Batch

SHAPE = (96, 160)
SCENE = cv2.resize(samples.rocket(), (200, 96))
FACE = cv2.resize(samples.chelsea()[20:280, 110:370], (49, 49))


def frame(step, scene=SCENE):
    """Return a cat's face that drifts over a slowly panning scene, and its mask."""
    photo = scene[:, step : step + 160].copy()
    mask = cv2.circle(np.zeros(SHAPE, np.uint8), (40 + 4 * step, 48), 24, 1, -1) > 0
    photo[mask] = FACE[mask[24:73, 16 + 4 * step : 65 + 4 * step]]
    return photo, mask


@pytest.fixture
def write_clip(cli):
    def write(name, steps, scene=SCENE):
        Path(name).parent.mkdir(exist_ok=True)
        writer = cv2.VideoWriter(name, cv2.VideoWriter.fourcc(*"mp4v"), 10, SHAPE[::-1])
        for step in steps:
            writer.write(frame(step, scene)[0][..., ::-1])
        writer.release()

    for step in (0, 8, 12):
        Image.fromarray(frame(step)[1]).save(f"{step}.png")
    return write


def test_a_folder_of_frames_is_tracked_unless_told_otherwise(cli, write_clip, by_colour, report):
    Path("frames").mkdir()
    for step in range(12):
        Image.fromarray(frame(step)[0]).save(f"frames/img{step}.jpg")
    Path("frames/img1.jpg").write_bytes(Path("frames/img1.jpg").read_bytes()[:900])
    command = ("segment", "frames", "--prior", "img0=0.png", "-o", "out", "--overwrite")
    assert "Tracking" in cli(*command).err and report()["settings"]["tracked"]
    assert "unordered" in cli(*command, "--no-track").err and not report()["settings"]["tracked"]
    assert "differs in --track" in cli(*command[:-1], "--resume", "--track").err


def test_a_correction_redoes_only_its_stretch(cli, write_clip, by_colour):
    write_clip("clip.mp4", range(16))
    command = ("segment", "clip.mp4", "-o", "out", "--prior", "0.png", "--prior", "8.png")
    cli(*command)
    by_colour.seen.clear()
    result = cli(*command, "--prior", "12.png", "--overwrite")
    assert "frame 12 of clip.mp4, at 1.20 s" in result.err
    assert by_colour.seen == [11, 12, 13, 14, 15]
    with open_workspace(Path("clip.mp4"), Path("out")) as workspace:
        assert workspace.is_current()
        workspace.unmark(0)
        assert workspace.stale() == [0, 1, 2, 3, 4]
        frames = list(range(16))
        assert Runner(workspace).shares(frames, 2) == [frames[:11], frames[11:]]
    by_colour.seen.clear()
    cli(*command, "--quality", "fast", "--overwrite")
    assert len(by_colour.seen) == 16


def test_one_id_in_two_classes_is_two_objects_that_each_reach_every_frame(write_clip):
    write_clip("clip.mp4", range(4))
    corner = np.zeros(SHAPE, bool)
    corner[10:50, 100:140] = True

    def mark(number, mask):
        objects = Objects.of(SHAPE, [Object.from_mask(1, Category.numbered(number), mask)])
        return encode_drawing(Drawing(objects, is_checked=True))

    with open_workspace(Path("clip.mp4"), Path("out"), quality="fast") as workspace:
        workspace.set_strokes(0, mark(1, frame(0)[1]))
        workspace.set_strokes(3, mark(2, corner))
        Runner(workspace).apply(lambda *_: None)
        assert iou(read_mask("out/masks/000002.png") == 1, frame(2)[1]) > 0.85
        workspace.set_strokes(0, mark(1, np.roll(frame(0)[1], 1)))
        assert workspace.stale() == [0, 1, 2, 3]


def test_a_killed_run_goes_on_and_carries_the_mark_to_another_clip(cli, write_clip, monkeypatch):
    write_clip("clips/a.mp4", range(5))
    scene = SCENE.copy()  # b has a's background, with another thing in the marked object's place
    scene[:, :160][frame(0)[1]] = cv2.resize(samples.coffee(), SHAPE[::-1])[frame(0)[1]]
    write_clip("clips/b.mp4", [22, 23], np.roll(scene, 22, axis=1))
    command = ("segment", "clips", "--prior", "a.mp4:0=0.png", "--quality", "fast", "-o", "out")
    save, run, saved, done = Batch.save, Segmenter.run, [], []

    def stop_after_three(batch, index, outcome):
        if len(saved) == 3:
            raise KeyboardInterrupt
        saved.append(save(batch, index, outcome))

    def watched(segmenter, marks, **options):
        done.append(list(options["done"]))
        return run(segmenter, marks, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Batch, "save", stop_after_three)
        assert cli(*command).code == 130
    monkeypatch.setattr(Segmenter, "run", watched)
    assert cli(*command, "--resume", "--format", "preview").code == 0 and done == [[0, 1, 2], []]
    for name, step in (("a/a_000004", 4), ("b/b_000000", 22), ("b/b_000001", 23)):
        assert iou(read_mask(f"out/masks/{name}.png"), frame(step)[1]) > 0.85
    assert Path("out/preview/preview.webm").exists()
