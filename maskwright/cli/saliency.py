"""`maskwright saliency`."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from maskwright.cli.options import Device, Out, Overwrite, Photos, Resume, Weights

if TYPE_CHECKING:
    from collections.abc import Callable

    import numpy as np


def saliency(
    photos: Photos,
    out: Out,
    features: Annotated[
        Literal["deep", "lab"],
        Option(help="deep: DINOv2. lab: colour alone, as published; needs no weights."),
    ] = "deep",
    overwrite: Overwrite = False,
    resume: Resume = False,
    device: Device = None,
    weights: Weights = None,
) -> None:
    """Map each photo's main object, with no marks. Writes OUT/maps/<stem>.png."""
    from maskwright.cli.job import Job
    from maskwright.cli.processes import join
    from maskwright.files.masks import encode_png
    from maskwright.files.photos import find_photos
    from maskwright.metrics.saliency import to_levels
    from maskwright.models.dino import load_backbone
    from maskwright.pipelines.saliency import saliency as map_of
    from maskwright.report.pictures import shaded
    from maskwright.workspace.results import Outcome

    def work(index: int, photo: "np.ndarray") -> "Callable[[], Outcome]":
        levels = to_levels(map_of(photo, features, device=device, weights=weights))
        pictures = {"photo": shaded(photo), "saliency": shaded(levels)}
        facts = {"coverage": round(float((levels > 127).mean()), 4), "empty": not levels.any()}
        return lambda: Outcome(encode_png(levels), pictures, facts)

    found = find_photos(photos, exclude=[out])
    join()
    if features == "deep":
        load_backbone(device, weights)  # missing weights stop the command before OUT is touched
    with Job(
        "saliency",
        found,
        out,
        folder="maps",
        settings={"features": features},
        overwrite=overwrite,
        resume=resume,
    ) as job:
        job.map(work)
