"""Mean IoU from brush strokes, beside OpenCV's GrabCut: python benchmarks/strokes.py DATA

The settings were chosen on the even photos by name. The odd ones are held out.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from maskwright.arrays import UNSCORED
from maskwright.files.images import read_photo
from maskwright.files.masks import read_mask, read_strokes
from maskwright.metrics import iou
from maskwright.pipelines.cut import Canvas


def grab_cut(photo: np.ndarray, strokes: np.ndarray) -> np.ndarray:
    labels = np.array([cv2.GC_PR_BGD, cv2.GC_FGD, cv2.GC_BGD], np.uint8)[strokes]
    cv2.setRNGSeed(0)
    models = np.zeros((2, 1, 65))
    cv2.grabCut(photo, labels, (0, 0, 0, 0), *models, 5, cv2.GC_INIT_WITH_MASK)
    return labels % 2


def middle_click(strokes: np.ndarray) -> np.ndarray:
    """Keep the one pixel of the object's strokes that is nearest to their centre."""
    points = np.argwhere(strokes == 1)
    click = np.zeros_like(strokes)
    click[tuple(points[np.square(points - points.mean(axis=0)).sum(axis=1).argmin()])] = 1
    return click


def correction(mask: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return a dab of at most 8 pixels' radius in the middle of the mask's thickest error."""
    errors = [np.pad((mask == 0) & (truth == 1), 1), np.pad((mask > 0) & (truth == 0), 1)]
    depths = np.array([cv2.distanceTransform(e.view(np.uint8), cv2.DIST_L2, 3) for e in errors])
    kind, y, x = map(int, np.unravel_index(depths.argmax(), depths.shape))
    radius = int(min(0.7 * depths.max(), 8))
    return cv2.circle(np.zeros_like(mask), (x - 1, y - 1), radius, kind + 1, -1)


def measure(photo: np.ndarray, strokes: np.ndarray, truth: np.ndarray) -> dict[str, list[float]]:
    """Return each method's IoU and processor seconds."""
    canvas, masks, rows = Canvas(photo), {}, {}
    methods = {
        "GrabCut": lambda: grab_cut(photo, strokes),
        "star": lambda: Canvas(photo, "star").cut_full(photo, strokes),
        "deep": lambda: canvas.cut_full(photo, strokes),
        "deep, object strokes only": lambda: canvas.cut_full(photo, strokes * (strokes == 1)),
        "deep, one click": lambda: canvas.cut_full(photo, middle_click(strokes)),
        "deep, then one correction": lambda: canvas.cut_full(
            photo, correction(masks["deep"], truth), masks["deep"]
        ),
    }
    for name, method in methods.items():
        start = time.process_time()
        masks[name] = method()
        seconds = time.process_time() - start
        rows[name] = [iou(masks[name], truth == 1, truth != UNSCORED), seconds]
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds scribbles/")
    folder = parser.parse_args().data / "scribbles"
    results = defaultdict(list)
    for path in sorted((folder / "images").iterdir()):
        strokes = read_strokes(folder / "strokes" / f"{path.stem}.png")
        truth = read_mask(next((folder / "masks").glob(f"{path.stem}.*")))
        for name, row in measure(read_photo(path), strokes, truth).items():
            results[name].append(row)
    print(f"{'':28}{'tuning':>8}{'held out':>10}{'all':>8}{'median s':>10}")
    for name, rows in results.items():
        scores, seconds = np.transpose(rows)
        means = f"{scores[::2].mean():8.3f}{scores[1::2].mean():10.3f}{scores.mean():8.3f}"
        print(f"{name:28}{means}{np.median(seconds):10.2f}")


if __name__ == "__main__":
    main()
