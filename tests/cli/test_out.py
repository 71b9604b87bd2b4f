"""The command and the page on one OUT: nothing is lost, and nothing old passes for new."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from maskwright import InputError
from maskwright.files.drawing import Drawing, encode_drawing
from maskwright.files.exports import ExportOptions
from maskwright.objects import Category, Objects
from maskwright.workspace import Runner, open_workspace
from maskwright.workspace.results import stored_objects
from maskwright.workspace.retouch import with_instances

pytestmark = pytest.mark.usefixtures("by_colour")
SEGMENT = ("segment", "photos", "--prior", "truth/a.png", "-o", "out")
EXPORT = ("export", "photos", "out/masks", "-o", "elsewhere", "--overwrite", "--format", "colmap")
SHAPE = (96, 128)


def read(path):
    return np.array(Image.open(path))


def page(source="photos"):
    return open_workspace(Path(source), Path("out"))


def apply(workspace, progress=lambda *_: None):
    return Runner(workspace).apply(progress)


def block(left=10, right=40):
    mask = np.zeros(SHAPE, bool)
    mask[5:30, left:right] = True
    return mask


def drawing(*masks, classes=None):
    objects = Objects(np.reshape(masks, (-1, *SHAPE)), classes)
    return encode_drawing(Drawing(objects, is_checked=True))


def coco(out="out"):
    document = json.loads(Path(out, "coco/annotations.json").read_text())
    return {one["id"]: one["name"] for one in document["categories"]}, document["annotations"]


def labelme(path, **boxes):
    shapes = [
        {"label": name.rstrip("_"), "shape_type": "rectangle", "points": [[x, 5], [x + 19, 29]]}
        for name, x in boxes.items()
    ]
    Path(path).write_text(json.dumps({"imageHeight": 96, "imageWidth": 128, "shapes": shapes}))


@pytest.fixture
def truth(capture):
    return capture("a.jpg", "b.jpg", "c.jpg")


@pytest.fixture
def clip(view, tmp_path):
    def write(name="clip.mp4", seeds=range(10)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        writer = cv2.VideoWriter(
            str(tmp_path / name), cv2.VideoWriter.fourcc(*"mp4v"), 10, (128, 96)
        )
        for seed in seeds:
            writer.write(view(seed)[0][..., ::-1])
        writer.release()
        Image.fromarray(view(0)[1]).save(tmp_path / "0.png")
        return "segment", name.split("/")[0], "-o", "out"

    return write


def test_a_retouched_export_stays_until_its_mask_changes_and_is_then_kept(cli, truth, snapshot):
    cli(*SEGMENT, "--format", "colmap")
    Image.fromarray(block()).save("out/colmap/b.jpg.png")
    mine = snapshot("out/colmap")["b.jpg.png"]
    cli(*SEGMENT, "--format", "colmap", "--resume")
    assert snapshot("out/colmap")["b.jpg.png"] == mine
    assert "retouched" in cli(*SEGMENT, "--format", "colmap", "--grow", "2", "--resume").err
    Image.fromarray(block(50, 90)).save("out/colmap/b.jpg.png")
    again = snapshot("out/colmap")["b.jpg.png"]
    cli(*SEGMENT, "--format", "colmap", "--resume")
    assert snapshot("out/retouched/colmap") == {"b.jpg.png": mine, "b.jpg.2.png": again}


def test_the_users_files_among_frames_and_reports_are_kept(cli, clip, snapshot):
    mine = {"frames/000002.jpg": b"mine", "frames/000003.jpg": b"too", "report.html": b"notes"}
    Path("out/frames").mkdir(parents=True)
    for name, data in mine.items():
        Path("out", name).write_bytes(data)
    assert cli(*clip(), "--prior", "0.png", "--every", "2", "--overwrite").code == 0
    assert snapshot("out/frames")["000003.jpg"] == mine.pop("frames/000003.jpg")
    assert snapshot("out/retouched") == mine


def test_the_masks_of_two_runs_are_never_exported_together(cli, refused, truth, by_colour):
    cli(*SEGMENT)
    by_colour.stop_after = 4
    assert cli(*SEGMENT, "--quality", "best", "--overwrite").code == 130
    assert "--resume" in refused(*EXPORT)
    by_colour.stop_after = None
    assert cli(*SEGMENT, "--resume").code == 0 and cli(*EXPORT).code == 0


def test_the_export_of_a_stopped_first_run_says_to_resume(cli, truth, by_colour):
    by_colour.stop_after = 2
    assert cli(*SEGMENT).code == 130
    result = cli(*EXPORT)
    assert result.code == 1 and "c.jpg" in result.err and "--resume" in result.err


@pytest.mark.parametrize(
    ("again", "exports"),
    [
        (["--resume"], {"colmap", "coco"}),
        (["--resume", "--format", "yolo"], {"colmap", "coco", "yolo"}),
        (["--overwrite"], set()),
    ],
)
def test_a_stopped_run_keeps_its_formats(cli, truth, by_colour, snapshot, again, exports):
    formats = ("--format", "colmap", "--format", "coco", "--grow", "2")
    by_colour.stop_after = 2
    assert cli(*SEGMENT, *formats).code == 130
    by_colour.stop_after = None
    assert cli(*SEGMENT, *again).code == 0
    assert {"colmap", "coco", "yolo"} & set(os.listdir("out")) == exports
    cli(*SEGMENT[:-1], "whole", *formats)
    assert (snapshot("out/colmap") == snapshot("whole/colmap")) == bool(exports)
    shutil.rmtree("out/coco", ignore_errors=True)
    assert cli(*SEGMENT, "--resume").code == 0 and not Path("out/coco").exists()


def test_a_stopped_refine_keeps_its_formats(cli, truth, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    refine = ("refine", "photos", "truth", "--method", "mean_field", "-o", "out")
    with monkeypatch.context() as patch:
        patch.setattr("maskwright.cli.job.Job.map", interrupt)
        assert cli(*refine, "--format", "colmap").code == 130
    assert cli(*refine, "--resume").code == 0 and len(os.listdir("out/colmap")) == 3


def test_a_stopped_runs_export_that_lost_its_scene_is_left_out(cli, truth, by_colour):
    frames = [{"file_path": f"photos/{name}"} for name in truth]
    Path("transforms.json").write_text(json.dumps({"frames": frames}))
    by_colour.stop_after = 2
    assert cli(*SEGMENT, "--format", "nerfstudio", "--transforms", "transforms.json").code == 130
    by_colour.stop_after = None
    os.remove("transforms.json")
    result = cli(*SEGMENT, "--resume")
    assert result.code == 0 and "--format nerfstudio is left out" in result.out
    assert "nerfstudio" not in cli(*SEGMENT, "--resume").out


def test_a_second_writer_is_refused_and_a_dead_one_does_not_block(cli, refused, truth):
    code = "import pathlib; from maskwright.workspace.store import Store\n"
    code += "store = Store.writing(pathlib.Path('out')); print(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as first:
        first.stdout.readline()
        assert "another run" in refused(*SEGMENT, "--overwrite")
        assert "another run" in refused(
            "export", "photos", "truth", "--format", "coco", "-o", "out"
        )
        with pytest.raises(InputError, match="another run"), page():
            pass
        first.kill()
    assert cli(*SEGMENT).code == 0


@pytest.mark.parametrize("how", ["--resume", "--overwrite"])
def test_a_deleted_photo_leaves_the_masks_and_every_export(cli, truth, snapshot, how):
    cli(*SEGMENT, "--format", "rgba", "--format", "coco")
    Image.fromarray(block()).save("out/masks/b.png")
    for name in ("b.jpg", "c.jpg"):
        Path("photos", name).unlink()
    assert cli(*SEGMENT, how).code == 0
    assert os.listdir("out/masks") == os.listdir("out/rgba") == ["a.png"] and len(coco()[1]) == 1
    assert np.array_equal(read("out/retouched/b.png"), block())


def test_other_frames_replace_the_earlier_ones_and_are_no_resume(cli, refused, clip):
    command = (*clip(), "--prior", "0.png")
    assert (
        "frame 0 of clip.mp4, at 0.00 s"
        in cli(*command, "--every", "4", "--format", "meshroom").err
    )
    assert "--every" in refused(*command, "--every", "3", "--resume")
    assert "Resuming: 3 of 3" in cli(*command, "--resume").err
    cli(*command, "--every", "5", "--overwrite")
    for folder in ("frames", "masks", "meshroom"):
        assert sorted(name[:6] for name in os.listdir(f"out/{folder}")) == ["000000", "000005"]
    for source in ("clip.mp4", "out/frames"):
        with page(source) as workspace:
            assert workspace.is_current() and workspace.status(0).is_marked
        assert cli("export", source, *EXPORT[2:]).code == 0


def test_another_video_gives_other_frames(cli, clip, view):
    cli(*clip(), "--prior", "0.png")
    cli(*clip(seeds=[0, 7]), "--prior", "0.png", "--overwrite")
    assert np.mean((read("out/masks/000001.png") > 0) == view(7)[1]) > 0.98


@pytest.mark.parametrize("change", ["turned", "replaced"])
def test_a_changed_photo_loses_its_mask(cli, truth, view, change):
    cli(*SEGMENT)
    with page() as workspace:
        before = Path("photos/b.jpg").stat()
        photo, mask = view(9) if change == "replaced" else map(np.rot90, view(1))
        Image.fromarray(photo).save("photos/b.jpg", quality=98, subsampling=0)
        os.utime("photos/b.jpg", ns=(before.st_atime_ns, before.st_mtime_ns))
        workspace.refresh()
        assert workspace.stale() == [1] and workspace.objects(1) is None
        result = cli(*EXPORT)
        assert result.code == 1 and "b.jpg: it has changed" in result.err
        assert sorted(os.listdir("elsewhere/colmap")) == ["a.jpg.png", "c.jpg.png"]
        apply(workspace)
        assert workspace.is_current() and np.array_equal(read("out/masks/b.png") > 0, mask)


def test_a_failed_photo_that_is_copied_again_is_done(cli, truth):
    whole = Path("photos/b.jpg").read_bytes()
    Path("photos/b.jpg").write_bytes(whole[:2000])
    cli(*SEGMENT)
    with page() as workspace:
        assert workspace.status(1).error and workspace.is_current()
        export = Runner(workspace).export("colmap", ExportOptions(), lambda *_: None)
        assert list(export.failed) == ["b.jpg"]
        Path("photos/b.jpg").write_bytes(whole)
        workspace.refresh()
        assert workspace.stale() == [1] and not workspace.status(1).error
        assert not apply(workspace).failed and Path("out/colmap/b.jpg.png").exists()


def test_a_lone_class_keeps_its_number_also_when_retouched(cli, truth):
    Image.fromarray(truth["a.jpg"] * np.uint8(15)).save("truth/a.png")
    cli(*SEGMENT)
    Image.fromarray(block()).save("out/masks/b.png")
    cli("export", "photos", "out", "-o", "out", "--format", "coco")
    assert list(coco()[0]) == [15] and [one["category_id"] for one in coco()[1]] == [15] * 3


def test_names_instances_and_settings_outlive_a_mend_in_the_page(cli, truth, report):
    labelme("a.json", fig=10, fig_=40, date=80)
    cli("segment", "photos", "--prior", "a.json", "-o", "out", "--quality", "best", "--format=coco")
    with page() as workspace:
        workspace.set_strokes(1, drawing(block(), classes=[2]))
        apply(workspace)
    assert coco()[0] == {1: "fig", 2: "date"} and report()["settings"]["quality"] == "best"
    assert [one["category_id"] for one in coco()[1]] == [1, 1, 2, 2, 1]
    assert stored_objects(Path("out"))(Path("out/masks/a.png")).classes == ["fig", "fig", "date"]


def test_a_class_keeps_its_number_but_an_abandoned_one_is_not_exported(cli, truth):
    command = (
        "segment",
        "photos",
        "--prior",
        "a.json",
        "-o",
        "out",
        "--format=coco",
        "--overwrite",
    )
    for boxes, expected in [
        ({"fgi": 10, "date": 80}, {1: "fgi", 2: "date"}),
        ({"date": 80, "fig": 10}, {2: "date", 3: "fig"}),
    ]:
        labelme("a.json", **boxes)
        cli(*command)
        assert coco()[0] == expected


def test_a_retouch_in_plain_colours_keeps_the_classes(cli, truth, report):
    prior = np.zeros((*SHAPE, 3), np.uint8)
    prior[block()], prior[block(60, 100)] = (255, 0, 0), (0, 0, 255)
    Image.fromarray(prior).save("truth/a.png")
    cli(*SEGMENT)
    labels, blue = report()["labels"], read("out/masks/a.png")[10, 70]
    for shift in (3, 6):
        Image.fromarray(np.roll(prior * block(60, 100)[..., None], shift, 0)).save(
            "out/masks/b.png"
        )
        with page() as workspace:
            workspace.set_class(Category(int(blue), "sky", (9, 9, 9)))
            apply(workspace)
            assert list(workspace.mark(1).objects.categories) == [blue]
            workspace.set_class(Category(int(blue), f"object {blue}", (0, 0, 255)))
            apply(workspace)
        assert report()["labels"] == labels
    cli(*SEGMENT, "--prior", "out/masks/b.png", "--overwrite")
    assert report()["labels"] == labels


def test_a_retouch_keeps_instances_apart():
    before = Objects([block(10, 30), block(30, 50)], ["fig", "fig"])
    after = with_instances(
        Objects.from_labels((block(10, 60) | block(90, 99)).view(np.uint8)), before
    )
    assert [(item.id, item.box.left, item.box.right) for item in after] == [
        (1, 10, 30),
        (2, 30, 60),
        (3, 90, 99),
    ]


@pytest.mark.parametrize("is_painted", [False, True])
def test_a_prior_that_was_fixed_does_not_come_back(cli, truth, is_painted):
    cli(*SEGMENT)
    with page() as workspace:
        workspace.set_strokes(1, drawing(block()))
        if is_painted:
            workspace.set_strokes(0, drawing(truth["a.jpg"] | block()))
    Image.fromarray(block(50, 90)).save("truth/a.png")
    assert "strokes/b.png: 1 object in b.jpg" in cli(*SEGMENT, "--overwrite").err
    assert Path("out/retouched/strokes/a.png").exists() == is_painted
    with page() as workspace:
        assert workspace.is_current()
        assert np.array_equal(workspace.mark(0).objects.masks[0], block(50, 90))
    assert np.array_equal(read("out/masks/b.png") > 0, block())


def test_an_export_never_lacks_the_pages_mends(cli, refused, truth):
    cli(*SEGMENT, "--format", "colmap", "--invert")
    with page() as workspace:
        workspace.set_strokes(1, drawing(block()))
        assert workspace.exports() == {"colmap": False}
    assert "marks have changed" in refused(*EXPORT)
    with page() as workspace:
        assert "renewed" in apply(workspace).remarks[0] and workspace.exports() == {"colmap": True}
        assert np.array_equal(read("out/colmap/b.jpg.png") == 0, block())
        workspace.set_class(Category(1, "ring"))
        assert not workspace.stale() and not workspace.is_current()


def test_an_export_that_was_deleted_is_neither_up_to_date_nor_made_again(cli, truth):
    cli(*SEGMENT, "--format", "colmap", "--format", "rgba")
    shutil.rmtree("out/rgba")
    with page() as workspace:
        assert workspace.exports() == {"colmap": True}
        workspace.set_strokes(1, drawing(block()))
        apply(workspace)
    assert not Path("out/rgba").exists()
    cli(*SEGMENT, "--format", "rgba", "--resume")
    assert len(os.listdir("out/rgba")) == 3


def test_an_export_follows_its_colmap_model(cli, truth, snapshot):
    def write_model(distortion):
        Path("model").mkdir(exist_ok=True)
        Path("model/cameras.txt").write_text(f"1 SIMPLE_RADIAL 128 96 100 64 48 {distortion}\n")
        Path("model/images.txt").write_text("1 1 0 0 0 0 0 0 1 a.jpg\n\n")

    write_model(0.3)
    cli(*SEGMENT, "--format", "colmap", "--colmap-model", "model")
    first = snapshot("out/colmap-undistorted")
    with page() as workspace:
        assert workspace.is_current()
        write_model(-0.1)
        revision = workspace.revision
        workspace.refresh()
        assert workspace.revision > revision and not workspace.is_current()
    assert "renewed" in cli(*SEGMENT, "--resume").out
    second = snapshot("out/colmap-undistorted")
    assert second.keys() == first.keys() and second != first
    shutil.rmtree("model")
    assert "export" not in cli(*SEGMENT, "--resume").out.partition("photos done")[0]
    assert snapshot("out/colmap-undistorted") == second


def test_cutout_and_the_rgba_export_never_pass_for_each_other(
    cli, refused, truth, snapshot, monkeypatch
):
    monkeypatch.setattr("maskwright.pipelines.cutout.Finder.main_object", lambda *_: (block(), 1))
    cutout = ("cutout", "photos", "-o", "out")
    cli(*SEGMENT, "--format", "rgba")
    exported = snapshot("out/rgba")
    assert cli(*cutout, "--overwrite").code == 0 and (cut := snapshot("out/rgba")) != exported
    result = cli(*SEGMENT, "--quality", "best", "--overwrite")
    assert snapshot("out/rgba") == cut and "rgba" not in result.out.partition("photos done")[0]
    cli(*SEGMENT, "--format", "rgba", "--resume")
    assert snapshot("out/rgba") == exported and "command" in refused(*cutout, "--resume")


def test_a_mark_that_is_taken_back_leaves_nothing_behind(cli, truth, snapshot):
    cli(*SEGMENT)
    first = snapshot("out/masks")
    with page() as workspace:
        unmarked = workspace.mark_state(1)
        workspace.set_strokes(1, drawing(block()))
        Image.fromarray(block()).save("out/masks/c.png")
        apply(workspace)
        assert all(workspace.status(index).is_marked for index in range(3))
        workspace.restore_mark(1, unmarked)
        Path("out/masks/c.png").write_bytes(first["c.png"])
        workspace.refresh()
        for index in (1, 2):
            status = workspace.status(index)
            assert not status.is_marked and status.confidence is None and status.is_stale
        assert workspace.objects(1) is None
        apply(workspace)
    assert snapshot("out/masks") == first and not Path("out/retouched").exists()


def test_painting_on_a_retouch_and_unmarking_can_be_undone(cli, truth):
    cli(*SEGMENT)
    Image.fromarray(block()).save("out/masks/b.png")
    with page() as workspace:
        states = [workspace.mark_state(index) for index in (0, 1)]
        workspace.set_strokes(1, drawing(block(10, 80)))
        workspace.unmark(0)
        apply(workspace)
        assert np.array_equal(read("out/masks/b.png") > 0, block(10, 80))
        assert np.array_equal(read("out/retouched/b.png"), block())
        for index, state in enumerate(states):
            workspace.restore_mark(index, state)
        assert np.array_equal(workspace.mark(0).objects.masks[0], truth["a.jpg"])
        assert np.array_equal(workspace.mark(1).objects.masks[0], block())


@pytest.mark.parametrize("marks", [(), ("--prior", "studio.jpg=truth/a.png")])
def test_absent_may_be_the_only_mark_in_the_set(cli, truth, marks):
    shutil.move("photos/a.jpg", "studio.jpg")
    cli("segment", "photos", "-o", "out", *marks)
    Path("studio.jpg").unlink()
    with page() as workspace:
        workspace.set_strokes(0, drawing())
        assert Runner(workspace).export("colmap", ExportOptions(), lambda *_: None).done == 2
    assert not read("out/colmap/b.jpg.png").any() and read("out/colmap/c.jpg.png").any()


def test_a_mark_outlasts_new_colours_but_not_a_turn(cli, truth, view):
    cli(*SEGMENT)
    with page() as workspace:
        workspace.set_strokes(1, drawing(block()))
        Image.fromarray(view(0)[0] // 2).save("photos/a.jpg")
        Image.fromarray(np.rot90(view(1)[0], 2)).save("photos/b.jpg", quality=98, subsampling=0)
        assert "b.jpg: the photo has changed" in apply(workspace).warnings[0]
        assert workspace.mark(0) and workspace.mark(1) is None and workspace.status(1).is_marked
        assert np.array_equal(read("out/masks/b.png") > 0, np.rot90(truth["b.jpg"], 2))
        workspace.unmark(1)
        assert not workspace.status(1).is_marked and Path("out/retouched/strokes/b.png").exists()


def test_losing_the_last_mark_does_not_choose_another_object(cli, truth, snapshot):
    cli(*SEGMENT)
    Path("photos/a.jpg").unlink()
    with page() as workspace, pytest.raises(InputError, match="No mark shows an object"):
        apply(workspace)
    assert len(snapshot("out/masks")) == 3 and cli(*EXPORT).code == 0


def test_the_report_shows_every_mask_as_it_is(cli, truth, report, by_colour):
    cli(*SEGMENT)
    before = Path("out/report.html").read_text()
    Image.fromarray(block()).save("out/masks/b.png")
    assert "--prior out/masks/b.png" in cli(*SEGMENT, "--resume").out.replace("\\", "/")
    pictures = [
        set(text.split("base64,")[1:]) for text in (before, Path("out/report.html").read_text())
    ]
    assert len({p[:5000] for p in pictures[1]} - {p[:5000] for p in pictures[0]}) == 1
    assert {row["name"]: row["coverage"] for row in report()["photos"]}["b.jpg"] == 0.061
    by_colour.stop_after = len(by_colour.seen) + 1
    with page() as workspace, pytest.raises(KeyboardInterrupt):
        apply(workspace)
    rows = {row["name"]: row["outdated"] for row in report()["photos"]}
    assert rows == {"a.jpg": False, "b.jpg": True, "c.jpg": True}


def test_a_copied_out_is_still_up_to_date(cli, truth, by_colour):
    cli(*SEGMENT, "--format", "colmap")
    for name in ("photos", "out"):
        shutil.copytree(name, f"copy/{name}", copy_function=shutil.copy)
    with open_workspace(Path("copy/photos"), Path("copy/out")) as workspace:
        assert workspace.is_current() and not workspace.status(1).is_retouched


def test_masks_are_scaled_for_larger_copies_of_the_photos(cli, truth):
    cli(*SEGMENT)
    Path("large").mkdir()
    for name in truth:
        Image.open(f"photos/{name}").resize((256, 192)).save(f"large/{name}")
    assert cli("export", "large", *EXPORT[2:]).code == 0
    assert read("elsewhere/colmap/b.jpg.png").shape == (192, 256)


def test_the_run_says_what_it_read_and_what_needs_a_look(cli, capture, report):
    capture(*(f"{name}.jpg" for name in "abcdef"))
    Image.new("RGB", (128, 96), "green").save("photos/b.jpg")
    result = cli(*SEGMENT)
    assert result.err.startswith("a.png: 1 object") and "unordered" in result.err
    assert "1 empty, 4 doubtful. Most worth marking next: f.jpg, e.jpg, d.jpg." in result.out
    assert report()["marks"] == [
        {"name": "a.jpg", "source": "a.png", "objects": 1, "classes": ["object 1"]}
    ]


@pytest.mark.parametrize("option", ["--largest", "--min-area=200"])
def test_small_pieces_leave_the_masks_too(cli, truth, view, option):
    photo = view(1)[0]
    photo[:8, :8] = 255, 0, 0
    Image.fromarray(photo).save("photos/b.jpg", quality=98, subsampling=0)
    assert cli(*SEGMENT, option).code == 0
    assert np.array_equal(read("out/masks/b.png") > 0, truth["b.jpg"])


def test_transparent_pixels_are_no_part_of_an_object(cli, truth, view):
    Image.fromarray(np.dstack([view(1)[0], block(0, 128) * np.uint8(255)])).save("photos/d.png")
    cli(*SEGMENT)
    assert np.array_equal(read("out/masks/d.png") > 0, truth["b.jpg"] & block(0, 128))


def test_other_photos_do_not_cost_an_out_its_masks(cli, refused, truth, clip, snapshot):
    cli(*SEGMENT)
    video = clip()
    for source in ("photos/a.jpg", "truth", "clip.mp4"):
        with pytest.raises(InputError, match="masks of other photos"), page(source):
            pass
    assert "other photos" in refused("segment", "photos/a.jpg", *SEGMENT[2:], "--resume")
    assert len(snapshot("out/masks")) == 3
    cli(*video, "--prior", "0.png", "--overwrite")
    with open_workspace(Path("clip.mp4"), Path("out"), every=5) as workspace:
        assert len(workspace.photos) == 2
    assert "another video" in refused(*clip(seeds=range(1, 11)), "--resume")


def test_photos_that_stand_alone_can_be_done_piece_by_piece(cli, truth):
    for name in ("a.jpg", "b.jpg", "c.jpg"):
        cli("saliency", f"photos/{name}", "-o", "out", "--features", "lab", "--overwrite")
        Path("photos/a.jpg").unlink(missing_ok=True)
    assert sorted(os.listdir("out/maps")) == ["b.png", "c.png"]


@pytest.mark.parametrize("is_from_page", [False, True])
def test_strokes_in_out_that_are_given_with_a_prior_stay_and_count(cli, truth, is_from_page):
    strokes = Path("out/strokes/a.png")
    strokes.parent.mkdir(parents=True)
    Image.fromarray(block()[..., None] * np.uint8([0, 255, 0])).save(strokes)
    if is_from_page:
        strokes.write_bytes(drawing(block()))
    for how in ("--overwrite", "--overwrite", "--resume"):
        assert cli(*SEGMENT, "--strokes", "out/strokes", how).code == 0 and strokes.exists()
    with page() as workspace:
        mark = workspace.mark(0)
    assert np.array_equal(mark.objects.masks[0], block() if is_from_page else truth["a.jpg"])
    assert is_from_page or np.array_equal(mark.strokes > 0, block())
