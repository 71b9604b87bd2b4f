"""Photo sets with no marks: the mean IoU of the automatic priors, and of all the masks.

    python benchmarks/no_marks.py DATA [COLLECTION ...] [--quality Q] [--priors-only]

A collection, such as icoseg or multiview, holds <set>/images and <set>/masks. Every photo is
scored, then the sets are averaged.
"""

import argparse
from pathlib import Path

import numpy as np

from maskwright.arrays import fit_labels
from maskwright.files.masks import read_mask
from maskwright.files.pairing import pair_folder
from maskwright.files.photos import find_photos
from maskwright.metrics import iou
from maskwright.pipelines.discover import discover_priors
from maskwright.pipelines.segment import Segmenter


def score_set(folder: Path, quality: str, priors_only: bool) -> list[float]:
    photos = find_photos(folder / "images")
    truths = {i: read_mask(path) for i, path in pair_folder(photos, folder / "masks")[0].items()}
    segmenter = Segmenter(list(photos.arrays()), quality=quality)
    priors = discover_priors(segmenter)
    stages = [{index: fit_labels(prior, truths[index].shape) for index, prior in priors.items()}]
    if not priors_only:
        stages.append({result.index: result.mask for result in segmenter.run(priors, rough=True)})
    return [float(np.mean([iou(masks[i], truths[i]) for i in masks] or 0)) for masks in stages]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("collections", nargs="*", default=["icoseg", "multiview"])
    parser.add_argument("--quality", default="balanced")
    parser.add_argument("--priors-only", action="store_true")
    arguments = parser.parse_args()
    print(f"{'set':36} priors  {'' if arguments.priors_only else 'masks'}")
    for collection in arguments.collections:
        rows = []
        for folder in sorted((arguments.data / collection).iterdir()):
            rows.append(score_set(folder, arguments.quality, arguments.priors_only))
            print(f"  {folder.name:34}", *(f"{value:6.3f}" for value in rows[-1]), flush=True)
        print(f"{collection:36}", *(f"{value:6.3f}" for value in np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
