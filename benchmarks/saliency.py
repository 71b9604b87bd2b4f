"""Saliency on ECSSD: the ablations, or the time beside scikit-image's SLIC.

    python benchmarks/saliency.py DATA [--features lab|deep] [--ablation] [--time]

DATA holds ecssd/images and ecssd/masks. The settings were tuned on the first, third, fifth
(and so on) photo by name. The others are held out.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from skimage.segmentation import slic

import maskwright as mw
from maskwright.files.images import read_photo
from maskwright.files.masks import read_map
from maskwright.metrics.saliency import score_map, summarise

ABLATIONS: dict[str, dict[str, dict[str, Any]]] = {
    "lab": {
        "four borders (MC)": {"borders": "all", "threshold": None, "layers": [250]},
        "three borders": {"threshold": None, "layers": [250]},
        "three borders, re-absorption": {"layers": [250]},
        "layers of 200, 250 and 300": {"layers": [250, 200, 300]},
    },
    "deep": {
        "three borders, re-absorption": {"borders": "three", "threshold": 0.2, "sharpen": False},
        "each border alone": {"sharpen": False},
    },
}


def print_scores(paths: list[Path], features: Any, settings: dict[str, dict[str, Any]]) -> None:
    print("| setting | photos | max-F | max mean F | adaptive F | MAE |\n" + "|---" * 6 + "|")
    for name, changes in settings.items():
        scores = [
            score_map(
                mw.saliency(read_photo(path), features, **changes),
                read_map(path.parents[1] / "masks" / f"{path.stem}.png") > 127,
            )
            for path in paths
        ]
        for part, some in ("all", scores), ("tuning", scores[::2]), ("held out", scores[1::2]):
            figures = " | ".join(f"{value:.3f}" for value in summarise(some).values())
            print(f"| {name} | {len(some)} {part} | {figures} |", flush=True)


def print_times(photos: list[np.ndarray]) -> None:
    calls: dict[str, Callable[[np.ndarray], Any]] = {
        "scikit-image's slic": lambda photo: slic(photo, n_segments=250, compactness=20),
        "lab": lambda photo: mw.saliency(photo, "lab"),
        "deep": mw.saliency,
    }
    medians = {}
    for name, call in calls.items():
        seconds = []
        for photo in photos:
            start = time.perf_counter()
            call(photo)
            seconds.append(time.perf_counter() - start)
        medians[name] = median(seconds[1:])
        ratio = medians[name] / medians["scikit-image's slic"]
        print(f"{name}: {1000 * medians[name]:.0f} ms a photo, {ratio:.2f} calls of slic")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--features", choices=["deep", "lab"], default="deep")
    parser.add_argument("--ablation", action="store_true")
    parser.add_argument("--time", action="store_true")
    arguments = parser.parse_args()
    paths = sorted((arguments.data / "ecssd" / "images").glob("*.jpg"))
    if arguments.time:
        print_times([read_photo(path) for path in paths[:21]])
    else:
        settings = ABLATIONS[arguments.features] if arguments.ablation else {}
        print_scores(paths, arguments.features, {**settings, "default": {}})


if __name__ == "__main__":
    main()
