"""Marks as matplotlib, paint programs, CVAT, Roboflow and labelme save them."""

import json

import cv2
import numpy as np
import pytest
import tifffile
from matplotlib.figure import Figure
from matplotlib.image import imsave
from skimage import data as samples

from maskwright import InputError
from maskwright.files.images import read_header, read_opaque, read_photo, read_samples
from maskwright.files.masks import read_mask, read_strokes
from maskwright.files.reader import MarkReader

Y, X = np.mgrid[:120, :180]
DISC = np.hypot(Y - 55, X - 60) < 30
LABELS = np.uint8(DISC + 2 * ((abs(X - 140) < 20) & (abs(Y - 60) < 35)))
CLOSE_UP = np.hypot(Y - 60, X - 90) < 100  # it leaves only the corners
PHOTO = samples.coffee()[100:220, 200:380]


def read(path, background=None):
    return MarkReader(background=background).read(path).objects


@pytest.mark.parametrize("name", ["viridis", "gray", "magma", "hot", "jet", "tab10", "Blues"])
@pytest.mark.parametrize("mask", [DISC, LABELS, CLOSE_UP])
def test_a_colour_map_is_never_inverted(tmp_path, name, mask):
    imsave(path := tmp_path / "m.png", mask, cmap=name)
    if mask is CLOSE_UP and name in ("jet", "tab10"):
        with pytest.raises(InputError, match="could be its background"):
            read(path)
    else:
        assert len(objects := read(path)) == mask.max()
        assert np.array_equal(objects.class_map() > 0, mask > 0)


def test_even_greys_on_white_are_not_read_as_on_black(tmp_path):
    imsave(path := tmp_path / "m.png", LABELS, cmap="binary")
    with pytest.raises(InputError, match="--background white"):
        read(path)
    assert np.array_equal(read(path, "white").class_map() > 0, LABELS > 0)


@pytest.mark.parametrize(
    ("name", "axis", "transparent"),
    [("viridis", "on", False), ("gray", "off", False), ("gray", "off", True)],
)
def test_a_plot_of_a_mask_is_refused(tmp_path, name, axis, transparent):
    axes = (figure := Figure((3.6, 2.4))).subplots()
    axes.imshow(DISC, cmap=name)
    axes.axis(axis)
    figure.savefig(tmp_path / "m.png", transparent=transparent)
    with pytest.raises(InputError, match="looks like a plot"):
        read(tmp_path / "m.png")


def test_a_mask_whose_alpha_is_0_throughout_is_not_taken_as_empty(save):
    path = save("m.png", np.uint8(255) * np.dstack([DISC, DISC, DISC, DISC & False]))
    with pytest.raises(InputError, match="--background black or --background transparent"):
        read(path)
    assert np.array_equal(read(path, "black").masks, [DISC]) and not read(path, "transparent")
    assert not read(save("erased.png", np.dstack([PHOTO, LABELS * 0])))


def test_a_photo_with_clear_corners_is_no_cut_out(save):
    opaque = np.hypot(Y - 60, X - 90) < 104
    path = save("m.png", np.dstack([PHOTO, opaque * np.uint8(255)]))
    with pytest.raises(InputError, match="nearly all of it is opaque"):
        read(path)
    assert np.array_equal(read(path, "transparent").masks, [opaque])


def test_a_dark_colour_photo_is_not_an_empty_mask(save):
    with pytest.raises(InputError, match="looks like a photo"):
        read(save("m.png", PHOTO // 20))


def test_class_numbers_may_be_repeated_in_every_channel(save, tmp_path):
    assert np.array_equal(read_mask(save("m.png", np.dstack([LABELS] * 4))), LABELS)
    cv2.imwrite(str(tmp_path / "m.png"), np.dstack([LABELS.astype(np.uint16)] * 3))
    assert np.array_equal(read_mask(tmp_path / "m.png"), LABELS)


def test_thin_gaps_and_classes_among_class_numbers_are_no_noise(save):
    labels = np.uint8([2, 3, 5, 17, 22, 62])[X // 30]
    labels[:, 29::30], labels[20:100, 100] = 0, 13
    assert np.array_equal(read_mask(save("m.png", labels)), labels)


@pytest.mark.parametrize("method", [cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_AREA])
def test_class_numbers_that_were_scaled_smoothly_are_refused(save, method):
    scaled = cv2.resize(np.uint8([0, 15, 7])[LABELS], (126, 84), interpolation=method)
    with pytest.raises(InputError, match="scale the mask by nearest neighbours"):
        read(path := save("m.png", scaled))
    assert np.array_equal(read(path, "black").class_map(), scaled)


def test_vocs_outline_stays_unknown_when_its_palette_is_lost(save):
    outline = cv2.morphologyEx(LABELS, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) > 0
    colours = np.uint8([(0, 0, 0), (128, 0, 0), (0, 128, 0), (224, 224, 192)])
    reading = MarkReader().read(save("m.png", colours[np.where(outline, 3, LABELS)]))
    assert len(reading.objects) == 2 and np.array_equal(reading.unscored, outline)


@pytest.mark.parametrize("gamma", [1, 2.2])
@pytest.mark.parametrize("name", ["m.png", "m.jpg"])
def test_brushes_of_any_softness_may_be_mixed(save, name, gamma):
    hard, soft = (cv2.GaussianBlur((k == LABELS) * 1.0, (0, 0), s) for k, s in [(1, 0.5), (2, 4)])
    light = 1 - np.dstack([soft, hard, hard + soft]).clip(0, 1)  # red and green on white
    objects = read(save(name, np.uint8(255 * light ** (1 / gamma))))
    assert len(objects) == 2 and np.mean((objects.class_map() > 0) == (LABELS > 0)) > 0.95


def test_a_soft_edge_in_a_colour_map_is_no_object(tmp_path):
    imsave(path := tmp_path / "m.png", cv2.GaussianBlur(DISC * 1.0, (0, 0), 2))
    [mask] = read(path).masks
    assert np.mean(mask ^ DISC) < 0.02


def test_strokes_may_have_16_bits(tmp_path):
    colours = np.uint16([(0, 0, 0), (0, 50_000, 0), (0, 0, 65_535)])  # blue, green, red
    cv2.imwrite(str(tmp_path / "s.png"), colours[LABELS])
    assert np.array_equal(read_strokes(tmp_path / "s.png"), LABELS)


def test_class_numbers_need_a_lossless_format(save):
    assert np.array_equal(read_mask(save("m.webp", LABELS * 5, lossless=True)), LABELS * 5)
    with pytest.raises(InputError, match="save it as PNG"):
        read_mask(save("m.webp", LABELS * 5))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"tile": (64, 64)}])
def test_16_bit_colour_is_read_in_any_layout_of_tiff(tmp_path, order, options):
    wide = PHOTO.astype(np.uint16) * 4
    tifffile.imwrite(tmp_path / "a.tif", wide, byteorder=order, **options)
    assert np.array_equal(read_photo(tmp_path / "a.tif"), PHOTO)


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8"])
@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"tile": (64, 64)}])
def test_float_colour_is_read_in_any_layout_of_tiff(tmp_path, dtype, options):
    floats = (PHOTO / 255).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", floats, photometric="rgb", **options)
    assert np.array_equal(read_photo(tmp_path / "a.tif"), PHOTO)
    assert np.array_equal(read_samples(tmp_path / "a.tif"), floats)


def test_a_float_tiff_keeps_its_rotation_and_transparency(tmp_path):
    floats = np.dstack([PHOTO / 255, DISC]).astype(np.float32)
    tifffile.imwrite(
        path := tmp_path / "a.tif", floats, photometric="rgb", extratags=[(274, "H", 1, 6)]
    )
    assert read_header(path) == ((180, 120), 6)
    assert np.array_equal(read_photo(path), np.rot90(PHOTO, -1))
    assert np.array_equal(read_opaque(path), np.rot90(DISC, -1))
    assert np.array_equal(read(path).masks, [np.rot90(DISC, -1)])


@pytest.mark.parametrize("planes", [False, True])
def test_a_float_tiff_that_cannot_be_read_names_the_remedy(tmp_path, planes):
    floats = np.float32(PHOTO).transpose(2, 0, 1) if planes else np.float16(PHOTO)
    tifffile.imwrite(tmp_path / "a.tif", floats / 255, photometric="rgb")
    with pytest.raises(InputError, match="save it with 16-bit integers or 32-bit floats"):
        read_photo(tmp_path / "a.tif")


@pytest.mark.parametrize("labels", [LABELS, LABELS & 2, LABELS.clip(1), 1 - np.uint8(DISC)])
def test_cvats_listed_colours_leave_nothing_to_guess(save, tmp_path, labels):
    colours = np.uint8([(0, 0, 0), (250, 50, 83), (255, 255, 255)])
    save("cvat/SegmentationClass/a.png", colours[labels])
    save("cvat/SegmentationObject/a.png", np.uint8([(0, 0, 0), (128, 0, 0), (0, 128, 0)])[labels])
    rows = ["# label:color_rgb:parts:actions", "ant:250,50,83::", "background:0,0,0::"]
    (tmp_path / "cvat/labelmap.txt").write_text("\n".join([*rows, "dog:255,255,255::"]))
    reader = MarkReader()
    found = {one.category.name: one.area for one in reader.read(tmp_path / "cvat").objects}
    areas = zip(["ant", "dog"], np.bincount(labels.ravel(), minlength=3)[1:], strict=True)
    assert found == {name: area for name, area in areas if area}
    assert [one.name for one in reader.categories.values()] == ["ant", "dog"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("_classes.csv", "Pixel Value, Class\n0, background\n1, cat\n2, dog"),
        ("label_names.txt", "_background_\ncat\ndog\n"),
    ],
)
def test_roboflow_and_labelme_name_the_numbers_of_their_masks(save, tmp_path, name, text):
    path = save("train/a_mask.png", LABELS)
    (tmp_path / "train" / name).write_text(text)
    assert read(path).classes == ["cat", "dog"]


@pytest.mark.parametrize("first", ["My classes", '"background:0","0","0::"'])
def test_a_stray_row_in_cvats_list_does_not_shift_the_numbers(save, tmp_path, first):
    (tmp_path / "labelmap.txt").write_text(f"{first}\ncat:128,0,0::\ndog:0,128,0::")
    with pytest.raises(InputError, match="is no class; write each as in"):
        read(save("a.png", LABELS))


def test_an_annotation_of_the_background_is_no_object(tmp_path):
    document = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 9, "height": 6}],
        "categories": [{"id": 0, "name": "background"}, {"id": 1, "name": "cat"}],
        "annotations": [
            {"image_id": 1, "category_id": id, "segmentation": [[0, 0, 9, 0, 9 * id, 6]]}
            for id in (0, 1)
        ],
    }
    (tmp_path / "a.json").write_text(json.dumps(document))
    assert read(tmp_path / "a.json").classes == ["cat"]


def test_a_format_that_is_not_read_is_named(tmp_path):
    (tmp_path / "annotations.xml").write_text("<annotations/>")
    with pytest.raises(InputError, match="export the annotations as COCO"):
        read(tmp_path / "annotations.xml")
