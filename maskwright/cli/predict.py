"""`maskwright predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from maskwright.cli import options


def predict(
    config: Annotated[
        str,
        Argument(
            metavar="CONFIG",
            help="The model's .py (MMSegmentation) or .yaml (Detectron2), or a shipped one's name.",
        ),
    ],
    checkpoint: Annotated[Path, Argument(metavar="CHECKPOINT", help="Its trained weights.")],
    photos: options.PhotosOrVideo,
    out: options.Out,
    changes: Annotated[
        list[str] | None,
        Option("--cfg-option", metavar="KEY=VALUE", help="Override a setting. Repeatable."),
    ] = None,
    every: options.Every = None,
    frames: options.Frames = None,
    formats: options.Formats = None,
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
    device: options.Device = None,
    overwrite: options.Overwrite = False,
    resume: options.Resume = False,
) -> None:
    """Run a trained model on photos or a video.

    The masks go to OUT/masks, and OUT/report.html shows them, least certain first.
    """
    requests = options.export_requests(locals())
    from maskwright.cli.job import Job
    from maskwright.cli.processes import join
    from maskwright.files.photos import find_photos
    from maskwright.projects.launch import find_config, load_predictor
    from maskwright.workspace.source import open_clips

    file = find_config(config)
    source = open_clips(photos, [out], every, frames) or find_photos(photos, exclude=[out])
    join()
    model = load_predictor(file, checkpoint, device, changes or ())
    with Job(
        "predict",
        source,
        out,
        requests=requests,
        every=every,
        count=frames,
        classes=model.classes,
        inputs=[file, checkpoint],
        settings={"config": file.name, "checkpoint": checkpoint.name}
        | ({"options": " ".join(changes)} if changes else {}),
        order="confidence",
        overwrite=overwrite,
        resume=resume,
    ) as job:
        job.map(lambda index, photo: job.outcome(index, photo, *model(photo)))
