"""How long OUT's bookkeeping takes for a large set: `python benchmarks/bookkeeping.py FOLDER`.

FOLDER gets small generated photos and a finished OUT, which later calls use again. No model runs.
"""

import argparse
import io
import time
from pathlib import Path

import numpy as np
from PIL import Image

from maskwright.files.drawing import Drawing, encode_drawing
from maskwright.objects import Category, Objects
from maskwright.workspace import Runner, open_workspace
from maskwright.workspace.results import objects_outcome


def build(photos: Path, out: Path, count: int) -> None:
    photo = np.full((48, 64, 3), 120, np.uint8)
    objects, buffer = Objects([np.tri(48, 64)]), io.BytesIO()
    Image.fromarray(photo).save(buffer, "JPEG")
    photos.mkdir(parents=True)
    for number in range(count):
        (photos / f"{number:06}.jpg").write_bytes(buffer.getvalue() + b"%d" % number)
    outcome = objects_outcome(photo, objects, [Category.numbered(1)], 0.9)
    with open_workspace(photos, out, track=False) as workspace:
        workspace.set_strokes(0, encode_drawing(Drawing(objects, is_checked=True)))
        for index in range(count):
            workspace.results.save(index, outcome, workspace.origin(index))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int, default=20_000)
    arguments = parser.parse_args()
    photos, out = arguments.folder / "photos", arguments.folder / "out"
    if not photos.exists():
        build(photos, out, arguments.photos)
    last = [time.perf_counter(), time.process_time()]

    def lap(step: str) -> None:
        now = [time.perf_counter(), time.process_time()]
        print(f"{step}: {now[0] - last[0]:.2f} s, {now[1] - last[1]:.2f} s of CPU")
        last[:] = now

    with open_workspace(photos, out) as workspace:
        assert workspace.is_current()
        count = len(workspace.photos)
        lap(f"opening {count:,} photos, until 'up to date' is known")
        statuses = [workspace.status(index) for index in range(count)]
        lap(f"the status of each, {sum(one.is_marked for one in statuses)} marked")
        workspace.refresh()
        lap("looking at the disk again")
        Runner(workspace).apply(lambda *_: None)
        lap("a run with nothing to do, and its report")


if __name__ == "__main__":
    main()
