"""Score `mw.cutout` on salient-object photos and on studio photos with hair, or time the command.

    python benchmarks/cutout.py DATA [matting] [held-out] [tuning] [time]

DATA holds ecssd/images and ecssd/masks, and matting/images and matting/alpha. The settings were
fitted on the first, third, fifth (and so on) photo of each by name.

`time` runs the command on 2 and on 8 photos of 12 megapixels, so that start-up cancels out. It then
times stock SAM 2.1 on the same photos, already decoded, in bfloat16 by default. SAM tracks 2 and 4
of them, so that the marked frame cancels out, and its memory is still short.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import maskwright as mw
from maskwright.files.images import read_photo
from maskwright.files.masks import read_map
from maskwright.metrics import iou
from maskwright.metrics.saliency import score_map, summarise


def alphas(paths: list[Path], truth: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for path in paths:
        true = read_map(path.parents[1] / truth / f"{path.stem}.png") > 127
        yield mw.cutout(read_photo(path))[..., 3] / np.float32(255), true


def seconds_for(paths: list[Path], folder: Path) -> float:
    """Time the command on photos enlarged to 12 megapixels, with a sensor's noise."""
    (folder / "photos").mkdir(parents=True)
    for path in paths:
        photo = read_photo(path)
        zoom = (12e6 / photo[..., 0].size) ** 0.5
        large = cv2.resize(photo, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
        large = cv2.add(large, np.random.default_rng(0).integers(0, 6, large.shape, np.uint8))
        Image.fromarray(large).save(folder / "photos" / f"{path.stem}.jpg", quality=92)
    command = [
        sys.executable,
        "-m",
        "maskwright",
        "cutout",
        folder / "photos",
        "-o",
        folder / "out",
    ]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def sam_seconds(files: list[Path], dtype: str) -> float:
    """Time one frame of stock SAM 2.1."""
    from sam2_peer import load, track

    load(dtype)
    photos, seconds = [read_photo(file) for file in files], []
    prior = np.pad(np.ones((100, 100), bool), 50)
    for count in (1, 2, 4):  # the first warms up
        start = time.perf_counter()
        track(photos[:count], prior, dtype)
        seconds.append(time.perf_counter() - start)
    return (seconds[2] - seconds[1]) / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", choices=["matting", "held-out", "tuning", "time"])
    parser.add_argument("--sam-dtype", choices=["bfloat16", "float32"], default="bfloat16")
    arguments = parser.parse_args()
    studio, ecssd = (sorted(arguments.data.glob(f"{n}/images/*")) for n in ("matting", "ecssd"))
    for part in arguments.parts or ["matting", "held-out"]:
        if part == "matting":
            scores = [iou(alpha > 0.5, true) for alpha, true in alphas(studio, "alpha")]
            means = np.mean(scores), np.mean(scores[::2]), np.mean(scores[1::2])
            print("matting, IoU: {:.3f}; tuning half {:.3f}; other half {:.3f}".format(*means))
            print("  each photo:", *(f"{score:.3f}" for score in scores), flush=True)
        elif part == "time":
            with tempfile.TemporaryDirectory() as work:
                sets = studio[:1], studio[:2], studio[:8]  # the first warms the caches
                _, two, eight = (seconds_for(some, Path(work, str(len(some)))) for some in sets)
                peer = sam_seconds(sorted(Path(work).glob("8/photos/*"))[:4], arguments.sam_dtype)
            ours = (eight - two) / 6
            print(f"{ours:.2f} s per 12-megapixel photo; {two:.1f} s for two in all")
            print(f"{peer:.2f} s per frame of SAM 2.1, which is {peer / ours:.1f} times as long")
        else:
            pairs = alphas(ecssd[part == "held-out" :: 2], "masks")
            figures = summarise([score_map(alpha, true) for alpha, true in pairs])
            print(f"ecssd, {part}:", *(f"{name} {value:.3f}" for name, value in figures.items()))


if __name__ == "__main__":
    main()
