"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Photos = Annotated[Path, Argument(metavar="PHOTOS", help="A folder of photos, or one file.")]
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
    Option(metavar="FOLDER", help="A folder with the backbone's weights, for offline machines."),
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
FORMAT_HELP = "colmap, meshroom, openmvs, realitycapture, metashape, rgba or coco. Repeatable."
