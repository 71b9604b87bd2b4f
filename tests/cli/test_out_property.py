"""Random steps of the command and the page on one OUT, beside a plain account of what must hold."""

import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from maskwright import InputError
from maskwright.files.drawing import Drawing, encode_drawing
from maskwright.files.exports import ExportOptions
from maskwright.objects import Objects
from maskwright.pipelines.segment import Result
from maskwright.report import pictures
from maskwright.workspace import Runner, open_workspace
from maskwright.workspace.store import Store

SHAPE, STEPS = (24, 32), 40


class Killed(KeyboardInterrupt):
    pass


def predicted(photo, marks):
    """Stand in for the model, with a mask that tells which photo and which marks it came from."""
    seed = [zlib.crc32(photo.tobytes()), *sorted(zlib.crc32(mark.tobytes()) for mark in marks)]
    return blob(np.random.default_rng(seed))


def blob(random):
    mask = np.zeros(SHAPE, bool)
    mask[4:20, 4:28] = random.random((4, 6)).repeat(4, 0).repeat(4, 1) < 0.6
    return mask


def results(runner, task, batch, progress):
    marks = {at: mark.objects.class_map() > 0 for at, mark in task.marks.items()}
    for at in task.wanted:
        mask = marks.get(at, predicted(runner.workspace.read(task.order[at]), marks.values()))
        yield Result(at, Objects.from_labels(mask.view(np.uint8)), 0.9, at in marks)


def read(path):
    return np.array(Image.open(path)) > 0


class Trial:
    """The user: what they have marked, and the files of theirs that must not be lost."""

    def __init__(self, seed, cli):
        self.random, self.cli = np.random.default_rng(seed), cli
        self.photos, self.priors, self.strokes, self.retouches = {}, {}, {}, {}
        self.own, self.writes_left = [], None
        Path("photos").mkdir()
        for name in "abcdef":
            self.put_photo(name)
        self.overwrite()

    def pick(self, names):
        return self.random.choice(sorted(names)) if names else None

    def page(self):
        return open_workspace(Path("photos"), Path("out"))

    def put_photo(self, name):
        self.photos[name] = self.random.integers(0, 255, (*SHAPE, 3), np.uint8)
        Image.fromarray(self.photos[name]).save(f"photos/{name}.png")
        self.forget(name)

    def forget(self, name):
        for marks in (self.priors, self.strokes, self.retouches):
            marks.pop(name, None)

    def change_photo(self):
        self.put_photo(self.pick(self.photos))

    def delete_photo(self):
        if len(self.photos) > 3:
            name = self.pick(self.photos)
            Path(f"photos/{name}.png").unlink()
            del self.photos[name]
            self.forget(name)

    def overwrite(self):
        name, mask = self.pick(self.photos), blob(self.random)
        Image.fromarray(mask).save("prior.png")
        self.priors, self.retouches = {name: mask}, {}
        self.strokes.pop(name, None)
        self.cli("segment", "photos", "--prior", f"{name}=prior.png", "-o", "out", "--overwrite")

    def resume(self):
        self.cli("segment", "photos", "-o", "out", "--resume", "--format", "metashape")

    def mark(self):
        name, mask = self.pick(self.photos), blob(self.random) & (self.random.random() < 0.8)
        data = encode_drawing(Drawing(Objects.from_labels(mask.view(np.uint8)), is_checked=True))
        with self.page() as workspace:
            index = sorted(self.photos).index(name)
            state = workspace.mark_state(index)
            workspace.set_strokes(index, data)
            if self.random.random() < 0.3:
                workspace.restore_mark(index, state)
            else:
                self.strokes[name] = mask
                self.retouches.pop(name, None)

    def unmark(self):
        name = self.pick(self.photos)
        with self.page() as workspace:
            workspace.unmark(sorted(self.photos).index(name))
        self.forget(name)

    def apply(self):
        with self.page() as workspace:
            Runner(workspace).apply(lambda *_: None)

    def export(self):
        with self.page() as workspace:
            Runner(workspace).export("colmap", ExportOptions(), lambda *_: None)

    def retouch(self):
        with self.page() as workspace:
            shown = [p.stem for i, p in enumerate(workspace.photos) if workspace.objects(i)]
        if name := self.pick(set(shown) - self.retouches.keys()):
            self.retouches[name] = blob(self.random)
            self.save_own(f"out/masks/{name}.png", self.retouches[name])

    def retouch_export(self):
        paths = [path for path in Path("out/colmap").glob("*") if not self.is_own(path)]
        if path := self.pick(paths):
            self.save_own(path, blob(self.random))

    def save_own(self, path, mask):
        if self.is_own(Path(path)):  # the user replaces it themselves
            self.own.remove(Path(path).read_bytes())
        Image.fromarray(mask).save(path)
        self.own.append(Path(path).read_bytes())

    def is_own(self, path):
        return path.read_bytes() in self.own

    def kill(self):
        self.writes_left = self.random.integers(0, 9)
        getattr(self, self.pick(["overwrite", "resume", "apply", "export"]))()

    def check(self):
        files = {path.read_bytes() for path in Path("out").rglob("*.png")}
        assert all(data in files for data in self.own)
        marks = self.priors | self.strokes | self.retouches
        wanted = {n: marks.get(n, predicted(p, marks.values())) for n, p in self.photos.items()}
        with self.page() as workspace:
            for index, name in enumerate(sorted(self.photos)):
                mark = workspace.mark(index)
                assert (mark is not None) == (name in marks)
                assert mark is None or np.array_equal(mark.objects.class_map() > 0, marks[name])
                if not workspace.status(index).is_stale:
                    assert np.array_equal(read(f"out/masks/{name}.png"), wanted[name])
            folders = [folder for folder, is_current in workspace.exports().items() if is_current]
            for folder in [*folders, *["masks"] * workspace.is_current()]:
                paths = sorted(Path("out", folder).iterdir())
                assert [path.name[0] for path in paths] == sorted(self.photos)
                assert all(
                    self.is_own(p) or np.array_equal(read(p), wanted[p.name[0]]) for p in paths
                )
            return workspace.is_current()


@pytest.mark.parametrize("seed", range(4))
def test_nothing_is_lost_and_up_to_date_is_true(cli, monkeypatch, seed):
    write, trial = Store.write, None

    def write_or_die(store, name, data):
        if trial and trial.writes_left is not None:
            trial.writes_left -= 1
            if trial.writes_left < 0:
                raise Killed
        return write(store, name, data)

    monkeypatch.setattr(Store, "write", write_or_die)
    monkeypatch.setattr(Runner, "_results", results)
    monkeypatch.setattr(Runner, "load_models", lambda _: None)
    monkeypatch.setattr(pictures, "SIDE", 16)
    trial = Trial(seed, cli)
    steps = "overwrite resume mark mark unmark apply export kill kill retouch retouch_export"
    steps += " change_photo delete_photo"
    for _ in range(STEPS):
        step = trial.random.choice(steps.split())
        is_refused = False
        try:
            getattr(trial, step)()
        except Killed:
            pass
        except InputError:
            is_refused = True
            assert not any(
                m.any() for m in (trial.priors | trial.strokes | trial.retouches).values()
            )
        trial.writes_left = None
        assert trial.check() or is_refused or step not in ("overwrite", "apply", "export"), step
