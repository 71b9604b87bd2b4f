"""Time the drop-in beside pydensecrf as users call it: once for each new photo.

    python benchmarks/crf.py DATA [CASE ...] [--photos N] [--split val]

DATA holds VOCdevkit/VOC2012. The timed script builds the CRF, runs five iterations and takes
`np.argmax`. No call is repeated, and the ratio is that of the total times. The first call of a
process loads the kernels, so it is left out here and timed by the case `start-up`.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

OURS, PEER = "maskwright.pydensecrf.densecrf", "pydensecrf.densecrf"
CASES = ["21:80:13", "21:67:9", "21:121:5", "21:67:3", "2:67:9", "150:67:9", "start-up"]
GRID = 24, 24
HEADING = (
    "| labels | widths | pydensecrf, ms | ours, ms | times as fast | on single photos "
    "| same labels, at worst | largest difference |"
)


def samples(voc: Path, split: str, count: int, labels: int) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield photos and the unary energies of a simulated network.

    Its logits are 8 times each label's true cover of a 24×24 grid, plus unit noise, enlarged.
    """
    names = (voc / "ImageSets" / "Segmentation" / f"{split}.txt").read_text().split()
    for seed, name in enumerate(names[:count]):
        photo = np.array(Image.open(voc / "JPEGImages" / f"{name}.jpg").convert("RGB"))
        truth = np.array(Image.open(voc / "SegmentationClass" / f"{name}.png")).astype(int) % 255
        truth = truth > 0 if labels == 2 else truth * labels // 21
        logits = np.random.default_rng(seed).standard_normal((labels, *GRID), np.float32)
        for label in np.unique(truth).astype(int):
            mask = np.float32(truth == label)
            logits[label] += 8 * cv2.resize(mask, GRID, interpolation=cv2.INTER_AREA)
        logits = np.stack([cv2.resize(grid, truth.shape[::-1]) for grid in logits])
        unary = np.log(np.exp(logits).sum(axis=0)) - logits
        yield photo, unary.clip(max=-np.log(1e-5), dtype=np.float32).reshape(labels, -1)


def script(module: Any, photo: np.ndarray, unary: np.ndarray, sxy: float, srgb: float) -> tuple:
    """Run the usual pydensecrf script. Return its labels, probabilities and seconds."""
    start = time.perf_counter()
    crf = module.DenseCRF2D(photo.shape[1], photo.shape[0], len(unary))
    crf.setUnaryEnergy(unary)
    crf.addPairwiseGaussian(sxy=3, compat=3)
    crf.addPairwiseBilateral(sxy=sxy, srgb=srgb, rgbim=photo, compat=10)
    probs = crf.inference(5)
    labels = np.argmax(probs, 0)
    return labels, probs, time.perf_counter() - start


def compare(voc: Path, split: str, count: int, case: str) -> None:
    labels, *widths = map(int, case.split(":"))
    ours, peer = import_module(OURS), import_module(PEER)
    script(ours, np.zeros((8, 8, 3), np.uint8), np.zeros((labels, 64), np.float32), *widths)
    rows = []
    for photo, unary in samples(voc, split, count if labels < 100 else -(-count // 3), labels):
        expected, result = (script(module, photo, unary, *widths) for module in (peer, ours))
        error = np.abs(np.asarray(result[1]) - np.asarray(expected[1])).max()
        rows.append((expected[2], result[2], np.mean(expected[0] == result[0]), error))
        del expected, result
    theirs, mine, agreement, errors = np.array(rows).T
    cells = [
        labels,
        f"{widths[0]}, {widths[1]}",
        f"{1000 * theirs.mean():.0f}",
        f"{1000 * mine.mean():.1f}",
        f"{theirs.sum() / mine.sum():.1f}",
        f"{min(theirs / mine):.1f} to {max(theirs / mine):.1f}",
        f"{agreement.min():.3%}",
        f"{errors.max():.0e}",
    ]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def first_call(cache: str) -> float:
    """Return the seconds that a new process takes to import the drop-in and make a tiny call."""
    os.environ["NUMBA_CACHE_DIR"] = cache
    start = time.perf_counter()
    script(import_module(OURS), np.zeros((8, 8, 3), np.uint8), np.zeros((21, 64)), 80, 13)
    return time.perf_counter() - start


def start_up() -> None:
    with tempfile.TemporaryDirectory() as cache:
        for state in ("compiling", "from the cache"):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                seconds = pool.submit(first_call, cache).result()
            print(f"\nImport and first call, {state}: {seconds:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", default=CASES, help="LABELS:SXY:SRGB, or start-up")
    parser.add_argument("--photos", type=int, default=9, help="a third as many for 100+ labels")
    parser.add_argument("--split", default="val")
    arguments = parser.parse_args()
    voc = arguments.data / "VOCdevkit" / "VOC2012"
    print(HEADING, "|---" * 8 + "|", sep="\n")
    for case in arguments.cases:
        if case == "start-up":
            start_up()
        else:
            compare(voc, arguments.split, arguments.photos, case)


if __name__ == "__main__":
    main()
