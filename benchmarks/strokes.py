"""Clicks, strokes and boxes beside their peers: python benchmarks/strokes.py DATA [PART ...]

The settings were chosen on the even photos by name. The odd ones are held out, and are the ones
measured unless --tuning is given.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from maskwright.arrays import UNSCORED
from maskwright.files.images import read_photo
from maskwright.files.masks import read_mask, read_strokes
from maskwright.metrics import iou
from maskwright.objects import Box, Category, Mark, Object
from maskwright.pipelines.canvas import Canvas, Request
from maskwright.pipelines.cut import cut_mark
from maskwright.regions import depth

TARGET, MOST_CLICKS = 0.9, 20
MODEL = "facebook/sam2.1-hiera-tiny"
Click = Callable[[int, int, bool], np.ndarray]  # from x, y and "on the object" to the new mask


def score(mask: np.ndarray, truth: np.ndarray) -> float:
    return iou(mask, truth == 1, truth != UNSCORED)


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


def simulate(click: Click, truth: np.ndarray, most: int) -> list[float]:
    """Click in the middle of the thickest error until the target is met. Return each IoU."""
    mask, scores = np.zeros(truth.shape, bool), [0.0]
    while scores[-1] < TARGET and len(scores) <= most:
        depths = np.array([depth(mask & (truth == 0)), depth(~mask & (truth == 1))])
        is_object, y, x = map(int, np.unravel_index(depths.argmax(), depths.shape))
        mask = click(x, y, bool(is_object))
        scores.append(score(mask, truth))
    return scores[1:]


def our_clicks(canvas: Canvas, truth: np.ndarray, most: int = MOST_CLICKS) -> list[float]:
    """Click as on the page, where each click changes only what connects to it."""
    held, inside, outside = None, [], []

    def click(x: int, y: int, is_object: bool) -> np.ndarray:
        nonlocal held
        dot = Object(1, Category.numbered(1), Box(x, y, x + 1, y + 1), np.ones((1, 1), bool))
        request = Request("object" if is_object else "background", dot, held, inside, outside)
        change = canvas.settle(request, canvas.propose(request)) | dot
        held = change if held is None else held | change if is_object else held - change
        (inside if is_object else outside).append(dot)
        return held.mask_in(Box.whole(truth.shape))

    return simulate(click, truth, most)


@cache
def stock_model() -> tuple[Any, Any]:
    from transformers import Sam2Model, Sam2Processor, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    model = Sam2Model.from_pretrained(MODEL).eval().requires_grad_(False)
    return model, Sam2Processor.from_pretrained(MODEL)


def stock_clicks(photo: np.ndarray) -> Callable[[], Click]:
    """Encode at 1,024 pixels in float32. Each call of the result begins a series of clicks.

    The first click takes the candidate that SAM rates best, and later ones feed the logits back.
    """
    import torch

    model, processor = stock_model()
    embeddings = model.get_image_embeddings(
        processor(images=photo, return_tensors="pt").pixel_values
    )

    def begin() -> Click:
        points, labels, hint = [], [], None

        def click(x: int, y: int, is_object: bool) -> np.ndarray:
            nonlocal hint
            points.append([x * 1024 / photo.shape[1], y * 1024 / photo.shape[0]])
            labels.append(int(is_object))
            output = model(
                image_embeddings=embeddings,
                input_points=torch.tensor([[points]]),
                input_labels=torch.tensor([[labels]]),
                input_masks=hint,
                multimask_output=hint is None,
            )
            hint = output.pred_masks[:, :, output.iou_scores.argmax()].clamp(-32, 32)
            return cv2.resize(hint[0, 0].numpy(), photo.shape[1::-1]) > 0

        return click

    return begin


def measure(
    part: str, photo: np.ndarray, strokes: np.ndarray, truth: np.ndarray
) -> dict[str, float]:
    canvas, click = Canvas(photo), middle_click(strokes)
    if part == "classic":
        star = cut_mark(canvas, Mark(strokes=strokes), "star").class_map()
        return {"GrabCut": score(grab_cut(photo, strokes), truth), "star": score(star, truth)}
    if part == "stock":
        begin, (y, x) = stock_clicks(photo), np.argwhere(click)[0].tolist()
        rows = {"one click": score(begin()(x, y, True), truth)}
        scores = simulate(begin(), truth, MOST_CLICKS)
    else:
        marks = {
            "strokes": Mark(strokes=strokes),
            "the object's strokes": Mark(strokes=strokes * (strokes == 1)),
            "one click": Mark(strokes=click),
            "a box": Mark(boxes={1: Box.around(truth == 1).widened(5, truth.shape)}),
        }
        rows = {name: score(cut_mark(canvas, m).class_map(), truth) for name, m in marks.items()}
        scores = our_clicks(canvas, truth)
    return rows | {f"clicks to {TARGET}": len(scores), "share that misses it": scores[-1] < TARGET}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds scribbles/")
    parser.add_argument("parts", nargs="*", default=["deep", "stock", "classic"])
    parser.add_argument("--tuning", action="store_true", help="measure the even photos")
    arguments = parser.parse_args()
    folder = arguments.data / "scribbles"
    paths = sorted((folder / "images").iterdir())[0 if arguments.tuning else 1 :: 2]
    for part in arguments.parts:
        results, start = defaultdict(list), time.process_time()
        for path in paths:
            strokes = read_strokes(folder / "strokes" / f"{path.stem}.png")
            truth = read_mask(next((folder / "masks").glob(f"{path.stem}.*")))
            for name, value in measure(part, read_photo(path), strokes, truth).items():
                results[name].append(value)
        print(f"{part}: {len(paths)} photos in {time.process_time() - start:.0f} CPU seconds")
        for name, values in results.items():
            print(f"  {name:24}{np.mean(values):7.3f}", flush=True)


if __name__ == "__main__":
    main()
