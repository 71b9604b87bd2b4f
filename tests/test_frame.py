import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BASE = {"arrays", "errors", "threads", "config_files", "scores", "files", "metrics", "features"}
BASE |= {"regions"}
ALGORITHMS = {"crf", "boundary", "markov", "star"}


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
