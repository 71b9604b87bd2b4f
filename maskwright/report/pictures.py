"""The report's small pictures, as JPEG files."""

import io

import cv2
import numpy as np
from PIL import Image

from maskwright.arrays import UNSCORED, values_in
from maskwright.files.masks import STROKE_COLOURS, label_colour
from maskwright.legend import Legend
from maskwright.objects import Mark, Objects

SIDE = 480


def at_report_size(picture: np.ndarray) -> np.ndarray:
    """Scale a picture to the report's size, in a time that does not depend on its own."""
    scale = SIDE / max(picture.shape[:2])
    width, height = (max(1, round(side * scale)) for side in picture.shape[1::-1])
    if scale < 0.5:
        picture = cv2.resize(picture, (2 * width, 2 * height))
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)


def outlined(photo: np.ndarray, labels: np.ndarray, legend: Legend | None = None) -> bytes:
    """Draw each label's outline on the photo, and dim the background. Sizes may differ."""
    small = at_report_size(photo)
    size = 2 * small.shape[1], 2 * small.shape[0]
    fine = cv2.resize(
        labels.astype(np.uint8, copy=False), size, interpolation=cv2.INTER_NEAREST_EXACT
    )
    return outlined_objects(small, Objects.from_labels(fine * (fine != UNSCORED)), legend)


def outlined_objects(photo: np.ndarray, objects: Objects, legend: Legend | None = None) -> bytes:
    """Draw each object's outline in its class's colour, and dim the background."""
    return marked(photo, Mark(objects), legend)


def marked(photo: np.ndarray, mark: Mark, legend: Legend | None = None) -> bytes:
    """Draw a mark as it was read: the outlines of its objects, and its strokes."""
    small = at_report_size(photo)
    height, width = small.shape[:2]
    canvas = cv2.resize(small, (2 * width, 2 * height))
    if mark.objects is not None:
        fine = mark.objects.resized(canvas.shape)
        grey = cv2.cvtColor(cv2.cvtColor(canvas, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        canvas = cv2.copyTo(canvas, fine.class_map(), cv2.addWeighted(canvas, 0.25, grey, 0.25, 0))
        own_colours = legend if legend is not None and len(legend.used) > 1 else None
        for item in fine:
            inside, corner = item.mask.view(np.uint8), (item.box.left, item.box.top)
            lines = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=corner)
            cv2.drawContours(
                canvas, lines[0], -1, label_colour(item.category.number, own_colours), 3
            )
    if mark.strokes is not None:
        for value in filter(None, values_in(mark.strokes)):
            painted = (mark.strokes == value) * np.uint8(255)
            painted = cv2.resize(painted, canvas.shape[1::-1], interpolation=cv2.INTER_AREA)
            colour = STROKE_COLOURS.get(value) or label_colour(value - 1, legend)
            canvas[cv2.dilate(painted, np.ones((3, 3), np.uint8)) > 0] = colour
    return jpeg(cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA))


def shaded(picture: np.ndarray) -> bytes:
    """Show a photo, or a map that is `uint8` or runs from 0 to 1, as it is."""
    small = at_report_size(picture)
    return jpeg(small if small.dtype == np.uint8 else np.rint(small * 255).astype(np.uint8))


def on_checks(rgba: np.ndarray) -> bytes:
    """Show a cut-out in front of a grey chequerboard."""
    small = at_report_size(rgba)
    alpha = small[..., 3:] / 255
    checks = 150 + 50 * ((np.indices(small.shape[:2]) // 12).sum(axis=0)[..., None] % 2)
    return jpeg(np.rint(alpha * small[..., :3] + (1 - alpha) * checks).astype(np.uint8))


def jpeg(picture: np.ndarray, quality: int = 75) -> bytes:
    """Return an RGB or grey picture as a JPEG file."""
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()
