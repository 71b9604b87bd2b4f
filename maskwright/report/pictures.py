"""The report's small pictures, as JPEG files."""

import io

import cv2
import numpy as np
from PIL import Image

from maskwright.arrays import Legend, labels_in
from maskwright.files.masks import label_colour

SIDE = 480


def shrink(picture: np.ndarray) -> np.ndarray:
    """Scale a picture to the report's size, in a time that does not depend on its own."""
    scale = SIDE / max(picture.shape[:2])
    width, height = (max(1, round(side * scale)) for side in picture.shape[1::-1])
    if scale < 0.5:
        picture = cv2.resize(picture, (2 * width, 2 * height))
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)


def outlined(photo: np.ndarray, labels: np.ndarray, legend: Legend | None = None) -> bytes:
    """Draw each object's outline on the photo, and dim the background. Sizes may differ."""
    small = shrink(photo)
    height, width = small.shape[:2]
    labels = labels.astype(np.uint8, copy=False)
    fine = cv2.resize(labels, (2 * width, 2 * height), interpolation=cv2.INTER_NEAREST_EXACT)
    canvas = cv2.resize(small, (2 * width, 2 * height))
    grey = cv2.cvtColor(cv2.cvtColor(canvas, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    canvas = cv2.copyTo(canvas, fine, cv2.addWeighted(canvas, 0.25, grey, 0.25, 0))
    several = legend is not None and len(legend.used) > 1
    for label in labels_in(fine):
        inside = (fine == label).view(np.uint8)
        contours, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(canvas, contours, -1, label_colour(label, legend if several else None), 3)
    return _jpeg(cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA))


def shaded(picture: np.ndarray) -> bytes:
    """Show a photo, or a map that is `uint8` or runs from 0 to 1, as it is."""
    small = shrink(picture)
    return _jpeg(small if small.dtype == np.uint8 else np.rint(small * 255).astype(np.uint8))


def _jpeg(picture: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=75)
    return buffer.getvalue()
