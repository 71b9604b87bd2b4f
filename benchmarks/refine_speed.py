"""Time `mw.refine` on every second Mask R-CNN detection of score 0.7 or more.

    python benchmarks/refine_speed.py DATA

It needs only that function from the package, so it times the same instances on any release.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from PIL import Image
from pycocotools import mask as rle

import maskwright as mw


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    images, results = (
        json.loads((data / "maskrcnn" / name).read_text())
        for name in ("images.json", "results.json")
    )
    folder = data / "VOCdevkit" / "VOC2012" / "JPEGImages"
    files = {image["id"]: folder / image["file_name"] for image in images["images"]}
    entries, seconds = [entry for entry in results if entry["score"] >= 0.7][::2], []
    for entry in entries[:1] + entries:  # the first call loads the network
        photo = np.array(Image.open(files[entry["image_id"]]).convert("RGB"))
        mask = rle.decode(entry["segmentation"]) > 0
        start = time.perf_counter(), time.process_time()
        mw.refine(photo, mask)
        seconds.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    wall, cpu = np.mean(seconds[1:], axis=0)
    print(f"{Path(mw.__file__).parent}: {len(entries)} instances")
    print(f"{wall:.3f} s for each, and {cpu:.3f} s of CPU time")


if __name__ == "__main__":
    main()
