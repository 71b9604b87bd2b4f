import numpy as np
import pytest
from PIL import Image
from scipy import ndimage


@pytest.fixture
def photo():
    """A smooth, non-square photo with no symmetry."""
    y, x = np.mgrid[:48, :72]
    return np.dstack([3 * x, 5 * y, 255 - x - 2 * y]).astype(np.uint8)


@pytest.fixture
def blobs():
    """Make a seeded label map with `count` rounded objects."""

    def make(seed, count=1):
        random = np.random.default_rng(seed)
        shape = random.integers(120, 200), random.integers(210, 300)
        fields = ndimage.gaussian_filter(random.normal(size=(count + 1, *shape)), (0, 14, 14))
        fields -= fields.mean(axis=(1, 2), keepdims=True)
        return fields.argmax(axis=0).astype(np.uint8)

    return make


@pytest.fixture
def save(tmp_path):
    def write(name, picture=None, palette=None, **options):
        picture = np.zeros((6, 9, 3), np.uint8) if picture is None else picture
        image = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
        if palette:
            image.putpalette(palette)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(tmp_path / name, **options)
        return tmp_path / name

    return write
