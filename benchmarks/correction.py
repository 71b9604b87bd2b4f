"""The time to apply one correction, beside the first run, through the page and the command.

    python benchmarks/correction.py DATA/davis/bear DATA/icoseg/16-pandas [--front page command]

The first photo is marked with its true mask. The true mask of the photo that came out worst is then
added as a second mark, and the whole set is masked again. The page's time is that of Apply, with
the networks loaded and no features prepared. The command's is that of a whole process.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from captures import load_set

import maskwright as mw
from maskwright.files.drawing import Drawing, encode_drawing
from maskwright.files.masks import encode_mask, read_mask
from maskwright.files.photos import find_photos
from maskwright.metrics import iou
from maskwright.workspace import Runner, open_workspace

Apply = Callable[[int, np.ndarray], None]  # adds one photo's mark, and makes the masks


@contextmanager
def page(photos: Path, out: Path) -> Iterator[Apply]:
    with open_workspace(photos, out, track=False) as workspace:
        runner = Runner(workspace)

        def apply(index: int, mask: np.ndarray) -> None:
            drawing = Drawing(mw.Objects([mask]), is_checked=True)
            workspace.set_strokes(index, encode_drawing(drawing))
            runner.apply(lambda *_: None)

        yield apply


@contextmanager
def command(photos: Path, out: Path) -> Iterator[Apply]:
    found, priors = find_photos(photos), out.with_name("priors")
    priors.mkdir()

    def apply(index: int, mask: np.ndarray) -> None:
        (priors / f"{found[index].stem}.png").write_bytes(encode_mask(mask))
        words = ["segment", photos, "--prior", priors, "-o", out, "--no-track", "--overwrite"]
        subprocess.run(
            [sys.executable, "-m", "maskwright", *words], check=True, capture_output=True
        )

    yield apply


FRONTS = {"page": page, "command": command}


def clocks() -> np.ndarray:
    """Return the wall time, and the CPU time of this process and its children."""
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def measure(folder: Path, front: str) -> list[np.ndarray]:
    """Return the seconds of the first run and of the correction."""
    truths, times, worst = [truth for _, truth in load_set(folder)], [], 0
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        files = [out / "masks" / f"{photo.stem}.png" for photo in find_photos(folder / "images")]
        with FRONTS[front](folder / "images", out) as apply:
            for _ in range(2):
                start = clocks()
                apply(worst, truths[worst])
                times.append(clocks() - start)
                pairs = zip(files, truths, strict=True)
                worst = int(np.argmin([iou(read_mask(file), truth) for file, truth in pairs]))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", type=Path, nargs="+")
    parser.add_argument("--front", nargs="+", choices=FRONTS, default=FRONTS)
    arguments = parser.parse_args()
    (first, mask), (second, _), *_ = load_set(arguments.sets[0])
    mw.segment_set([first, second], {0: mask}, track=False)
    print("| | | first run, s | correction, s | times as fast | by CPU time |\n" + "|---" * 6 + "|")
    for front in arguments.front:
        rows = {folder.name: measure(folder, front) for folder in arguments.sets}
        for name, (run, again) in (rows | {"all": np.sum([*rows.values()], axis=0)}).items():
            ratios = " | ".join(f"{ratio:.1f}" for ratio in run / again)
            print(f"| {front} | {name} | {run[0]:.1f} | {again[0]:.1f} | {ratios} |")


if __name__ == "__main__":
    main()
