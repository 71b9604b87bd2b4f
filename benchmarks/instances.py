"""Labelling a data set from three photos: instances, empty masks and how well doubt is placed.

    python benchmarks/instances.py DATA                       the sets of DATA/instances
    python benchmarks/instances.py DATA voc --class-maps      VOC's classes, without instances
    python benchmarks/instances.py DATA nuts --peer           time beside one SAM 2.1 frame

A set is a folder of DATA/instances, `voc:CLASS` or `coco:CLASS`. `voc` stands for all of VOC's
classes, and `voc-tuned` and `voc-other` for its halves. The first three photos by name are marked
and the others are scored. Class IoU sums each class's pixels over a set; photo IoU is the mean over
its photos.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from class_sets import TUNED, VOC, Labelled, coco_set, voc_set

from maskwright.files.images import read_photo
from maskwright.metrics.instances import instance_scores, match_instances
from maskwright.pipelines.segment import Segmenter

MARKED = 3
GOOD = 0.7  # the IoU of a mask that needs no second look
GROUPS = {"voc": VOC, "voc-tuned": TUNED, "voc-other": [n for n in VOC if n not in TUNED]}


def load(data: Path, name: str) -> list[Labelled]:
    source, _, kind = name.partition(":")
    if source == "voc":
        return voc_set(data, kind)
    if source == "coco":
        coco = data / "coco"
        return coco_set(coco / "annotations/instances_train2017.json", coco / "train2017", kind)
    return coco_set(data / f"instances/{name}/instances.json", data / f"instances/{name}/images")


def measure(labelled: list[Labelled], instances: bool) -> tuple[list[float], list[list[float]]]:
    """Return a set's row of the table, and the IoU and confidence of each photo."""
    truths = [one.truth() for one in labelled]
    segmenter = Segmenter([read_photo(one.path) for one in labelled], instances=instances)
    start = time.perf_counter()
    results = list(segmenter.run({index: truths[index][0] for index in range(MARKED)}))
    seconds = (time.perf_counter() - start) / len(labelled)
    results = sorted(results, key=lambda result: result.index)[MARKED:]
    numbers = sorted({number for truth, _ in truths for number in truth.categories})
    matches, counts, photos = [], [], []
    for result in results:
        truth, scored = truths[result.index]
        matches += match_instances(result.objects.inside(scored), truth)
        ours, theirs = (m[scored] == np.c_[numbers] for m in (result.mask, truth.class_map()))
        shared, either = (ours & theirs).sum(axis=1), (ours | theirs).sum(axis=1)
        counts.append([shared, either])
        photos.append([np.mean(shared[either > 0] / either[either > 0]), result.confidence])
    scores = instance_scores(matches)
    class_iou = np.mean(np.divide(*np.sum(counts, axis=0)))
    empty = np.mean([not len(result.objects) for result in results])
    return [scores["f1"], scores["ap"], class_iou, *np.mean(photos, axis=0), empty, seconds], photos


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
    parser.add_argument("--peer", action="store_true", help="also time SAM 2.1 on the last set")
    args = parser.parse_args()
    names = [
        name
        for given in args.sets
        for name in ([f"voc:{kind}" for kind in GROUPS[given]] if given in GROUPS else [given])
    ]
    if args.peer:  # load the weights and the kernels
        measure(load(args.data, names[0])[: MARKED + 1], not args.class_maps)
    print("| | F1 | AP | class IoU | photo IoU | confidence | empty | s per photo |")
    print("|---" * 8 + "|")
    rows, photos = [], []
    for name in names:
        row, own = measure(load(args.data, name), not args.class_maps)
        rows, photos = [*rows, row], photos + own
        print(f"| {name} |", " | ".join(f"{value:.3f}" for value in row), "|", flush=True)
    print("| mean |", " | ".join(f"{value:.3f}" for value in np.mean(rows, axis=0)), "|")
    ious, confidences = np.transpose(photos)
    if (bad := ious < GOOD).any() and not bad.all():
        ranking = auroc(confidences[~bad], confidences[bad])
        print(f"{bad.sum()} of {len(bad)} masks are under IoU {GOOD}: AUROC {ranking:.3f}")
    print(f"Confidence differs from IoU by {np.abs(ious - confidences).mean():.3f} on average")
    if args.peer:
        ratio = peer_seconds(load(args.data, names[-1])) / rows[-1][-1]
        print(f"{names[-1]}: {ratio:.1f} times as fast as one SAM 2.1 frame")


if __name__ == "__main__":
    main()
