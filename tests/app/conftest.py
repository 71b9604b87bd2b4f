import threading
import time
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import av
import cv2
import httpx
import numpy as np
import pytest
import uvicorn
from PIL import Image
from skimage import data as samples

from maskwright.app import editor
from maskwright.app.guard import Guard
from maskwright.app.server import create_server, listen
from maskwright.errors import InputError
from maskwright.files.masks import read_mask
from maskwright.objects import Box, Objects
from maskwright.pipelines.canvas import Proposal
from maskwright.pipelines.segment import Result, Segmenter
from maskwright.regions import touching
from maskwright.workspace import Runner, open_workspace

SHAPE, RADIUS = (150, 240), 36


def draw(things, is_flat):
    """Return grass with a round thing at each of {"cat" or "cup": (x, y)}, and their labels.

    Flat cats are red, flat cups are blue, and a second cat is called "cat 2".
    """
    grass = cv2.resize(samples.grass(), SHAPE[::-1], interpolation=cv2.INTER_AREA)
    photo, labels = (grass[..., None] * (0.45, 0.9, 0.4)).astype(np.uint8), np.zeros(SHAPE, "u1")
    for name, (x, y) in things.items():
        inside = cv2.circle(np.zeros(SHAPE, "u1"), (x, y), RADIUS, 1, -1) > 0
        labels[inside] = 1 + (name == "cup")
        if is_flat:
            photo[inside] = (30, 30, 220) if name == "cup" else (220, 30, 30)
            continue
        whole = (
            samples.coffee()[20:300, 150:430]
            if name == "cup"
            else samples.chelsea()[20:280, 110:370]
        )
        picture = cv2.resize(whole, (2 * RADIUS + 1,) * 2)
        photo[inside] = picture[inside[y - RADIUS : y + RADIUS + 1, x - RADIUS : x + RADIUS + 1]]
    return photo, labels


def flat_labels(photo):
    return np.uint8(photo[..., 0] > 170) + 2 * np.uint8(photo[..., 2] > 170)


class FlatCanvas:
    """Selects the flat thing under a stroke, or its upper half for an odd choice."""

    def __init__(self, photo, *_):
        self.photo = photo

    def prepare(self, view):
        pass

    def is_prepared(self, view):
        return True

    def propose(self, request):
        whole = Box.whole(self.photo.shape)
        found = touching(flat_labels(self.photo) > 0, request.stroke.mask_in(whole))
        if request.choice % 2:
            box = Box.around(found)
            found[(box.top + box.bottom) // 2 :] = False
        held = request.held.mask_in(whole) if request.held else np.zeros_like(found)
        change, view = np.zeros_like(found), request.view or whole
        view.of(change)[:] = view.of(found & (held if request.tool == "background" else ~held))
        return Proposal(whole, change, change)

    def settle(self, request, proposal):
        return request.stroke.with_mask(proposal.change, proposal.window)


@pytest.fixture
def flat(monkeypatch):
    """Stand in for the networks, to test what lies around them. Each mask waits for `.gate`."""
    state = SimpleNamespace(gate=threading.Semaphore(10**6))

    def run(segmenter, marks, only, progress=lambda *_: None, on_error=None, **_):
        kinds = {}  # the class of each colour
        for index, objects in marks.items():
            for item in objects:
                under = item.box.of(flat_labels(segmenter.photos[index]))[item.mask]
                kinds[int(np.median(under))] = item.category
        for done, index in enumerate(only):
            while not state.gate.acquire(timeout=0.02):
                progress("Masking", done, len(only))
            try:
                labels = flat_labels(segmenter.photos[index])
            except InputError as error:
                on_error(index, error)
                continue
            own = marks.get(index)
            known = {} if own is None else own.categories
            wanted = {k: c for k, c in kinds.items() if k and c.number not in known}
            found = Objects(
                [labels == k for k in wanted] or np.zeros((0, *labels.shape)), [*wanted.values()]
            )
            objects = (
                own
                if own is not None and not own
                else Objects.of(labels.shape, [*(own or ()), *found])
            )
            yield Result(index, objects, (0.99, 0.97, 0.1)[index % 3], own is not None)

    monkeypatch.setattr(editor, "Canvas", FlatCanvas)
    monkeypatch.setattr("maskwright.pipelines.marks.Canvas", FlatCanvas)
    monkeypatch.setattr(Segmenter, "run", run)
    monkeypatch.setattr(Segmenter, "features", lambda *_: None)
    return state


@pytest.fixture
def write_set(tmp_path):
    """Write {name: things} as photos in tmp_path/photos. Return their true labels, in order."""

    def write(scenes, is_flat=True):
        truths = []
        for name, things in sorted(scenes.items()):
            photo, labels = draw(things, is_flat)
            path = tmp_path / "photos" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(photo).save(path, quality=97, subsampling=0)
            truths.append(labels)
        return truths

    return write


@pytest.fixture
def write_clip(tmp_path):
    """Write a clip at 10 frames a second, in which a flat cat moves 8 pixels a frame."""

    def write(name, frames=12):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        with av.open(tmp_path / name, "w") as file:
            stream = file.add_stream("mpeg4", 10, width=SHAPE[1], height=SHAPE[0], bit_rate=10**6)
            for number in range(frames):
                photo = draw({"cat": (50 + 8 * number, 70)}, True)[0]
                file.mux(stream.encode(av.VideoFrame.from_ndarray(photo, "rgb24")))
            file.mux(stream.encode())

    return write


class Client(httpx.Client):
    def draw(self, index, *points, tool="object", **more):
        return self.post(
            f"api/photos/{index}/stroke", json={"tool": tool, "points": points, **more}
        )

    def act(self, index, action, **details):
        return self.post(f"api/photos/{index}/{action}", json=details)

    def name_class(self, number, name, colour="#123456"):
        return self.post("api/classes", json={"number": number, "name": name, "colour": colour})

    def finish(self):
        while (state := self.get("api/state?look=true").json())["job"]["state"] == "running":
            time.sleep(0.02)
        return state

    def apply(self):
        self.post("api/apply").raise_for_status()
        return self.finish()

    def export(self, format, **options):
        self.post("api/export", json={"format": format, **options}).raise_for_status()
        return self.finish()

    def marked(self, index):
        """Return the objects that the workspace holds as a photo's mark."""
        return self.workspace.mark(index).objects

    def masks(self):
        return [read_mask(path) for path in sorted((self.workspace.out / "masks").rglob("*.png"))]


@pytest.fixture
def launch(tmp_path):
    """Serve tmp_path/photos on a thread, for a `with` block that gets a client."""

    @contextmanager
    def start(source="photos", **settings):
        with ExitStack() as stack:
            workspace = stack.enter_context(
                open_workspace(tmp_path / source, tmp_path / "out", **settings)
            )
            guard, listener = Guard(), stack.enter_context(listen(0))
            application = create_server(Runner(workspace), guard, source)
            server = uvicorn.Server(
                uvicorn.Config(application, log_level="warning", timeout_graceful_shutdown=1)
            )
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            address = f"http://127.0.0.1:{listener.getsockname()[1]}/{guard.token}/"
            client = Client(base_url=address, timeout=120, trust_env=False, verify=False)
            client.guard, client.workspace, client.address = guard, workspace, address
            yield stack.enter_context(client)

    return start
