"""`maskwright tune`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from maskwright.cli.console import Progress, say
from maskwright.cli.options import Background, Photos
from maskwright.errors import InputError

if TYPE_CHECKING:
    from maskwright.files.reader import MaskSet


def tune(
    photos: Photos,
    predictions: Annotated[
        Path, Argument(metavar="PREDICTIONS", help="A folder of a model's scores, as .npy files.")
    ],
    truth: Annotated[Path, Argument(metavar="TRUTH", help="The true masks or annotations.")],
    out: Annotated[
        Path, Option("--out", "-o", metavar="FILE", help="Where to write the parameters.")
    ] = Path("crf.json"),
    solver: Annotated[
        Literal["mean_field", "qp", "qp_h"], Option(help="The solver to tune for.")
    ] = "mean_field",
    trials: Annotated[int, Option(min=1, help="How many sets of parameters to try.")] = 32,
    folds: Annotated[int, Option(min=2, help="How many parts to split the photos into.")] = 5,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace FILE.")] = False,
    background: Background = None,
) -> None:
    """Choose the CRF's parameters for a model's scores, by cross-validated mean IoU."""
    from maskwright.files.output import check_out, protect_inputs
    from maskwright.pipelines.tune import tune as cross_validate
    from maskwright.pipelines.tune import write_tuned

    if out.is_dir() or (out.exists() and not overwrite):
        raise InputError(f"{out}: it exists; name a new file with -o, or add --overwrite")
    check_out(out.parent, reuse=True)
    examples = _find_examples(photos, predictions, truth, background)
    protect_inputs([out], examples.paths)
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

    files: list[tuple[int, Path]]  # each photo's index, and its scores
    masks: "MaskSet"

    @property
    def paths(self) -> list[Path]:
        photos = (photo.path for photo in self.masks.photos)
        return [*photos, *(path for _, path in self.files), *self.masks.paths]

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, place: Any) -> Any:
        from maskwright.arrays import UNSCORED, labels_in
        from maskwright.files.images import read_photo
        from maskwright.files.scores import read_scores, read_truth

        index, scores_file = self.files[place]
        photo = read_photo(self.masks.photo(index).path)
        scores, (first, *others) = read_scores(scores_file, photo.shape), self.masks.sources[index]
        if len(scores) > 2 and first.is_picture and not others:  # it has the model's own numbers
            return photo, scores, read_truth(first.path, photo.shape, len(scores))
        labels = self.masks[index].labels
        if len(scores) == 1:  # one channel stands for all objects together
            labels[(labels > 0) & (labels < UNSCORED)] = 1
        if (top := max(labels_in(labels), default=0)) >= max(len(scores), 2):
            raise InputError(
                f"{first.path}: it has label {top}, but the scores have labels 0 to "
                f"{len(scores) - 1}; number the labels as the model does"
            )
        return photo, scores, labels


def _find_examples(
    photos: Path, predictions: Path, truth: Path, background: str | None
) -> _Examples:
    from maskwright.files.pairing import pair_folder
    from maskwright.files.photos import find_photos
    from maskwright.files.reader import MarkReader

    found = find_photos(photos, exclude=[predictions, truth])
    scores = pair_folder(found, predictions, {".npy"})[0]
    if not scores:
        raise InputError(
            f"{predictions}: it holds no scores named after a photo; "
            f"save each photo's probabilities (labels, H, W) as, say, {found[0].stem}.npy"
        )
    masks = MarkReader(background=background).open(found, [truth])
    files = [(index, path) for index, path in scores.items() if index in masks]
    if len(files) < 2:
        raise InputError(
            f"{truth}: it has a mask for {len(files)} of the photos with scores; "
            "cross-validation needs two or more, named after their photos"
        )
    if len(files) < len(scores):
        say(f"Left out, with no true mask: {len(scores) - len(files)} photos")
    return _Examples(files, masks)
