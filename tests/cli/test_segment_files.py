"""What `segment` reads, refuses and writes, with a stand-in for the model."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from maskwright.metrics import iou

pytestmark = pytest.mark.usefixtures("by_colour")
SEGMENT = ("segment", "photos", "--prior", "truth/a.png", "-o", "out")


def read(path):
    return np.array(Image.open(path))


def test_help_loads_nothing_heavy():
    code = (
        "import sys, atexit; from maskwright.cli import main\n"
        "heavy = {'numpy', 'torch', 'numba', 'cv2', 'PIL', 'rich'}\n"
        "atexit.register(lambda: print('loaded', heavy & sys.modules.keys())); main(['--help'])"
    )
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "segment" in out and "loaded set()" in out


def test_every_photo_gets_an_upright_mask_of_its_own_size(cli, capture, report):
    truth = capture("a.jpg", "cam 2/照片 é.JPG") | capture("b.jpg", shape=(150, 70), orientation=6)
    Path("photos/notes.txt").write_text("x")
    result = cli(*SEGMENT)
    assert result.code == 0 and result.out.strip().endswith("report.html")
    for name, mask in truth.items():
        written = read(Path("out/masks", name).with_suffix(".png"))
        assert written.dtype == np.uint8 and np.array_equal(written, mask * 255)
    facts = report()
    assert [(row["name"], row["prior"]) for row in facts["photos"]] == [
        ("cam 2/照片 é.JPG", False),
        ("b.jpg", False),
        ("a.jpg", True),
    ]
    assert facts["format_version"] == 1 and facts["skipped"][0]["name"] == "notes.txt"


def test_out_and_priors_may_lie_among_the_photos(cli, capture, report):
    capture("a.jpg", "b.jpg")
    shutil.copy("truth/a.png", "photos/a.png")
    for _ in range(2):
        cli("segment", "photos", "--prior", "photos/a.png", "-o", "photos/out", "--overwrite")
        assert [row["result"] for row in report("photos/out")["photos"]] == [
            "masks/b.png",
            "masks/a.png",
        ]


def test_priors_of_different_objects_give_palette_masks(cli, capture, report):
    truth = capture("a.jpg", "b.jpg", "c.jpg")
    Path("priors").mkdir()
    for name, label in (("a", 3), ("b", 7)):
        Image.fromarray(truth[f"{name}.jpg"] * np.uint8(label)).save(f"priors/{name}.png")
    assert cli("segment", "photos", "--prior", "priors", "-o", "out").code == 0
    assert [read(f"out/masks/{name}.png").max() for name in "abc"] == [3, 7, 3]
    assert Image.open("out/masks/c.png").mode == "P"
    assert [entry["label"] for entry in report()["labels"]] == [3, 7]


def test_a_prior_may_be_smaller_and_of_a_photo_outside_the_set(cli, capture, report):
    truth = capture("a.jpg", "b.jpg")
    shutil.move("photos/a.jpg", "studio.jpg")
    Image.fromarray(truth["a.jpg"][::2, ::2]).save("small.png")
    assert cli("segment", "photos", "--prior", "studio.jpg=small.png", "-o", "out").code == 0
    assert os.listdir("out/masks") == ["b.png"] and report()["settings"]["priors"] == ["studio.jpg"]


def test_damaged_photos_are_named_and_the_others_done(cli, capture, report, by_colour):
    capture("a.jpg", "b.jpg", "c.jpg")
    whole = Path("photos/b.jpg").read_bytes()
    Path("photos/b.jpg").write_bytes(whole[:2000])
    Path("photos/empty.jpg").touch()
    result = cli(*SEGMENT)
    assert result.code == 1 and "b.jpg" in result.err and "empty.jpg" in result.err
    assert sorted(os.listdir("out/masks")) == ["a.png", "c.png"]
    assert [row["name"] for row in report()["failed"]] == ["b.jpg", "empty.jpg"]
    Path("photos/b.jpg").write_bytes(whole)
    Path("photos/empty.jpg").unlink()
    assert cli(*SEGMENT, "--resume").code == 0 and by_colour.seen == [0, 1, 2, 1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nowhere --prior truth/a.png", "nowhere: no such folder"),
        ("bare --prior truth/a.png", "no photos"),
        ("photos --prior nowhere.png", "nowhere.png: no such"),
        ("photos --prior wide.png", "PHOTO=FILE"),
        ("photos --prior z.jpg=wide.png", "z.jpg: no readable photo"),
        ("photos --prior a.jpg=wide.png", "200×96 but its photo is 128×96"),
        ("photos --prior a.jpg=text.png", "text.png: it is not a picture"),
        ("photos --prior a=black.png --prior b=black.png", "no object"),
        ("photos --prior a=white.png", "background"),
        ("photos --strokes a=black.png", "green stroke"),
        ("photos --prior truth --format obj", "choose from colmap"),
        ("photos --prior truth --grow 3", "add --format"),
        ("photos --prior truth --every 3", "video"),
        ("photos --prior truth --checkpoint x.pth", "add --config"),
        ("photos --prior truth --overwrite --resume", "one of them"),
        ("text.mp4", "text.mp4: it is cut short, or no video"),
    ],
)
def test_bad_input_gives_one_line_and_writes_nothing(refused, capture, arguments, cause):
    capture("a.jpg", "b.jpg")
    Path("bare").mkdir()
    Path("text.png").write_text("words"), Path("text.mp4").write_text("words")
    Image.new("L", (200, 96), 255).save("wide.png")
    Image.new("L", (128, 96), 0).save("black.png"), Image.new("L", (128, 96), 255).save("white.png")
    assert cause in refused("segment", *arguments.split(), "-o", "out")


def test_an_out_that_cannot_be_written_is_refused(refused, capture, monkeypatch):
    capture("a.jpg")
    assert "is a file" in refused(*SEGMENT[:-1], "truth/a.png/out")
    monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK)
    assert "read-only" in refused(*SEGMENT)


def test_overwrite_replaces_only_our_files_and_keeps_retouched_ones(
    cli, refused, capture, snapshot
):
    capture("a.jpg", "b.jpg", "c.jpg")
    cli(*SEGMENT)
    first = snapshot("out/masks")
    Image.new("L", (128, 96), 255).save("out/masks/b.png")
    retouched = Path("out/masks/b.png").read_bytes()
    Path("out/masks/mine.txt").write_bytes(b"mine")
    assert "--resume or --overwrite" in refused(*SEGMENT)
    assert "retouched" in cli(*SEGMENT, "--overwrite").err
    assert snapshot("out/masks") == first | {"mine.txt": b"mine"}
    assert snapshot("out/retouched") == {"b.png": retouched}


def test_inputs_are_never_written_to(cli, refused, capture, snapshot):
    capture("a.jpg", "b.jpg")
    cli(*SEGMENT)
    shutil.copy("truth/b.png", "out/masks/b.png")
    again = ("segment", "photos", "-o", "out", "--overwrite", "--prior")
    assert cli(*again, "out/masks/b.png").code == 0
    assert snapshot("out/masks")["b.png"] == snapshot("truth")["b.png"]
    assert "replace this input" in refused(*again, "a.jpg=out/masks/b.png")
    assert "replace this input" in refused("segment", "out/masks", "-o", "out", "--overwrite")
    cli(*SEGMENT, "--overwrite")
    assert snapshot("out/retouched") == {"b.png": snapshot("truth")["b.png"]}


def test_an_interrupted_run_resumes_to_the_same_files(cli, capture, snapshot, by_colour):
    capture("a.jpg", "b.jpg", "c.jpg", "d.jpg")
    by_colour.stop_after = 2
    result = cli(*SEGMENT)
    assert result.code == 130 and "--resume" in result.err and "Traceback" not in result.err
    by_colour.stop_after = None
    assert cli(*SEGMENT, "--resume").code == 0 and by_colour.seen == [0, 1, 2, 3]
    cli(*SEGMENT[:-1], "unbroken")
    resumed, unbroken = (
        {name: data for name, data in snapshot(out).items() if name[0] != "."}
        for out in ("out", "unbroken")
    )
    assert resumed == unbroken


def test_resume_keeps_retouched_masks_and_redoes_deleted_ones(cli, capture, report, by_colour):
    capture("a.jpg", "b.jpg", "c.jpg")
    cli(*SEGMENT)
    Image.new("L", (128, 96), 255).save("out/masks/b.png")
    Path("out/masks/c.png").unlink()
    assert cli(*SEGMENT, "--resume", "--format", "colmap").code == 0
    assert by_colour.seen == [0, 1, 2, 2]
    assert read("out/masks/b.png").all() and read("out/colmap/b.jpg.png").all()
    assert [row["name"] for row in report()["photos"] if row["retouched"]] == ["b.jpg"]


def test_resume_does_not_take_an_earlier_runs_masks_as_done(cli, capture, by_colour):
    capture("a.jpg", "b.jpg", "c.jpg")
    cli(*SEGMENT)
    by_colour.seen, by_colour.stop_after = [], 1
    cli(*SEGMENT, "--quality", "best", "--overwrite")
    by_colour.stop_after = None
    cli(*SEGMENT, "--quality", "best", "--resume")
    assert by_colour.seen == [0, 1, 2] and not Path("out/retouched").exists()


def test_an_export_of_other_masks_is_named(cli, capture):
    capture("a.jpg", "b.jpg")
    cli("export", "photos", "truth", "--format", "colmap", "-o", "out")
    assert "renew it with --format colmap" in cli(*SEGMENT, "--overwrite").out
    assert "earlier" not in cli(*SEGMENT, "--overwrite", "--format", "colmap").out


def test_resume_refuses_another_run(cli, refused, capture):
    capture("a.jpg", "b.jpg")
    cli(*SEGMENT)
    assert "quality" in refused(*SEGMENT, "--resume", "--quality", "fast")
    assert "priors" in refused(*SEGMENT, "--resume", "--prior", "truth/b.png")
    shutil.copy("truth/b.png", "truth/a.png")
    assert "input files" in refused(*SEGMENT, "--resume")
    assert "not empty" in refused(*SEGMENT[:-1], "truth", "--resume")


@pytest.mark.parametrize("room", range(9))
def test_a_full_disk_leaves_whole_files_and_can_be_resumed(cli, capture, snapshot, room):
    capture("a.jpg", "b.jpg", "c.jpg")
    cli(*SEGMENT[:-1], "unbroken")
    write, written = Path.write_bytes, []

    def fill_up(path, data):
        written.append(write(path, data if len(written) < room else data[: len(data) // 2]))
        if len(written) > room:
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        result = cli(*SEGMENT)
    assert result.code == 2 and "free some space" in result.err.splitlines()[-1]
    left = {
        name: data for name, data in snapshot("out").items() if not name.endswith((".json", ".log"))
    }
    assert left.items() <= snapshot("unbroken").items()
    assert cli(*SEGMENT, "--resume").code == 0
    assert snapshot("out/masks") == snapshot("unbroken/masks")


@pytest.fixture
def video(view, tmp_path):
    writer = cv2.VideoWriter(
        str(tmp_path / "clip.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 9, (128, 96)
    )
    for seed in range(10):
        writer.write(view(seed)[0][..., ::-1])
    writer.release()
    Image.fromarray(view(5)[1]).save(tmp_path / "frame_5.png")
    return "segment", "clip.mp4", "-o", "out", "--every", "4"


@pytest.mark.parametrize("prior", ["frame_5.png", "5=frame_5.png"])
def test_a_video_gives_every_nth_frame_and_the_marked_one(cli, video, view, report, prior):
    assert cli(*video, "--prior", prior, "--format", "colmap").code == 0
    numbers = [0, 4, 5, 8]
    assert sorted(os.listdir("out/frames")) == [f"{number:06d}.jpg" for number in numbers]
    for number in numbers:
        assert iou(read(f"out/colmap/{number:06d}.jpg.png"), view(number)[1]) > 0.9
    assert report()["photos"][-1]["name"] == "000005.jpg"


def test_a_video_run_resumes_and_restarts(cli, refused, video, by_colour):
    assert "from 0 to 9" in refused(*video, "--prior", "10=frame_5.png")
    by_colour.stop_after = 2
    cli(*video, "--prior", "frame_5.png")
    by_colour.stop_after = None
    assert "Frames" not in cli(*video, "--prior", "frame_5.png", "--resume").err
    assert by_colour.seen == [0, 1, 2, 3]
    cli(*video[:-1], "5", "--prior", "out/masks/000005.png", "--overwrite")
    assert sorted(os.listdir("out/frames")) == ["000000.jpg", "000005.jpg"]


def test_a_mark_that_was_saved_over_its_frame_is_not_replaced(cli, refused, video):
    cli(*video, "--prior", "frame_5.png")
    Image.open("frame_5.png").convert("L").save("out/frames/000005.jpg")
    assert "replace this input" in refused(
        *video, "--prior", "out/frames/000005.jpg", "--overwrite"
    )


def test_other_commands_point_to_a_videos_frames(refused, video):
    assert "OUT/frames" in refused("export", "clip.mp4", ".", "--format", "colmap", "-o", "out")


def test_strokes_are_not_taken_for_a_prior_but_red_and_green_objects_are(cli, refused, capture):
    capture("a.jpg")
    painted = np.zeros((96, 128, 3), np.uint8)
    painted[40:43, 30:90], painted[5:8, 10:120] = (0, 255, 0), (255, 0, 0)
    Image.fromarray(painted).save("truth/a.png")
    assert "give it as --strokes" in refused(*SEGMENT)
    painted[40:60, 30:90] = (0, 255, 0)
    Image.fromarray(painted).save("truth/a.png")
    assert cli(*SEGMENT).code == 0
