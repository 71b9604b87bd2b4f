"""The ablation of Liao, Miao, Chu and Zhang (2019): PSPNet, with fusion, with fusion and CRF.

    python benchmarks/fusion_ablation.py DATA dinov2 --seeds 3
    python benchmarks/fusion_ablation.py DATA cpu
    python benchmarks/fusion_ablation.py DATA published --side 192 --amp
    python benchmarks/fusion_ablation.py DATA default

Each set's first photo is its prior, and the others are scored. Times are the process's CPU
seconds per set, without start-up and decoding.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import maskwright as mw
from maskwright.files.masks import read_mask
from maskwright.files.pairing import pair_folder
from maskwright.files.photos import find_photos
from maskwright.metrics import iou, precision

SETS = ["multiview/beethoven", "multiview/bird", "icoseg/10-goose", "icoseg/16-pandas"]
CONFIGS = {
    "published": ("pspnet_r50_priors.py", "psp_fuse_r50_priors.py"),
    "dinov2": ("pspnet_dinov2_priors_cpu.py", "psp_fuse_dinov2_priors_cpu.py"),
    "cpu": ("pspnet_r18_priors_cpu.py", "psp_fuse_r18_priors_cpu.py"),
}
Row = tuple[str, list[np.ndarray], float]  # the variant, its masks but the prior's, and seconds


def fine_tuned(config: str, options: list[str], photos: list, prior: np.ndarray) -> Iterator[Row]:
    """Train once, and score with and without the config's CRF."""
    from maskwright.projects.dense_crf.segmentor import probabilities
    from maskwright.projects.launch.mmsegmentation import read_config
    from maskwright.projects.psp_fuse.recipe import Recipe

    recipe = Recipe(read_config(mw.config_path(f"psp_fuse/{config}"), options), [1])
    crf, recipe.model.crf = getattr(recipe.model, "crf", None), None
    start = time.process_time()
    recipe.fine_tune([(photos[0], prior)])
    samples = [recipe.predictor.sample(photo) for photo in photos[1:]]
    name = "with fusion" if crf else "PSPNet"
    yield (
        name,
        [recipe.predictor.labels_of(sample) for sample in samples],
        time.process_time() - start,
    )
    if crf:
        for sample, photo in zip(samples, photos[1:], strict=True):
            crf(sample, photo, probabilities(sample), 0.5)
        masks = [recipe.predictor.labels_of(sample) for sample in samples]
        yield "with fusion and CRF", masks, time.process_time() - start


def rows(args: argparse.Namespace, photos: list, prior: np.ndarray) -> Iterator[Row]:
    if args.recipe == "default":
        start = time.process_time()
        masks = mw.segment_set(photos, {0: prior})
        yield "default pipeline", masks[1:], time.process_time() - start
        return
    options = ["optim_wrapper.type=CPUAmpOptimWrapper"] if args.amp else []
    for split in ("train", "test") if args.side else ():
        options.append(f"{split}_dataloader.dataset.pipeline.0.scale=({args.side},{args.side})")
    for seed in range(args.seeds):
        for config in CONFIGS[args.recipe]:
            yield from fine_tuned(config, [*options, f"randomness.seed={seed}"], photos, prior)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("recipe", choices=[*CONFIGS, "default"])
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--side", type=int, help="the longer side at which the network sees photos")
    parser.add_argument("--seeds", type=int, default=1, help="fine-tunings to average")
    parser.add_argument("--amp", action="store_true", help="train in bfloat16")
    args = parser.parse_args()

    table = defaultdict(list)
    for name in args.sets:
        found = find_photos(args.data / name / "images")
        files = pair_folder(found, args.data / name / "masks")[0]
        prior, *truths = (read_mask(files[i], photo.shape) for i, photo in enumerate(found))
        photos = list(found.arrays())
        if name == args.sets[0]:
            mw.dense_crf(photos[0], prior * 0.5 + 0.25)  # loads the kernels
        for variant, masks, seconds in rows(args, photos, prior):
            pairs = list(zip(masks, truths, strict=True))
            scores = [np.mean([measure(*pair) for pair in pairs]) for measure in (iou, precision)]
            table[variant].append([*scores, seconds])
            print(
                f"{name}, {variant}: {scores[0]:.3f} / {scores[1]:.3f}, {seconds:.1f} s", flush=True
            )

    print("\n| IoU / precision |", " | ".join(args.sets), "| seconds |")
    print("|---" * (len(args.sets) + 2) + "|")
    for variant, results in table.items():
        means = np.reshape(results, (len(args.sets), -1, 3)).mean(axis=1)
        cells = " | ".join(f"{overlap:.3f} / {right:.3f}" for overlap, right, _ in means)
        print(f"| {variant} | {cells} | {np.mean(results, axis=0)[2]:.1f} |")


if __name__ == "__main__":
    main()
