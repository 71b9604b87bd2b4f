"""Score `mw.matte` and the colours of its soft pixels.

    python benchmarks/matting.py DATA

DATA holds matting/images and matting/alpha, and davis/SET/images. The mask given is the true alpha,
cut at one half. The settings were fitted on the first, third, fifth (and so on) photo by name.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from maskwright.edges.matting import soft_cutout
from maskwright.files.images import read_photo
from maskwright.files.masks import read_map


def studio_photos(data: Path) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for path in sorted((data / "matting" / "images").iterdir()):
        yield read_photo(path), read_map(data / "matting" / "alpha" / path.name) / np.float32(255)


def alpha_errors(photo: np.ndarray, alpha: np.ndarray) -> tuple[float, float]:
    """Return the summed error of the matte and of the hard mask."""
    found = soft_cutout(photo, alpha > 0.5)[..., 3] / 255
    return np.abs(found - alpha).sum(), np.abs((alpha > 0.5) - alpha).sum()


def colour_errors(front: np.ndarray, back: np.ndarray, alpha: np.ndarray) -> tuple[float, float]:
    """Return the error of the truly soft pixels, weighted by alpha, with and without cleaning."""
    photo = np.rint(alpha[..., None] * front + (1 - alpha[..., None]) * back).astype(np.uint8)
    cleaned, weights = soft_cutout(photo, alpha > 0.5)[..., :3], alpha * (alpha < 1)
    after, before = (
        np.average(cv2.absdiff(colours, front).mean(axis=2), weights=weights)
        for colours in (cleaned, photo)
    )
    return after, before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    scenes = [read_photo(min(one.glob("images/*"))) for one in sorted((data / "davis").iterdir())]
    rows: dict[str, list[tuple[float, float]]] = {}
    for number, (photo, alpha) in enumerate(studio_photos(data)):
        first, second = (cv2.resize(s, alpha.shape[::-1]) for s in scenes[number : number + 2])
        errors = {
            "alpha": alpha_errors(photo, alpha),
            "colour, one photo over another": colour_errors(first, second, alpha),
            "colour, blurred photo over another": colour_errors(
                cv2.GaussianBlur(first, (0, 0), 6), second, alpha
            ),
            "colour, white over black": colour_errors(np.full_like(photo, 240), photo * 0, alpha),
        }
        for name, pair in errors.items():
            rows.setdefault(name, []).append(pair)
    print("| share of the error removed | mean | tuning half | other half | pooled |")
    print("|---" * 5 + "|")
    for name, pairs in rows.items():
        after, before = np.transpose(pairs)
        left = after / before
        shares = left.mean(), left[::2].mean(), left[1::2].mean(), after.sum() / before.sum()
        print(f"| {name} | " + " | ".join(f"{1 - share:.0%}" for share in shares) + " |")


if __name__ == "__main__":
    main()
