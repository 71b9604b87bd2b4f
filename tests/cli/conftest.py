import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from maskwright import InputError
from maskwright.cli import main
from maskwright.objects import Objects
from maskwright.pipelines.segment import Result
from maskwright.workspace import Runner


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run


@pytest.fixture
def snapshot(tmp_path):
    """Return the contents of all files under a folder."""

    def take(folder="."):
        files = (path for path in (tmp_path / folder).rglob("*") if path.is_file())
        return {p.relative_to(tmp_path / folder).as_posix(): p.read_bytes() for p in files}

    return take


@pytest.fixture
def refused(cli, snapshot, tmp_path):
    """Check that a command exits 2 with one line and changes nothing. Return the line."""

    def run(*arguments):
        before = snapshot(), sorted(tmp_path.rglob("*"))
        result = cli(*arguments)
        assert result.code == 2 and result.err.count("\n") == 1, result
        assert (snapshot(), sorted(tmp_path.rglob("*"))) == before
        return result.err

    return run


@pytest.fixture
def report(tmp_path):
    return lambda out="out": json.loads((tmp_path / out / "report.json").read_text())


def draw_view(seed, shape=(96, 128)):
    """Return a photo of a mottled red ring on mottled green, and its mask."""
    random = np.random.default_rng(seed)
    y, x = np.mgrid[: shape[0], : shape[1]] / min(shape)
    centre = random.uniform(0.38, 0.62, 2)
    radius = np.hypot(y - centre[0], x - centre[1])
    mask = (radius < 0.33) & (radius > 0.12)
    blocks = random.integers(-45, 45, (shape[0] // 4 + 1, shape[1] // 4 + 1, 1))
    mottle = blocks.repeat(4, 0).repeat(4, 1)[: shape[0], : shape[1]]
    return (np.where(mask[..., None], (205, 60, 50), (60, 130, 90)) + mottle).astype(np.uint8), mask


@pytest.fixture
def view():
    return draw_view


@pytest.fixture
def capture(tmp_path):
    """Write photos/NAME and truth/STEM.png for each name. Return the true masks by name."""

    def write(*names, shape=(96, 128), orientation=1):
        masks = {}
        for seed, name in enumerate(names):
            photo, masks[name] = draw_view(seed, shape)
            exif = Image.Exif()
            exif[274] = orientation
            stored = np.rot90(photo, {1: 0, 3: 2, 6: 1, 8: 3}[orientation])
            truth = (tmp_path / "truth" / name).with_suffix(".png")
            for path in (tmp_path / "photos" / name, truth):
                path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(stored).save(
                tmp_path / "photos" / name, exif=exif, quality=98, subsampling=0
            )
            Image.fromarray(masks[name]).save(truth)
        return masks

    return write


@pytest.fixture
def by_colour(monkeypatch):
    """Stand in for the model, to test what lies around it: red is the priors' first object.

    `.seen` lists the photos that it was asked for, and it is interrupted after `.stop_after`.
    """
    state = SimpleNamespace(seen=[], stop_after=None)

    def results(runner, task, batch, progress):
        first = min(runner.workspace.marked_classes() or [1])
        for at in task.wanted:
            if len(state.seen) == state.stop_after:
                raise KeyboardInterrupt
            state.seen.append(index := task.order[at])
            try:
                photo = runner.workspace.read(index)
            except InputError as error:
                batch.fail(index, error)
                continue
            found = Objects.from_labels((photo[..., 0] > photo[..., 1]) * np.uint8(first))
            mark = task.marks.get(at)
            objects = found if mark is None or mark.objects is None else mark.objects
            yield Result(at, objects, 0.9 - 0.15 * (index % 6), mark is not None)

    monkeypatch.setattr(Runner, "_results", results)
    monkeypatch.setattr(Runner, "load_models", lambda _: None)
    return state
