"""Time the page in headless Chromium: python benchmarks/page.py DATA [strokes] [apply]

strokes: from lifting the button to the drawn mask, on a photo enlarged to 12 megapixels.
apply: the first run on a set of 12, with no time to prepare, and the run after a correction.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page, sync_playwright

# Notes the milliseconds from each stroke's end to the frame after its mask has arrived.
STOPWATCH = """() => {
  const stage = document.getElementById("stage");
  let start;
  const isSetUp = "times" in window;
  window.times = [];
  if (isSetUp) return;
  addEventListener("pointerup", () => (start = performance.now()), true);
  new MutationObserver(() => {
    if (!start || stage.ariaBusy !== "false") return;
    const from = start;
    start = null;
    requestAnimationFrame(() => setTimeout(() => times.push(performance.now() - from)));
  }).observe(stage, { attributes: true });
}"""
# On the screen, for the bear of DAVIS: (x, y, x, y, button).
STROKES = [
    (560, 460, 680, 470, "left"),
    (900, 200, 1100, 300, "right"),
    (430, 440, 460, 450, "left"),
    (350, 180, 600, 220, "right"),
    (770, 560, 780, 590, "left"),
    (900, 600, 1000, 640, "right"),
    (580, 560, 585, 590, "left"),
]


@contextmanager
def opened(page: Page, photos: Path) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "maskwright", "app", photos, "-o", out, "--no-browser"]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                with page.expect_response("**/prepare"):
                    page.goto(server.stdout.readline().decode().strip())
                    page.wait_for_selector("#stage[aria-busy=false]")
                    shown = time.perf_counter() - start
                print(f"photo shown after {shown:.1f} s, ready {time.perf_counter() - start:.1f} s")
                yield
            finally:
                server.kill()


def paint(page: Page, strokes: list[tuple]) -> list[int]:
    page.evaluate(STOPWATCH)
    for number, (x0, y0, x1, y1, button) in enumerate(strokes, 1):
        page.mouse.move(x0, y0)
        page.mouse.down(button=button)
        page.mouse.move(x1, y1, steps=3)
        page.wait_for_timeout(150)
        page.mouse.up(button=button)
        while page.evaluate("times.length") < number:
            page.wait_for_timeout(100)
    return [round(value) for value in page.evaluate("times")]


def apply(page: Page) -> float:
    start = time.perf_counter()
    page.keyboard.press("Enter")
    page.wait_for_selector("#cancel")
    while page.text_content("#status") != "Up to date":
        page.wait_for_timeout(50)
    return time.perf_counter() - start


def time_strokes(page: Page, bear: Path) -> None:
    with tempfile.TemporaryDirectory() as photos:
        for path in sorted(bear.iterdir())[:2]:
            Image.open(path).resize((4620, 2598)).save(Path(photos, path.name), quality=92)
        with opened(page, Path(photos)):
            times = paint(page, STROKES)
            print(f"a stroke: median {np.median(times):.0f} ms of {times}")
            apply(page)
            with page.expect_response("**/prepare"):
                page.locator(".card").first.click()
            times = paint(page, STROKES[::-1])
            print(f"a correcting stroke: median {np.median(times):.0f} ms of {times}")


def time_apply(page: Page, bear: Path) -> None:
    with opened(page, bear):
        paint(page, STROKES[:1])
        first = apply(page)
        page.locator(".card").first.click()
        page.wait_for_selector("#stage[aria-busy=false]")
        paint(page, [(640, 560, 650, 580, "right")])
        second = apply(page)
        print(f"first run {first:.2f} s, after a correction {second:.2f} s: {first / second:.1f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds davis/")
    parser.add_argument("parts", nargs="*", default=["strokes", "apply"])
    arguments = parser.parse_args()
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for part in arguments.parts:
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            timer = {"strokes": time_strokes, "apply": time_apply}[part]
            timer(page, arguments.data / "davis" / "bear" / "images")
            page.close()


if __name__ == "__main__":
    main()
