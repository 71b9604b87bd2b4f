import base64
import io
import json

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data as samples

from maskwright import InputError
from maskwright.arrays import Legend
from maskwright.files.masks import encode_mask, encode_strokes, read_mask, read_strokes
from maskwright.files.reader import MarkReader

COLOURS = np.array([[0, 0, 0], [0, 0, 255], [0, 200, 0], [255, 0, 0]], np.uint8)
VOC = [0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0, 128, 128, 128] + [224, 224, 192] * 251


def cut_out(mask, cleared):
    colours = cv2.resize(samples.coffee(), mask.shape[::-1])
    return np.dstack([colours * mask[..., None] if cleared else colours, mask * 255])


def corner(mask):
    """Mark the first pixel of the background."""
    return (np.arange(mask.size) == mask.argmin()).reshape(mask.shape).astype(np.uint8)


BINARY = {
    "0/1": lambda m, save: save("m.png", m),
    "0/255": lambda m, save: save("m.png", m * 255),
    "1 bit": lambda m, save: save("m.png", m > 0),
    "16 bits": lambda m, save: save("m.png", m.astype(np.uint16) * 65535),
    "16-bit 0/1": lambda m, save: save("m.png", m.astype(np.uint16)),
    "rgb": lambda m, save: save("m.bmp", np.dstack([m * 255] * 3)),
    "opaque rgba": lambda m, save: save("m.png", np.dstack([m * 255] * 3 + [m * 0 + 255])),
    "red": lambda m, save: save("m.png", COLOURS[3 * m]),
    "red on white": lambda m, save: save("m.png", 255 - COLOURS[m] - COLOURS[2 * m]),
    "jpeg": lambda m, save: save("m.jpg", m * 255, quality=60),
    "rgb jpeg": lambda m, save: save("m.jpg", np.dstack([m * 255] * 3)),
    "cut-out": lambda m, save: save("m.png", cut_out(m, cleared=False)),
    "cleared cut-out": lambda m, save: save("m.png", cut_out(m, cleared=True)),
    "palette cut-out": lambda m, save: save("m.png", Image.fromarray(cut_out(m, True)).quantize()),
    "black on clear": lambda m, save: save("m.png", np.dstack([m * 0, m * 255])),
    "white first": lambda m, save: save("m.png", 1 - m, palette=[255, 255, 255, 0, 0, 0]),
    "palette 0/255": lambda m, save: save("m.png", Image.fromarray(m * 255).convert("P")),
    "voc palette 0/255": lambda m, save: save("m.png", m * 255, palette=VOC),
    "red first": lambda m, save: save("m.png", 1 - m, palette=[255, 0, 0, 255, 255, 255]),
    "nearly opaque": lambda m, save: save("m.png", np.dstack([m * 255, 255 - corner(m)])),
    "clear corner": lambda m, save: save("m.png", np.dstack([m * 255, 255 - 255 * corner(m)])),
    "stray pixel": lambda m, save: save("m.png", m * 255 + 7 * corner(m)),
    "gif": lambda m, save: save("m.gif", m * 255),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", BINARY)
def test_every_binary_file_is_the_same_object(blobs, save, form, seed):
    mask = blobs(seed)
    assert np.array_equal(read_mask(BINARY[form](mask, save)), mask)


@pytest.mark.parametrize("level", [38, 76, 128])
@pytest.mark.parametrize("name", ["m.png", "m.jpg"])
def test_a_grey_object_with_soft_edges_is_one_object(blobs, save, level, name):
    soft = cv2.GaussianBlur(blobs(0) * level, (0, 0), 1.2)
    assert (read_mask(save(name, soft)) == blobs(0)).mean() > 0.995


def test_a_palette_of_shades_is_one_object(blobs, save):
    soft = cv2.GaussianBlur(blobs(0) * 40, (0, 0), 1.2)
    reds = [value for shade in range(41) for value in (6 * shade, 0, 0)]
    assert (read_mask(save("m.png", soft, palette=reds)) == blobs(0)).mean() > 0.995


def test_palette_labels_are_kept_with_their_colours(blobs, save, tmp_path):
    labels = np.array([0, 2, 4, 255], np.uint8)[blobs(0, 3)]
    legend = Legend()
    assert np.array_equal(read_mask(save("m.png", labels, palette=VOC), None, legend), labels)
    filled = MarkReader().read(tmp_path / "m.png").objects.class_map()
    written = Image.open(io.BytesIO(encode_mask(filled, legend)))
    assert set(np.unique(written)) == {0, 2, 4}
    assert written.getpalette()[6:9] == [0, 128, 0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["exact", "transparent", "soft", "jpeg"])
def test_flat_colours_are_labels(blobs, save, form, seed):
    labels = blobs(seed, 3)
    picture = COLOURS[labels]
    if form == "transparent":
        picture = np.dstack([picture, (labels > 0) * np.uint8(255)])
    if form == "soft":
        picture = cv2.GaussianBlur(picture, (3, 3), 0.5)
    read = read_mask(save("m.jpg" if form == "jpeg" else "m.png", picture))
    assert read.max() == 3
    assert (read == labels).mean() >= {"jpeg": 0.99, "soft": 0.9999}.get(form, 1)


def test_a_colour_is_one_label_across_files(blobs, save):
    mask, legend = blobs(0), Legend()
    files = [save(f"{i}.png", COLOURS[colour * mask]) for i, colour in enumerate([3, 1, 3])]
    assert [read_mask(file, None, legend).max() for file in files] == [1, 2, 1]


@pytest.mark.parametrize("seed", range(10))
def test_what_we_write_reads_back(blobs, tmp_path, seed):
    numbers = np.random.default_rng(seed).permutation(np.arange(1, 255, dtype=np.uint8))
    labels = np.append(np.uint8(0), numbers)[blobs(seed, 1 + seed)]
    (tmp_path / "m.png").write_bytes(encode_mask(labels))
    assert np.array_equal(read_mask(tmp_path / "m.png"), labels)
    strokes = np.append(np.uint8(0), numbers % 8 + 1)[blobs(seed, 1 + seed % 3)]
    (tmp_path / "s.png").write_bytes(encode_strokes(strokes))
    assert np.array_equal(read_strokes(tmp_path / "s.png"), strokes)


def test_one_object_is_written_as_0_and_255(blobs):
    written = Image.open(io.BytesIO(encode_mask(blobs(0) * 7, Legend(used={7}))))
    assert written.mode == "L" and np.array_equal(written, blobs(0) * 255)


@pytest.mark.parametrize("sample", [samples.coffee, samples.astronaut, samples.rocket])
@pytest.mark.parametrize("name", ["m.png", "m.gif"])
def test_a_photo_is_neither_a_mask_nor_strokes(save, sample, name):
    path = save(name, cv2.line(sample()[::2, ::2].copy(), (60, 90), (150, 99), (0, 255, 0), 5))
    with pytest.raises(InputError, match="looks like a photo"):
        read_mask(path)
    with pytest.raises(InputError, match="save that layer alone"):
        read_strokes(path)


@pytest.mark.parametrize("paper", [0, 255])
def test_wide_soft_strokes_are_read_from_a_jpeg(save, paper):
    painted = np.full((120, 200, 3), paper, np.uint8)
    painted[20:50, 20:180], painted[80:100, 20:180] = (34, 177, 76), (237, 28, 36)
    strokes = read_strokes(save("s.jpg", cv2.GaussianBlur(painted, (0, 0), 5)))
    assert strokes[[2, 35, 65, 90], 100].tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize("form", ["numbers", "palette", "black", "white", "clear", "reordered"])
def test_every_strokes_file_gives_the_same_strokes(save, form):
    strokes = np.zeros((40, 60), np.uint8)
    strokes[10:13, 5:30], strokes[30:33, 20:55] = 1, 2
    paper = [255] * 3 if form == "white" else [0] * 3
    painted = np.array([paper, [34, 177, 76], [237, 28, 36]], np.uint8)[strokes]
    path = {
        "numbers": lambda: save("s.png", strokes),
        "palette": lambda: save("s.png", strokes, palette=VOC),
        "clear": lambda: save("s.png", np.dstack([painted, (strokes > 0) * np.uint8(200)])),
        "reordered": lambda: save("s.gif", painted),
    }.get(form, lambda: save("s.png", painted))()
    assert np.array_equal(read_strokes(path), strokes)


def labelme(*shapes):
    entries = [{"label": n, "shape_type": kind, "points": points} for n, kind, points in shapes]
    return {"imageHeight": 40, "imageWidth": 60, "shapes": entries}


BOX = ("thé", "rectangle", [[20, 15], [10, 5]])
DISC = ("杯", "circle", [[40, 25], [40, 30]])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_labelme_labels_match_by_name_however_saved(tmp_path, encoding):
    legend, maps = Legend(), []
    for shapes in ([BOX, DISC], [DISC, ("thé", "polygon", [[10, 5], [20, 5], [20, 15], [10, 15]])]):
        text = json.dumps(labelme(*shapes), ensure_ascii=False, indent=1).replace("\n", "\r\n")
        (tmp_path / "a.json").write_bytes(text.encode(encoding))
        maps.append(read_mask(tmp_path / "a.json", (40, 60), legend))
    assert legend.names == {1: "thé", 2: "杯"}
    assert np.array_equal(*maps)
    assert (maps[0][5:16, 10:21] == 1).all() and (maps[0] == 1).sum() == 121
    assert maps[0][25, 35:46].tolist() == [2] * 11 and maps[0][20, 35] == 0


def test_a_labelme_bitmap_is_placed(save, tmp_path):
    document = labelme(("a", "mask", [[3, 2], [5, 3]]))
    patch = np.array([[1, 0, 1], [0, 1, 0]], np.uint8)
    document["shapes"][0]["mask"] = base64.b64encode(save("p.png", patch).read_bytes()).decode()
    (tmp_path / "a.json").write_text(json.dumps(document))
    assert np.argwhere(read_mask(tmp_path / "a.json")).tolist() == [[2, 3], [2, 5], [3, 4]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(labelme(("a", "linestrip", [[1, 1], [5, 5]]))), "linestrip"),
        (json.dumps(labelme(("a", "polygon", [[1, "x"]]))), "not a labelme file"),
        ('{"images": []}', "shapes"),
        ("[1]", "not a labelme file"),
        ('{"shapes": [', "not valid JSON"),
    ],
)
def test_a_bad_labelme_file_names_the_cause(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_mask(tmp_path / "a.json")
