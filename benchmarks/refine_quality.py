"""Score `refine` by IoU and boundary IoU, and time it per instance.

python benchmarks/refine_quality.py DATA [--methods deep rule] [--sets maskrcnn "true davis"]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from refine_cases import coarse, half, maskrcnn, true_masks, voc_objects

import maskwright as mw
from maskwright.files.images import read_photo
from maskwright.metrics import boundary_iou, iou
from maskwright.pipelines.refine import METHODS

SETS = {
    "maskrcnn": maskrcnn,
    "coarse davis": lambda data: coarse(true_masks(data / "davis")),
    "true davis": lambda data: true_masks(data / "davis"),
    "coarse icoseg": lambda data: coarse(true_masks(data / "icoseg")),
    "true icoseg": lambda data: true_masks(data / "icoseg"),
    "coarse voc": lambda data: coarse(voc_objects(data, "val", 3)),
    "true voc": lambda data: voc_objects(data, "val", 3),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--held-out", action="store_true", help="skip what the weights were fit on")
    args = parser.parse_args()
    print("IoU and boundary IoU, then the time per instance")
    for name in args.sets:
        cases = list(SETS[name](args.data))
        if args.held_out and name.split()[-1] in ("maskrcnn", "davis", "icoseg"):
            cases = half(cases, 1)
        print(f"{name}: {len(cases)} instances")
        for method in ["input", *args.methods]:
            scores, seconds = [], []
            for _, file, mask, truth in cases:
                photo, start = read_photo(file), time.perf_counter()
                refined = mask if method == "input" else mw.refine(photo, mask, method)
                seconds.append(time.perf_counter() - start)
                scores.append((iou(refined, truth), boundary_iou(refined, truth)))
            means = "{:.3f} {:.3f}".format(*np.mean(scores, axis=0))
            timing = f"{np.mean(seconds[1:]):.3f} s, at most {max(seconds[1:]):.3f}"
            print(f"  {method:<11}{means} | {timing}", flush=True)


if __name__ == "__main__":
    main()
