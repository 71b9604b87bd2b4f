"""`maskwright refine`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from maskwright.cli.options import (
    Background,
    Device,
    Formats,
    Out,
    Overwrite,
    Photos,
    Resume,
    Weights,
    export_requests,
)


def refine(
    photos: Photos,
    predictions: Annotated[
        Path,
        Argument(
            metavar="PREDICTIONS",
            help="Masks, labelme, YOLO or .npy files named after the photos, or a COCO file.",
        ),
    ],
    out: Out,
    method: Annotated[
        Literal["deep", "rule", "mean_field", "qp", "qp_h"] | None,
        Option(
            metavar="M",
            help="deep (the default): SAM 2.1 and colour. rule: B-PointRend's rule. "
            "mean_field, qp, qp_h: the CRF's solvers. Only deep needs weights.",
        ),
    ] = None,
    annotations: Annotated[
        Path | None,
        Option(metavar="FILE", help="For COCO results: the file that names each image id."),
    ] = None,
    min_score: Annotated[
        float | None,
        Option(metavar="S", help="For COCO results: pass detections of a lower score through."),
    ] = None,
    parameters: Annotated[
        Path | None, Option(metavar="FILE", help="A CRF solver's settings, from `maskwright tune`.")
    ] = None,
    background: Background = None,
    formats: Formats = None,
    overwrite: Overwrite = False,
    resume: Resume = False,
    device: Device = None,
    weights: Weights = None,
) -> None:
    """Sharpen any model's masks along the photos' edges. Writes the same kind of file to OUT."""
    from dataclasses import asdict
    from functools import partial

    from maskwright.cli.job import Job
    from maskwright.cli.processes import join
    from maskwright.cli.refine_jobs import read_coco, refine_files, refine_results
    from maskwright.crf import SOLVERS
    from maskwright.errors import InputError
    from maskwright.files.photos import find_photos
    from maskwright.pipelines.refine import Refiner
    from maskwright.pipelines.tune import read_tuned

    solver, tuned = read_tuned(parameters) if parameters else ("deep", None)
    chosen = method or solver
    if tuned and chosen not in SOLVERS:
        raise InputError(f"{parameters}: it tunes a CRF solver, not {chosen}; leave out --method")
    found = find_photos(photos, exclude=[out, predictions])
    requests, document = export_requests({"formats": formats}), read_coco(predictions)
    if document is None and (annotations or min_score is not None):
        raise InputError(f"{predictions}: not a COCO file; leave out --annotations and --min-score")
    if document is not None and requests:
        raise InputError(f"{predictions}: COCO comes back as COCO; export that file afterwards")
    join()
    refiner = Refiner(chosen, tuned, device, weights)
    settings = {"method": chosen, "parameters": tuned and asdict(tuned), "min score": min_score}
    settings["background"] = background
    start = partial(
        Job,
        "refine",
        found,
        out,
        settings={name: value for name, value in settings.items() if value is not None},
        requests=requests,
        order="-changed",
        overwrite=overwrite,
        resume=resume,
    )
    if document is None:
        refine_files(start, refiner, found, out, predictions, background)
    else:
        refine_results(start, refiner, found, out, predictions, document, annotations, min_score)
