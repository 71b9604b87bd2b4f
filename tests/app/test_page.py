"""The whole job in a real browser, against the real command."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from maskwright.files.masks import read_mask, read_strokes
from maskwright.metrics import iou

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
PATIENCE = 60_000  # milliseconds: the first run compiles kernels
ODD_NAME = "c &amp; 'x'.png"


@pytest.fixture
def page():
    with playwright.sync_playwright() as driver:
        program = shutil.which("chromium") or driver.chromium.executable_path
        if not Path(program).exists():
            pytest.skip("no Chromium: install it, or run `playwright install chromium`")
        browser = driver.chromium.launch(executable_path=program)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE)
        yield page
        browser.close()


@contextmanager
def launch(folder):
    command = ["app", "photos", "-o", "out", "--no-browser", "--quality", "fast"]
    with subprocess.Popen(
        [sys.executable, "-m", "maskwright", *command], cwd=folder, stdout=subprocess.PIPE
    ) as server:
        try:
            yield server.stdout.readline().decode().strip()
        finally:
            server.kill()  # nothing may depend on a clean stop


def settle(page):
    expect(page.locator("#stage")).to_have_attribute("aria-busy", "false")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")


def drawn_box(page):
    """Return the screen's (left, top, right) of the photo, from the canvas's opaque pixels."""
    return page.evaluate("""() => {
      const canvas = document.getElementById("canvas"), { width, height } = canvas;
      const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
      const opaque = (value, place) => place % 4 === 3 && value === 255;
      const [first, last] = [data.findIndex(opaque) >> 2, data.findLastIndex(opaque) >> 2];
      const { x, y } = canvas.getBoundingClientRect();
      return [x + (first % width), y + Math.floor(first / width), x + (last % width)];
    }""")


def paint(page, start, end, button="left"):
    """Drag between two points of the 240-pixel-wide photo."""
    settle(page)
    left, top, right = drawn_box(page)
    (x0, y0), (x1, y1) = np.array([start, end]) * (right - left) / 240 + (left, top)
    page.mouse.move(x0, y0)
    page.mouse.down(button=button)
    page.mouse.move(x1, y1, steps=3)
    page.mouse.up(button=button)
    settle(page)


def test_paint_apply_correct_restart_and_export(page, write_set, tmp_path):
    truths = write_set(
        {
            "a.jpg": {"cat": (60, 70)},
            "b.jpg": {"cat": (170, 60), "cup": (60, 90)},
            ODD_NAME: {"cup": (180, 100)},
        }
    )
    out, errors, requests = tmp_path / "out", [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))

    with launch(tmp_path) as address:
        page.goto(address)
        expect(page.locator("#apply")).to_be_disabled()
        settle(page)
        page.keyboard.press("-")
        paint(page, (45, 60), (75, 80))
        paint(page, (150, 20), (200, 120))
        page.keyboard.press("Control+z")
        settle(page)
        strokes = read_strokes(out / "strokes" / "a.png")
        assert strokes[70, 60] == 1 and not strokes[:, 90:].any()

        page.keyboard.press("Enter")
        expect(page.locator("#status")).to_have_text("Up to date")
        expect(page.locator(".card .name").last).to_have_text("a.jpg")
        scores = [int(text[:-1]) for text in page.locator(".card .score").all_inner_texts()[:2]]
        assert scores == sorted(scores)
        assert iou(read_mask(out / "masks" / "b.png"), truths[1] == 1) > 0.9

        # The correction: the cup belongs to the object too.
        page.locator(".card", has_text="b.jpg").click()
        paint(page, (45, 80), (75, 100))
        paint(page, (110, 10), (110, 140), button="right")
        expect(page.locator("#status")).to_have_text("Changes to apply")
    expect(page.locator("#offline")).to_be_visible()
    assert all(url.startswith(address) for url in requests)

    with launch(tmp_path) as second_address:
        assert second_address.split("/")[3] != address.split("/")[3]
        page.goto(second_address)
        expect(page.locator(".card .tag", has_text="Marked")).to_have_count(2)
        expect(page.locator(".card .name").first).to_have_text(ODD_NAME)
        page.click("#apply")
        expect(page.locator("#status")).to_have_text("Up to date")
        page.click("#export")
        page.click("text=OpenMVS")
        page.click("#export-start")
        expect(page.locator("#export-note")).to_contain_text("--ignore-mask-label 0")

    assert not errors
    for path, truth in zip(sorted((out / "openmvs").iterdir()), truths, strict=True):
        assert iou(np.array(Image.open(path)), truth) > 0.9
