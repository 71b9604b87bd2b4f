"""Fit the weights of `refine`'s cues by logistic regression, and print them.

    python benchmarks/refine_weights.py DATA

It reads the first halves of `maskrcnn` and `davis` and some of VOC's `train` ids. True masks
are among them, so that good masks stay good.
"""

import argparse
from pathlib import Path

import numpy as np
from refine_cases import Case, coarse, half, maskrcnn, true_masks, voc_objects
from sklearn.linear_model import LogisticRegression

from maskwright.files.images import read_photo
from maskwright.metrics import inner_band
from maskwright.models.dino import load_backbone
from maskwright.models.sam import load_sam
from maskwright.pipelines.refine import crops_of
from maskwright.pipelines.refine_crop import encode
from maskwright.pipelines.refine_cues import edge_trust, find_cues
from maskwright.regions import signed_distance

POINTS = 1200  # per instance


def examples(case: Case, rng: np.random.Generator) -> tuple[dict, np.ndarray, np.ndarray]:
    """Return the cues, truth and weight in boundary IoU of some pixels near the outline."""
    _, file, given, truth = case
    box = next(crops_of(given))[0]
    crop, mask = np.ascontiguousarray(read_photo(file)[box]), given[box].copy()
    cues = find_cues(crop, mask, encode(crop, load_backbone()), edge_trust(crop, mask), load_sam())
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
        (1.3, detected),
        (2.0, coarse(davis)),
        (1.5, davis[::2]),
        (1.3, coarse(voc)),
        (1.0, voc[::3]),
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
        print(f"    {name}: float = {weight:.2f}")


if __name__ == "__main__":
    main()
