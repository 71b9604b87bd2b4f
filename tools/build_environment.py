"""Install environment.yml into a folder, without conda. `./run` calls this when it has to."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import rattler
import yaml

ROOT = Path(__file__).resolve().parents[1]


def say(message: str) -> None:
    print(f"run: {message}", file=sys.stderr, flush=True)


async def install_conda_packages(channels: list[str], specs: list[str], prefix: Path) -> None:
    # The machine's virtual packages include its CUDA driver, which selects GPU builds.
    records = await rattler.solve(channels, specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=sys.stderr.isatty())


def pip(prefix: Path, *arguments: str, optional: bool = False) -> bool:
    python = prefix / ("python.exe" if os.name == "nt" else "bin/python")
    command = [str(python), "-I", "-m", "pip", "-qq", *arguments]
    # pip inherits the open files, and with them the lock that `run` holds.
    done = subprocess.run(
        command, cwd=ROOT, capture_output=optional, check=not optional, close_fds=False
    )
    return done.returncode == 0


def specs_for(platform: str, specs: list[str]) -> list[str]:
    """Return the conda packages that exist on a platform, named as in `sys.platform`."""
    if platform != "win32":
        return specs
    say("leaving out Detectron2, which conda-forge lacks for Windows: .yaml configs will not run")
    return [spec for spec in specs if not spec.startswith("detectron2")]


def main(prefix: Path) -> None:
    recipe = yaml.safe_load((ROOT / "environment.yml").read_text(encoding="utf-8"))
    *specs, from_pip = recipe["dependencies"]

    say("[1/3] installing Python and the packages of conda-forge")
    asyncio.run(install_conda_packages(recipe["channels"], specs_for(sys.platform, specs), prefix))

    say("[2/3] installing Maskwright and MMSegmentation")
    requirements = [word for line in from_pip["pip"] for word in line.split()]
    # The stand-in replaces any desktop OpenCV, and that would delete the headless one's files.
    pip(prefix, "uninstall", "--yes", "opencv-python", "opencv-python-headless")
    # Detectron2 lists a formatter among its needs, which conda-forge leaves out.
    pip(prefix, "install", "--no-warn-conflicts", *requirements)

    say("[3/3] installing the peers that tests and benchmarks compare with")
    pip(prefix, "install", "--no-deps", "pysodmetrics")
    if not pip(prefix, "install", "pydensecrf2", optional=True):
        say("pydensecrf2 did not build (it needs a C++ compiler): comparisons with it will skip")


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
    except KeyboardInterrupt:
        sys.exit(130)
