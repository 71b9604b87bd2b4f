"""From a clip and one mark to a reconstruction, with the real networks and real COLMAP."""

import json
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from PIL import Image

from maskwright.cli import main

HEIGHT, WIDTH, FOCAL, BARREL = 300, 400, 380, -0.25
SHARP = range(1, 21, 3)
MAP = f"""
reader = pycolmap.ImageReaderOptions(mask_path="out/colmap", camera_model="SIMPLE_RADIAL")
reader.camera_params = "{FOCAL}, {WIDTH / 2}, {HEIGHT / 2}, {BARREL}"
pycolmap.set_random_seed(0)
pycolmap.extract_features(
    "scene.db", "out/frames", camera_mode="SINGLE", reader_options=reader, device="cpu"
)
pycolmap.match_exhaustive("scene.db", device="cpu")
options = pycolmap.IncrementalPipelineOptions(min_model_size=3, num_threads=1, random_seed=0)
options.ba_refine_focal_length = options.ba_refine_extra_params = False
model = pycolmap.incremental_mapping("scene.db", "out/frames", "sparse", options)[0]
pycolmap.undistort_images("dense", "sparse/0", "out/frames")
colours = np.array([point.color for point in model.points3D.values()], int)
print([model.num_reg_images(), len(colours), float(np.mean(colours[:, 0] > colours[:, 1]))])
"""
# Stereo needs CUDA, so each photo gets a flat depth map. Fusion then keeps what the masks allow.
FUSE = """
model = pycolmap.Reconstruction("dense/sparse")
for image in model.images.values():
    width, height = image.camera.width, image.camera.height
    for kind, values in [("depth", [5]), ("normal", [0, 0, -1])]:
        with open(f"dense/stereo/{kind}_maps/{image.name}.geometric.bin", "wb") as file:
            file.write(f"{width}&{height}&{len(values)}&".encode())
            np.repeat(np.float32(values), width * height).tofile(file)
options = pycolmap.StereoFusionOptions(mask_path="out/colmap-undistorted", min_num_pixels=1)
options.num_threads = options.max_num_pixels = 1
cloud = pycolmap.stereo_fusion("cloud.ply", "dense", options=options, output_type="ply")
colours = np.array([point.color for point in cloud.points3D.values()], int)
print([len(colours), float(np.mean(colours[:, 0] > colours[:, 1]))])
"""


def render(angle):
    """Trace a mottled red ball, off centre on green, through a barrel lens. Add its mask."""
    random = np.random.default_rng(0)
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5
    plane = seen = np.dstack([x - WIDTH / 2, y - HEIGHT / 2]) / FOCAL
    for _ in range(8):
        plane = seen / (1 + BARREL * (plane**2).sum(axis=2, keepdims=True))
    rays = np.dstack([plane, np.ones_like(x)])
    rays /= np.linalg.norm(rays, axis=2, keepdims=True)
    centre = np.array([0.6, 0.1, 3.2])
    along = rays @ centre
    depth = along**2 - centre @ centre + 1
    hit = rays * (along - np.sqrt(depth.clip(0)))[..., None] - centre
    longitude = np.arctan2(hit[..., 0], -hit[..., 2]) + angle
    skin = cv2.resize(
        random.uniform(-55, 55, (64, 128)), (1024, 512), interpolation=cv2.INTER_CUBIC
    )
    places = (
        np.float32(400 + 160 * longitude),
        np.float32(256 + 160 * np.arcsin(hit[..., 1].clip(-1, 1))),
    )
    mottle = np.where(
        depth > 0, cv2.remap(skin, *places, cv2.INTER_LINEAR), skin[:HEIGHT, :WIDTH] / 2
    )
    colours = np.where(depth[..., None] > 0, (190, 90, 70), (70, 150, 90))
    return (colours + mottle[..., None]).clip(0, 255).astype(np.uint8), depth > 0


def run(line):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    assert stop.value.code == 0


def test_a_clip_and_one_mark_give_masks_that_colmap_uses_before_and_after_undistortion(colmap):
    with av.open("clip.mp4", "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "14"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for number in range(21):
            frame, ball = render(np.radians(3.5 * number))
            frame = frame if number in SHARP else cv2.blur(frame, (7, 1))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    Image.fromarray(ball).save("ball.png")

    run("segment clip.mp4 --prior 1=ball.png --frames 7 --format colmap -o out")
    assert sorted(int(path.stem) for path in Path("out/frames").iterdir()) == list(SHARP)
    Path("sparse").mkdir()
    registered, points, on_the_ball = json.loads(colmap(MAP))
    assert registered == 7 and points > 100 and on_the_ball > 0.99

    formats = "--format colmap --format openmvs --format rgba"
    run(f"export out/frames out/masks {formats} --colmap-model sparse/0 -o out")
    area = 0
    for path in Path("dense/images").iterdir():
        photo = np.array(Image.open(path))
        red = photo[..., 0] > photo[..., 1]
        mask = np.array(Image.open(f"out/openmvs-undistorted/{path.stem}.mask.png")) > 0
        assert photo.shape[1] > WIDTH + 20 and (mask & red).sum() / (mask | red).sum() > 0.98
        assert Image.open(f"out/rgba-undistorted/{path.name}").size == photo.shape[1::-1]
        area += mask.sum()
    points, on_the_ball = json.loads(colmap(FUSE))
    assert points == pytest.approx(area, rel=0.02) and on_the_ball > 0.98
