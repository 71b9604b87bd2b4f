"""How old_outs.zip was made. Run it in an empty folder, with commit 04c8565 installed."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from fastapi.testclient import TestClient
from maskwright.app.project import Project
from PIL import Image

from maskwright.app.guard import Guard
from maskwright.app.server import create_server
from maskwright.files.photos import find_photos
from maskwright.pipelines.segment import Segmenter


def draw(step):
    photo = np.full((64, 96, 3), (60, 130, 90), np.uint8)
    cv2.circle(photo, (26 + 3 * step, 30), 16, (205, 60, 50), -1)
    cv2.rectangle(photo, (64, 14 + 3 * step), (88, 38 + 3 * step), (40, 60, 220), -1)
    return photo


def run(line):
    subprocess.run([sys.executable, "-m", "maskwright", *line.split()], check=True)


Path("set/photos").mkdir(parents=True)
for step, name in enumerate(["a", "b10", "b9"]):
    Image.fromarray(draw(step)).save(f"set/photos/{name}.png")
shapes = [
    {"label": "fig", "shape_type": "circle", "points": [[26, 30], [42, 30]]},
    {"label": "box", "shape_type": "rectangle", "points": [[64, 14], [88, 38]]},
]
Path("set/a.json").write_text(json.dumps({"imageHeight": 64, "imageWidth": 96, "shapes": shapes}))
run("segment set/photos --prior set/a.json -o set/command --quality fast --format colmap")
run("saliency set/photos -o set/saliency --features lab")

shutil.copytree("set/command", "set/page")
photos, guard = find_photos(Path("set/photos")), Guard()
segmenter = Segmenter(photos.arrays(), photos.previews(), "fast")
server = create_server(Project(photos, Path("set/page")), segmenter, guard)
with TestClient(server, f"http://127.0.0.1:8000/{guard.token}/") as page:
    stroke = {"value": 2, "width": 6, "points": [[70, 24], [82, 36]]}
    page.post("api/photos/1/stroke", json=stroke).raise_for_status()
    page.post("api/apply").raise_for_status()
    while page.get("api/state").json()["job"]["state"] == "running":
        time.sleep(0.1)

writer = cv2.VideoWriter("set/clip.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 9, (96, 64))
for step in range(5):
    writer.write(draw(step)[..., ::-1].copy())
writer.release()
Image.fromarray(draw(0)[..., 0] > 200).save("set/0.png")
run("segment set/clip.mp4 --prior set/0.png --every 2 -o set/video --quality fast")
shutil.make_archive("old_outs", "zip", "set")
