"""Run the core's tests on the oldest release of each dependency that pyproject.toml allows.

    python3.10 tools/check_lower_bounds.py FOLDER [PYTEST_ARGUMENT ...]

FOLDER becomes a virtual environment, and a later run reuses it. It also sees the packages of the
Python that starts this script, so a CPU build of the oldest torch there saves a large download.
"""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TEST_TOOLS = ["httpx", "pycolmap", "pytest", "supervision"]


def oldest(pyproject: str) -> list[str]:
    """Pin the core's dependencies and the extra `heif`. Python 3.10 has no reader for TOML."""
    lists = re.findall(r"^(?:dependencies|heif) = \[(.*?)\]$", pyproject, re.M | re.S)
    requirements = re.findall(r'"(.+?)"', "".join(lists))
    if unbounded := [name for name in requirements if ">=" not in name]:
        sys.exit(f"pyproject.toml: give a lower bound for {', '.join(unbounded)}")
    return [name.replace(">=", "==") for name in requirements]


def main(folder: Path, arguments: list[str]) -> int:
    pins = oldest((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    venv.create(folder, system_site_packages=True, with_pip=True, symlinks=os.name != "nt")
    scripts = folder / ("Scripts" if os.name == "nt" else "bin")
    python = str(scripts / "python")
    os.environ["PATH"] = f"{scripts}{os.pathsep}{os.environ['PATH']}"
    install = [python, "-m", "pip", "install", "-q", "--no-compile", "-e", ".", *pins, *TEST_TOOLS]
    test = [python, "-m", "pytest", *arguments]
    return subprocess.call(install, cwd=ROOT) or subprocess.call(test, cwd=ROOT)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
