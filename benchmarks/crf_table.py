"""The table and the energy plot of Gao, Yang, Zhao and Liu: no CRF, MF, QP and QP-H.

    python benchmarks/crf_table.py PHOTOS SAVED CONFIG --plot energy.png

SAVED is what `SaveScoresHook` wrote. All solvers share the parameters of CONFIG's CRF.
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

from maskwright.crf import CrfParameters, PhotoCrf, dense_crf
from maskwright.files.images import read_photo
from maskwright.files.scores import read_scores
from maskwright.pipelines.tune import mean_iou, overlaps

SOLVERS = {"MF": "mean_field", "QP": "qp", "QP-H": "qp_h"}


def parameters_of(config: Path) -> CrfParameters:
    from mmengine.config import Config

    settings = Config.fromfile(config, import_custom_modules=False).model.crf
    return CrfParameters(**{key: value for key, value in settings.items() if key != "type"})


def plot(curves: dict[str, list[list[float]]], path: Path) -> None:
    """Draw and print the mean robust E by iteration. A stopped solver keeps its last one."""
    figure, axes = plt.subplots(figsize=(6, 3.6), layout="constrained")
    offset, shown = 0, (0, 1, 2, 3, 5, 10, 20)
    print("\n| iteration |", " | ".join(map(str, shown)), "|\n" + "|---" * (len(shown) + 1) + "|")
    for name, runs in curves.items():
        length = max(map(len, runs))
        mean = np.mean([np.pad(run, (0, length - len(run)), "edge") for run in runs], axis=0)
        axes.plot(offset + np.arange(length), mean, marker=".", label=name)
        print(f"| {name} |", " | ".join(f"{mean[min(i, length - 1)]:,.0f}" for i in shown), "|")
        offset = offset or length - 1  # QP and QP-H go on from MF's result
    axes.set(xlabel="iteration", ylabel="mean robust E", xlim=(0, 30))
    axes.legend()
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name in ("photos", "saved", "config"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--plot", type=Path, help="the file for the energy curves")
    parser.add_argument("--plot-every", type=int, default=8, help="trace every n-th photo")
    args = parser.parse_args()
    parameters = parameters_of(args.config)
    strict = replace(parameters, clique_share=0)  # in E, every mixed clique pays in full

    counts, facts, curves = defaultdict(int), defaultdict(list), defaultdict(list)
    scored = 0
    for index, file in enumerate(sorted((args.saved / "scores").iterdir())):
        photo, scores = read_photo(args.photos / f"{file.stem}.jpg"), read_scores(file)
        truth = np.array(Image.open(args.saved / "truth" / f"{file.stem}.png"))
        scored += np.count_nonzero(truth != 255)
        if index == 0:
            dense_crf(photo, scores, "qp_h", parameters)  # loads the kernels
        results = {"no CRF": (scores, 0.0)}
        for name, solver in SOLVERS.items():
            start, crf = time.process_time(), PhotoCrf(photo)
            results[name] = crf.solve(scores, solver, parameters), time.process_time() - start
        for name, (probs, seconds) in results.items():
            energy, robust = (crf.energy(scores, probs, p) for p in (strict, parameters))
            counts[name] += overlaps(probs, truth)
            facts[name].append([energy.discrete, robust.discrete, energy.f, seconds])
        for name, solver in SOLVERS.items() if args.plot and index % args.plot_every == 0 else ():
            curves[name].append(
                [e.discrete for e in crf.trace(scores, solver, parameters).energies]
            )

    energies = np.array([np.array(rows)[:, 0] for rows in facts.values()])
    lowest = (energies <= energies.min(axis=0) + 1e-6 * np.abs(energies)).sum(axis=1)
    print("| | mean E | robust E | mean f | lowest E on | CPU seconds | pixel accuracy | mIoU |")
    print("|---" * 8 + "|")
    for (name, rows), wins in zip(facts.items(), lowest, strict=True):
        *means, seconds = np.mean(rows, axis=0)
        accuracy, miou = 100 * counts[name][0].sum() / scored, 100 * mean_iou(counts[name])
        cells = " | ".join(f"{mean:,.0f}" for mean in means)
        cells += f" | {wins} | {seconds:.3f} | {accuracy:.2f}"
        print(f"| {name} | {cells} | {miou:.2f} |")
    if args.plot:
        plot(curves, args.plot)


if __name__ == "__main__":
    main()
