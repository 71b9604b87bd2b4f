"""The page in real browsers. All but the last test have stand-ins for the networks."""

import re
import shutil
import subprocess
import sys
import threading
from contextlib import ExitStack

import numpy as np
import pytest
from PIL import Image

from maskwright.app.editor import Editor
from maskwright.errors import InputError
from maskwright.metrics import iou

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
PATIENCE = 90_000  # milliseconds
CAT, CUP, ODD_NAME = (60, 70), (180, 80), "c &amp; 'x'.png"
SCENES = {
    "a.png": {"cat": CAT, "cup": CUP},
    "b.png": {"cat": (170, 60), "cup": (60, 90)},
    ODD_NAME: {"cat": (120, 80)},
}
only_chromium = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    program = shutil.which(request.param) or shutil.which(f"{request.param}-esr")
    if not program:
        pytest.skip(f"{request.param} is not installed")
    expect.set_options(timeout=PATIENCE)
    channel = "moz-firefox" if request.param == "firefox" else None
    with playwright.sync_playwright() as driver:
        started = getattr(driver, request.param).launch(executable_path=program, channel=channel)
        yield started
        started.close()


class Tab:
    """A browser tab, which takes places in the pixels of the 240×150 photo."""

    def __init__(self, page):
        self.page = page

    def __call__(self, selector, text=None):
        return self.page.locator(selector, has_text=text)

    def settle(self):
        expect(self("#stage")).to_have_attribute("aria-busy", "false")
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def place(self, point):
        """Return where a point is on the screen, while the photo is fitted."""
        box = self("#canvas").bounding_box()
        room = np.array([box["width"], box["height"] - 24])
        scale = ((room - 32) / (240, 150)).min()
        return (room / 2 + scale * (np.array(point) - (120, 75)) + (box["x"], box["y"])).tolist()

    def draw(self, start, *rest, button="left", waits=True):
        self.settle()
        self.page.mouse.move(*self.place(start))
        self.page.mouse.down(button=button)
        for point in rest:
            self.page.mouse.move(*self.place(point))
        self.page.mouse.up(button=button)
        if waits:
            self.settle()

    def colour(self, point):
        return self.page.evaluate(
            """([x, y]) => {
              const box = canvas.getBoundingClientRect();
              return [...canvas.getContext("2d").getImageData(x - box.x, y - box.y, 1, 1).data];
            }""",
            self.place(point),
        )

    def wait_until(self, is_met):
        for _ in range(PATIENCE // 100):
            if is_met():
                return
            self.page.wait_for_timeout(100)
        pytest.fail("the canvas did not change")

    def apply(self):
        self("#apply").click()
        expect(self("#status")).to_have_text("Up to date")

    def open(self, name):
        self(".card", name).click()
        expect(self("#photo-name")).to_have_text(name)
        self.settle()


@pytest.fixture(scope="module")
def desktop(browser):
    """One tab for most tests, since opening one costs more than a test does."""
    return browser.new_page(viewport={"width": 1000, "height": 640})


@pytest.fixture
def visit(browser, desktop):
    """Open an address, in a tab of its own if there are options. No script may fail in it."""
    errors, pages = [], []

    def note(error):
        errors.append(error)

    def go(address, **options):
        pages.append(page := browser.new_page(**options) if options else desktop)
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", note)
        page.goto(address)
        return Tab(page)

    yield go
    for page in pages:
        page.remove_listener("pageerror", note)
        page.goto("about:blank")
    assert not errors


@pytest.fixture
def server(flat, write_set, launch):
    truths = write_set(SCENES)
    with launch() as client:
        client.truths = truths
        yield client
        flat.gate.release(100)


def test_hover_part_and_whole_box_and_exact_brush(server, visit):
    tab, truth = visit(server.address), server.truths[0]
    tab.settle()
    upper, lower = (50, 50), (60, 90)
    tab.page.mouse.move(0, 0)
    plain, untinted = tab.colour(lower), tab.colour(upper)
    tab.page.mouse.move(*tab.place((70, 55)))
    tab.wait_until(lambda: tab.colour(lower) != plain)
    tab.press("w")
    tab.wait_until(lambda: tab.colour(lower) == plain)
    assert tab.colour(upper) != untinted and server.workspace.mark(0) is None
    tab.draw((70, 55))
    assert iou(server.marked(0).class_map(), truth == 1) < 0.6
    tab.press("w")
    tab.settle()
    assert np.array_equal(server.marked(0).class_map(), truth == 1)

    tab.press("r")
    tab.draw((135, 35), (225, 125))
    assert np.array_equal(server.marked(0).id_map(), truth)
    tab.press("x")
    tab.draw((170, 80), (190, 80), button="right")
    assert 20 < np.count_nonzero(server.marked(0).id_map() != truth) < 200


def test_classes_and_the_list_of_objects(server, visit):
    tab = visit(server.address)
    tab.draw(CAT)
    tab.press("c")
    tab("#class-form [name=title]").fill("<i>cup")
    tab.press("Enter")
    expect(tab("#classes .row[aria-pressed=true] .name")).to_have_text("<i>cup")
    tab.draw(CUP)
    expect(tab("#objects .name")).to_have_text(["object 1", "<i>cup"])

    tab.open(ODD_NAME)  # which has no cup, and must still offer its brush after a reload
    tab.page.reload()
    expect(tab("#photo-name")).to_have_text(ODD_NAME)
    tab.press("2")
    tab.draw((120, 80))
    assert server.marked(2).classes == ["<i>cup"]
    tab.page.reload()  # the next click must mend the cup, and not start an object of class 1
    expect(tab("#classes .row[aria-pressed=true] .name")).to_have_text("<i>cup")

    tab.open("a.png")
    tab("#objects .row").first.click()
    tab("#reclass").select_option(label="<i>cup")
    expect(tab("#objects .name")).to_have_text(["<i>cup #1", "<i>cup #2"])
    tab("#objects input").last.check()
    tab.press("j")
    expect(tab("#objects .name")).to_have_text(["<i>cup"])
    assert np.array_equal(server.marked(0).class_map(), 2 * (server.truths[0] > 0))
    tab.press("Delete")
    expect(tab("#hint")).to_contain_text("no object")


@only_chromium
def test_the_first_new_class_leaves_no_nameless_one_behind(server, visit):
    tab = visit(server.address)
    tab.settle()
    tab.press("c", *"cat", "Enter")
    expect(tab("#classes .name")).to_have_text(["cat"])
    expect(tab("#apart")).to_be_checked()
    tab("#apart").click()
    tab.wait_until(lambda: not server.workspace.has_instances())


def test_review_follows_edits_and_filters(server, visit):
    server.draw(0, CAT)
    server.draw(0, CUP, number=2)
    server.apply()
    tab = visit(server.address)
    expect(tab(".card .name")).to_have_text([ODD_NAME, "b.png", "a.png"])
    tab("#class-filter").select_option(label="object 2")
    expect(tab(".card .name")).to_have_text(["b.png", "a.png"])
    tab("#class-filter").select_option(index=0)
    tab(".card", "b.png").hover()
    tab.press("k")
    expect(tab(".card .tag", "Marked")).to_have_count(2)
    assert np.array_equal(server.marked(1).class_map(), server.truths[1])

    def thumbnail():
        return server.get(tab(".card", ODD_NAME).locator("img").get_attribute("src")).content

    before = thumbnail()
    tab.open(ODD_NAME)
    tab.press(*"++++++", "Delete")
    tab.settle()
    tab.page.go_back()  # which returns to the review, and does not leave the page
    tab("#chips button", "No object").click()
    expect(tab(".card .name")).to_have_text([ODD_NAME])
    assert thumbnail() != before
    tab("#chips button", "All").click()
    tab.open("b.png")  # the zoom of the other photo is gone
    assert tab.colour((2, 2))[3] == 255 and tab.colour((120, -3))[3] == 0

    tab.press("g")
    tab("#search").fill("nothing like it")
    expect(tab("#no-match")).to_be_visible()
    tab("#show-mark").click()
    expect(tab(".card")).to_have_count(3)


def test_no_stroke_is_lost_or_stale(server, visit, monkeypatch):
    tab, draw, release = visit(server.address), Editor.draw, threading.Event()

    def fail(*_):
        release.wait(60)
        raise InputError(f"{server.workspace.out / 'strokes'}: it is full; use --overwrite")

    def warns():
        return not tab.page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")

    monkeypatch.setattr(Editor, "draw", fail)
    tab.draw(CAT, waits=False)
    expect(tab("#saved")).to_have_text("Saving…")
    assert warns()
    release.set()
    expect(tab("#toast")).to_have_text("strokes: it is full.")
    monkeypatch.setattr(Editor, "draw", draw)
    tab.draw((120, 20), (120, 130), button="right")  # the photo is not locked
    expect(tab("#hint")).to_contain_text("Applying will look for the object here")
    assert not warns()
    server.draw(0, CUP)  # as from a second tab
    expect(tab("#objects .name")).to_have_text(["object 1"])


def test_apply_and_export_can_be_cancelled_but_not_by_a_double_click(server, visit, flat):
    tab = visit(server.address)
    tab.draw(CAT)
    flat.gate = threading.Semaphore(0)
    box = tab("#apply").bounding_box()
    for _ in range(2):
        tab.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + 15)
        expect(tab("#cancel")).to_be_visible()
    assert server.get("api/state").json()["job"]["state"] == "running"
    tab.press("Escape")
    expect(tab("#toast")).to_contain_text("Cancelled")

    tab("#export").click()
    tab("#export-start").click()
    tab("#export-cancel").click()
    expect(tab("#export-note")).to_have_text("Cancelled.")
    flat.gate.release(100)
    (server.workspace.out / "colmap").write_text("mine")
    tab("#export-start").click()
    expect(tab("#export-note")).to_have_text(re.compile(r"^colmap[^\[]*in the way"))
    (server.workspace.out / "colmap").unlink()
    tab("#export-start").click()
    expect(tab("#export-note")).to_contain_text("Exported.")
    tab("#formats label", "YOLO").click()
    expect(tab("#export-note")).to_be_hidden()


def test_the_keyboard_and_the_side_buttons(server, visit):
    tab = visit(server.address)
    tab.settle()
    x, y = tab.place(CAT)
    for kind in ("pointerdown", "pointerup"):
        tab("#canvas").dispatch_event(kind, {"button": 4, "clientX": x, "clientY": y})
    tab.draw(CUP)
    assert np.array_equal(server.marked(0).class_map(), server.truths[0] == 2)
    tab("body").dispatch_event("keydown", {"key": "я", "code": "KeyZ", "ctrlKey": True})
    expect(tab("#objects li")).to_have_count(0)

    tab("#help").click()
    tab.press("Escape", "Space")
    expect(tab("#help-dialog")).to_be_hidden()
    tab("#redo").press("Enter")
    expect(tab("#objects li")).to_have_count(1)
    expect(tab("#redo")).to_be_focused()
    tab.press("g")
    tab("#chips button", "Marked").press("Enter")
    expect(tab(".card")).to_have_count(1)
    expect(tab("#chips button", "Marked")).to_be_focused()


def test_a_clip_can_be_scrubbed_and_played(flat, write_clip, launch, visit):
    write_clip("clip.mp4")
    with launch("clip.mp4", track=False) as server:
        tab = visit(server.address)
        tab.settle()
        tab("#scrub").fill("5")
        expect(tab("#time")).to_have_text("0:00.50")
        tab.draw((90, 70))
        tab.apply()
        tab.press("g")
        tab.settle()
        ticks = tab.page.evaluate("""() => [...Array(12).keys()].map((frame) => String(
          ticks.getContext("2d").getImageData(2 + frame * (ticks.width - 4) / 11, 4, 1, 1).data
        ))""")
        kinds = {"76,188,245,255": "M", "240,160,64,255": "D"}
        assert "".join(kinds.get(tick, ".") for tick in ticks) == "..D..M..D..D"
        tab.press("p")
        expect(tab("#photo-name")).to_have_text("000011.jpg")
        expect(tab("#play")).to_have_attribute("aria-pressed", "false")
        tab.page.goto("about:blank")


@only_chromium
def test_touch_on_a_narrow_screen(server, visit):
    tab = visit(
        server.address, viewport={"width": 360, "height": 640}, has_touch=True, is_mobile=True
    )
    tab.settle()
    tab.page.touchscreen.tap(*tab.place(CAT))
    expect(tab("#saved")).to_have_text("Saved")
    assert tab.page.evaluate("""() => [...document.querySelectorAll("header button:not([hidden])")]
      .every((button) => {
        const { left, right, top } = button.getBoundingClientRect();
        return [left + 4, right - 4].every((x) => document.elementFromPoint(x, top + 9) === button);
      })""")

    state, zoom = server.workspace.mark_state(0), tab("#zoom-fit").text_content()
    session, (x, y) = tab.page.context.new_cdp_session(tab.page), tab.place(CUP)
    for kind, gaps in (("Start", [-10]), ("Start", [-10, 10]), ("Move", [-30, 30]), ("End", [])):
        points = [{"x": x + gap, "y": y, "id": id} for id, gap in enumerate(gaps)]
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    tab.settle()
    assert int(tab("#zoom-fit").text_content()[:-1]) > 2 * int(zoom[:-1])
    assert server.workspace.mark_state(0) == state


@only_chromium
def test_a_large_set_has_few_cards_at_a_time(flat, write_set, launch, visit, tmp_path):
    write_set({"0.png": {}})
    for number in range(1, 5000):
        (tmp_path / "photos" / f"{number}.png").hardlink_to(tmp_path / "photos" / "0.png")
    with launch() as server:
        tab = visit(server.address + "#review")
        expect(tab(".card .name").first).to_have_text("0.png")
        tab.page.evaluate("document.getElementById('set').scrollTop = 1e9")
        expect(tab(".card .name").last).to_have_text("4999.png")
        assert tab(".card").count() < 50
        tab.page.goto("about:blank")


@only_chromium
def test_the_command_from_a_click_to_an_export(visit, write_set, tmp_path):
    truths = write_set({"a.jpg": {"cat": CAT}, "b.jpg": SCENES["b.png"]}, is_flat=False)
    command = [sys.executable, "-m", "maskwright", "app", "photos", "-o", "out", "--no-browser"]
    with ExitStack() as stack:
        process = subprocess.Popen([*command, "--no-track"], cwd=tmp_path, stdout=subprocess.PIPE)
        stack.enter_context(process)
        stack.callback(process.kill)  # nothing may depend on a clean stop
        address = process.stdout.readline().decode().strip()
        tab, requests = visit(address), []
        tab.page.on("request", lambda request: requests.append(request.url))
        tab.draw(CAT)
        tab("#export").click()
        tab("#formats label", "OpenMVS").click()
        tab("#export-start").click()
        expect(tab("#export-note")).to_contain_text("--ignore-mask-label 0", timeout=5 * PATIENCE)
    expect(tab("#offline")).to_be_visible()
    assert all(url.startswith(address) for url in requests)
    for path, truth in zip(sorted((tmp_path / "out" / "openmvs").iterdir()), truths, strict=True):
        assert iou(np.array(Image.open(path)), truth == 1) > 0.9
