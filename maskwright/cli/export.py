"""`maskwright export`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from maskwright.cli.options import FORMAT_HELP, Grow, Invert, Out, Overwrite, Photos, Smooth


def export(
    photos: Photos,
    masks: Annotated[Path, Argument(metavar="MASKS", help="A folder of masks, or one file.")],
    formats: Annotated[list[str], Option("--format", metavar="F", help=FORMAT_HELP)],
    out: Out,
    grow: Grow = 0,
    invert: Invert = False,
    smooth: Smooth = False,
    overwrite: Overwrite = False,
) -> None:
    """Write masks to OUT/F as another tool reads them.

    Nothing is recomputed, so retouched masks go through as they are.
    """
    from maskwright.cli.console import Progress, say, say_failed, tell
    from maskwright.errors import InputError
    from maskwright.files.old_exports import Export
    from maskwright.files.output import STATE, check_out, claim_out
    from maskwright.files.pairing import pair_folder
    from maskwright.files.photos import find_photos
    from maskwright.report.results import legend_beside

    found = find_photos(photos, exclude=[masks, out])
    pairs, strays = pair_folder(found, masks)
    if not pairs:
        raise InputError(
            f"{masks}: no mask matches a photo in {photos}; "
            f"name each after its photo, as in {found[0].stem}.png"
        )
    exports = [Export(found, name, out / name, grow, invert, smooth) for name in formats]
    for each in exports:
        # A new format may join the results of an earlier run, since it replaces nothing there.
        check_out(each.folder if (out / STATE).is_dir() else out, overwrite)
        each.protect(list(pairs.values()))
    failed = found.failed | {
        photo.name: f"{photo.path}: it has no mask in {masks}; add {photo.stem}.png"
        for index, photo in enumerate(found)
        if index not in pairs
    }
    claim_out(out)
    with Progress() as progress:
        for each in exports:
            failed |= each.write(pairs, legend_beside(masks), progress)
    done = sum(photo.name not in failed for photo in found)
    if not done:
        raise InputError(failed[found[min(pairs)].name])
    if strays and photos.is_dir():
        say(f"Left out {len(strays)} of the masks, which match no photo, such as {strays[0]}")
    say_failed(failed)
    tell(f"{done} mask{'s' * (done != 1)} exported.")
    for each in exports:
        tell(each.advice)
    if failed:
        sys.exit(1)
