import json

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms
from skimage import data as examples

import maskwright as mw
from maskwright.cli import main
from maskwright.metrics import iou
from maskwright.objects import Box
from maskwright.pipelines import salient


@pytest.fixture(scope="module")
def horse():
    """A small brown horse on grass, and its mask."""
    truth = np.pad(~examples.horse()[::3, ::3], [(110, 80), (190, 96)])
    grass = cv2.GaussianBlur(examples.grass(), (0, 0), 1)[:300, :420, None] * np.array(
        [0.6, 1, 0.5]
    )
    fur = examples.chelsea()[:300, :420] * np.array([0.4, 0.3, 0.3]) + (90, 30, 10)
    return np.where(truth[..., None], fur, grass).astype(np.uint8), truth


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["cutout", *map(str, arguments)])
    return stop.value.code


def test_the_command_cuts_out_each_photo_and_keeps_nothing_private(horse, tmp_path):
    photo, truth = horse
    (photos := tmp_path / "photos").mkdir()
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif[274], exif[315] = 6, "the photographer"
    Image.fromarray(np.rot90(photo)).save(photos / "é.png", exif=exif, icc_profile=profile)
    Image.new("RGB", (8, 8), "teal").save(photos / "flat.png")
    done = np.dstack([photo, truth * np.uint8(200)])
    Image.fromarray(done).save(photos / "done.png")
    (photos / "broken.jpg").write_bytes(b"")
    assert run(photos, "-o", tmp_path / "out") == 1

    with Image.open(tmp_path / "out/rgba/é.png") as image:
        assert (image.info["icc_profile"], dict(image.getexif())) == (profile, {})
        rgba = np.array(image)
    assert iou(rgba[..., 3] > 127, truth) > 0.93
    assert np.array_equal(rgba[rgba[..., 3] == 255][:, :3], photo[rgba[..., 3] == 255])
    assert not rgba[rgba[..., 3] == 0].any()
    again = np.array(Image.open(tmp_path / "out/rgba/done.png"))[..., 3]
    assert (again <= done[..., 3]).all()
    assert iou(again > 100, truth) > 0.99
    report = json.loads((tmp_path / "out/report.json").read_text())["photos"]
    assert [row["empty"] for row in report if "flat" in str(row)] == [True]


@pytest.mark.parametrize(
    "form",
    [np.array, Image.fromarray, lambda rgba: rgba / 255, lambda rgba: rgba * np.uint16(257)],
    ids=["8 bits", "Pillow", "floats", "16 bits"],
)
def test_a_soft_cut_out_comes_through_unchanged(horse, form):
    photo, truth = horse
    alpha = cv2.GaussianBlur(truth * np.uint8(230), (0, 0), 2)
    rgba = np.dstack([photo, alpha]) * (alpha > 0)[..., None]
    assert np.array_equal(mw.cutout(form(rgba)), rgba)
    assert mw.matte(form(rgba), alpha > 0) == pytest.approx(alpha / 255)


def test_an_object_keeps_its_own_transparency_where_the_background_goes(horse):
    photo, truth = horse
    alpha = np.broadcast_to(np.linspace(0, 255, 420).astype(np.uint8), truth.shape)
    expected = np.minimum(mw.cutout(photo, truth)[..., 3], alpha)
    assert np.array_equal(mw.cutout(np.dstack([photo, alpha]), truth)[..., 3], expected)
    assert not mw.cutout(np.dstack([photo, 0 * alpha]), truth).any()


def test_a_background_and_a_crop(horse):
    photo, truth = horse
    whole = mw.cutout(photo, truth)
    plain = mw.cutout(photo, truth, background=(10, 20, 250), crop=True)
    part = Box.around(whole[..., 3]).of(whole)
    alpha = part[..., 3:] / 255
    expected = alpha * part[..., :3] + (1 - alpha) * (10, 20, 250)
    assert plain[..., :3] == pytest.approx(expected, abs=1)
    assert (plain[..., 3] == 255).all()
    assert np.array_equal(mw.cutout(photo, truth, crop=True), part)
    assert mw.cutout(photo, truth & False, crop=True).shape == whole.shape


def test_a_bad_colour_is_refused_before_out_is_made(tmp_path, capsys):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    assert run(tmp_path / "a.png", "-o", tmp_path / "out", "--background", "whte") == 2
    assert "whte: not a colour" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    with pytest.raises(mw.InputError, match="three levels"):
        mw.cutout(np.zeros((8, 8, 3), np.uint8), background=(0, 300, 0))


@pytest.mark.parametrize("shape", [(8, 8), (1, 40), (300, 9)])
def test_odd_photos_give_a_cut_out_of_their_size(shape):
    photo = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    assert mw.cutout(photo).shape == (*shape, 4)


def test_the_vote_prefers_a_whole_object_to_its_part_and_to_the_ground():
    part, whole, ground = masks = np.zeros((3, 40, 60), bool)
    part[10:18, 25:35] = whole[10:30, 22:38] = ground[32:] = True
    saliency = np.float32(0.5 * whole + 0.5 * part + 0.6 * ground)
    logits, ratings = np.where(masks, 8, -8).astype(np.float32), np.full(3, 0.9)
    picture = np.zeros((40, 60, 3), np.uint8)
    elected = salient._elected(logits, ratings, saliency, picture, salient.DEFAULTS)
    assert np.array_equal(elected > 0, whole)


def test_resampling_a_box_keeps_places():
    ramp = np.add.outer(100 * (np.arange(10) + 0.5), np.arange(20) + 0.5).astype(np.float32)
    part = salient.resampled(ramp, (100, 400), Box(100, 20, 300, 60), (8, 5))
    expected = np.add.outer(100 * np.arange(2.25, 6, 0.5), np.arange(6, 15, 2))
    assert part == pytest.approx(expected, abs=0.1)
