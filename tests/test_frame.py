import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = ROOT / "maskwright"
SHARED = {"config_files", "errors", "objects", "regions", "resampling", "threads"}
INPUT = {"arrays", "exposure", "legend", "rules", "scores"}
ALGORITHMS = {"boundary", "crf", "edges", "markov", "matching", "star", "tracking"}
# A part imports from its own layer and from those before it.
LAYERS = [
    SHARED,
    INPUT,
    {"files", "metrics", "models"},
    ALGORITHMS,
    {"pipelines", "pydensecrf"},
    {"projects", "report", "workspace"},
    {"app", "cli"},
]
PARTS = {path.stem for path in PACKAGE.glob("[!_]*.py")}
PARTS |= {path.parent.name for path in PACKAGE.glob("*/__init__.py")}


def imports_of(part):
    """Return the parts of Maskwright, and the other packages, that a folder or module imports."""
    names = set()
    for path in [*(PACKAGE / part).rglob("*.py"), *PACKAGE.glob(f"{part}.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    ours = {name.split(".")[1] for name in names if name.startswith("maskwright.")}
    return ours, {name.split(".")[0] for name in names}


@pytest.mark.parametrize("part", sorted(PARTS))
def test_imports_point_one_way(part):
    (level,) = [level for level, layer in enumerate(LAYERS) if part in layer]
    assert imports_of(part)[0] <= set().union({"__version__"}, *LAYERS[: level + 1])


@pytest.mark.parametrize("part", sorted(ALGORITHMS))
def test_algorithms_import_neither_each_other_nor_files(part):
    assert imports_of(part)[0] & (ALGORITHMS | {"files"}) <= {part}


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
