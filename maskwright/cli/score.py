"""`maskwright score`."""

import json
import sys
import unicodedata
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from maskwright.cli.console import Progress, printable, say, say_failed
from maskwright.errors import InputError

_TITLES = {
    "iou": "IoU",
    "boundary_iou": "boundary IoU",
    "contour_f": "contour F",
    "max_f": "max-F",
    "max_mean_f": "max mean F",
    "adaptive_f": "adaptive F",
    "mae": "MAE",
}


def score(
    predictions: Annotated[
        Path, Argument(metavar="PREDICTIONS", help="A folder of masks or maps, or one file.")
    ],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="The true masks, named alike.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of the table.")] = False,
    maps: Annotated[
        bool | None,
        Option(
            "--maps/--masks",
            help="Score grey saliency maps, or masks. By default, maps if the folder is 'maps'.",
            show_default=False,
        ),
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the maps' precision-recall curve as a PNG.")
    ] = None,
) -> None:
    """Compare masks or saliency maps with the truth.

    Masks get IoU, precision, recall and boundary IoU. Maps get F-measures and the MAE.
    """
    from maskwright.files.output import write_atomic
    from maskwright.files.pairing import pair_with_truth, results_in
    from maskwright.metrics.saliency import plot_pr_curve, summarise
    from maskwright.report.results import legend_beside

    pairs, no_truth, no_prediction = pair_with_truth(predictions, truth)
    if maps is None:
        folder = results_in(predictions) if predictions.is_dir() else predictions.parent
        maps = plot is not None or folder.resolve().name == "maps"
    if plot and (not maps or plot.suffix.lower() != ".png" or plot.exists()):
        raise InputError(f"{plot}: --plot draws saliency maps' curve; name a new .png file")
    legend = legend_beside(predictions)
    scores, failed = {}, {}
    with Progress() as progress:
        for done, (name, (predicted, true)) in enumerate(pairs.items(), 1):
            try:
                scores[name] = _score_pair(predicted, true, maps, legend)
            except InputError as error:
                failed[name] = str(error)
            if scores:
                progress("Scoring", done, len(pairs))
    if not scores:
        raise InputError(next(iter(failed.values())))
    every = list(scores.values())
    if maps:
        rows, mean = {name: summarise([one]) for name, one in scores.items()}, summarise(every)
    else:
        rows, mean = scores, {key: sum(one[key] for one in every) / len(every) for key in every[0]}
    if plot:
        write_atomic(plot, plot_pr_curve(every))
    unmatched = {"no_truth": no_truth, "no_prediction": no_prediction}
    if as_json:
        files = [{"name": name, **row} for name, row in rows.items()]
        print(json.dumps({"mean": mean, "files": files, **unmatched, "failed": failed}, indent=1))
    else:
        print(_table([*rows.items(), (f"mean of {len(rows)}", mean)]))
    for cause, names in unmatched.items():
        if names:
            say(f"Not scored, with {cause.replace('_', ' ')}: {len(names)}, such as {names[0]}")
    say_failed(failed)
    if failed:
        sys.exit(1)


def _score_pair(prediction: Path, truth: Path, is_map: bool, legend: Any) -> Any:
    from maskwright.arrays import UNSCORED, fit_labels, labels_in
    from maskwright.files.masks import is_binary, read_map, read_mask
    from maskwright.metrics import mask_scores
    from maskwright.metrics.saliency import score_map

    if is_map:
        true = read_mask(truth)
        return score_map(read_map(prediction, true.shape), (true > 0) & (true < UNSCORED))
    predicted, true = read_mask(prediction, None, legend), read_mask(truth, None, legend)
    predicted = fit_labels(predicted, true.shape, str(prediction), "its true mask")
    if labels_in(predicted) != labels_in(true) and (is_binary(prediction) or is_binary(truth)):
        for labels in (predicted, true):  # a binary mask stands for all objects together
            labels[(labels > 0) & (labels < UNSCORED)] = 1
    return mask_scores(predicted, true)


def _table(rows: list[tuple[str, dict[str, float]]]) -> str:
    def columns(text: str) -> int:
        wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
        return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))

    titles = [_TITLES.get(key, key).rjust(5) for key in rows[0][1]]
    names = ["file", *(printable(name) for name, _ in rows)]
    cells = [
        [f"{value:{len(title)}.3f}" for title, value in zip(titles, row.values(), strict=True)]
        for _, row in rows
    ]
    width = max(map(columns, names))
    return "\n".join(
        "  ".join([name + " " * (width - columns(name)), *line])
        for name, line in zip(names, [titles, *cells], strict=True)
    )
