import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data as samples

SHAPE, RADIUS = (150, 240), 36


def draw(things, shape=SHAPE):
    """Return grass with a round cut-out at each of {"cat" or "cup": (x, y)}, and their labels."""
    grass = cv2.resize(samples.grass(), shape[::-1], interpolation=cv2.INTER_AREA)
    photo, labels = (grass[..., None] * (0.45, 0.9, 0.4)).astype(np.uint8), np.zeros(shape, "u1")
    pictures = {"cat": samples.chelsea()[20:280, 110:370], "cup": samples.coffee()[20:300, 150:430]}
    for name, (x, y) in things.items():
        label = 1 + (name == "cup")
        inside = cv2.circle(labels, (x, y), RADIUS, label, -1) == label
        picture = cv2.resize(pictures[name], (2 * RADIUS + 1,) * 2)
        photo[inside] = picture[inside[y - RADIUS : y + RADIUS + 1, x - RADIUS : x + RADIUS + 1]]
    return photo, labels


@pytest.fixture
def write_set(tmp_path):
    """Write {name: things} as photos in tmp_path/photos. Return their true labels, in order."""

    def write(scenes):
        truths = []
        for name, things in sorted(scenes.items()):
            photo, labels = draw(things)
            path = tmp_path / "photos" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(photo).save(path, quality=97, subsampling=0)
            truths.append(labels)
        return truths

    return write
