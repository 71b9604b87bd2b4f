"""Train the three instance models on 12 photos of `nuts`, and test them on the other 6.

    python benchmarks/own_data.py DATA WORK true
    python benchmarks/own_data.py DATA WORK marked

`true` trains on the published masks. `marked` trains on what `maskwright segment --instances`
makes of the same photos from the masks of the first three. The last six photos by name are the
test. Times are the CPU seconds of the training.
"""

import argparse
import json
import shutil
import subprocess
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

from maskwright.projects.launch import main as launch

HEADS = ["mask_rcnn", "pointrend", "b_pointrend"]
MARKED, TRAINING = 3, 12


def write_part(coco: dict, images: list[dict], path: Path) -> str:
    ids = {image["id"] for image in images}
    annotations = [entry for entry in coco["annotations"] if entry["image_id"] in ids]
    path.write_text(json.dumps({**coco, "images": images, "annotations": annotations}))
    return str(path)


def segmented(coco: dict, images: list[dict], photos: Path, work: Path) -> str:
    """Mark the first photos, let the main job label the others, and return its COCO export."""
    (work / "photos").mkdir(exist_ok=True)
    for image in images:
        shutil.copy(photos / image["file_name"], work / "photos")
    prior = write_part(coco, images[:MARKED], work / "marks.json")
    line = [work / "photos", "--prior", prior, "--instances", "--format", "coco", "--overwrite"]
    command = [sys.executable, "-m", "maskwright", "segment", *line, "-o", work / "out"]
    subprocess.run(command, check=True)
    return str(work / "out" / "coco")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("labels", choices=["true", "marked"])
    parser.add_argument("--heads", nargs="+", default=HEADS, choices=HEADS)
    parser.add_argument("--seed", default="0")
    args = parser.parse_args()

    args.work.mkdir(parents=True, exist_ok=True)
    photos = args.data / "instances/nuts/images"
    coco = json.loads((photos.parent / "instances.json").read_text())
    images = sorted(coco["images"], key=lambda image: image["file_name"])
    test = write_part(coco, images[TRAINING:], args.work / "test.json")
    if args.labels == "true":
        train = write_part(coco, images[:TRAINING], args.work / "train.json")
    else:
        train = segmented(coco, images[:TRAINING], photos, args.work)

    print("| model | AP50 | AP | boundary AP | seconds |\n|---|---|---|---|---|")
    for head in args.heads:
        folder = args.work / f"{head}_{args.labels}_{args.seed}"
        config = f"b_pointrend/{head}_r18_fpn_my_data.yaml"
        common = ["--photos", str(photos), "--work-dir", str(folder), "SEED", args.seed]
        with redirect_stdout(sys.stderr):
            start = time.process_time()
            failed = launch("train", [config, "--data", train, *common])
            seconds = time.process_time() - start
            weights = str(folder / "model_final.pth")
            if failed or launch("test", [config, weights, "--data", test, *common]):
                raise SystemExit(2)
        scores = json.loads((folder / "scores.json").read_text())
        cells = scores["segm"]["AP50"], scores["segm"]["AP"], scores["paper"]["boundary AP"]
        print(f"| {head} |", *(f"{cell:.1f} |" for cell in cells), f"{seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
