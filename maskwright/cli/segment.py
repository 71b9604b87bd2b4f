"""`maskwright segment`: its arguments. The work is in `segment_job`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from maskwright.cli import options


def segment(
    photos: Annotated[
        Path, Argument(metavar="PHOTOS", help="A folder of photos, one photo, or a video.")
    ],
    out: options.Out,
    priors: Annotated[
        list[str] | None,
        Option(
            "--prior",
            metavar="MASK",
            help="A mask named after its photo, a folder of them, or PHOTO=FILE. Repeatable.",
        ),
    ] = None,
    strokes: Annotated[
        list[str] | None,
        Option(
            metavar="FILE",
            help="Strokes, green on the object and red on the background, named like a prior.",
        ),
    ] = None,
    quality: Annotated[
        Literal["fast", "balanced", "best"], Option(help="Trade time for accuracy.")
    ] = "balanced",
    cut: Annotated[
        Literal["deep", "star"],
        Option(help="How strokes become a prior. star is geodesic star convexity alone."),
    ] = "deep",
    every: Annotated[int, Option(metavar="N", help="Take every Nth frame of a video.")] = 1,
    formats: Annotated[
        list[str] | None, Option("--format", metavar="F", help=f"Also export {options.FORMAT_HELP}")
    ] = None,
    grow: options.Grow = 0,
    invert: options.Invert = False,
    smooth: options.Smooth = False,
    config: Annotated[
        str | None,
        Option(metavar="FILE", help="Fine-tune this MMSegmentation config on the priors instead."),
    ] = None,
    checkpoint: Annotated[
        Path | None, Option(metavar="FILE", help="The weights that --config starts from.")
    ] = None,
    device: options.Device = None,
    weights: options.Weights = None,
    overwrite: options.Overwrite = False,
    resume: options.Resume = False,
) -> None:
    """Find a marked object in every photo.

    The masks go to OUT/masks, and OUT/report.html shows them, least certain first. With no marks,
    the object is the one that stands out and is common to the photos.
    """
    from maskwright.cli.segment_job import Method, open_set, segment_photos
    from maskwright.errors import InputError
    from maskwright.files.old_exports import Export

    if (grow or invert or smooth) and not formats:
        raise InputError("--grow, --invert and --smooth shape an export; add --format")
    if checkpoint and not config:
        raise InputError(f"{checkpoint}: a checkpoint belongs to a config; add --config")
    source = open_set(photos, out, priors or [], strokes or [], every)
    exports = [Export(source.photos, f, out / f, grow, invert, smooth) for f in formats or []]
    method = Method(quality, cut, config, checkpoint, device, weights)
    segment_photos(source, method, exports, out, overwrite, resume)
