import cv2
import numpy as np
import pytest


@pytest.fixture(scope="session")
def scene():
    """A photo of a red disc (label 3) and a blue bar (label 7), its labels, and rough ones."""
    rng = np.random.default_rng(0)
    truth = np.zeros((60, 110), np.uint8)
    cv2.circle(truth, (28, 30), 18, 3, -1)
    truth[18:44, 68:98] = 7
    colours = np.zeros((8, 3))
    colours[[0, 3, 7]] = (90, 140, 80), (210, 40, 40), (30, 50, 200)
    photo = (colours[truth] + rng.normal(0, 3, (60, 110, 3))).clip(0, 255).astype(np.uint8)
    rough = np.roll(truth, (1, 1), (0, 1))
    for array in (photo, truth, rough):
        array.flags.writeable = False
    return photo, truth, rough
