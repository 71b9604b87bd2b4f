"""`maskwright tune`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from maskwright.cli.console import Progress, say
from maskwright.cli.options import Photos
from maskwright.errors import InputError


def tune(
    photos: Photos,
    predictions: Annotated[
        Path, Argument(metavar="PREDICTIONS", help="A folder of a model's scores, as .npy files.")
    ],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="The true masks, named alike.")],
    out: Annotated[
        Path, Option("--out", "-o", metavar="FILE", help="Where to write the parameters.")
    ] = Path("crf.json"),
    solver: Annotated[
        Literal["mean_field", "qp", "qp_h"], Option(help="The solver to tune for.")
    ] = "mean_field",
    trials: Annotated[int, Option(min=1, help="How many sets of parameters to try.")] = 32,
    folds: Annotated[int, Option(min=2, help="How many parts to split the photos into.")] = 5,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace FILE.")] = False,
) -> None:
    """Choose the CRF's parameters for a model's scores, by cross-validated mean IoU."""
    from maskwright.files.output import check_out, protect_inputs
    from maskwright.pipelines.tune import tune as cross_validate
    from maskwright.pipelines.tune import write_tuned

    if out.is_dir() or (out.exists() and not overwrite):
        raise InputError(f"{out}: it exists; name a new file with -o, or add --overwrite")
    check_out(out.parent, reuse=True)
    examples = _find_examples(photos, predictions, truth)
    protect_inputs([out], [path for files in examples.files for path in files])
    with Progress() as progress:
        tuned = cross_validate(examples, solver, trials, folds, progress=progress)
    write_tuned(out, tuned)
    print(f"Mean IoU on {tuned.photos} photos")
    print(f"  no CRF                     {tuned.without_crf:.4f}")
    print(f"  default parameters         {tuned.default:.4f}")
    print(f"  tuned, on held-out photos  {tuned.held_out:.4f}")
    print(f"  tuned, on all photos       {tuned.fitted:.4f}")
    if tuned.held_out <= tuned.without_crf:
        say("The CRF does not improve these scores on held-out photos.")
    say(f"Wrote {out}. Use it with `maskwright refine --parameters`, or as model.crf.file.")


@dataclass
class _Examples(Sequence[Any]):
    """Photos with their scores and true labels, read when they are asked for."""

    files: list[tuple[Path, Path, Path]]

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: Any) -> Any:
        from maskwright.files.images import read_photo
        from maskwright.files.scores import read_scores, read_truth

        photo_file, scores_file, truth_file = self.files[index]
        photo = read_photo(photo_file)
        scores = read_scores(scores_file, photo.shape)
        return photo, scores, read_truth(truth_file, photo.shape, len(scores))


def _find_examples(photos: Path, predictions: Path, truth: Path) -> _Examples:
    from maskwright.files.pairing import pair_folder
    from maskwright.files.photos import find_photos

    found = find_photos(photos, exclude=[predictions, truth])
    scores, masks = pair_folder(found, predictions, {".npy"})[0], pair_folder(found, truth)[0]
    if not scores:
        raise InputError(
            f"{predictions}: it holds no scores named after a photo; "
            f"save each photo's probabilities (labels, H, W) as, say, {found[0].stem}.npy"
        )
    files = [(found[i].path, scores[i], masks[i]) for i in scores if i in masks]
    if len(files) < 2:
        raise InputError(
            f"{truth}: it has a mask for {len(files)} of the photos with scores; "
            "cross-validation needs two or more, named after their photos"
        )
    if len(files) < len(scores):
        say(f"Left out, with no true mask: {len(scores) - len(files)} photos")
    return _Examples(files)
