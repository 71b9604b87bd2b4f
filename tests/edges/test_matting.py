import cv2
import numpy as np
import pytest

import maskwright as mw
from maskwright.edges import laplacian, matting
from maskwright.edges.matting import soft_cutout


def whiskered(zoom=1):
    """The alpha of a body with fur on its upper half and three long whiskers, and its hard mask."""
    random, fine = np.random.default_rng(0), np.zeros((720, 1140), np.uint8)
    cv2.ellipse(fine, (450, 400), (300, 220), 0, 0, 360, 255, -1)
    mask = cv2.resize(fine, (380 * zoom, 240 * zoom), interpolation=cv2.INTER_AREA) > 127
    for angle in random.uniform(-2.8, -0.8, 250):
        root = np.array([450 + 295 * np.cos(angle), 400 + 215 * np.sin(angle)])
        turn = angle + random.normal(0, 0.3)
        tip = root + random.uniform(10, 40) * np.array([np.cos(turn), np.sin(turn)])
        cv2.line(fine, root.astype(int), tip.astype(int), 255)
    for rise in (-70, 0, 70):
        cv2.line(fine, (740, 400 + rise // 3), (960, 400 + rise), 255, 2)
    alpha = cv2.resize(fine / 255, mask.shape[::-1], interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(alpha, (0, 0), 0.5), mask


def over(alpha, front, back):
    mixed = alpha[..., None] * front + (1 - alpha[..., None]) * np.asarray(back)
    return np.random.default_rng(1).normal(mixed, 1).clip(0, 255).round().astype(np.uint8)


@pytest.mark.parametrize("zoom", [1, 2], ids=["working size", "larger"])
@pytest.mark.parametrize(
    ("front", "back"), [((240, 240, 240), (5, 5, 5)), ((150, 90, 40), (40, 160, 60))]
)
def test_fur_and_whiskers_get_their_alpha_and_lose_the_background(front, back, zoom, monkeypatch):
    monkeypatch.setattr(matting, "WORKING_PIXELS", 32_000)
    alpha, mask = whiskered(zoom)
    photo = over(alpha, front, back)
    rgba = soft_cutout(photo, mask)
    found, soft = rgba[..., 3] / 255, (alpha > 0.1) & (alpha < 0.9)
    assert np.abs(found - alpha).sum() < 0.3 * np.abs(mask - alpha).sum()
    tips = np.s_[:, 300 * zoom : 315 * zoom]
    assert found[tips].sum() == pytest.approx(alpha[tips].sum(), rel=0.3)
    after, before = (np.abs(p[soft][:, :3] - np.array(front)).mean() for p in (rgba, photo))
    assert after < 0.2 * before
    pure = np.isin(rgba[..., 3], (0, 255))
    assert np.array_equal(rgba[pure][:, :3], photo[pure])


def test_a_mass_of_long_white_hair_on_black_keeps_long_strands_and_is_not_grey():
    random, fine = np.random.default_rng(0), np.zeros((660, 600), np.uint8)
    fine[480:] = 255
    for root in random.uniform(0, 600, 220):
        tip = root + random.normal(0, 40), 480 - random.uniform(60, 220)
        cv2.line(fine, (int(root), 480), np.array(tip, int), 255)
    alpha = cv2.GaussianBlur(
        cv2.resize(fine / 255, (200, 220), interpolation=cv2.INTER_AREA), (3, 3), 0
    )
    rgba = soft_cutout(over(alpha, (240, 240, 240), (5, 5, 5)), alpha > 0.5)
    assert 0.45 < rgba[:130, :, 3].sum() / 255 / alpha[:130].sum() < 1.2
    assert np.average(rgba[:160, :, 0], weights=rgba[:160, :, 3]) > 235


def test_a_hard_edge_stays_narrow_and_look_alikes_beside_it_stay_out():
    mask = np.zeros((120, 170), bool)
    mask[30:90, 40:120] = True
    photo = over(cv2.GaussianBlur(mask * 1.0, (0, 0), 0.6), (230, 220, 200), (30, 50, 90))
    photo[50:56, 128:132] = 230, 220, 200
    photo[50:56, 48:52] = 30, 50, 90
    alpha = mw.matte(photo, mask)
    assert (alpha[33:87, 43:117] == 1).all()
    alpha[27:93, 37:123] = 0
    assert not alpha.any()


def test_lines_in_a_cluttered_background_are_no_hairs():
    mask = np.zeros((160, 200), bool)
    mask[110:, 30:170] = True
    tiles = np.random.default_rng(0).integers(30, 256, (8, 10, 3), np.uint8)
    photo = tiles.repeat(20, axis=0).repeat(20, axis=1)
    photo[mask] = photo[:, 50:170:20] = 20
    assert not mw.matte(photo, mask)[:85].any()


@pytest.mark.parametrize("shape", [(1, 1), (2, 50), (8, 8), (61, 40)])
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 1])
def test_any_mask_of_any_size_gives_valid_alpha(shape, share):
    random = np.random.default_rng(0)
    mask = random.random(shape) < share
    for photo in (random.integers(0, 256, (*shape, 3), np.uint8), np.zeros((*shape, 3), np.uint8)):
        alpha = mw.matte(photo, mask)
        assert (alpha.shape, alpha.dtype) == (shape, np.float32)
        assert share not in (0, 1) or (alpha == share).all()
        assert abs(alpha.mean() - mask.mean()) < 0.2


def test_transparent_pixels_stay_transparent():
    photo = np.full((40, 60, 4), 255, np.uint8)
    photo[:, 30:, 3] = 0
    alpha = mw.matte(photo, np.ones((40, 60), bool))
    assert (alpha[:, :25] == 1).all()
    assert not alpha[:, 30:].any()


def test_the_solver_matches_the_dense_matting_laplacian(monkeypatch):
    monkeypatch.setattr(laplacian, "STEPS", 200)
    random = np.random.default_rng(2)
    photo, target = random.integers(0, 256, (7, 9, 3), np.uint8), random.random((7, 9), np.float32)
    matrix, numbers = np.zeros((63, 63)), np.arange(63).reshape(7, 9)
    for y, x in np.ndindex(5, 7):
        window = numbers[y : y + 3, x : x + 3].ravel()
        centred = photo.reshape(-1, 3)[window] - photo.reshape(-1, 3)[window].mean(axis=0)
        inverse = np.linalg.inv(centred.T @ centred / 9 + 4 * np.eye(3))
        matrix[np.ix_(window, window)] += np.eye(9) - (1 + centred @ inverse @ centred.T) / 9
    band, expected = np.flatnonzero(random.random(63) < 0.6), target.ravel().copy()
    system = matrix[np.ix_(band, band)] + 0.5 * np.eye(len(band))
    expected[band] -= np.linalg.solve(system, (matrix @ target.ravel())[band])
    found = laplacian.smooth_along_colours(photo, target, band, 0.5, 2)
    assert found.ravel() == pytest.approx(expected, abs=2e-3)
