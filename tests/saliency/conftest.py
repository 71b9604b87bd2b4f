import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data as samples


@pytest.fixture(scope="session")
def scene():
    """Return a maker of (photo, mask): a red ellipse on noisy green."""

    def make(shape=(90, 120), centre=(0.5, 0.5), radii=(0.22, 0.18), seed=0):
        y, x = np.ogrid[0 : 1 : shape[0] * 1j, 0 : 1 : shape[1] * 1j]
        mask = ((y - centre[0]) / radii[0]) ** 2 + ((x - centre[1]) / radii[1]) ** 2 < 1
        photo = np.where(mask[..., None], np.uint8([200, 40, 30]), np.uint8([60, 130, 70]))
        noise = np.random.default_rng(seed).integers(0, 12, photo.shape, np.uint8)
        return photo + noise, mask

    return make


@pytest.fixture(scope="session")
def pasted():
    """Return a maker of (photo, mask): round cuts of sample photos on a sample texture."""

    def make(ground, *objects, shape=(240, 320)):
        photo = cv2.cvtColor(getattr(samples, ground)()[: shape[0], : shape[1]], cv2.COLOR_GRAY2RGB)
        masks = []
        for name, (row, column), radius in objects:
            y, x = np.ogrid[-row : shape[0] - row, -column : shape[1] - column]
            masks.append(y**2 + x**2 < radius**2)
            subject = getattr(samples, name)()[:, 60:360]  # without its own background
            cut = cv2.resize(subject, (2 * radius + 1,) * 2, interpolation=cv2.INTER_AREA)
            rows, columns = np.nonzero(masks[-1])
            photo[rows, columns] = cut[rows - row + radius, columns - column + radius]
        return photo, masks[0]

    return make


@pytest.fixture
def dataset(tmp_path, scene):
    """A folder with images/ and masks/: three scenes of different sizes."""
    for number, shape in enumerate([(60, 90), (80, 50), (64, 72)]):
        photo, mask = scene(shape, (0.4 + 0.1 * number, 0.5), seed=number)
        for folder, picture in ("images", photo), ("masks", mask * np.uint8(255)):
            (tmp_path / "set" / folder).mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture).save(tmp_path / "set" / folder / f"{number}.png")
    return tmp_path / "set"
