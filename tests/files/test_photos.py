import random
import struct
import unicodedata
import zlib
from contextlib import suppress

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from maskwright import InputError
from maskwright.files import photos as listing
from maskwright.files.images import UnreadableError, read_header, read_photo, to_stored
from maskwright.files.output import claim_out
from maskwright.files.pairing import NameIndex, pair_folder
from maskwright.files.photos import find_photos, fold, masks_among, result_stems
from maskwright.files.reader import MarkReader
from maskwright.files.sources import pair_with_truth


def pair_marks(photos, arguments, outside):
    masks = MarkReader().open(photos, arguments, outside)
    return {index: path for index in masks for path in masks.files(index)}


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".jpg"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_are_read_as_a_viewer_shows_them(save, photo, orientation, suffix):
    exif = Image.Exif()
    exif[274] = orientation
    plain = Image.open(save(f"plain{suffix}", photo, lossless=True)).convert("RGB")
    path = save(f"turned{suffix}", photo, exif=exif, lossless=True)
    plain.getexif()[274] = orientation
    shown = np.asarray(ImageOps.exif_transpose(plain))
    assert np.array_equal(read_photo(path), shown)
    assert read_header(path) == (shown.shape[:2], orientation)
    assert np.array_equal(to_stored(shown, orientation), np.asarray(plain))


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.png", "L"),
        ("a.png", "LA"),
        ("a.png", "P"),
        ("a.png", "RGBA"),
        ("a.png", "1"),
        ("a.tif", "CMYK"),
        ("a.ppm", "RGB"),
        ("a.bmp", "RGB"),
    ],
)
def test_every_mode_equals_its_rgb_copy(save, photo, name, mode):
    image = Image.fromarray(photo).convert(mode)
    assert np.array_equal(read_photo(save(name, image)), image.convert("RGB"))


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pnm"])
@pytest.mark.parametrize("channels", [1, 3])
def test_16_bits_are_scaled_and_not_clipped(tmp_path, photo, name, channels):
    cv2.imwrite(str(tmp_path / name), photo[..., :channels][..., ::-1].astype(np.uint16) * 257)
    assert (read_photo(tmp_path / name) == photo[..., :channels]).all()


def test_heic_is_upright(tmp_path, photo):
    heif = pytest.importorskip("pillow_heif")
    exif = Image.Exif()
    exif[274] = 6
    heif.encode(
        "RGB",
        (72, 48),
        photo.tobytes(),
        tmp_path / "a.HEIC",
        exif=exif.tobytes(),
        quality=-1,
        chroma=444,
    )
    assert find_photos(tmp_path)[0].shape == (72, 48)
    assert np.abs(read_photo(tmp_path / "a.HEIC") - np.rot90(photo, -1).astype(int)).max() <= 3


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_preview_is_smaller_but_large_enough(save, photo, name):
    large = cv2.resize(photo, (900, 600))
    preview = read_photo(save(name, large), 200)
    assert 200 <= preview.shape[1] < 400
    assert np.abs(cv2.resize(preview, (72, 48)) - photo.astype(int)).mean() < 3


def test_only_photos_are_listed(save, tmp_path):
    photos = ["A b.JPG", "a.jpg", "a.png", "café.jpg", "cam 2/a.jpg", "照片.jpeg"]
    for name in [*photos, "._a.jpg", "a_mask.png", "a.jpg.png", "out/masks/a.png", "old/x.png"]:
        save(name, format="PNG")
    for name in [".DS_Store", "Thumbs.db", "a.xmp", "notes.txt", "a.CR2", "a.dng"]:
        (tmp_path / name).write_text("x")
    claim_out(tmp_path / "old")
    found = find_photos(tmp_path, exclude=[tmp_path / "out"])
    assert [photo.name for photo in found] == photos
    assert [photo.stem for photo in found] == ["A b", "a.jpg", "a.png", "café", "cam 2/a", "照片"]
    assert set(found.skipped) == {
        *(".DS_Store", "Thumbs.db", "a.xmp", "notes.txt", "a.CR2", "a.dng"),
        *("._a.jpg", "a_mask.png", "a.jpg.png", "out", "old"),
    }


def test_damaged_photos_are_named(save, tmp_path, photo):
    whole = save("cut.jpg", cv2.resize(photo, (600, 400))).read_bytes()
    (tmp_path / "cut.jpg").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "empty.jpg").touch()
    found = find_photos(tmp_path)
    assert "empty" in found.failed["empty.jpg"]
    with pytest.raises(UnreadableError, match=r"cut\.jpg.*truncated"):
        found.arrays()[0]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 60_000])
def test_a_huge_photo_is_refused_from_its_header(save, tmp_path, side):
    data = bytearray(save("huge.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "huge.png").write_bytes(data)
    save("small.png")
    with pytest.raises(InputError, match=r"huge\.png.*250 megapixels"):
        find_photos(tmp_path)


def test_too_many_photos_are_refused(save, tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "MAX_PHOTOS", 1)
    save("a.jpg"), save("b.jpg")
    with pytest.raises(InputError, match="over 1 photos"):
        find_photos(tmp_path)


@pytest.mark.parametrize("seed", range(60))
def test_results_never_collide_and_find_their_own_photo(seed):
    pick = random.Random(seed).choice
    stems = ["a", "A", "a.b", "a.jpg", "a.png", "a b", "é", "e\u0301", "照", "a_mask", "mask"]
    drawn = [
        pick(["", "x/", "y/", "x/y/"]) + pick(stems) + pick([".jpg", ".JPG", ".png", ".tif"])
        for _ in range(12)
    ]
    names = sorted({fold(name): name for name in drawn}.values())
    names = [name for name in names if name not in masks_among(names)]
    results = result_stems(names)
    assert len({fold(stem) for stem in results}) == len(names)
    index = NameIndex(names)
    assert [index.find(f"{stem}.png") for stem in results] == [[i] for i in range(len(names))]


@pytest.mark.parametrize("name", ["é", "é.jpg", "é_mask", "é.mask", "é.jpg.mask", "É"])
def test_a_mask_finds_its_photo(save, tmp_path, name):
    save("set/b.jpg"), save("set/é.jpg")
    mask = save(unicodedata.normalize("NFD", f"priors/{name}.png"))
    photos = find_photos(tmp_path / "set")
    assert pair_marks(photos, [str(mask)], []) == {1: mask}
    assert pair_marks(photos, [str(mask.parent)], []) == {1: mask}
    truth = save("truth/é.png")
    for first, second in [(mask, truth), (truth, mask)]:
        [(ours, theirs)] = pair_with_truth(first.parent, second.parent)[0].values()
        assert (ours[0].path, theirs[0].path) == (first, second)


def test_subfolders_decide_between_namesakes(save, tmp_path):
    save("set/cam1/a.jpg"), save("set/cam2/a.jpg")
    photos = find_photos(tmp_path / "set")
    mask = save("priors/cam2/a.png")
    assert pair_marks(photos, [str(mask)], []) == {1: mask}
    assert pair_folder(photos, tmp_path / "priors") == ({1: mask}, [])
    with pytest.raises(InputError, match=r"cam1/a\.jpg and cam2/a\.jpg"):
        pair_marks(photos, [str(save("a.png"))], [])


def test_a_folder_of_marks_may_hold_copies_of_the_photos_and_strays(save, tmp_path):
    save("set/a.jpg"), save("marks/a.jpg")
    mask, stray = save("marks/a_mask.png"), save("marks/z.png")
    photos = find_photos(tmp_path / "set")
    assert pair_marks(photos, [str(mask.parent)], []) == {0: mask}
    assert MarkReader().open(photos, [mask.parent]).strays == [str(stray)]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".bmp", ".ppm", ".gif"])
def test_a_file_cut_anywhere_is_unreadable_or_whole(save, photo, suffix):
    path = save(f"a{suffix}", photo)
    data, whole = path.read_bytes(), read_photo(path)
    for size in [*range(0, 40, 3), *range(40, len(data), len(data) // 20)]:
        path.write_bytes(data[:size])
        with suppress(UnreadableError):
            assert np.array_equal(read_photo(path), whole)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
def test_damaged_exif_does_not_cost_the_photo(save, photo, suffix):
    assert read_photo(save(f"a{suffix}", photo, exif=b"Exif\0\0nonsense")).shape == photo.shape


def test_masks_may_lie_beside_their_photos(save, tmp_path):
    save("a.jpg"), save("b.jpg")
    mask = save("b_mask.png")
    assert pair_folder(find_photos(tmp_path), tmp_path) == ({1: mask}, [])


def test_a_mark_may_name_its_photo_even_outside_the_set(save, tmp_path):
    inside, elsewhere, mask = save("set/a=1.jpg"), save("other.jpg"), save("x=y.png")
    photos, outside = find_photos(tmp_path / "set"), []
    assert pair_marks(photos, [f"a=1.jpg={mask}"], outside) == {0: mask}
    assert pair_marks(photos, [f"{inside}={mask}", f"{elsewhere}={mask}"], outside) == {
        0: mask,
        1: mask,
    }
    assert [photo.path for photo in outside] == [elsewhere]


def test_numbers_in_names_are_ordered_by_value(save, tmp_path):
    names = ["cam2/img2.jpg", "cam2/img010.jpg", "cam2/img11.jpg", "cam10/img1.jpg", "z.jpg"]
    for name in names:
        save(name)
    assert [photo.name for photo in find_photos(tmp_path)] == names


def test_a_subfolder_that_cannot_be_read_is_a_failure(save, tmp_path, monkeypatch):
    save("a.jpg"), save("locked/b.jpg")
    scandir = listing.os.scandir

    def guarded(path):  # Permissions would not stop a test that runs as root.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(listing.os, "scandir", guarded)
    found = find_photos(tmp_path)
    assert len(found) == 1 and "may not be read" in found.failed["locked"]
