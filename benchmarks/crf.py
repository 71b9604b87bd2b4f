"""Time the dense CRF beside pydensecrf, on real photos, and compare results and memory.

    python benchmarks/crf.py DATA [CASE ...]

DATA holds VOCdevkit/VOC2012. Both sides run the same parameters for five iterations, and build
their lattices inside the timing. Each measurement runs in a process of its own.
"""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

# name: width, height, labels, photos, repeats
CASES = {
    "21": (500, 375, 21, 5, 3),
    "2": (500, 375, 2, 5, 3),
    "2-hd": (1920, 1080, 2, 2, 3),
    "150": (683, 512, 150, 2, 2),
    "21-random": (500, 375, 21, 5, 3),
    "qp_h": (500, 375, 21, 5, 2),
}
SIZES = [(1000, 750), (2000, 1500), (4000, 3000), (6000, 4000)]
SETTINGS = {
    "gaussian_sigma": 3,
    "gaussian_weight": 3,
    "bilateral_sigma": 80,
    "colour_sigma": 13,
    "bilateral_weight": 10,
}
OURS, PEER = "maskwright.pydensecrf.densecrf", "pydensecrf.densecrf"


def mosaic(data: Path, first: int, width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """Tile VOC photos and their labels. Enlarging one photo would be smoother, and easier."""
    voc = data / "VOCdevkit" / "VOC2012"
    names = (voc / "ImageSets" / "Segmentation" / "val.txt").read_text().split()
    photo, truth = Image.new("RGB", (width, height)), Image.new("P", (width, height))
    corners = [(x, y) for y in range(0, height, 375) for x in range(0, width, 500)]
    for number, corner in enumerate(corners, first * len(corners)):
        name = names[number % len(names)]
        photo.paste(Image.open(voc / "JPEGImages" / f"{name}.jpg").resize((500, 375)), corner)
        truth.paste(
            Image.open(voc / "SegmentationClass" / f"{name}.png").resize((500, 375)), corner
        )
    return np.array(photo), np.array(truth) % 255


def network_like(truth: np.ndarray, labels: int, random: np.random.Generator) -> np.ndarray:
    """Make scores as a network of stride 16 would: coarse, noisy logits, enlarged."""
    size = truth.shape[::-1]
    coarse = size[0] // 16, size[1] // 16
    truth = truth > 0 if labels == 2 else truth.astype(int) * (labels // 21)
    scores = np.empty((labels, *truth.shape), np.float32)
    for label in range(labels):
        share = cv2.resize(np.float32(truth == label), coarse, interpolation=cv2.INTER_AREA)
        logits = 6 * share + random.standard_normal(share.shape, np.float32)
        scores[label] = np.exp(cv2.resize(logits, size))
    return scores


def prepare(data: Path, folder: Path, number: int, shape: tuple, noise: bool) -> None:
    """Save one case's photo, probabilities and unary energy."""
    (photo, truth), random = mosaic(data, number, *shape[:2]), np.random.default_rng(number)
    if noise:
        probs = 1 + random.random((shape[2], *truth.shape), np.float32)
    else:
        probs = network_like(truth, shape[2], random)
    probs /= probs.sum(axis=0)
    np.save(folder / "photo.npy", photo)
    np.save(folder / "probs.npy", probs)
    np.save(folder / "unary.npy", -np.log(probs.clip(1e-5)).reshape(len(probs), -1))


def script(module: Any, photo: np.ndarray, unary: np.ndarray) -> np.ndarray:
    """Run the usual pydensecrf script."""
    crf = module.DenseCRF2D(photo.shape[1], photo.shape[0], len(unary))
    crf.setUnaryEnergy(unary)
    crf.addPairwiseGaussian(SETTINGS["gaussian_sigma"], SETTINGS["gaussian_weight"])
    widths = SETTINGS["bilateral_sigma"], SETTINGS["colour_sigma"]
    crf.addPairwiseBilateral(*widths, photo, SETTINGS["bilateral_weight"])
    return np.asarray(crf.inference(5))


def best_time(call: Callable[[], Any], repeats: int, threads: int) -> float:
    os.environ["OMP_NUM_THREADS"] = str(threads)
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes() -> float:
    unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def measure_script(folder: Path, name: str, repeats: int) -> dict[str, float]:
    """Time a module's script. The memory is that of the first call, which loads the kernels."""
    module = import_module(name)
    photo, unary = np.load(folder / "photo.npy"), np.load(folder / "unary.npy")
    before, start = peak_megabytes(), time.perf_counter()
    result = script(module, photo, unary)
    first, memory = time.perf_counter() - start, peak_megabytes() - before
    if name == PEER:
        np.save(folder / "peer.npy", result)
        del result
        again = best_time(lambda: script(module, photo, unary), repeats - 1, 1)
        return {"peer": min(first, again), "peer MB": memory}
    expected = np.load(folder / "peer.npy")
    figures = {"MB": memory, "agree": np.mean(result.argmax(0) == expected.argmax(0))}
    figures["error"] = np.abs(result - expected).max()
    del result, expected
    for threads in (1, 2):
        figures[f"{threads}"] = best_time(lambda: script(module, photo, unary), repeats, threads)
    return figures


def measure_function(
    folder: Path, solver: str, repeats: int, counts: tuple = (1, 2)
) -> dict[str, float]:
    """Time `dense_crf`, which also checks the probabilities and takes their logarithm."""
    from maskwright import dense_crf

    photo, probs = np.load(folder / "photo.npy"), np.load(folder / "probs.npy")

    def call() -> None:
        dense_crf(photo, probs, solver, **SETTINGS)

    call()
    return {f"dense_crf {threads}": best_time(call, repeats, threads) for threads in counts}


def apart(function: Callable[..., Any], *args: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def compare(data: Path, folder: Path, case: str) -> None:
    *shape, photos, repeats = CASES[case]
    rows = []
    for number in range(photos):
        apart(prepare, data, folder, number, shape, case.endswith("random"))
        row = apart(measure_script, folder, PEER, repeats)
        if case != "qp_h":
            row |= apart(measure_script, folder, OURS, repeats)
        solver = case if case == "qp_h" else "mean_field"
        rows.append(row | apart(measure_function, folder, solver, repeats))
    mean = {key: np.mean([row[key] for row in rows]) for key in rows[0]}
    print(f"{shape[0]}×{shape[1]}, case {case}: pydensecrf {1000 * mean['peer']:.0f} ms")
    for key in ("1", "2", "dense_crf 1", "dense_crf 2"):
        if key in mean:
            name = key if len(key) > 1 else f"drop-in {key}"
            print(f"  {name} thread(s): {1000 * mean[key]:.1f} ms, {mean['peer'] / mean[key]:.1f}×")
    if "MB" in mean:
        print(f"  memory: {mean['MB']:.0f} MB against {mean['peer MB']:.0f} MB")
        print(f"  same labels, worst photo: {min(row['agree'] for row in rows):.4%}")
        print(f"  largest difference in probability: {max(row['error'] for row in rows):.1e}")


def scaling(data: Path, folder: Path) -> None:
    for width, height in SIZES:
        apart(prepare, data, folder, 0, (width, height, 2), False)
        seconds = apart(measure_function, folder, "mean_field", 2, (2,))["dense_crf 2"]
        megapixels = width * height / 1e6
        print(
            f"{megapixels:g} megapixels: {seconds:.3f} s, {1000 * seconds / megapixels:.0f} ms each"
        )


def first_call(cache: Path) -> float:
    os.environ["NUMBA_CACHE_DIR"] = str(cache)
    start = time.perf_counter()
    script(import_module(OURS), np.zeros((8, 8, 3), np.uint8), np.zeros((2, 64), np.float32))
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}, scaling, start-up")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for case in arguments.cases or [*CASES, "scaling", "start-up"]:
            if case == "scaling":
                scaling(arguments.data, Path(folder))
            elif case == "start-up":
                cold, warm = (apart(first_call, Path(folder) / "cache") for _ in range(2))
                print(f"import and first call: {cold:.2f} s compiling, {warm:.2f} s from the cache")
            else:
                compare(arguments.data, Path(folder), case)


if __name__ == "__main__":
    main()
