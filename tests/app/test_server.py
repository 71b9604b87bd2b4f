import errno
import io
import json
import threading
from pathlib import Path

import numpy as np
import pytest
from matplotlib.path import Path as Polygon
from PIL import Image

from maskwright import InputError
from maskwright.app.messages import in_page_words
from maskwright.app.server import listen
from maskwright.cli import main
from maskwright.files.masks import encode_strokes, read_mask
from maskwright.metrics import iou

pytestmark = pytest.mark.usefixtures("flat")
CAT, CUP = (60, 70), (180, 80)
SCENES = {"a.png": {"cat": CAT, "cup": CUP}, "sub/b é.png": {"cat": (170, 60), "cup": (60, 90)}}


@pytest.fixture
def segment(tmp_path):
    def run(out, *more):
        with pytest.raises(SystemExit) as stop:
            main(
                [
                    str(word)
                    for word in ("segment", tmp_path / "photos", "-o", tmp_path / out, *more)
                ]
            )
        assert stop.value.code == 0

    return run


def shown(view):
    """Return the class map that the page draws from a view."""
    labels, centres = (
        np.zeros((150, 240), np.uint8),
        np.argwhere(np.ones((150, 240)))[:, ::-1] + 0.5,
    )
    for item in view["objects"]:
        corner = item["outline"]["left"], item["outline"]["top"]
        polygons = [Polygon(np.reshape(xy, (-1, 2)) + corner) for xy in item["outline"]["polygons"]]
        labels.flat[sum(one.contains_points(centres) for one in polygons) % 2 > 0] = item["number"]
    return labels


def test_only_its_own_page_is_answered(write_set, launch, tmp_path):
    write_set(SCENES)
    with launch() as page:
        root = str(page.base_url.join("/"))
        assert "<title>Maskwright" in page.get("").text
        assert "default-src 'self'" in page.get("").headers["content-security-policy"]
        tunnel = {"host": "localhost:9", "origin": "http://localhost:9"}
        assert page.get("api/set", headers=tunnel).status_code == 200
        for path in ("", "api/set", "wrong/api/set", "é/", "docs"):
            assert page.get(root + path).status_code == 403
        for header in (
            {"host": "example.test:8000"},
            {"host": "localhost.example.test"},
            {"origin": "http://example.test"},
            {"origin": "http://127.0.0.1:1"},
            {"origin": "null"},
        ):
            assert page.post("api/photos/0/empty", json={}, headers=header).status_code == 403
        assert not (tmp_path / "out" / "strokes").exists()
        ticket = root + page.guard.ticket
        assert [page.get(ticket).status_code for _ in range(2)] == [307, 403]

        assert Image.open(io.BytesIO(page.get("api/photos/1/picture").content)).size == (240, 150)
        for path in ("server.py", "..%2Fserver.py", "%2e%2e%5cserver.py"):
            assert page.get(path).status_code == 404
        for index in ("2", "-1", "a.png"):
            assert page.get(f"api/photos/{index}/picture").status_code == 422


def test_it_listens_on_loopback_and_names_a_busy_port(write_set, tmp_path, capfd):
    write_set(SCENES)
    with listen(0) as taken, pytest.raises(SystemExit) as stop:
        host, port = taken.getsockname()
        main(["app", str(tmp_path / "photos"), "-o", str(tmp_path / "out"), "--port", str(port)])
    assert host == "127.0.0.1" and stop.value.code == 2
    assert f"--port {port}" in capfd.readouterr().err and not (tmp_path / "out").exists()


def test_each_stroke_is_saved_and_can_be_erased_undone_and_redone(write_set, launch, tmp_path):
    truth, file = write_set(SCENES)[0], tmp_path / "out" / "strokes" / "a.png"
    with launch() as page:
        assert "No mark shows an object" in page.apply()["job"]["message"]
        assert np.array_equal(shown(page.draw(0, CAT).json()), truth == 1)
        click = file.read_bytes()
        assert np.array_equal(shown(page.draw(0, CUP).json()), truth > 0)
        zoomed = page.draw(0, CAT, tool="eraser", width=9, view=(50, 60, 70, 80))
        assert "zoom out" in zoomed.json()["error"]
        assert np.array_equal(shown(page.draw(0, CAT, tool="eraser", width=9).json()), truth == 2)
        for _ in range(4):
            view = page.act(0, "undo").json()
        assert not file.exists() and not view["objects"] and not view["canUndo"]
        assert page.act(0, "redo").json()["canRedo"] and file.read_bytes() == click
        assert not page.draw(0, (5, 5), tool="background").json()["canRedo"]
        assert page.draw(0).status_code == page.draw(0, CAT, number=255).status_code == 422
        assert page.draw(0, (-50, -50)).json()["target"] is None


def test_the_exact_brush_changes_only_what_it_touches_on_the_screen(write_set, launch):
    truth = write_set(SCENES)[0]
    with launch() as page:
        page.draw(0, CAT)
        page.draw(
            0,
            (60.5, 0),
            (60.5, 150),
            tool="background",
            exact=True,
            width=6,
            view=(0, 50, 240, 150),
        )
        rows, columns = np.nonzero(page.marked(0).class_map() != (truth == 1))
        assert (rows.min(), rows.max()) == (50, 106) and set(columns) <= set(range(57, 64))


def test_another_choice_replaces_the_click_in_one_undo_step(write_set, launch):
    truth = write_set(SCENES)[0]
    with launch() as page:
        page.draw(0, (60, 50))
        view = page.draw(0, (60, 50), choice=1, again=True).json()
        assert len(view["strokes"]) == 1 and 0.4 < iou(shown(view), truth == 1) < 0.6
        assert not page.act(0, "undo").json()["objects"]


def test_objects_keep_their_names_and_stay_apart_in_an_export(write_set, launch, tmp_path):
    write_set({"a.png": {"cat": (40, 70), "cat 2": (120, 70), "cup": (200, 70)}})
    with launch() as page:
        page.draw(0, (40, 70))
        assert not page.workspace.has_instances()
        page.name_class(1, " <b>cat ")
        page.name_class(2, "cup")
        assert page.workspace.has_instances()
        assert "already" in page.name_class(2, "<B>CAT").json()["error"]
        assert "needs a name" in page.name_class(2, " ").json()["error"]
        assert page.draw(0, (120, 70)).json()["target"] == 2
        assert page.draw(0, (160, 30), (239, 110), tool="box", number=2).json()["target"] == 3
        assert "reclass" in page.post("api/classes/remove", json={"number": 2}).json()["error"]
        assert page.export("coco")["isCurrent"]
        page.name_class(2, "mug")
        state = page.finish()
        assert not state["isCurrent"] and state["outdated"] == 0 and page.apply()["isCurrent"]
    coco = json.loads((tmp_path / "out" / "coco" / "annotations.json").read_text())
    assert [one["name"] for one in coco["categories"]] == ["<b>cat", "mug"]
    assert [one["category_id"] for one in coco["annotations"]] == [1, 1, 2]


def test_a_mend_does_not_turn_instances_on(write_set, launch):
    write_set(SCENES)
    with launch() as page:
        page.name_class(1, "cat")
        page.post("api/instances", json={"on": False}).raise_for_status()
        page.draw(0, CAT)
        page.apply()
        page.draw(1, (60, 90))
        page.name_class(1, "pet")
        assert not page.finish()["hasInstances"] and len(page.marked(1)) == 1
        page.draw(0, CUP, fresh=True)
        assert "merge" in page.post("api/instances", json={"on": False}).json()["error"]


def test_a_mend_does_not_turn_instances_off(write_set, launch, segment, tmp_path):
    write_set(SCENES)
    shape = {"label": "cat", "shape_type": "circle", "points": [CAT, (90, 70)]}
    record = {"shapes": [shape], "imagePath": "a.png", "imageHeight": 150, "imageWidth": 240}
    (tmp_path / "a.json").write_text(json.dumps(record))
    segment("out", "--prior", tmp_path / "a.json")
    for place in ((95, 70), (60, 105)):
        with launch() as page:
            assert page.draw(0, place, exact=True).json()["target"] == 1
            assert page.finish()["hasInstances"]


def test_a_deleted_class_stays_away_but_an_unmarked_one_is_found(write_set, launch):
    truths = write_set(SCENES)
    with launch() as page:
        page.draw(0, CAT)
        page.draw(1, (60, 90), number=2)
        page.apply()
        view = page.get("api/photos/0/view").json()
        assert np.array_equal(shown(view), truths[0])
        page.act(0, "delete", ids=[view["objects"][1]["id"]])
        page.apply()
        assert np.array_equal(page.masks()[0], truths[0] == 1)


@pytest.mark.parametrize("way", ["undo", "eraser"])
def test_a_stroke_that_is_taken_back_leaves_no_mask_and_no_prior(write_set, launch, way):
    truths = write_set(SCENES)
    with launch() as page:
        page.draw(0, CAT)
        page.apply()
        page.draw(1, (60, 90))
        page.apply()
        view = page.act(1, way) if way == "undo" else page.draw(1, (60, 90), tool=way, width=5)
        row = page.finish()["photos"]["1"]
        assert not (view.json()["objects"] or row["marked"] or row["confidence"])
        page.apply()
        assert np.array_equal(page.masks()[1], truths[1] == 1)


def test_the_command_gives_the_pages_masks(write_set, launch, segment, tmp_path):
    truths, out = write_set({**SCENES, "z.png": {"cat": (120, 80)}}), tmp_path / "out"
    with launch() as page:
        page.draw(0, (50, 60), (70, 80))
        page.draw(0, CUP, number=2)
        assert page.apply()["isCurrent"] and np.array_equal(page.masks(), truths)
        page.draw(1, (45, 85), (75, 95), tool="background")
        assert page.finish()["outdated"] == 3
        assert page.export("coco")["isCurrent"]  # which applies first
        masks = page.masks()
    assert np.array_equal(masks[1], truths[1] == 1)
    segment("again", "--strokes", out / "strokes")
    again = sorted((tmp_path / "again" / "masks").rglob("*.png"))
    assert np.array_equal([read_mask(path) for path in again], masks)


def test_a_retouched_mask_guides_the_others_and_is_never_lost(write_set, launch, tmp_path):
    truths, file = write_set(SCENES), tmp_path / "out" / "masks" / "a.png"
    with launch() as page:
        page.draw(0, CAT)
        page.apply()
        Image.fromarray(truths[0] == 2).convert("RGB").save(file)
        retouched = file.read_bytes()
        assert page.apply()["photos"]["0"]["retouched"] and file.read_bytes() == retouched
        assert np.array_equal(page.masks()[1], truths[1] == 2)
        assert np.array_equal(shown(page.draw(0, CAT).json()), truths[0] > 0)
        assert "kept in retouched" in page.apply()["job"]["message"]
    assert (tmp_path / "out" / "retouched" / "a.png").read_bytes() == retouched


@pytest.mark.parametrize("option", ["--prior", "--strokes"])
def test_it_mends_the_results_of_the_command(write_set, launch, segment, tmp_path, option):
    truths = write_set(SCENES)
    (tmp_path / "a.png").write_bytes(encode_strokes(np.uint8(truths[0] == 1)))
    segment("out", option, tmp_path / "a.png", "--quality", "fast")
    with launch() as page:
        state = page.finish()
        assert state["isCurrent"] and state["photos"]["0"]["marked"]
        assert np.array_equal(shown(page.draw(0, CUP).json()), truths[0] > 0)
        assert not page.finish()["isCurrent"] and page.workspace.settings.quality == "fast"
        page.act(0, "undo")
        assert page.finish()["isCurrent"]
        page.act(0, "unmark")
        assert not page.finish()["photos"]["0"]["marked"]
        page.act(0, "undo")
        assert page.finish()["isCurrent"]


def test_a_turned_photo_loses_its_mask_and_can_be_unmarked(write_set, launch, tmp_path):
    write_set(SCENES)
    path = tmp_path / "photos" / "a.png"
    with launch() as page:
        page.draw(0, CAT)
        page.draw(1, (170, 60))
        page.apply()
        Image.open(path).transpose(Image.Transpose.ROTATE_90).save(path)
        state = page.finish()
        row = state["photos"]["0"]
        assert (row["width"], row["result"], state["isCurrent"]) == (150, False, False)
        assert "changed" in row["error"] and not page.get("api/photos/0/view").json()["objects"]
        assert page.apply()["job"]["state"] == "done"
        page.act(0, "unmark")
        assert page.draw(0, (70, 180)).json()["objects"][0]["outline"]["top"] == 143


def test_cancel_keeps_what_is_done_and_a_broken_photo_fails_alone(
    write_set, launch, flat, tmp_path
):
    write_set({**SCENES, "c.jpg": {}})
    broken = tmp_path / "photos" / "c.jpg"
    broken.write_bytes(broken.read_bytes()[:3000])
    with launch() as page:
        page.draw(0, CAT)
        flat.gate = threading.Semaphore(1)
        page.post("api/apply")
        assert "Another job" in page.post("api/apply").json()["error"]
        while not page.workspace.status(0).version:
            threading.Event().wait(0.02)
        page.post("api/cancel")
        assert page.finish()["job"]["state"] == "cancelled" and len(page.masks()) == 1
        flat.gate.release(100)
        state = page.apply()
        assert state["outdated"] == 0 and state["photos"]["1"]["error"].startswith("c.jpg: ")
        assert "no such format" in page.post("api/export", json={"format": ".."}).json()["error"]
        assert "Left out: 1. c.jpg" in page.export("colmap", invert=True)["job"]["message"]
        exported = read_mask(tmp_path / "out" / "colmap" / "sub" / "b é.png.png")
        assert np.array_equal(exported, page.masks()[1] == 0)


def test_errors_name_no_folder_option_or_number():
    out = Path("work/out")
    for error, words in [
        (FileExistsError(errno.EEXIST, "File exists", str(out / "coco")), "coco: it is in the way"),
        (OSError(errno.ENOSPC, "No space left", str(out.absolute() / "a.png")), "a.png: No space"),
        (InputError(f"{out / 'x'}: it is old; add --overwrite"), "x: it is old."),
        (
            InputError("--grow 9: that is too much; give less"),
            "grow 9: that is too much; give less.",
        ),
        (KeyError("secret"), "That failed."),
    ]:
        assert in_page_words(error, [out]).startswith(words)


def test_clips_open_without_writing_frames_and_objects_keep_their_ids(write_clip, launch, tmp_path):
    write_clip("clips/a.mp4")
    write_clip("clips/b.mp4", 3)
    with launch("clips", track=True) as page:
        clips = page.get("api/set").json()["clips"]
        assert [(one["name"], one["start"]) for one in clips] == [("a.mp4", 0), ("b.mp4", 12)]
        assert clips[1]["times"] == pytest.approx([0, 0.1, 0.2])
        page.finish()
        for address in ("picture", "thumbnail", "view"):
            page.get(f"api/photos/7/{address}").raise_for_status()
        assert not (tmp_path / "out" / "frames").exists()
        assert page.draw(0, (50, 70)).json()["target"] == 1
        assert page.get("api/photos/9/view").json()["missing"] == [{"id": 1, "number": 1}]
        assert page.draw(9, (122, 70), fresh=True).json()["target"] == 2
        assert page.draw(5, (90, 70), target=2).json()["target"] == 2
        assert page.draw(6, (98, 70)).json()["target"] == 1
        assert not page.get("api/photos/13/view").json()["missing"]
