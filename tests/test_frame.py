import ast
import re
import shutil
import subprocess
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

import pytest

ROOT = Path(__file__).resolve().parents[1]
BASE = {"arrays", "errors", "threads", "config_files", "scores", "files", "metrics", "features"}
ALGORITHMS = {"crf", "fusion", "boundary", "markov", "star"}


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
    run.build()
    assert run.is_built()
    (tmp_path / "environment.yml").write_text("dependencies: []")
    assert not run.is_built()


def test_a_failed_build_does_not_count(run, monkeypatch):
    statuses = iter([0, 0, 0, 0, 0, 1])
    monkeypatch.setattr(subprocess, "call", lambda *_, **__: next(statuses))
    run.build()
    with pytest.raises(SystemExit, match="failed"):
        run.build()
    assert not run.is_built()


def imports_of(folder):
    """Return the parts of Maskwright, and the other packages, that a folder's modules import."""
    names = set()
    for path in (ROOT / "maskwright" / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    ours = {name.split(".")[1] for name in names if name.startswith("maskwright.")}
    return ours, {name.split(".")[0] for name in names}


@pytest.mark.parametrize("folder", sorted(ALGORITHMS))
def test_algorithms_import_neither_each_other_nor_files(folder):
    assert imports_of(folder)[0] <= BASE - {"files"} | {folder}


@pytest.mark.parametrize("folder", ["files", "metrics", "features"])
def test_the_base_imports_nothing_above_it(folder):
    assert imports_of(folder)[0] <= BASE


def test_the_core_imports_no_framework():
    assert not imports_of(".")[1] & {"mmseg", "mmengine", "mmcv", "detectron2"}


def test_links_between_the_docs_lead_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("projects/*/README.md")]
    links = [
        page.parent / target
        for page in pages
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert links and [link for link in links if not link.exists()] == []
