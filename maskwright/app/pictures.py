"""The photos and thumbnails that the page shows, as JPEG files."""

import numpy as np

from maskwright.app.drawings import Drawings
from maskwright.report.pictures import SIDE, jpeg, outlined_objects, shaded
from maskwright.resampling import shrink
from maskwright.workspace import Workspace
from maskwright.workspace.classes import coloured, legend_of


def picture(workspace: Workspace, index: int, side: int) -> bytes:
    """Return the upright photo, no longer than `side`."""
    return jpeg(shrink(_pixels(workspace, index, side * 3 // 4), side), quality=92)


def thumbnail(drawings: Drawings, index: int) -> bytes:
    """Return the photo with the objects that the editor would show, in their classes' colours."""
    workspace = drawings.workspace
    photo, status = _pixels(workspace, index, SIDE), workspace.status(index)
    if status.version is None and not status.is_marked:
        return shaded(photo)
    legend = legend_of(map(coloured, workspace.classes.values()))
    legend.used.add(0)  # a lone class is drawn in its own colour too
    return outlined_objects(photo, drawings.glance(index), legend)


def _pixels(workspace: Workspace, index: int, longer: int) -> np.ndarray:
    if workspace.clips:  # straight from the video, so that scrubbing writes no files
        return workspace.clips.read(workspace.photos[index].stem, longer)
    return workspace.read(index, longer)
