import cv2
import numpy as np
import pytest
from skimage import data as samples


@pytest.fixture(scope="session")
def scene():
    """Make a photo of round cut-outs on grass, and its labels: 3 for a cat and 7 for a cup."""
    pictures = {3: samples.chelsea()[20:280, 110:370], 7: samples.coffee()[20:300, 150:430]}

    def make(*things, shape=(200, 320), radius=45):
        grass = cv2.resize(samples.grass(), shape[::-1], interpolation=cv2.INTER_AREA)
        photo = (grass[..., None] * (0.45, 0.9, 0.4)).astype(np.uint8)
        labels = np.zeros(shape, np.uint8)
        for label, x, y in things:
            inside = cv2.circle(np.zeros(shape, np.uint8), (x, y), radius, 1, -1) > 0
            box = np.s_[y - radius : y + radius + 1, x - radius : x + radius + 1]
            photo[inside] = cv2.resize(pictures[label], (2 * radius + 1,) * 2)[inside[box]]
            labels[inside] = label
        return photo, labels

    return make
