"""`maskwright segment`: its arguments. The work is in `segment_job`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from maskwright.cli import options


def segment(
    photos: options.PhotosOrVideo,
    out: options.Out,
    priors: Annotated[
        list[str] | None,
        Option(
            "--prior",
            metavar="MASK",
            help="A mask or labelme file named after its photo, a folder of them, a COCO file, "
            "YOLO labels, or PHOTO=FILE. Repeatable.",
        ),
    ] = None,
    strokes: Annotated[
        list[str] | None,
        Option(
            metavar="FILE",
            help="Strokes, green on the object and red on the background, named like a prior.",
        ),
    ] = None,
    background: options.Background = None,
    track: Annotated[
        bool | None,
        Option(
            "--track/--no-track",
            help="Follow the marked objects from frame to frame, or find everything of their "
            "kind. By default, a video or a folder of its frames is tracked.",
            show_default=False,
        ),
    ] = None,
    instances: Annotated[
        bool,
        Option("--instances", help="Keep the objects of one class apart, also with plain masks."),
    ] = False,
    everywhere: Annotated[
        bool, Option("--everywhere", help="The marked objects are in every photo.")
    ] = False,
    min_area: options.MinArea = 0,
    largest: options.Largest = False,
    quality: Annotated[
        Literal["fast", "balanced", "best"] | None,
        Option(help="Trade time for accuracy. The default is balanced."),
    ] = None,
    cut: Annotated[
        Literal["deep", "star"] | None,
        Option(help="How strokes become a prior. star is geodesic star convexity alone."),
    ] = None,
    every: options.Every = None,
    frames: options.Frames = None,
    formats: options.Formats = None,
    classes: options.Classes = None,
    grow: options.Grow = 0,
    invert: options.Invert = False,
    smooth: options.Smooth = False,
    polygons: options.Polygons = False,
    colmap_model: options.ColmapModel = None,
    undistorted: options.Undistorted = None,
    transforms: options.Transforms = None,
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
    """Find a marked object in every photo, or follow it through a video.

    The masks go to OUT/masks, and OUT/report.html shows them, least certain first. With no marks,
    the object is the one that stands out and is common to the photos.
    """
    arguments = dict(locals())
    from maskwright.cli.segment_job import segment_photos
    from maskwright.errors import InputError
    from maskwright.workspace.command import Command

    if checkpoint and not config:
        raise InputError(f"{checkpoint}: a checkpoint belongs to a config; add --config")
    if min_area < 0:
        raise InputError(f"--min-area {min_area}: it counts pixels; give 0 or more")
    if (track or instances) and config:
        raise InputError(
            f"{config}: it gives classes, photo by photo; leave out --track and --instances"
        )
    # --min-area and --largest shape the masks themselves here, so they need no format.
    requests = options.export_requests(
        arguments if formats else arguments | {"min_area": 0, "largest": False}
    )
    names = ("quality", "cut", "instances", "everywhere", "min_area", "largest", "config")
    settings = {name: arguments[name] for name in names if arguments[name]}
    settings |= {"checkpoint": str(checkpoint)} if checkpoint else {}
    settings |= {} if track is None else {"track": track}
    command = Command(photos, priors or [], strokes or [], background, every, frames, settings)
    segment_photos(command, requests, out, overwrite, resume, device, weights)
