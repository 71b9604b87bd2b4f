"""Objects as the files that other tools read. Exports give names and bytes, and write nothing."""

from collections.abc import Iterable, Sequence

from maskwright.errors import InputError
from maskwright.files.exports.base import Export, Matte
from maskwright.files.exports.captures import TOOLS, Cutouts, ToolMasks
from maskwright.files.exports.datasets import Coco, Labelme, Voc, Yolo
from maskwright.files.exports.nerfstudio import Nerfstudio
from maskwright.files.exports.options import MAX_GROW, ExportOptions
from maskwright.files.exports.preview import Preview
from maskwright.files.photos import PhotoSet

__all__ = ["FORMATS", "Export", "ExportOptions", "check_options", "make_export"]

_KINDS: dict[str, type[Export]] = {
    **dict.fromkeys(TOOLS, ToolMasks),
    "rgba": Cutouts,
    "nerfstudio": Nerfstudio,
    "coco": Coco,
    "yolo": Yolo,
    "labelme": Labelme,
    "voc": Voc,
    "preview": Preview,
}
FORMATS = tuple(_KINDS)
_ONLY_FOR = {
    "smooth": ["rgba"],
    "polygons": ["coco"],
    "colmap_model": ["colmap", "openmvs", "rgba"],
    "transforms": ["nerfstudio"],
}


def check_options(formats: Iterable[str], options: ExportOptions) -> None:
    """Refuse an unknown format, a value out of range, or an option that no format would use."""
    formats = list(formats)
    for format in formats:
        if format not in FORMATS:
            raise InputError(f"{format}: no such format; choose from {', '.join(FORMATS)}")
    if abs(options.grow) > MAX_GROW:
        raise InputError(f"--grow {options.grow}: that is over the limit; stay within {MAX_GROW}")
    if options.min_area < 0:
        raise InputError(f"--min-area {options.min_area}: it counts pixels; give 0 or more")
    if options.undistorted and not options.colmap_model:
        raise InputError("--undistorted needs the model that it was made from; add --colmap-model")
    for name in (name for name, value in vars(options).items() if value):
        flag = "--class" if name == "classes" else f"--{name.replace('_', '-')}"
        if not set(formats) & set(_ONLY_FOR.get(name, FORMATS)):
            remedy = f"--format {' or '.join(_ONLY_FOR.get(name, []))}".strip()
            raise InputError(f"{flag} shapes an export; add {remedy}")


def make_export(
    format: str,
    photos: PhotoSet,
    options: ExportOptions | None = None,
    matte: Matte | None = None,
    times: Sequence[float] | None = None,
) -> Export:
    """Plan one format's files for a photo set, and refuse what it cannot hold.

    Args:
        matte: Makes the soft RGBA cut-out of a photo and a mask. `options.smooth` needs it.
        times: When each photo is shown, in seconds, if they are a video's frames.
    """
    check_options([format], ExportOptions())
    export = _KINDS[format](format, photos, options or ExportOptions(), matte, times)
    export.check_names()
    return export
