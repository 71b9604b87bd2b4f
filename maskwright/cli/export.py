"""`maskwright export`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from maskwright.cli import options


def export(
    photos: Annotated[
        Path,
        Argument(metavar="PHOTOS", help="A folder of photos, one file, or the video of an OUT."),
    ],
    masks: Annotated[
        Path,
        Argument(
            metavar="MASKS", help="An OUT, a folder of masks, one file, or COCO or YOLO labels."
        ),
    ],
    formats: Annotated[list[str], Option("--format", metavar="F", help=options.FORMAT_HELP)],
    out: options.Out,
    classes: options.Classes = None,
    min_area: options.MinArea = 0,
    largest: options.Largest = False,
    grow: options.Grow = 0,
    invert: options.Invert = False,
    smooth: options.Smooth = False,
    polygons: options.Polygons = False,
    colmap_model: options.ColmapModel = None,
    undistorted: options.Undistorted = None,
    transforms: options.Transforms = None,
    background: options.Background = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write masks to OUT/F as another tool reads them.

    Nothing is recomputed, so retouched masks go through as they are.
    """
    requests = options.export_requests(locals())
    from maskwright.cli.console import Progress, say, say_failed, tell
    from maskwright.workspace.handover import export_masks

    with Progress() as progress:
        done = export_masks(photos, masks, out, requests, background, overwrite, progress)
    if done.strays and photos.is_dir():
        count, first = len(done.strays), done.strays[0]
        say(f"Left out {count} of the masks, which match no photo, such as {first}")
    say_failed(done.failed)
    tell(f"{done.count} mask{'s' * (done.count != 1)} exported.")
    for remark in done.remarks:
        tell(remark)
    if done.failed:
        sys.exit(1)
