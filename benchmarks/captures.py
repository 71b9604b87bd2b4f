"""How `maskwright segment` scales to real captures.

    python benchmarks/captures.py DATA [count] [size] [absent] [--quick]

count   time per photo and peak memory, at 30 and 300 photos
size    the same at 1 and 24 megapixels, and the edges on composites whose truth is known
absent  photos of other sets mixed in: how many come out empty, and what the real ones lose

DATA holds multiview/, icoseg/ and davis/, each with SET/images and SET/masks.
Peak memory is read from the operating system, on Linux and macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import maskwright as mw
from maskwright.arrays import fit_labels
from maskwright.files.images import read_photo
from maskwright.files.masks import encode_mask, read_mask
from maskwright.files.pairing import pair_folder
from maskwright.files.photos import find_photos
from maskwright.metrics import boundary_iou, iou

Pair = tuple[np.ndarray, np.ndarray]

# A child's peak memory starts from its parent's, so a small process stands in between.
_METER = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def load_set(folder: Path) -> list[Pair]:
    photos = find_photos(folder / "images")
    masks = pair_folder(photos, folder / "masks")[0]
    return [
        (read_photo(photo.path), (read_mask(masks[index], photo.shape) > 0).view(np.uint8))
        for index, photo in enumerate(photos)
    ]


def save(folder: Path, number: int, photo: np.ndarray, mask: np.ndarray) -> None:
    for name in ("images", "masks"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    Image.fromarray(photo).save(folder / "images" / f"{number:03}.jpg", quality=92)
    (folder / "masks" / f"{number:03}.png").write_bytes(encode_mask(mask))


def run_command(folder: Path, quality: str) -> tuple[float, float]:
    """Segment a saved set from its first mask. Return the seconds and the peak gigabytes."""
    command = [sys.executable, "-m", "maskwright", "segment", folder / "images", "--overwrite"]
    command += ["--prior", folder / "masks/000.png", "-o", folder / "out", "--quality", quality]
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", _METER, *command], capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr)
    return seconds, int(done.stdout) * (1 if sys.platform == "darwin" else 1024) / 1e9


def masks_of(folder: Path) -> list[Pair]:
    """Return (result, truth) for each photo but the prior's."""
    truths = sorted((folder / "masks").iterdir())[1:]
    return [(read_mask(folder / "out/masks" / path.name), read_mask(path)) for path in truths]


def jittered(pair: Pair, random: np.random.Generator, size: tuple[int, int]) -> Pair:
    """Return a view turned, scaled and moved at random, on a canvas of `size` (W, H)."""
    height, width = pair[1].shape
    scale = size[1] / height * random.uniform(0.85, 1.1)
    move = cv2.getRotationMatrix2D((width / 2, height / 2), random.uniform(-12, 12), scale)
    move[:, 2] += np.multiply(size, random.uniform(0.45, 0.55, 2)) - (width / 2, height / 2)
    photo, mask = (cv2.warpAffine(picture, move, size) for picture in (pair[0], pair[1] * 255))
    return photo, (mask > 127).view(np.uint8)


def composite(pair: Pair, scene: np.ndarray, random: np.random.Generator) -> Pair:
    """Paste an object on a scene, along an outline with detail that only the full size shows."""
    size = 6000, 4000
    left, top, across, down = cv2.boundingRect(pair[1])
    box = np.s_[top : top + down, left : left + across]
    margin = {"top": down // 5, "bottom": down // 5, "left": 0, "right": 0}
    photo, mask = (
        cv2.copyMakeBorder(p[box], **margin, borderType=cv2.BORDER_CONSTANT) for p in pair
    )
    photo, mask = jittered((photo, mask), random, (900, 600))
    depth = cv2.distanceTransform(mask, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    outline = cv2.resize(cv2.GaussianBlur(depth, (0, 0), 1), size, interpolation=cv2.INTER_CUBIC)
    ripple = random.uniform(7, 9.5, (size[1] // 12, size[0] // 12)).astype(np.float32)
    truth = (outline > cv2.resize(ripple, size, interpolation=cv2.INTER_CUBIC)).view(np.uint8)
    front, back = (cv2.resize(p, size, interpolation=cv2.INTER_CUBIC) for p in (photo, scene))
    picture = cv2.GaussianBlur(cv2.copyTo(front, truth, back), (0, 0), 0.8)  # the lens
    return cv2.add(picture, random.integers(0, 8, picture.shape, np.uint8)), truth


def count(data: Path, work: Path, quality: str, quick: bool) -> None:
    views = load_set(min((data / "multiview").iterdir()))
    print(
        "| photos | seconds | per photo | without start-up | peak GB | IoU |\n" + "|---" * 6 + "|"
    )
    first = 0.0
    for total in (2, 4, 8) if quick else (2, 30, 300):
        random, folder = np.random.default_rng(0), work / f"count-{total}"
        for number in range(total):
            save(folder, number, *jittered(views[number % len(views)], random, (1224, 816)))
        seconds, memory = run_command(folder, quality)
        if total == 2:  # that run warmed the caches; a second measures the start-up
            first = run_command(folder, quality)[0]
            continue
        score = np.mean([iou(*pair) for pair in masks_of(folder)])
        each = f"{seconds / total:.3f} | {(seconds - first) / (total - 2):.3f}"
        print(f"| {total} | {seconds:.1f} | {each} | {memory:.2f} | {score:.3f} |")


def size(data: Path, work: Path, quality: str, quick: bool) -> None:
    views = load_set(min((data / "multiview").iterdir()))[: 2 if quick else 12]
    scenes = load_set(min((data / "davis").iterdir()))
    random, small, large = np.random.default_rng(0), work / "size-1", work / "size-24"
    for number, view in enumerate(views):
        photo, truth = composite(view, scenes[number][0], random)
        save(large, number, photo, truth)
        shrunk = cv2.resize(photo, (1224, 816), interpolation=cv2.INTER_AREA)
        save(small, number, shrunk, fit_labels(truth, shrunk.shape))
    run_command(small, quality)  # warms the caches
    truths = [read_mask(path) for path in sorted((large / "masks").iterdir())[1:]]
    print("Both sets are scored at 24 megapixels, the small one's masks after upscaling.")
    print(
        "| megapixels | per photo | peak GB | IoU | boundary IoU, 2% | 0.1% |\n" + "|---" * 6 + "|"
    )
    for megapixels, folder in ((1, small), (24, large)):
        seconds, memory = run_command(folder, quality)
        scores = []
        for (mask, _), truth in zip(masks_of(folder), truths, strict=True):
            mask = fit_labels(mask, truth.shape)
            edges = [boundary_iou(mask, truth, band=band) for band in (0.02, 0.001)]
            scores.append([iou(mask, truth), *edges])
        means = " | ".join(f"{value:.3f}" for value in np.mean(scores, axis=0))
        print(f"| {megapixels} | {seconds / len(views):.3f} | {memory:.2f} | {means} |")


def absent(data: Path, work: Path, quality: str, quick: bool) -> None:
    families = ("multiview", "icoseg", "davis")
    folders = [folder for name in families for folder in sorted((data / name).iterdir())]
    random = np.random.default_rng(0)
    empty, alone, mixed = [], [], []
    for folder in folders[:1] if quick else folders:
        views = load_set(folder)[: 3 if quick else None]
        photos, prior = [photo for photo, _ in views], {0: views[0][1]}
        others = random.permutation([str(other) for other in folders if other != folder])[:3]
        strangers = [
            read_photo(Path(other, "images", random.choice(sorted(os.listdir(f"{other}/images")))))
            for other in others
        ]
        for scores, extra in ((alone, []), (mixed, strangers)):
            masks = mw.segment_set(photos + extra, priors=prior, quality=quality)
            scores.append(np.mean([iou(masks[i], views[i][1]) for i in range(1, len(views))]))
        empty += [not mask.any() for mask in masks[len(views) :]]
        print(
            f"{folder.name}: {sum(empty[-3:])} of 3 empty, IoU {alone[-1]:.3f} to {mixed[-1]:.3f}",
            file=sys.stderr,
        )
    print("| photos mixed in | empty | IoU alone | IoU mixed |\n" + "|---" * 4 + "|")
    print(f"| {len(empty)} | {np.mean(empty):.1%} | {np.mean(alone):.4f} | {np.mean(mixed):.4f} |")


def main() -> None:
    parts = {"count": count, "size": size, "absent": absent}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help="count, size or absent; by default all")
    parser.add_argument("--quality", default="balanced")
    parser.add_argument("--quick", action="store_true", help="a few photos, to try the script")
    parser.add_argument("--keep", type=Path, help="keep the generated sets in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        for name in arguments.parts or parts:
            print(f"\n{name}", flush=True)
            folder = arguments.keep or Path(work)
            parts[name](arguments.data, folder, arguments.quality, arguments.quick)


if __name__ == "__main__":
    main()
