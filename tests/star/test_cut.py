import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data as samples

import maskwright as mw
from maskwright.files.masks import read_mask, read_strokes
from maskwright.metrics import boundary_iou, iou
from maskwright.pipelines.cut import Canvas
from maskwright.pipelines.marks import priors_from_marks
from maskwright.pipelines.segment import Segmenter
from maskwright.star.walk import absorption

SHAPE = (200, 320)
LEFT, RIGHT = (80, 100), (240, 100)


def disc(centre, radius=50, shape=SHAPE):
    return cv2.circle(np.zeros(shape, np.uint8), centre, radius, 1, -1) > 0


def scene(*things, shape=SHAPE, radius=50):
    """Grass, with a round cut-out of a cat or a cup at each (name, centre)."""
    grass = cv2.resize(samples.grass(), shape[::-1], interpolation=cv2.INTER_AREA)
    photo = (grass[..., None] * (0.45, 0.9, 0.4)).astype(np.uint8)
    pictures = {"cat": samples.chelsea()[20:280, 110:370], "cup": samples.coffee()[20:300, 150:430]}
    for name, (x, y) in things:
        box = np.s_[y - radius : y + radius + 1, x - radius : x + radius + 1]
        inside = disc((x, y), radius, shape)
        photo[inside] = cv2.resize(pictures[name], (2 * radius + 1,) * 2)[inside[box]]
    return photo


def lines(*marks, shape=SHAPE):
    strokes = np.zeros(shape, np.uint8)
    for value, (x, y) in marks:
        cv2.line(strokes, (x - 20, y - 10), (x + 20, y + 10), value, 5)
    return strokes


@pytest.fixture(scope="module")
def pair():
    return Canvas(scene(("cat", LEFT), ("cup", RIGHT)))


def test_absorption_on_a_chain_is_the_gamblers_ruin():
    links = np.float32(np.eye(5, k=1) + np.eye(5, k=-1))
    ends = np.eye(5)[[0, 4], None] * 1e5
    assert absorption(links, *ends)[0] == pytest.approx([1, 0.75, 0.5, 0.25, 0], abs=1e-3)


@pytest.mark.parametrize("method", ["deep", "star"])
def test_strokes_give_the_object(method):
    strokes = lines((1, LEFT), (2, (200, 40)), (2, (250, 160)))
    assert iou(mw.cut(scene(("cat", LEFT)), strokes, method), disc(LEFT)) > 0.95


def test_one_click_is_enough(pair):
    click = np.zeros(SHAPE, np.uint8)
    click[100, 80] = 1
    assert iou(pair.cut(click), disc(LEFT)) > 0.95
    plain = np.where(disc(LEFT)[..., None], (200, 40, 40), (30, 90, 30))
    noisy = (plain + np.random.default_rng(0).integers(0, 30, plain.shape)).astype(np.uint8)
    assert iou(mw.cut(noisy, click, "star"), disc(LEFT)) > 0.95


def test_further_objects_get_their_labels(pair):
    labels = pair.cut(lines((1, LEFT), (5, RIGHT)))
    assert iou(labels == 1, disc(LEFT)) > 0.95 and iou(labels == 4, disc(RIGHT)) > 0.95


@pytest.mark.parametrize("seed", range(6))
def test_any_strokes_are_hard_constraints(pair, seed):
    rng = np.random.default_rng(seed)
    strokes = np.uint8(rng.integers(1, 4, SHAPE) * (rng.random(SHAPE) < 10.0 ** -(1 + seed % 3)))
    labels = pair.cut(strokes, disc(LEFT).view(np.uint8) if seed > 2 else None)
    for value, label in {1: 1, 2: 0, 3: 2}.items():
        assert (labels[strokes == value] == label).all()


@pytest.mark.parametrize("method", ["deep", "star"])
def test_background_marks_exclude_an_identical_twin(method):
    strokes = lines((1, LEFT), (2, RIGHT), (2, (160, 20)))
    labels = mw.cut(scene(("cat", LEFT), ("cat", RIGHT)), strokes, method)
    assert labels[disc(LEFT)].mean() > 0.9 and not labels[disc(RIGHT)].any()


@pytest.mark.parametrize("other", ["cat", "cup"])
def test_a_background_stroke_takes_a_wrong_part_out_of_a_mask(other):
    photo = scene(("cat", LEFT), (other, RIGHT))
    mended = mw.cut(photo, lines((2, RIGHT)), mask=disc(LEFT) | disc(RIGHT))
    assert np.array_equal(mended, disc(LEFT))


def test_a_background_stroke_in_a_hole_opens_only_the_hole():
    photo, hole = scene(("cat", LEFT), ("cat", RIGHT), radius=65), disc(RIGHT, 30)
    photo[hole] = scene()[hole]
    mask = disc(LEFT, 65) | disc(RIGHT, 65)
    mended = mw.cut(photo, lines((2, RIGHT)), mask=mask)
    assert not mended[disc(RIGHT, 28)].any() and iou(mended, mask & ~hole) > 0.97


def test_an_object_stroke_adds_a_missing_part_and_leaves_the_rest(pair):
    mask = (disc(LEFT) & (np.arange(SHAPE[0]) < 105)[:, None]).view(np.uint8)
    mask[2:6, 300:310] = 1
    mended = pair.cut(lines((1, (80, 128))), mask)
    assert mended[mask > 0].all() and iou(mended, disc(LEFT)) > 0.93


def test_a_click_adds_a_whole_missed_object(pair):
    click = np.zeros(SHAPE, np.uint8)
    click[100, 240] = 1
    assert iou(pair.cut(click, disc(LEFT).view(np.uint8)), disc(LEFT) | disc(RIGHT)) > 0.97


def test_a_touch_at_the_edge_moves_only_the_edge(pair):
    strokes = np.zeros(SHAPE, np.uint8)
    strokes[95:105, 131:134] = 2
    mended = pair.cut(strokes, disc(LEFT, 55).view(np.uint8))
    assert mended[disc(LEFT, 48)].all() and np.array_equal(mended[:, :80], disc(LEFT, 55)[:, :80])


def test_strokes_that_agree_with_a_mask_change_nothing():
    mask = disc(LEFT, 30)
    strokes = lines((1, LEFT), (2, RIGHT))
    assert np.array_equal(mw.cut(scene(("cat", LEFT)), strokes, mask=mask), mask)


def test_a_small_object_in_a_large_photo_gets_a_full_size_edge():
    shape, centre = (1500, 2600), (700, 900)
    strokes = np.zeros(shape, np.uint8)
    strokes[900, 700] = 1
    labels = mw.cut(scene(("cup", centre), shape=shape, radius=130), strokes)
    truth = disc(centre, 130, shape)
    assert labels[900, 700] == 1 and iou(labels, truth) > 0.985
    assert boundary_iou(labels, truth) > 0.95


@pytest.mark.parametrize("method", ["deep", "star"])
@pytest.mark.parametrize("shape", [(8, 8), (1, 30), (40, 3)])
def test_tiny_flat_photos_give_a_valid_mask(method, shape):
    strokes = np.zeros(shape, np.uint8)
    strokes[0, 0], strokes[-1, -1] = 1, 2
    labels = mw.cut(np.full((*shape, 3), 90, np.uint8), strokes, method)
    assert labels.shape == shape and labels[0, 0] == 1 and labels[-1, -1] == 0


def test_strokes_may_be_smaller_or_of_any_type_and_are_left_alone():
    photo, strokes = scene(("cat", LEFT)), lines((1, LEFT), (2, RIGHT))[::2, ::2].astype(float)
    strokes.flags.writeable = photo.flags.writeable = False
    assert iou(mw.cut(photo, strokes, "star"), disc(LEFT)) > 0.9


@pytest.mark.parametrize(
    ("strokes", "method", "cause"),
    [
        (lines((2, LEFT)), "deep", "none is on an object"),
        (lines((255, LEFT)), "deep", "0 to 255"),
        (np.full(SHAPE, np.nan), "deep", "nan"),
        (np.ones((*SHAPE, 3)), "deep", r"\(H, W\)"),
        (np.ones((50, 50)), "deep", "50×50 but its photo is 320×200"),
        (lines((1, LEFT)), "grab", "deep, star"),
    ],
)
def test_bad_input_is_named(strokes, method, cause):
    with pytest.raises(mw.InputError, match=cause):
        mw.cut(np.zeros((*SHAPE, 3), np.uint8), strokes, method)


def test_background_strokes_alone_mend_what_the_other_marks_predict():
    photos = [scene(("cat", LEFT)), scene(("cat", LEFT), ("cat", RIGHT))]
    segmenter = Segmenter(photos, quality="fast")
    priors = priors_from_marks(segmenter, {1: lines((2, LEFT)), 0: lines((1, LEFT))}, {})
    assert iou(priors[0], disc(LEFT)) > 0.95 and iou(priors[1], disc(RIGHT)) > 0.9
    with pytest.raises(mw.InputError, match="no object"):
        priors_from_marks(segmenter, {1: lines((2, LEFT))}, {})


def test_real_photos_with_their_strokes(data):
    scores = []
    for path in sorted((data / "scribbles" / "images").iterdir())[1::16]:
        strokes = read_strokes(data / "scribbles" / "strokes" / f"{path.stem}.png")
        truth = read_mask(next((data / "scribbles" / "masks").glob(f"{path.stem}.*")))
        scores.append(iou(mw.cut(Image.open(path), strokes), truth == 1, truth != 255))
    assert np.median(scores) > 0.85
