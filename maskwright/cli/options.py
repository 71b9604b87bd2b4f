"""Arguments and options that several commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from maskwright.workspace.exports import Request

Photos = Annotated[Path, Argument(metavar="PHOTOS", help="A folder of photos, or one file.")]
PhotosOrVideo = Annotated[
    Path,
    Argument(
        metavar="PHOTOS", help="A folder of photos, one photo, a video, or a folder of clips."
    ),
]
Out = Annotated[Path, Option("--out", "-o", metavar="OUT", help="The folder for the results.")]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Replace earlier results in OUT. Other files there stay.")
]
Resume = Annotated[bool, Option("--resume", help="Go on with an unfinished run in OUT.")]
Device = Annotated[
    str | None,
    Option(metavar="D", help="cpu, cuda, cuda:1 or mps. By default, a GPU if there is one."),
]
Weights = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="A folder with the networks' weights, for offline machines."),
]
Background = Annotated[
    str | None,
    Option(
        metavar="COLOUR",
        help="The background of mask pictures that leave it in doubt: white, 16 or '#440154'.",
    ),
]
Grow = Annotated[
    int, Option(metavar="PIXELS", help="Widen the exported masks, or narrow them if negative.")
]
Invert = Annotated[bool, Option("--invert", help="Export masks that hide the object instead.")]
Smooth = Annotated[bool, Option("--smooth", help="Give rgba cut-outs a soft edge.")]
Polygons = Annotated[bool, Option("--polygons", help="Write coco masks as polygons, not as RLE.")]
Classes = Annotated[
    list[str] | None,
    Option(
        "--class", metavar="NAME", help="Export only this class, by name or number. Repeatable."
    ),
]
MinArea = Annotated[int, Option(metavar="PIXELS", help="Drop the pieces that are smaller.")]
Largest = Annotated[bool, Option("--largest", help="Keep only the largest piece in each photo.")]
ColmapModel = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Export masks for the undistorted photos of this COLMAP model."),
]
Undistorted = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="The output of COLMAP's image_undistorter for that model."),
]
Transforms = Annotated[
    Path | None, Option(metavar="FILE", help="The transforms.json that nerfstudio's masks join.")
]
Every = Annotated[int | None, Option(metavar="N", help="Take every Nth frame of a video.")]
Frames = Annotated[
    int | None, Option(metavar="N", help="Take N frames of a video: the sharpest of each stretch.")
]
FORMAT_HELP = (
    "colmap, meshroom, openmvs, realitycapture, metashape, nerfstudio, rgba, coco, yolo, labelme, "
    "voc, or preview for a video with the masks drawn in. Repeatable."
)
Formats = Annotated[
    list[str] | None, Option("--format", metavar="F", help=f"Also export {FORMAT_HELP}")
]


def export_requests(arguments: Mapping[str, Any]) -> "list[Request]":
    """Check the `formats` among a command's arguments, with the fields of `ExportOptions` there."""
    from dataclasses import fields

    from maskwright.files.exports import ExportOptions, check_options
    from maskwright.workspace.exports import Request

    given = {f.name: arguments[f.name] for f in fields(ExportOptions) if arguments.get(f.name)}
    formats, chosen = list(dict.fromkeys(arguments["formats"] or ())), ExportOptions(**given)
    check_options(formats, chosen)
    return [Request(format, chosen) for format in formats]
