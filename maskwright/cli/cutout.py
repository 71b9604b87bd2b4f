"""`maskwright cutout`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from maskwright.cli.options import Device, Out, Overwrite, Photos, Resume, Weights

if TYPE_CHECKING:
    from collections.abc import Callable

    import numpy as np


def cutout(
    photos: Photos,
    out: Out,
    background: Annotated[
        str,
        Option(metavar="COLOUR", help="What goes behind the object, such as white or '#00b140'."),
    ] = "transparent",
    crop: Annotated[bool, Option("--crop", help="Trim each picture to its object.")] = False,
    overwrite: Overwrite = False,
    resume: Resume = False,
    device: Device = None,
    weights: Weights = None,
) -> None:
    """Remove each photo's background, with no marks. Writes OUT/rgba/<stem>.png."""
    from maskwright.cli.job import Job
    from maskwright.cli.processes import join
    from maskwright.files.images import read_alpha, read_profile
    from maskwright.files.masks import encode_png
    from maskwright.files.photos import find_photos
    from maskwright.pipelines.cutout import Finder, backdrop_of, finished
    from maskwright.report.pictures import on_checks, shaded
    from maskwright.workspace.results import Outcome

    def work(index: int, photo: "np.ndarray") -> "Callable[[], Outcome]":
        path = found[index].path
        alpha = read_alpha(path)
        mask, confidence = finder.main_object(photo, alpha)

        def outcome() -> Outcome:
            rgba = finished(photo, mask, alpha, backdrop, crop)
            pictures = {"photo": shaded(photo), "cut-out": on_checks(rgba)}
            facts = {"confidence": round(confidence, 4), "empty": not mask.any()}
            return Outcome(encode_png(rgba, icc_profile=read_profile(path)), pictures, facts)

        return outcome

    backdrop = backdrop_of(background)
    found = find_photos(photos, exclude=[out])
    join()
    finder = Finder(device, weights)  # missing weights stop the command before OUT is touched
    with Job(
        "cutout",
        found,
        out,
        folder="rgba",
        settings={"background": background, "crop": crop},
        order="confidence",
        overwrite=overwrite,
        resume=resume,
    ) as job:
        job.map(work)
