import io
import json
import shutil
import sys

import numpy as np
import pytest
from PIL import Image

from maskwright.cli.job import Job
from maskwright.files.photos import find_photos
from maskwright.objects import Category, Objects
from maskwright.report.pictures import outlined

AWKWARD = "a&b #1 é.png" if sys.platform == "win32" else '"><img src=x onerror=alert(1)> #é.png'


@pytest.fixture
def out(tmp_path):
    (tmp_path / "set").mkdir()
    for name in ("b10.png", "b9.png", AWKWARD):
        Image.new("RGB", (90, 60), "grey").save(tmp_path / "set" / name)
    (tmp_path / "set/notes & more.txt").touch()
    photos = find_photos(tmp_path / "set")
    classes = [Category(1, "</span><script>alert(1)</script>")]
    with Job("segment", photos, tmp_path / "out", order="confidence", classes=classes) as job:
        confidences = {AWKWARD: 0.9, "b10.png": 0.2, "b9.png": 0.8}

        def work(index, photo):
            name = photos[index].name
            objects = Objects([np.full((60, 90), name != AWKWARD)], classes)
            return job.outcome(index, photo, Objects.of((60, 90), objects), confidences[name])

        job.map(work)
    return tmp_path / "out"


def test_the_least_certain_photo_comes_first_and_is_flagged(out):
    rows = json.loads((out / "report.json").read_text())["photos"]
    assert [(row["name"], row["doubtful"], row["empty"]) for row in rows] == [
        ("b10.png", True, False),
        ("b9.png", False, False),
        (AWKWARD, False, True),
    ]


def test_a_thumbnail_outlines_the_object_and_dims_the_rest():
    mask = np.zeros((300, 600), np.uint8)
    mask[100:200, 200:400] = 1
    picture = np.array(Image.open(io.BytesIO(outlined(np.full((30, 60, 3), 200, np.uint8), mask))))
    assert picture.shape == (240, 480, 3)
    assert picture[120, 240].tolist() == [200] * 3 and picture[20, 20].tolist() == [100] * 3
    red, _, blue = picture[80, 240].astype(int)
    assert blue > red + 50


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_works_alone_and_names_stay_text(out):
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        events = []
        for kind in ("dialog", "pageerror"):
            page.on(kind, lambda event: events.append(event))
        page.on("request", lambda request: events.append(request.url.split(":")[0]))
        page.goto((out / "report.html").as_uri())
        names = page.locator("main article:visible h3")
        assert names.all_inner_texts() == ["b10.png", "b9.png", AWKWARD]
        assert "<script>" in page.inner_text(".label") and "notes &" in page.inner_text("#skipped")
        page.select_option("#order", "name")
        assert names.all_inner_texts() == [AWKWARD, "b9.png", "b10.png"]
        page.press("main .pictures", "Enter")
        page.keyboard.press("ArrowRight")
        assert page.inner_text("dialog h3") == "b9.png"
        page.keyboard.press("Escape")
        page.click("button[value=empty]")
        assert names.all_inner_texts() == [AWKWARD]
        assert [event for event in events if event != "data"] == ["file"]
        page.click("main article:visible h3 a")
        page.wait_for_function("document.images[0].naturalWidth === 90")
