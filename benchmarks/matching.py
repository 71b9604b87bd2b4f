"""What each of the matcher's rules earns: the main job with one rule switched off at a time.

    python benchmarks/matching.py DATA [--rules NAME ...] [--half tuned|other] [--sam]

To measure the matcher alone, and quickly, its covers are enlarged without SAM 2.1, unless you give
--sam. Those IoUs are far below the main job's. Four photos that lack the object are mixed into
every set. DATA holds multiview/, icoseg/, davis/ and VOCdevkit/.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from pathlib import Path

import cv2
import numpy as np
from captures import load_set
from class_sets import TUNED, VOC, class_set

from maskwright.files.images import read_photo
from maskwright.matching.matcher import Finding, Matcher
from maskwright.matching.parameters import MatchParameters
from maskwright.matching.views import View
from maskwright.metrics import iou
from maskwright.objects import Object, Objects
from maskwright.pipelines.predictor import Predictor
from maskwright.pipelines.segment import Segmenter

WITHOUT = {
    "nothing": {},
    "learning": {},
    "order": {},
    "level": {"least_level": 0.0},
    "patches": {"patch_similarity": -1.0},
    "regions": {"region_similarity": (0, 0)},
    "sameness": {"same_object": (-1, 0)},
    "survey": {"survey_weight": 0.0},
    "threshold": {"threshold": (0.45, 0.0)},
    "marks": {"most_gain": 1.0},
    "leniency": {"leniency": 0.0},
    "second look": {"close_call": 0.0},
    "strength": {"full_strength": (1e-3, 1e-3)},
    "zoom": {"small_box": 0.0},
    "colours": {"colour_weight": 0.0, "colour_share": 0.0},
}


class Enlarger:
    """Stands in for the outliner."""

    def add_mark(self, *_: object) -> None:
        """It needs no marks."""

    def outline(self, photo: np.ndarray, finding: Finding) -> Objects:
        found, size = [], photo.shape[1::-1]
        for kind, cover in finding.covers.items():
            sharp = 1.5 * cover - 0.5 * cv2.GaussianBlur(cover, (0, 0), 1)
            mask = cv2.resize(sharp, size, interpolation=cv2.INTER_CUBIC) > 0.5
            found.append(Object.from_mask(kind.number, kind, mask))
        return Objects.of(photo.shape, found)


class Unordered(Matcher):
    def survey(self, wholes: Sequence[View]) -> np.ndarray:
        return 0 * super().survey(wholes)


class Unteachable(Matcher):
    def learn(self, *_: object) -> None:
        """It learns from marks alone."""


class Ablated(Segmenter):
    rule, has_sam = "nothing", False

    def predictor(self, sample: Sequence[View]) -> Predictor:
        parameters = MatchParameters(**WITHOUT[self.rule])
        inputs = MatchParameters(colour_weight=parameters.colour_weight)  # so that it is made once
        projection = copy(self.gallery.projection(sample, inputs))
        projection.parameters = parameters
        matcher = {"order": Unordered, "learning": Unteachable}.get(self.rule, Matcher)(projection)
        return Predictor(matcher, self.outliner.fresh() if self.has_sam else Enlarger())


def sets(data: Path, half: str | None, extra: int) -> Iterator[tuple[str, int, list, list]]:
    """Yield each set's collection, its number of marks, its photos and their true labels."""
    random = np.random.default_rng(0)
    folders = [f for c in ("multiview", "icoseg", "davis") for f in sorted((data / c).iterdir())]
    for number, folder in enumerate(folders):
        others = random.permutation([str(f / "images") for f in folders if f != folder])
        paths = [random.choice(sorted(Path(other).iterdir())) for other in others[:extra]]
        if half in (None, ("tuned", "other")[number % 2]):
            photos, truths = map(list, zip(*load_set(folder), strict=True))
            yield "objects", 1, photos + [read_photo(path) for path in paths], truths
    for name in VOC:
        shown, strangers = class_set(data, f"voc:{name}")
        if half in (None, "tuned" if name in TUNED else "other"):
            pairs = [one.truth() for one in shown]
            truths = [np.where(scored, found.class_map() > 0, 255) for found, scored in pairs]
            paths = [one.path for one in shown] + strangers[:extra]
            yield "classes", 3, [read_photo(path) for path in paths], truths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--rules", nargs="+", choices=WITHOUT, default=list(WITHOUT))
    parser.add_argument("--half", choices=["tuned", "other"], help="default: all sets")
    parser.add_argument("--sam", action="store_true", help="outline as the main job does")
    parser.add_argument("--strangers", type=int, default=4, help="photos that lack the object")
    parser.add_argument("--only", choices=["objects", "classes"], help="default: both")
    args = parser.parse_args()
    table: dict[str, dict[str, list]] = defaultdict(lambda: defaultdict(list))
    for collection, count, photos, truths in sets(args.data, args.half, args.strangers):
        if args.only not in (None, collection):
            continue
        segmenter = Ablated(photos, device="cpu")
        segmenter.has_sam = args.sam
        for segmenter.rule in args.rules:
            marks = {index: (truths[index] == 1).view(np.uint8) for index in range(count)}
            masks = {result.index: result.mask for result in segmenter.run(marks)}
            own = range(count, len(truths))
            table[segmenter.rule][collection].append(
                [
                    np.mean([iou(masks[i] * (truths[i] != 255), truths[i] == 1) for i in own]),
                    np.mean([not masks[i].any() for i in own]),
                    np.mean([not masks[i].any() for i in range(len(truths), len(photos))] or 1),
                ]
            )
    titles = [f"{name}: IoU | empty | others empty" for name in table[args.rules[0]]]
    print("| without |", " | ".join(titles), "|\n" + "|---" * (3 * len(titles) + 1) + "|")
    for rule, row in table.items():
        cells = ["{:.3f} | {:.1%} | {:.1%}".format(*np.mean(rows, axis=0)) for rows in row.values()]
        print(f"| {rule} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
