import runpy
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture
def run(tmp_path):
    """The `run` script of a copy of the checkout, as a module."""
    (tmp_path / "tools").mkdir()
    for name in ("run", "environment.yml", "pyproject.toml", "setup.py"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copy(ROOT / "tools/build_environment.py", tmp_path / "tools")
    (tmp_path / ".environment").mkdir()
    module = ModuleType("run")
    module.__file__ = str(tmp_path / "run")
    SourceFileLoader("run", module.__file__).exec_module(module)
    return module


def test_the_environment_is_rebuilt_when_its_recipe_changes(run, tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "call", lambda *_, **__: 0)
    assert not run.is_built()
    run.build(())
    assert run.is_built()
    (tmp_path / "environment.yml").write_text("dependencies: []")
    assert not run.is_built()


def test_a_failed_build_does_not_count(run, monkeypatch):
    statuses = iter([0, 0, 0, 0, 0, 1])
    monkeypatch.setattr(subprocess, "call", lambda *_, **__: next(statuses))
    run.build(())
    with pytest.raises(SystemExit, match="failed"):
        run.build(())
    assert not run.is_built()


def test_of_several_first_calls_one_builds_and_the_others_wait(run, monkeypatch, capsys):
    steps = []
    monkeypatch.setattr(subprocess, "call", lambda step, **_: steps.append(step) or time.sleep(0.1))
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(lambda _: run.build_alone() or run.is_built(), range(3)))
    assert len(steps) == 3
    assert "waiting" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="there, no lock passes to a child")
def test_a_step_that_outlives_its_run_keeps_the_lock_until_it_ends(run, tmp_path, monkeypatch):
    orphans = []

    def start_and_stop(step, pass_fds, **_):
        command = [sys.executable, "-c", "import time; time.sleep(60)"]
        orphans.append(subprocess.Popen(command, pass_fds=pass_fds))
        raise KeyboardInterrupt

    monkeypatch.setattr(subprocess, "call", start_and_stop)
    with pytest.raises(KeyboardInterrupt):
        run.build_alone()
    with open(tmp_path / ".environment/lock", "w") as file:
        was_free = run.lock(file.fileno())
        orphans[0].kill()
        orphans[0].wait()
        assert run.lock(file.fileno()) and not was_free


def test_windows_gets_everything_but_detectron2(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "rattler", ModuleType("rattler"))
    specs_for = runpy.run_path(str(ROOT / "tools/build_environment.py"))["specs_for"]
    *specs, _ = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    assert specs_for("linux", specs) == specs_for("darwin", specs) == specs
    assert set(specs) - set(specs_for("win32", specs)) == {"detectron2=0.6"}
    assert capsys.readouterr().err.count("leaving out Detectron2") == 1
