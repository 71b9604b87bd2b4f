"""Time the page in headless Chromium: python benchmarks/page.py DATA [clicks] [grid]

clicks: from lifting the button to the drawn mask, on a photo enlarged to 12 megapixels.
grid: opening a set of 5,000 photos, scrolling its review, and a click in it.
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

# Notes the milliseconds from each click to the frame that first shows its mask, and to the frame
# that shows the saved mask with its full-size edge.
STOPWATCH = """() => {
  const stage = document.getElementById("stage");
  const afterFrame = (note) => requestAnimationFrame(() => setTimeout(note));
  let start, drawn;
  window.times = [];
  addEventListener("pointerup", () => ([start, drawn] = [performance.now(), null]), true);
  stage.addEventListener("previewed", () => afterFrame(() => (drawn = performance.now())));
  new MutationObserver(() => {
    if (!start || stage.ariaBusy !== "false") return;
    const from = start;
    start = null;
    afterFrame(() => times.push([(drawn ?? performance.now()) - from, performance.now() - from]));
  }).observe(stage, { attributes: true });
}"""
# Scrolls by 40 pixels a frame, and returns the milliseconds between frames.
SCROLL = """async () => {
  const [list, times] = [document.getElementById("set"), []];
  for (let frame = 0; frame < 300; frame++) {
    list.scrollTop += 40;
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, place) => time - times[place]);
}"""
# For the bear of DAVIS, on the screen: a first click, a background click on it, and an addition.
CLICKS = [(520, 430, "left"), (400, 440, "right"), (800, 520, "left")]


@contextmanager
def opened(page: Page, photos: Path) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "maskwright", "app", photos, "-o", out, "--no-browser"]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                address = server.stdout.readline().decode().strip()
                with page.expect_response("**/prepare"):
                    page.goto(address)
                    page.wait_for_selector("#stage[aria-busy=false]")
                    shown = time.perf_counter() - start
                print(f"photo shown after {shown:.1f} s, ready {time.perf_counter() - start:.1f} s")
                page.evaluate(STOPWATCH)
                yield
            finally:
                server.kill()


def time_rounds(page: Page, name: str, rounds: range, rests: bool) -> None:
    """Each round clicks a little elsewhere, so that no answer is remembered from the last."""
    page.evaluate("times = []")
    for round in rounds:
        for x, y, button in CLICKS:
            done = page.evaluate("times.length")
            page.mouse.move(x + 7 * round, y)
            page.wait_for_timeout(600 if rests else 0)
            page.mouse.click(x + 7 * round, y, button=button)
            page.wait_for_timeout(500)
            while page.evaluate("times.length") == done:
                page.wait_for_timeout(100)
        page.keyboard.press("u")
        page.wait_for_selector("#stage[aria-busy=false]")
    drawn, saved = np.transpose(page.evaluate("times")) / 1000
    print(
        f"{name}: drawn after {np.median(drawn):.3f} s (most {drawn.max():.3f}), "
        f"saved after {np.median(saved):.3f} s"
    )


def time_clicks(page: Page, photos: Path, bear: Image.Image) -> None:
    bear.resize((4620, 2598)).save(photos / "0.jpg", quality=92)
    with opened(page, photos):
        time_rounds(page, "a click after hovering", range(3), rests=True)
        time_rounds(page, "a click at once", range(3, 6), rests=False)


def time_grid(page: Page, photos: Path, bear: Image.Image) -> None:
    bear.save(photos / "0.jpg")
    for number in range(1, 5000):
        (photos / f"{number}.jpg").hardlink_to(photos / "0.jpg")
    with opened(page, photos):
        time_rounds(page, "a click at once", range(2), rests=False)
        page.keyboard.press("g")
        gaps = page.evaluate(SCROLL)
        print(
            f"scrolling: {np.median(gaps):.0f} ms a frame, 95% under {np.percentile(gaps, 95):.0f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds davis/")
    parser.add_argument("parts", nargs="*", default=["clicks", "grid"])
    arguments = parser.parse_args()
    bear = Image.open(min((arguments.data / "davis" / "bear" / "images").iterdir()))
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for part in arguments.parts:
            print(part)
            page = browser.new_page(viewport={"width": 1366, "height": 768})
            page.set_default_timeout(120_000)
            with tempfile.TemporaryDirectory() as photos:
                {"clicks": time_clicks, "grid": time_grid}[part](page, Path(photos), bear)
            page.close()


if __name__ == "__main__":
    main()
