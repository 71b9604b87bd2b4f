"""An OUT that Maskwright 0.1 wrote opens whole and resumes. See make_old_outs.py."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from maskwright.files.underlay import read_underlay
from maskwright.workspace import Runner, open_workspace

COMMAND = ("segment", "photos", "--prior", "a.json", "--quality", "fast", "-o")
VIDEO = ("segment", "clip.mp4", "--prior", "0.png", "--quality", "fast", "-o", "video")


@pytest.fixture(autouse=True)
def old(cli, by_colour, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("old_outs.zip"), tmp_path)


def test_a_run_resumes_with_its_masks_names_and_retouches(cli, snapshot, report, by_colour):
    Image.open("command/masks/b9.png").convert("RGB").save("command/masks/b9.png")
    before = snapshot("command/masks")
    Path("command/masks/b10.png").unlink()
    assert cli(*COMMAND, "command", "--resume", "--format", "coco").code == 0
    assert len(by_colour.seen) == 1 and not Path("command/retouched").exists()
    assert all(snapshot("command/masks")[name] == before[name] for name in ("a.png", "b9.png"))
    assert [row["name"] for row in report("command")["photos"] if row["retouched"]] == ["b9.png"]
    assert Path("command/report.html").read_text().count("base64") == 4
    coco = json.loads(Path("command/coco/annotations.json").read_text())
    assert [(one["id"], one["name"]) for one in coco["categories"]] == [(1, "fig"), (2, "box")]
    assert cli(*COMMAND, "command", "--resume").code == 0 and len(by_colour.seen) == 1


def test_another_run_is_still_refused(refused):
    for out in ("command", "video", "saliency"):
        Path(out, ".maskwright/lock").touch()
    assert "--quality" in refused(*COMMAND, "command", "--resume", "--quality", "best")
    assert "frames" in refused(*VIDEO, "--every", "3", "--resume")
    assert "command" in refused(*COMMAND, "saliency", "--resume")
    Path("a.json").write_text(Path("a.json").read_text().replace("88", "87"))
    assert "input files" in refused(*COMMAND, "command", "--resume")


def test_overwrite_knows_the_old_masks_from_the_users(cli, snapshot):
    Image.new("L", (96, 64)).save("command/masks/b9.png")
    mine = Path("command/masks/b9.png").read_bytes()
    Path("photos/b10.png").unlink()
    assert cli(*COMMAND, "command", "--overwrite").code == 0
    assert snapshot("command/retouched") == {"b9.png": mine}
    assert sorted(snapshot("command/masks")) == ["a.png", "b9.png"]


@pytest.mark.parametrize("out", ["command", "page"])
def test_the_page_opens_it_up_to_date(out, snapshot):
    visible = {name: data for name, data in snapshot(out).items() if name[0] != "."}
    for _ in range(2):
        with open_workspace(Path("photos"), Path(out)) as workspace:
            assert workspace.is_current() and workspace.settings.quality == "fast"
            marked = [p.name for i, p in enumerate(workspace.photos) if workspace.mark(i)]
            assert marked == (["a.png", "b10.png"] if out == "page" else ["a.png"])
            for index, photo in enumerate(workspace.photos):
                labels = np.array(Image.open(f"{out}/masks/{photo.name}"))
                assert np.array_equal(workspace.objects(index).class_map(), labels)
                assert workspace.results.shown(index)[1]["mask"]
    assert visible.items() <= snapshot(out).items()


def test_the_old_pages_strokes_are_marks(cli, by_colour):
    with open_workspace(Path("photos"), Path("page")) as workspace:
        mark = workspace.mark(2)
        assert np.array_equal(mark.objects.class_map(), read_underlay(Path("page/strokes/b10.png")))
        assert mark.strokes[30, 76] == 2
        workspace.unmark(2)
        assert Runner(workspace).apply(lambda *_: None).done == 3 and workspace.is_current()
    assert Path("page/retouched/strokes/b10.png").exists()
    assert cli("segment", "photos", "-o", "page", "--resume").code == 0
    assert len(by_colour.seen) == 3


def test_strokes_that_were_not_applied_leave_the_masks_stale():
    shutil.copytree("page/strokes", "command/strokes")
    with open_workspace(Path("photos"), Path("command")) as workspace:
        assert workspace.stale() == [0, 1, 2]


def test_a_video_resumes_on_its_own_frames(cli, snapshot, by_colour):
    frames = snapshot("video/frames")
    Path("video/masks/000004.png").unlink()
    assert cli(*VIDEO, "--every", "2", "--resume").code == 0
    assert by_colour.seen == [2] and snapshot("video/frames") == frames
    assert cli(*VIDEO, "--every", "4", "--overwrite").code == 0
    assert sorted(snapshot("video/frames")) == ["000000.jpg", "000004.jpg"]
    assert not Path("video/retouched").exists()


def test_another_command_resumes(cli, snapshot):
    maps = snapshot("saliency/maps")
    Path("saliency/maps/a.png").unlink()
    result = cli("saliency", "photos", "-o", "saliency", "--features", "lab", "--resume")
    assert "2 of 3" in result.err and snapshot("saliency/maps")["b9.png"] == maps["b9.png"]


def test_it_exports_as_before(cli):
    assert cli("export", "photos", "command", "-o", "command", "--format", "coco").code == 0
    coco = json.loads(Path("command/coco/annotations.json").read_text())
    assert [one["name"] for one in coco["categories"]] == ["fig", "box"]
    assert cli(*COMMAND, "command", "--resume").code == 0


@pytest.mark.parametrize("out", ["command", "elsewhere"])
def test_a_run_that_was_killed_during_overwrite_is_not_exported(cli, out):
    state = Path("command/.maskwright")
    run, first = json.loads((state / "run.json").read_text()), next(state.glob("photos/*.json"))
    stale = {f"masks/{path.name}": [0, 0] for path in Path("command/masks").iterdir()}
    (state / "run.json").write_text(json.dumps(run | {"id": "later", "stale": stale}))
    first.write_text(json.dumps(json.loads(first.read_text()) | {"run": "later"}))
    export = ("export", "photos", "command", "-o", out, "--format", "coco")
    result = cli(*export)
    assert result.code == 2 and "stopped" in result.err and not Path(out, "coco").exists()
    assert "1 of 3" in cli(*COMMAND, "command", "--resume").err and cli(*export).code == 0


def test_its_export_never_lacks_the_pages_mends(cli, refused):
    export = ("export", "photos", "page", "-o", "elsewhere", "--overwrite", "--format", "colmap")
    with open_workspace(Path("photos"), Path("page")) as workspace:
        assert cli(*export).code == 0
        workspace.unmark(2)
    assert "marks have changed" in refused(*export)
