"""Fit the weights of `refine`'s cues by logistic regression, and print them.

    python benchmarks/refine_weights.py DATA

It reads the first halves of `maskrcnn` and `davis` and some of VOC's `train` ids. Swollen and
warped masks are added, so that the weights do not merely learn that these masks run small.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from refine_cases import Case, coarse, half, maskrcnn, true_masks, voc_objects
from sklearn.linear_model import LogisticRegression

from maskwright.files.images import read_photo
from maskwright.metrics import inner_band
from maskwright.models.dino import load_backbone
from maskwright.pipelines.refine import crops_of
from maskwright.pipelines.refine_crop import encode
from maskwright.pipelines.refine_cues import edge_trust, find_cues
from maskwright.regions import signed_distance

POINTS = 1200  # per instance
LEAN = 0.25  # added to the bias, since the CRF that follows wears objects down


def spoiled(cases: list[Case], rng: np.random.Generator) -> Iterator[Case]:
    """True masks, in turn swollen and warped."""
    for number, (group, photo, _, truth) in enumerate(cases):
        size, soft = 2 * truth.sum() ** 0.5, truth.astype(np.float32)
        if number % 2:
            yield group, photo, cv2.GaussianBlur(soft, (0, 0), 0.02 * size) > 0.3, truth
        else:
            knots = rng.normal(0, 0.015 * size, (*(2 + int(7 * n / size) for n in truth.shape), 2))
            shift = cv2.resize(knots, truth.shape[::-1], interpolation=cv2.INTER_CUBIC)
            places = (np.indices(truth.shape)[::-1].transpose(1, 2, 0) + shift).astype(np.float32)
            soft = cv2.GaussianBlur(soft, (0, 0), 0.01 * size)
            yield group, photo, cv2.remap(soft, places, None, cv2.INTER_LINEAR) > 0.5, truth


def examples(case: Case, rng: np.random.Generator) -> tuple[dict, np.ndarray, np.ndarray]:
    """Return the cues, truth and weight in boundary IoU of some pixels near the outline."""
    _, file, given, truth = case
    box = next(crops_of(given))[0]
    crop, mask = np.ascontiguousarray(read_photo(file)[box]), given[box].copy()
    cues = find_cues(crop, mask, encode(crop, load_backbone()), edge_trust(crop, mask))
    chance = np.exp(-np.abs(signed_distance(mask)).ravel() / (0.05 * mask.size**0.5), dtype=float)
    chance *= chance > np.exp(-5)
    chance /= chance.sum()
    points = rng.choice(mask.size, POINTS, p=chance)
    width = round(0.02 * np.hypot(*truth.shape))
    in_band = np.abs(signed_distance(truth)[box]).ravel()[points] < width
    weights = np.where(in_band, 1, 0.4) / chance[points] / inner_band(truth, width).sum()
    values = {name: np.broadcast_to(cue, mask.shape).ravel()[points] for name, cue in cues.items()}
    return values, truth[box].ravel()[points], weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, rng = parser.parse_args().data, np.random.default_rng(0)
    detected, davis = half(maskrcnn(data), 0), half(true_masks(data / "davis"), 0)
    voc = list(voc_objects(data, "train", 10))
    shares = [
        (1.0, detected),
        (1.3, coarse(davis)),
        (0.8, davis),
        (0.5, coarse(voc)),
        (0.5, voc),
        (0.5, spoiled(detected[::2] + davis[::2], rng)),
    ]
    rows = [(share, *examples(case, rng)) for share, cases in shares for case in cases]
    names = list(rows[0][1])
    weights = np.concatenate([share * own for share, _, _, own in rows])
    model = LogisticRegression(alpha=2e-5, fit_intercept=False, solver="newton-cholesky").fit(
        np.concatenate([np.stack([cues[name] for name in names], 1) for _, cues, _, _ in rows]),
        np.concatenate([truth for _, _, truth, _ in rows]),
        weights / weights.sum(),
    )
    for name, weight in zip(names, model.coef_[0], strict=True):
        print(f"    {name}: float = {weight + LEAN * (name == 'bias'):.2f}")


if __name__ == "__main__":
    main()
