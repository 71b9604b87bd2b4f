"""Labelling a data set from three photos: instances, empty masks and how well doubt is placed.

    python benchmarks/instances.py DATA                       the sets of DATA/instances
    python benchmarks/instances.py DATA voc --class-maps      VOC's classes, without instances
    python benchmarks/instances.py DATA nuts --peer           time beside one SAM 2.1 frame

A set is a folder of DATA/instances, `voc:CLASS` or `coco:CLASS`. `voc` stands for all of VOC's
classes, `voc-tuned` and `voc-other` for its two parts, and `coco` for COCO's commonest classes. The
first three photos by name are marked and the others are scored. Five photos that lack the class are
mixed into each set of VOC and COCO. Class IoU sums each class's pixels over a set; photo IoU is the
mean over its photos.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from class_sets import COCO, TUNED, VOC, Labelled, class_set

from maskwright.files.images import read_photo
from maskwright.metrics.instances import instance_scores, match_instances
from maskwright.pipelines.segment import Segmenter

MARKED = 3
GOOD = 0.7  # the IoU of a mask that needs no second look
GROUPS = {
    "voc": [f"voc:{name}" for name in VOC],
    "voc-tuned": [f"voc:{name}" for name in VOC if name in TUNED],
    "voc-other": [f"voc:{name}" for name in VOC if name not in TUNED],
    "coco": [f"coco:{name}" for name in COCO],
}


def measure(
    labelled: list[Labelled], strangers: list[Path], instances: bool
) -> tuple[list[float], list[list[float]]]:
    """Return a set's row of the table, and each photo's IoU, confidence, emptiness and presence."""
    truths = [one.truth() for one in labelled]
    paths = [one.path for one in labelled] + strangers
    segmenter = Segmenter([read_photo(path) for path in paths], instances=instances)
    start = time.perf_counter()
    results = list(segmenter.run({index: truths[index][0] for index in range(MARKED)}))
    seconds = (time.perf_counter() - start) / len(paths)
    results.sort(key=lambda result: result.index)
    numbers = sorted({number for truth, _ in truths for number in truth.categories})
    matches, counts, photos = [], [], []
    for result in results[MARKED : len(labelled)]:
        truth, scored = truths[result.index]
        matches += match_instances(result.objects.inside(scored), truth)
        ours, theirs = (m[scored] == np.c_[numbers] for m in (result.mask, truth.class_map()))
        shared, either = (ours & theirs).sum(axis=1), (ours | theirs).sum(axis=1)
        counts.append([shared, either])
        iou = np.mean(shared[either > 0] / either[either > 0])
        photos.append([iou, result.confidence, not len(result.objects), True])
    scores, means = instance_scores(matches), np.mean(photos, axis=0)[:2]
    for result in results[len(labelled) :]:
        photos.append([not len(result.objects), result.confidence, not len(result.objects), False])
    class_iou = np.mean(np.divide(*np.sum(counts, axis=0)))
    return [scores["f1"], scores["ap"], class_iou, *means, seconds], photos


def report_doubt(photos: np.ndarray) -> None:
    """Print how many photos are empty, and how well confidence follows IoU."""
    shown = photos[:, 3] == 1
    for title, part in (("with", photos[shown]), ("without", photos[~shown])):
        if len(part):
            print(f"Empty: {part[:, 2].sum():.0f} of {len(part)} photos {title} the class")
    for title, part in (("With the class", photos[shown]), ("All photos", photos)):
        ious, confidences = part[:, 0], part[:, 1]
        bad = ious < GOOD
        ranking = auroc(confidences[~bad], confidences[bad]) if 0 < bad.mean() < 1 else np.nan
        print(
            f"{title}: {bad.sum()} of {len(bad)} under IoU {GOOD}, AUROC {ranking:.3f}, "
            f"confidence differs from IoU by {np.abs(ious - confidences).mean():.3f}"
        )


def auroc(good: np.ndarray, bad: np.ndarray) -> float:
    """Return the chance that a good mask is more confident than a bad one."""
    return float(np.mean(np.sign(good[:, None] - bad)) + 1) / 2


def peer_seconds(labelled: list[Labelled]) -> float:
    from sam2_peer import track

    photos, prior = [read_photo(one.path) for one in labelled[:3]], labelled[0].truth()[0].masks[0]
    track(photos[:1], prior, "bfloat16")
    start = time.perf_counter()
    track(photos, prior, "bfloat16")
    return (time.perf_counter() - start) / len(photos)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", default=["bird", "car", "nuts", "sheep"])
    parser.add_argument("--class-maps", action="store_true", help="one object for each class")
    parser.add_argument("--strangers", type=int, default=5, help="photos that lack the class")
    parser.add_argument("--peer", action="store_true", help="also time SAM 2.1 on the last set")
    args = parser.parse_args()
    names = [name for given in args.sets for name in GROUPS.get(given, [given])]
    if args.peer:  # load the weights and the kernels
        measure(class_set(args.data, names[0])[0][: MARKED + 1], [], not args.class_maps)
    print("| | F1 | AP | class IoU | photo IoU | confidence | s per photo |")
    print("|---" * 7 + "|")
    rows, photos = [], []
    for name in names:
        labelled, strangers = class_set(args.data, name)
        row, own = measure(labelled, strangers[: args.strangers], not args.class_maps)
        rows, photos = [*rows, row], photos + own
        print(f"| {name} |", " | ".join(f"{value:.3f}" for value in row), "|", flush=True)
    print("| mean |", " | ".join(f"{value:.3f}" for value in np.mean(rows, axis=0)), "|")
    report_doubt(np.array(photos, float))
    if args.peer:
        ratio = peer_seconds(labelled) / rows[-1][-1]
        print(f"{names[-1]}: {ratio:.1f} times as fast as one SAM 2.1 frame")


if __name__ == "__main__":
    main()
