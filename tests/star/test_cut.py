import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import data as samples

import maskwright as mw
from maskwright.files.masks import read_mask, read_strokes
from maskwright.metrics import boundary_iou, iou
from maskwright.objects import Box, Category, Mark, Object, Objects
from maskwright.pipelines.canvas import Canvas, Request
from maskwright.pipelines.cut import cut_mark
from maskwright.pipelines.marks import cut_marks, without_absent
from maskwright.pipelines.segment import Segmenter
from maskwright.star.walk import absorption
from maskwright.tracking.prompts import box_points, deepest_point, spread_points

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


class Scene(Canvas):
    def cut(self, strokes, mask=None):
        objects = None if mask is None else Objects.from_labels(mask.astype(np.uint8))
        return cut_mark(self, Mark(objects, strokes)).class_map()

    def change(self, tool, place, held=None, **more):
        held = None if held is None else piece(held)
        request = Request(tool, piece(disc(place, 1)), held, **more)
        return self.settle(request, self.propose(request)).mask_in(Box.whole(SHAPE))


def piece(mask):
    return Object.from_mask(1, Category.numbered(1), mask)


@pytest.fixture(scope="module", autouse=True)
def encode_each_scene_once():
    """Several tests give `mw.cut` the same scene, and encoding it takes most of their time."""
    encode, known = Canvas._encode, {}

    def recall(canvas, window, side, is_eager=False):
        key = hash(canvas.photo.tobytes()), window, side
        known[key] = known.get(key) or encode(canvas, window, side, is_eager)
        return known[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Canvas, "_encode", recall)
        yield


@pytest.fixture(scope="module")
def pair():
    return Scene(scene(("cat", LEFT), ("cup", RIGHT)))


@pytest.fixture(scope="module")
def twins():
    return Scene(scene(("cat", LEFT), ("cat", RIGHT)))


def test_prompts_lie_on_their_regions():
    region = np.zeros((10, 40), bool)
    region[2:7, 4:9] = region[8, 30:33] = True
    assert deepest_point(region, 0)[0] == pytest.approx([6.5 / 40, 0.45, 0])
    assert spread_points(region, 2)[:, :2] * (40, 10) == pytest.approx(
        np.array([[6.5, 4.5], [31.5, 8.5]])
    )
    assert len(spread_points(region[8:], 9)) == 3 and len(spread_points(region[:2], 3)) == 0
    assert box_points(Box(4, 2, 10, 5), (10, 40)) == pytest.approx(
        np.array([[0.1, 0.2, 2], [0.25, 0.5, 3]])
    )


@pytest.mark.parametrize("method", ["deep", "star"])
def test_a_box_gives_the_object_and_nothing_outside(method):
    mask = mw.cut(scene(("cat", LEFT), ("cat", RIGHT)), method=method, box=(185.2, 44, 296, 156))
    assert iou(mask, disc(RIGHT)) > (0.95 if method == "deep" else 0.8)
    assert Box.around(mask) & Box(185, 44, 296, 156) == Box.around(mask)


@pytest.mark.parametrize("box", [(50, 50, 20, 90), (400, 0, 500, 90), (1, 2, 3), (0, 0, np.nan, 9)])
def test_a_box_that_frames_nothing_is_named(box):
    with pytest.raises(mw.InputError, match="left, top, right, bottom"):
        mw.cut(scene(), box=box)


def test_a_click_leaves_a_twin_out_and_steps_through_its_parts(twins):
    whole, *parts = (twins.change("object", (60, 88), choice=choice) for choice in range(3))
    assert iou(whole, disc(LEFT)) > 0.95
    assert any(part[88, 60] and part.sum() < whole.sum() / 2 for part in parts)


@pytest.mark.parametrize("seed", range(8))
def test_a_correction_goes_one_way_and_stays_in_view(pair, seed):
    rng = np.random.default_rng(seed)
    held = disc((int(rng.integers(60, 260)), 100), 70)
    tool, side = ("object", ~held) if seed % 2 else ("background", held)
    y, x = rng.choice(np.argwhere(side)).tolist()
    view = Box(x, y, x + 1, y + 1).widened(130, SHAPE) | Box(100, 20, 240, 180)
    change = pair.change(tool, (x, y), held, view=view)
    assert not (change & ~side).any() and view.of(change).sum() == change.sum()


def test_other_objects_keep_their_pixels_unless_the_stroke_is_on_them(pair):
    cap = disc(LEFT) & (np.arange(SHAPE[0]) < 75)[:, None]
    assert iou(pair.change("object", LEFT, others=[piece(cap)]), disc(LEFT) & ~cap) > 0.93
    assert iou(pair.change("object", LEFT, others=[piece(disc(LEFT))]), disc(LEFT)) > 0.95


def test_transparent_pixels_are_no_part_of_an_object():
    alpha = np.uint8(255) * (np.indices(SHAPE)[0] > 70)
    mask = mw.cut(np.dstack([scene(("cat", LEFT)), alpha]), lines((1, LEFT)), "star")
    assert mask[71:].any() and not mask[:71].any()


def test_absorption_on_a_chain_is_the_gamblers_ruin():
    links = np.float32(np.eye(5, k=1) + np.eye(5, k=-1))
    ends = np.eye(5)[[0, 4], None] * 1e5
    assert absorption(links, *ends)[0] == pytest.approx([1, 0.75, 0.5, 0.25, 0], abs=1e-3)


@pytest.mark.parametrize("method", ["deep", "star"])
def test_strokes_give_the_object(pair, method):
    strokes = lines((1, LEFT), (2, (200, 40)), (2, (250, 160)))
    assert iou(cut_mark(pair, Mark(strokes=strokes), method).class_map(), disc(LEFT)) > 0.95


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
def test_background_marks_exclude_an_identical_twin(twins, method):
    strokes = lines((1, LEFT), (2, RIGHT), (2, (160, 20)))
    labels = cut_mark(twins, Mark(strokes=strokes), method).class_map()
    assert labels[disc(LEFT)].mean() > 0.9 and not labels[disc(RIGHT)].any()


def test_a_background_stroke_takes_a_wrong_part_out_of_a_mask(pair, twins):
    for canvas in (pair, twins):
        assert np.array_equal(canvas.cut(lines((2, RIGHT)), disc(LEFT) | disc(RIGHT)), disc(LEFT))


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
    strokes[95:105, 130:132] = 2
    mended = pair.cut(strokes, disc(LEFT, 51).view(np.uint8))
    assert mended[disc(LEFT, 48)].all() and np.array_equal(mended[:, :80], disc(LEFT, 51)[:, :80])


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


@pytest.mark.parametrize(
    ("method", "shape"), [("deep", (8, 8)), ("deep", (1, 30)), ("star", (1, 30)), ("star", (40, 3))]
)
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
    marks = {1: Mark(strokes=lines((2, LEFT))), 0: Mark(strokes=lines((1, LEFT)))}
    found = cut_marks(segmenter, marks)
    assert iou(found[0].masks[0], disc(LEFT)) > 0.95 and iou(found[1].masks[0], disc(RIGHT)) > 0.9
    assert not without_absent(found[1], Mark(absent=frozenset([1])))
    with pytest.raises(mw.InputError, match="no object"):
        cut_marks(segmenter, {1: marks[1]})


def test_real_photos_with_their_strokes(data):
    scores = []
    for path in sorted((data / "scribbles" / "images").iterdir())[::16]:
        strokes = read_strokes(data / "scribbles" / "strokes" / f"{path.stem}.png")
        truth = read_mask(next((data / "scribbles" / "masks").glob(f"{path.stem}.*")))
        scores.append(iou(mw.cut(Image.open(path), strokes), truth == 1, truth != 255))
    assert np.median(scores) > 0.85
