"""The time to apply one correction, beside the first run of the same `Segmenter`.

    python benchmarks/correction.py DATA/davis/bear DATA/icoseg/16-pandas

The first photo is marked. The true mask of the photo that came out worst is then added as a second
mark, and the whole set is masked again. The models are loaded before either run is timed.
"""

import argparse
import time
from pathlib import Path

from captures import load_set

from maskwright.metrics import iou
from maskwright.pipelines.segment import Segmenter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", type=Path, nargs="+")
    print("| | first run, s | correction, s | times as fast | by CPU time |\n" + "|---" * 5 + "|")
    for number, folder in enumerate(parser.parse_args().sets):
        photos, truths = zip(*load_set(folder), strict=True)
        if not number:
            list(Segmenter(photos[:2]).run({0: truths[0]}))
        segmenter, marks, walls, cpus = Segmenter(photos), {0: truths[0]}, [], []
        for _ in range(2):
            wall, cpu = time.perf_counter(), time.process_time()
            results = list(segmenter.run(marks))
            walls.append(time.perf_counter() - wall)
            cpus.append(time.process_time() - cpu)
            worst = min(results, key=lambda result: iou(result.mask, truths[result.index])).index
            marks[worst] = truths[worst]
        ratios = f"{walls[0] / walls[1]:.1f} | {cpus[0] / cpus[1]:.1f}"
        print(f"| {folder.name} | {walls[0]:.1f} | {walls[1]:.1f} | {ratios} |")


if __name__ == "__main__":
    main()
