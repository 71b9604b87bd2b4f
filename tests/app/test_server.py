import io
import threading
import time
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image

from maskwright import InputError
from maskwright.app.guard import Guard
from maskwright.app.project import Project
from maskwright.app.server import create_server, listen
from maskwright.cli import main
from maskwright.files.masks import read_mask, read_strokes
from maskwright.files.photos import find_photos
from maskwright.metrics import iou
from maskwright.pipelines.segment import Segmenter

SCENES = {
    "a.jpg": {"cat": (60, 70), "cup": (180, 80)},
    "sub/b é.png": {"cat": (170, 60), "cup": (60, 90)},
}


class Page(TestClient):
    def paint(self, index, value, *points, width=4):
        stroke = {"value": value, "width": width, "points": points}
        return self.post(f"api/photos/{index}/stroke", json=stroke)

    def finish(self):
        while (state := self.get("api/state?look=true").json())["job"]["state"] == "running":
            time.sleep(0.05)
        return state

    def apply(self):
        self.post("api/apply").raise_for_status()
        return self.finish()


@pytest.fixture
def launch(tmp_path):
    @contextmanager
    def start(quality="fast"):
        photos, guard = find_photos(tmp_path / "photos"), Guard()
        segmenter = Segmenter(photos.arrays(), photos.previews(), quality)
        server = create_server(Project(photos, tmp_path / "out"), segmenter, guard)
        with Page(server, f"http://127.0.0.1:8000/{guard.token}/") as page:
            page.guard, page.segmenter = guard, segmenter
            yield page

    return start


@pytest.fixture
def segment(tmp_path):
    def run(out, *marks):
        arguments = ["segment", tmp_path / "photos", "-o", tmp_path / out, "--quality", "fast"]
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in (*arguments, *marks)])
        assert stop.value.code == 0

    return run


def masks_in(out):
    return [read_mask(path) for path in sorted((out / "masks").rglob("*.png"))]


def filled(outlines, label=1):
    polygons = [np.reshape(xy, (-1, 2)) for xy in outlines["shapes"].get(str(label), [])]
    return cv2.fillPoly(np.zeros((outlines["height"], outlines["width"]), "u1"), polygons, 1)


def test_only_its_own_page_is_answered(write_set, launch, tmp_path):
    write_set(SCENES)
    with launch() as page:
        assert "<title>Maskwright" in page.get("").text
        assert "default-src 'self'" in page.get("").headers["content-security-policy"]
        tunnel = {"host": "localhost:9", "origin": "http://localhost:9"}
        assert page.get("api/set", headers=tunnel).status_code == 200
        for path in ("/", "/api/set", "/wrong/api/set", "/é/", "/docs"):
            assert page.get(f"http://127.0.0.1:8000{path}").status_code == 403
        for header in (
            {"host": "example.test:8000"},
            {"host": "localhost.example.test"},
            {"origin": "http://example.test"},
            {"origin": "http://127.0.0.1:8001"},
            {"origin": "null"},
        ):
            assert page.post("api/photos/0/empty", headers=header).status_code == 403
        assert not (tmp_path / "out" / "strokes").exists()

        ticket = f"http://127.0.0.1:8000/{page.guard.ticket}"
        assert [page.get(ticket).status_code for _ in range(2)] == [200, 403]


def test_no_file_outside_the_set_is_served(write_set, launch):
    write_set(SCENES)
    with launch() as page:
        assert Image.open(io.BytesIO(page.get("api/photos/1/picture").content)).size == (240, 150)
        for path in ("server.py", "..%2Fserver.py", "%2e%2e%5cserver.py"):
            assert page.get(path).status_code == 404
        for index in ("2", "-1", "a.jpg"):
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
        assert "No photo is marked" in page.apply()["job"]["message"]
        assert iou(filled(page.paint(0, 1, (60, 70)).json()["mask"]), truth == 1) > 0.9
        click = file.read_bytes()
        page.paint(0, 2, (120, 10), (120, 900))
        assert read_strokes(file)[[70, 140], [60, 120]].tolist() == [1, 2]
        page.paint(0, 0, (120, 140), width=30)
        assert read_strokes(file)[[20, 140], [120, 120]].tolist() == [2, 0]
        for _ in range(4):
            view = page.post("api/photos/0/undo").json()
        assert not file.exists() and view["mask"] is None and not view["canUndo"]
        assert page.post("api/photos/0/redo").json()["canRedo"] and file.read_bytes() == click
        assert not page.paint(0, 2, (5, 5)).json()["canRedo"]
        assert page.paint(0, 1).status_code == page.paint(0, 255, (1, 1)).status_code == 422


def test_the_command_gives_the_pages_masks(write_set, launch, segment, tmp_path):
    truths, out = write_set({**SCENES, "z.jpg": {"cat": (120, 80)}}), tmp_path / "out"
    with launch() as page:
        page.paint(0, 1, (50, 60), (70, 80))
        page.paint(0, 3, (170, 70), (190, 90))
        assert page.apply()["outdated"] == 0
        first = masks_in(out)
        for mask, truth in zip(first, truths, strict=True):
            assert np.mean(mask == truth) > 0.98
        view = page.paint(1, 2, (45, 85), (75, 95)).json()
        assert iou(filled(view["mask"]), first[1] == 1) > 0.99 and not filled(view["mask"], 2).any()
        assert page.finish()["outdated"] == 3
        page.post("api/export", json={"format": "coco"})  # which applies first
        assert page.finish()["outdated"] == 0 and (out / "coco" / "annotations.json").exists()
    assert np.array_equal(masks_in(out)[1], first[1] == 1)
    segment("again", "--strokes", out / "strokes")
    assert np.array_equal(masks_in(tmp_path / "again"), masks_in(out))


def test_a_retouched_mask_is_kept_and_used_as_a_prior(write_set, launch, segment, tmp_path):
    truths, out = write_set(SCENES), tmp_path / "out"
    with launch() as page:
        page.paint(0, 1, (60, 70))
        page.apply()
        Image.fromarray(truths[0] == 2).convert("RGB").save(out / "masks" / "a.png")
        retouched = (out / "masks" / "a.png").read_bytes()
        assert page.finish()["outdated"] == 1
        assert "retouched" in page.paint(0, 1, (9, 9)).json()["error"]
        assert page.apply()["outdated"] == 0
        assert iou(masks_in(out)[1], truths[1] == 2) > 0.9
    segment("again", "--strokes", out / "strokes")
    assert np.array_equal(masks_in(tmp_path / "again"), masks_in(out))
    with launch() as page:
        page.post("api/photos/1/empty")
        assert page.apply()["photos"]["0"]["retouched"] and not masks_in(out)[1].any()
    assert (out / "masks" / "a.png").read_bytes() == retouched


def test_it_takes_over_the_results_of_the_command(write_set, launch, segment, tmp_path):
    truths = write_set(SCENES)
    Image.fromarray(truths[0] == 1).save(tmp_path / "a.png")
    segment("out", "--prior", tmp_path / "a.png")
    before = masks_in(tmp_path / "out")
    with launch() as page:
        photos = page.finish()["photos"]
        assert photos["0"]["marked"] and photos["1"]["result"] and not photos["1"]["retouched"]
        assert page.finish()["outdated"] == 0
        page.paint(0, 1, (60, 70))
    with launch() as page:
        assert page.finish()["outdated"] == 2 and page.apply()["outdated"] == 0
    assert np.array_equal(masks_in(tmp_path / "out"), before)


def test_cancel_keeps_what_is_done_and_a_broken_photo_fails_alone(write_set, launch, tmp_path):
    write_set({**SCENES, "c.jpg": {}})
    broken = tmp_path / "photos" / "c.jpg"
    broken.write_bytes(broken.read_bytes()[:3000])
    with launch() as page:
        page.paint(0, 1, (60, 70))
        run, one_done, cancelled = page.segmenter.run, threading.Event(), threading.Event()

        def held_up(*arguments):
            for result in run(*arguments):
                yield result
                one_done.set()
                cancelled.wait(60)

        page.segmenter.run = held_up
        page.post("api/apply")
        assert one_done.wait(120) and "Another job" in page.post("api/apply").json()["error"]
        page.post("api/cancel")
        cancelled.set()
        assert page.finish()["job"]["state"] == "cancelled" and len(masks_in(tmp_path / "out")) == 1

        state = page.apply()
        assert state["outdated"] == 0 and "c.jpg" in state["photos"]["1"]["error"]
        assert "c.jpg" in (tmp_path / "out" / "report.html").read_text("utf-8")
        assert "no such format" in page.post("api/export", json={"format": ".."}).json()["error"]
        page.post("api/export", json={"format": "colmap", "invert": True})
        assert "want of a mask: 1" in page.finish()["job"]["message"]
    with launch() as page:
        assert page.finish()["outdated"] == 0
    exported = read_mask(tmp_path / "out" / "colmap" / "sub" / "b é.png.png")
    assert np.array_equal(exported, masks_in(tmp_path / "out")[1] == 0)


def test_a_large_turned_photo_is_painted_upright(write_set, launch, tmp_path):
    truth = write_set({"a.jpg": SCENES["a.jpg"]})[0]
    path, exif = tmp_path / "photos" / "a.jpg", Image.Exif()
    exif[274] = 6
    Image.open(path).resize((2401, 1500)).transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)
    with launch() as page:
        page.paint(0, 1, (500, 600), (700, 800), width=30)
        page.apply()
    (mask,) = masks_in(tmp_path / "out")
    assert mask.shape == (1500, 2401) and iou(mask[5::10, 5::10], truth == 1) > 0.93


@pytest.mark.parametrize("name", ["report.html", "colmap"])
def test_another_programs_files_are_not_replaced(write_set, tmp_path, name):
    write_set(SCENES)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        Project(find_photos(tmp_path / "photos"), tmp_path)


def test_applying_with_another_quality_makes_the_masks_again(write_set, launch):
    write_set(SCENES)
    with launch() as page:
        page.paint(0, 1, (60, 70))
        before = page.apply()["photos"]["1"]["result"]
    with launch("balanced") as page:
        assert page.apply()["photos"]["1"]["result"] not in (None, before)
