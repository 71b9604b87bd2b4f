"""Photos keep what their files say: the range of their samples, and their transparency."""

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data

import maskwright as mw
from maskwright.arrays import as_photo, opaque_of
from maskwright.files.images import read_header, read_opaque, read_photo, read_samples
from maskwright.files.photos import find_photos
from maskwright.files.reader import MarkReader

RANGES = {
    "10 bits": lambda p: p.astype(np.uint16) * 4,
    "12 bits": lambda p: p.astype(np.uint16) * 16,
    "14 bits": lambda p: p.astype(np.uint16) * 64,
    "thermal": lambda p: p.astype(np.uint16) * 2 + 7700,
    "dim floats": lambda p: p.astype(np.float32) / 2550,
    "kelvin": lambda p: p.astype(np.float32) / 10 + 280,
    "overshoot": lambda p: np.where(p == 255, 1.02, p / 255).astype(np.float32),
}


@pytest.fixture
def exposed():
    """A photo that runs from black to white."""
    return np.random.default_rng(0).integers(-9, 265, (40, 60, 3)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("scale", [1, 257])
def test_a_32_bit_tiff_reads_as_its_8_bit_copy(tmp_path, scale):
    grey = np.arange(240, dtype=np.int32).reshape(12, 20)
    Image.fromarray(grey * scale).save(tmp_path / "a.tif")
    assert np.array_equal(read_photo(tmp_path / "a.tif"), np.dstack([grey] * 3))


@pytest.mark.parametrize("form", RANGES)
def test_any_range_reads_as_a_well_exposed_copy(save, exposed, form):
    samples = RANGES[form](exposed)
    assert np.array_equal(as_photo(samples), exposed)
    path = save("a.tif", samples[..., 0].copy())
    assert (read_photo(path) == exposed[..., :1]).all()
    assert np.array_equal(read_samples(path), samples[..., 0])


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.ppm"])
@pytest.mark.parametrize("form", ["10 bits", "thermal"])
def test_16_bit_colour_keeps_its_lower_bits(tmp_path, exposed, form, name):
    cv2.imwrite(str(tmp_path / name), RANGES[form](exposed)[..., ::-1])
    assert np.array_equal(read_photo(tmp_path / name), exposed)


def test_a_turned_16_bit_tiff_is_upright(tmp_path, exposed):
    tifffile = pytest.importorskip("tifffile")
    tifffile.imwrite(tmp_path / "a.tif", RANGES["12 bits"](exposed), extratags=[(274, "H", 1, 6)])
    assert np.array_equal(read_photo(tmp_path / "a.tif"), np.rot90(exposed, -1))


@pytest.mark.parametrize("odd", [np.nan, 60_000, -3e38])
def test_one_odd_pixel_does_not_set_the_exposure(save, exposed, odd):
    samples = RANGES["kelvin"](exposed[..., 0])
    samples[0, 0] = odd
    assert (read_photo(save("a.tif", samples)) == exposed[..., :1])[1:].all()


def test_a_turned_heic_tells_its_stored_orientation(tmp_path, photo):
    heif, exif = pytest.importorskip("pillow_heif"), Image.Exif()
    exif[274] = 6
    heif.encode("RGB", (72, 48), photo.tobytes(), tmp_path / "a.heic", exif=exif.tobytes())
    assert read_header(tmp_path / "a.heic") == ((72, 48), 6)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparent_pixels_are_in_no_mark(save, photo, tmp_path, mode):
    opaque = np.mgrid[:48, :72][1] < 30
    image = Image.fromarray(np.dstack([photo, opaque * np.uint8(255)])).convert(mode)
    assert np.array_equal(read_opaque(save("set/a.png", image)), opaque)
    assert np.array_equal(opaque_of(image), opaque)
    mark = save("a.png", np.mgrid[:48, :72][0] > 20)
    [item] = MarkReader().open(find_photos(tmp_path / "set"), [mark])[0].objects
    assert item.box == (0, 21, 30, 48)


def test_the_functions_leave_transparent_pixels_out():
    y, x = np.mgrid[:150, :226]
    mask, opaque = np.hypot(y - 75, x - 110) < 55, x < 110
    photo = np.where(mask[..., None], data.chelsea()[::2, ::2], np.uint8((40, 90, 200)))
    rgba = np.dstack([photo, opaque * np.uint8(255)])
    results = [
        mw.segment_set([photo, rgba], {0: mask}, quality="fast")[1],
        mw.find_objects([photo, rgba], {0: mw.Objects([mask])}, quality="fast")[1].class_map(),
        mw.refine(rgba, mask),
        mw.saliency(rgba),
    ]
    assert [(one[opaque].any(), one[~opaque].any()) for one in results] == [(True, False)] * 4


def test_a_photo_without_transparency_has_no_such_region(save, photo):
    assert read_opaque(save("a.jpg", photo)) is None and opaque_of(photo) is None
    assert read_opaque(save("a.png", Image.fromarray(photo).convert("RGBA"))) is None
