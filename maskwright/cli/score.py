"""`maskwright score`."""

import json
import sys
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from maskwright.cli.console import Progress, printable, say, say_failed
from maskwright.cli.options import Background
from maskwright.errors import InputError

Rows = dict[str, dict[str, float]]
Scored = tuple[Rows, Rows, dict[str, str]]  # by file, in sum, and why files failed
_TITLES = {
    "iou": "IoU",
    "boundary_iou": "boundary IoU",
    "contour_f": "contour F",
    "max_f": "max-F",
    "max_mean_f": "max mean F",
    "adaptive_f": "adaptive F",
    "mae": "MAE",
    "ap": "mask AP",
    "ap50": "AP50",
    "ap75": "AP75",
    "f1": "F1",
}


def score(
    predictions: Annotated[
        Path, Argument(metavar="PREDICTIONS", help="An OUT, masks, annotations or maps.")
    ],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="The true masks or annotations.")],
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
    background: Background = None,
) -> None:
    """Compare masks or saliency maps with the truth.

    Masks get IoU, precision, recall, boundary IoU and contour F, and instances get mask AP and F1.
    Maps get F-measures and the MAE.
    """
    from maskwright.files.pairing import results_in
    from maskwright.files.sources import pair_with_truth

    pairs, no_truth, no_prediction = pair_with_truth(predictions, truth)
    if maps is None:
        folder = results_in(predictions) if predictions.is_dir() else predictions.parent
        maps = plot is not None or folder.resolve().name == "maps"
    if plot and (not maps or plot.suffix.lower() != ".png" or plot.exists()):
        raise InputError(f"{plot}: --plot draws saliency maps' curve; name a new .png file")
    if maps:
        rows, summary, failed = _score_maps(pairs, background, plot)
    else:
        rows, summary, failed = _score_masks(pairs, background, predictions)
    unmatched = {"no_truth": no_truth, "no_prediction": no_prediction}
    if as_json:
        files = [{"name": name, **row} for name, row in rows.items()]
        print(json.dumps({**summary, "files": files, **unmatched, "failed": failed}, indent=1))
    else:
        print(_table([*rows.items(), (f"mean of {len(rows)}", summary["mean"])]))
        if instances := summary.get("instances"):
            print("Instances:", ", ".join(f"{_TITLES[k]} {v:.3f}" for k, v in instances.items()))
    for cause, names in unmatched.items():
        if names:
            say(f"Not scored, with {cause.replace('_', ' ')}: {len(names)}, such as {names[0]}")
    say_failed(failed)
    if failed:
        sys.exit(1)


def _score_masks(pairs: dict[str, Any], background: str | None, predictions: Path) -> Scored:
    from maskwright.cli.score_masks import Comparison

    comparison = Comparison(pairs.values(), predictions, background)
    scores, failed = _each(pairs, comparison.add, comparison.scores)
    rows = list(scores.rows.values())
    summary = {"mean": {key: sum(row[key] for row in rows) / len(rows) for key in rows[0]}}
    if scores.instances:
        summary["instances"] = scores.instances
    if blank := sum(not one[0].coco[1].annotations for _, one in pairs.values() if one[0].coco):
        say(f"Photos that the truth lists with no annotation count as empty: {blank}.")
    for note in scores.notes:
        say(note)
    return scores.rows, summary, failed


def _score_maps(pairs: dict[str, Any], background: str | None, plot: Path | None) -> Scored:
    from maskwright.arrays import UNSCORED
    from maskwright.files.masks import read_map
    from maskwright.files.output import write_atomic
    from maskwright.files.reader import MarkReader
    from maskwright.metrics.saliency import plot_pr_curve, score_map, summarise

    reader, scores = MarkReader(background=background), {}

    def add(name: str, ours: list[Any], theirs: list[Any]) -> None:
        shape = read_map(ours[0].path).shape if theirs[0].is_yolo else None
        true = reader.read_sources(theirs, shape).labels
        scores[name] = score_map(read_map(ours[0].path, true.shape), (true > 0) & (true < UNSCORED))

    mean, failed = _each(pairs, add, lambda: summarise(list(scores.values())))
    if plot:
        write_atomic(plot, plot_pr_curve(list(scores.values())))
    rows = {name: summarise([one]) for name, one in scores.items()}
    return rows, {"mean": mean}, failed


def _each(
    pairs: dict[str, Any], add: Callable[..., None], finish: Callable[[], Any]
) -> tuple[Any, dict[str, str]]:
    """Add each pair, then finish. Also return why pairs failed. If all do, that is an error."""
    failed: dict[str, str] = {}
    with Progress() as progress:
        for done, (name, pair) in enumerate(pairs.items()):
            if len(failed) < done:
                progress("Scoring", done, len(pairs))
            try:
                add(name, *pair)
            except InputError as error:
                failed[name] = str(error)
        if len(failed) == len(pairs):
            raise InputError(next(iter(failed.values())))
        outcome = finish()
        progress("Scoring", len(pairs), len(pairs))
    return outcome, failed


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
