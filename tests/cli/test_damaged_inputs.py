"""What cannot be read is named, the rest is done, and the command exits with 1."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

pytestmark = pytest.mark.usefixtures("by_colour")


def test_a_subfolder_that_cannot_be_read(cli, capture, report, monkeypatch):
    capture("a.jpg", "b.jpg", "locked/c.jpg")
    scandir = os.scandir

    def guarded(path):  # Permissions would not stop a test that runs as root.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    result = cli("segment", "photos", "--prior", "truth/a.png", "-o", "out")
    assert result.code == 1 and "locked" in result.err and Path("out/masks/b.png").exists()
    assert [row["name"] for row in report()["failed"]] == ["locked"]


def test_a_video_that_is_cut_short(cli, view):
    writer = cv2.VideoWriter("clip.avi", cv2.VideoWriter.fourcc(*"MJPG"), 9, (128, 96))
    for seed in range(20):
        writer.write(view(seed)[0][..., ::-1])
    writer.release()
    os.truncate("clip.avi", os.path.getsize("clip.avi") * 2 // 3)
    Image.fromarray(view(0)[1]).save("frame_0.png")
    result = cli("segment", "clip.avi", "--prior", "frame_0.png", "--every", "4", "-o", "out")
    assert result.code == 1 and "clip.avi" in result.err and Path("out/masks/000004.png").exists()


def test_an_empty_prior_beside_a_real_one_says_that_its_photo_has_no_object(cli, capture):
    capture("a.jpg", "b.jpg")
    Image.new("L", (128, 96)).save("truth/b.png")
    result = cli("segment", "photos", "--prior", "truth", "-o", "out")
    assert result.code == 0 and "b.png: no object in b.jpg" in result.err
    assert not np.any(Image.open("out/masks/b.png")) and np.any(Image.open("out/masks/a.png"))
