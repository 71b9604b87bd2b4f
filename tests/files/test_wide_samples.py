import numpy as np
import pytest
from PIL import Image

from maskwright.files.images import read_photo


@pytest.mark.parametrize("scale", [1, 257])
def test_a_32_bit_tiff_reads_as_its_8_bit_copy(tmp_path, scale):
    grey = np.arange(240, dtype=np.int32).reshape(12, 20)
    Image.fromarray(grey * scale).save(tmp_path / "a.tif")
    assert np.array_equal(read_photo(tmp_path / "a.tif"), np.dstack([grey] * 3))
