import json
from pathlib import Path

import av
import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageOps

from maskwright import InputError
from maskwright.files.colmap import read_model
from maskwright.objects import Objects

Y, X = np.mgrid[:150, :200]
DISCS = (np.hypot(Y - 30, X - 40) < 22) | (np.hypot(Y - 115, X - 170) < 25)
PHOTO = np.uint8(np.dstack([DISCS * 255, X, Y]))
LENSES = {
    "SIMPLE_PINHOLE": [],
    "PINHOLE": [],
    "SIMPLE_RADIAL": [-0.12],
    "RADIAL": [0.2, -0.05],
    "OPENCV": [-0.1, 0.04, 0.02, -0.01],
    "OPENCV_FISHEYE": [0.1, 0.02, -0.03, 0.01],
    "FULL_OPENCV": [0.2, 0.04, 0.02, -0.01, 0.1, 0.4, -0.2, 0.3],
    "FOV": [0.8],
    "SIMPLE_RADIAL_FISHEYE": [0.05],
    "RADIAL_FISHEYE": [0.05, 0.1],
    "THIN_PRISM_FISHEYE": [0.1, 0.02, 0.02, -0.01, 0.03, 0.01, 0.03, -0.02],
}
RECONSTRUCT = """
import os
model = pycolmap.Reconstruction()
for id, (lens, distortion) in enumerate(LENSES.items(), 1):
    camera = pycolmap.Camera.create_from_model_name(id, lens, 190.0, 200, 150)
    focal = [190, 180][: len(camera.focal_length_idxs())]
    camera.params = [*focal, 103, 71, *distortion]
    model.add_camera_with_trivial_rig(camera)
    image = pycolmap.Image(name=f"cam 1/{lens}.jpg", camera_id=id, image_id=id)
    model.add_image_with_trivial_frame(image, pycolmap.Rigid3d())
for folder, write in [("sparse/0", model.write_binary), ("text", model.write_text)]:
    os.makedirs(folder)
    write(folder)
pycolmap.undistort_images("dense", "sparse/0", "photos")
options = pycolmap.UndistortCameraOptions(max_image_size=120, blank_pixels=0.6)
pycolmap.undistort_images("small", "sparse/0", "photos", undistort_options=options)
"""


def test_masks_and_cut_outs_lie_on_the_photos_that_colmap_undistorts(export, save, colmap):
    for lens in LENSES:
        save(f"photos/cam 1/{lens}.jpg", np.rot90(PHOTO, -1), orientation=6)
    save("photos/unregistered.jpg", np.rot90(PHOTO, -1))
    colmap(f"LENSES = {LENSES}" + RECONSTRUCT)
    assert read_model(Path("text")) == read_model(Path("sparse"))
    objects = [Objects([np.rot90(DISCS, -1)])] * (len(LENSES) + 1)
    for dense, given in [("dense", None), ("small", Path("small"))]:
        options = {"colmap_model": Path("sparse/0"), "undistorted": given}
        folders = [export(format, objects, **options) for format in ("colmap", "openmvs", "rgba")]
        assert len(list(folders[1].iterdir())) == len(LENSES)
        for lens in LENSES:
            theirs = np.array(Image.open(f"{dense}/images/cam 1/{lens}.jpg")).astype(int)
            mask = np.array(Image.open(folders[0] / f"cam 1/{lens}.jpg.png"))
            cutout = np.array(Image.open(folders[2] / f"cam 1/{lens}.jpg"))
            assert mask.shape == theirs.shape[:2] and set(np.unique(mask)) == {0, 255}, lens
            assert mask[theirs[..., 0] > 200].all() and not mask[theirs[..., 0] < 55].any(), lens
            assert np.array_equal(mask, Image.open(folders[1] / f"{lens}.mask.png"))
            assert np.array_equal(mask, cutout[..., 3])
            assert np.median(np.abs(cutout[..., :3] - theirs)) <= 2
    with pytest.raises(InputError, match="before undistortion"):
        export("openmvs", objects, colmap_model=Path("dense"))
    with pytest.raises(InputError, match="not the undistorted form"):
        export("openmvs", objects, colmap_model=Path("sparse"), undistorted=Path("text"))
    Path("photos/cam 1/FOV.jpg").unlink()
    with pytest.raises(InputError, match=r"lists cam 1/FOV\.jpg"):
        export("openmvs", objects, colmap_model=Path("sparse"))
    Path("sparse/0/images.bin").write_bytes(Path("sparse/0/images.bin").read_bytes()[:150])
    with pytest.raises(InputError, match="damaged"):
        read_model(Path("sparse"))


def test_nerfstudio_finds_a_mask_of_the_right_size_at_each_factor(export, save):
    for name in ("frame_00001.jpg", "frame_00002.jpg", "unposed.jpg"):
        save(f"scene/images/{name}", PHOTO)
        for factor, size in [(2, (100, 75)), (4, (50, 38)), (16, (12, 9))]:
            save(f"scene/images_{factor}/{name}", cv2.resize(PHOTO, size))
    frames = [{"file_path": f"./images/frame_0000{n}.jpg", "colmap_im_id": n} for n in (2, 1)]
    scene = {"fl_x": 190.5, "frames": frames, "ply_file_path": "points.ply"}
    scene["val_filenames"] = ["images/frame_00001.jpg"]
    Path("scene/transforms.json").write_text(json.dumps(scene))
    Path("scene/points.ply").write_text("ply")
    masks = [DISCS, ~DISCS, DISCS]
    folder = export("nerfstudio", [Objects([mask]) for mask in masks], photos="scene/images")
    copy = json.loads((folder / "transforms.json").read_text())
    assert copy["fl_x"] == 190.5 and (folder / copy["ply_file_path"]).read_text() == "ply"
    assert copy["val_filenames"] == [copy["frames"][1]["file_path"]] and len(copy["frames"]) == 2
    for frame in copy["frames"]:
        truth = masks[frame["colmap_im_id"] - 1]
        assert np.array_equal(Image.open(folder / frame["mask_path"]), truth * 255)
        assert (folder / frame["file_path"]).is_file()
        for factor in (2, 4, 16):  # the parser keeps only the file's name
            photo = Image.open(folder / f"images_{factor}" / Path(frame["file_path"]).name)
            mask = Image.open(folder / f"masks_{factor}" / Path(frame["mask_path"]).name)
            assert (mask.mode, mask.size) == ("L", photo.size)
            assert abs(np.mean(np.array(mask) == 255) - truth.mean()) < 0.03


def test_nerfstudio_without_a_scene_gets_masks_for_its_colmap_parser(export, save):
    save("photos/cam1/a.jpg", PHOTO)
    folder = export("nerfstudio", [Objects([DISCS])])
    sizes = {p.relative_to(folder).as_posix(): Image.open(p).size for p in folder.rglob("*.png")}
    assert sizes["masks/cam1/a.png"] == (200, 150) and sizes["masks_4/cam1/a.png"] == (50, 37)


def test_a_rotated_heic_is_exported_as_it_is_stored(export):
    pillow_heif.register_heif_opener()
    Path("photos").mkdir()
    exif = Image.Exif()
    exif[274], exif[271] = 6, "Phone"
    Image.fromarray(PHOTO).save("photos/a.heic", exif=exif.tobytes(), quality=95)
    objects = [Objects([np.rot90(DISCS, -1)])]
    assert np.array_equal(Image.open(export("colmap", objects) / "a.heic.png"), DISCS * 255)
    cutout = Image.open(export("rgba", objects) / "a.png")
    assert cutout.size == (200, 150) and cutout.getexif()[271] == "Phone"
    shown = np.array(ImageOps.exif_transpose(cutout))
    assert np.array_equal(shown[..., :3], Image.open("photos/a.heic"))
    assert np.array_equal(shown[..., 3], objects[0].masks[0] * 255)


@pytest.mark.parametrize("options", [{}, {"grow": 9}, {"invert": True}, {"smooth": True}])
def test_transparent_pixels_never_become_opaque(export, save, options):
    def opaque(photo, mask):
        return np.dstack([photo, np.full_like(photo[..., 0], 255)])

    alpha = np.uint8(np.select([X < 40, X < 50], [0, 200], 255))
    save("photos/a.png", np.dstack([PHOTO, alpha]))
    cutout = np.array(
        Image.open(export("rgba", [Objects([DISCS])], matte=opaque, **options) / "a.png")
    )
    assert (cutout[..., 3] <= alpha).all() and set(np.unique(cutout[..., 3])) == {0, 200, 255}
    assert np.array_equal(cutout[..., :3], PHOTO)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_cut_out_keeps_16_bit_values(export, name, channels):
    samples = PHOTO[..., :channels].astype(np.uint16) * 3 + 7700
    Path("photos").mkdir()
    cv2.imwrite(f"photos/{name}", samples)
    cutout = cv2.imread(str(export("rgba", [Objects([DISCS])]) / "a.png"), cv2.IMREAD_UNCHANGED)
    assert (cutout[..., :3] == samples).all() and np.array_equal(cutout[..., 3], DISCS * 65535)


def test_a_16_bit_cut_out_keeps_its_orientation(export, save):
    save("photos/a.png", np.uint16(X * 300), orientation=8)
    shown = ImageOps.exif_transpose(Image.open(export("rgba", [Objects([DISCS])]) / "a.png"))
    assert np.array_equal(np.array(shown)[..., 3], DISCS * 255)


def test_the_preview_shows_each_mask_at_its_time(export, save):
    masks = [np.roll(DISCS, 20 * n, axis=0) for n in range(4)]
    for n in range(4):
        save(f"photos/{n}.png", np.full((150, 200, 3), 90, np.uint8))
    folder = export("preview", [Objects([mask]) for mask in masks], times=[0, 0.04, 0.5, 0.54])
    with av.open(str(folder / "preview.webm")) as container:
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx([0, 0.04, 0.5, 0.54])
    for frame, mask in zip(frames, masks, strict=True):
        is_tinted = np.ptp(frame.to_ndarray(format="rgb24"), axis=2) > 50
        assert np.mean(is_tinted == mask) > 0.97 and is_tinted[mask].mean() > 0.9
