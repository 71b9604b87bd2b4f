"""Time stock PointRend's mask head and B-PointRend's on 100 detections, each in its own process.

    python benchmarks/b_pointrend_speed.py DATA

The heads have the published size, 80 classes and the same random weights. They read a real photo
at 800×1216 and smooth random features. Memory is the peak that the call adds to the process.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

HEADS = {
    "stock PointRend": ("pointrend", []),
    "rule off": ("b_pointrend", ["MODEL.B_POINTREND.THRESHOLD", "0"]),
    "B-PointRend": ("b_pointrend", []),
}


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(name: str, file: Path) -> tuple[float, float, np.ndarray]:
    import torch
    from detectron2.layers import ShapeSpec
    from detectron2.modeling import build_mask_head
    from detectron2.structures import Boxes, Instances
    from maskwright.projects.b_pointrend import load_config
    from torch.nn import functional as F

    import maskwright as mw
    from maskwright.files.images import read_photo

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    config, options = HEADS[name]
    cfg = load_config(mw.config_path(f"b_pointrend/{config}_r50_fpn_coco.yaml"), options)
    head = build_mask_head(cfg, {"p2": ShapeSpec(channels=256, stride=4)}).eval()
    photo = torch.tensor(read_photo(file)).permute(2, 0, 1)[None].float()
    features = {
        "p2": F.interpolate(torch.randn(1, 256, 7, 10), (200, 304), mode="bilinear"),
        "photo": F.interpolate(photo, (800, 1216), mode="bilinear"),
    }
    corners = torch.rand(100, 2) * torch.tensor([816, 400])
    boxes = Boxes(torch.cat([corners, corners + 40 + 360 * torch.rand(100, 2)], dim=1))
    found = Instances((800, 1216), pred_boxes=boxes, pred_classes=torch.randint(80, (100,)))

    head(features, [found[:1]])  # loads the compiled kernels
    before, seconds = peak_megabytes(), []
    for _ in range(3):
        start = time.perf_counter()
        head(features, [found])
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), peak_megabytes() - before, found.pred_masks.numpy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    photo = min((parser.parse_args().data / "coco" / "val2017").iterdir())
    stock = None
    for name in HEADS:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, megabytes, masks = pool.submit(measure, name, photo).result()
        stock = masks if stock is None else stock
        print(
            f"{name:<16} {seconds:5.2f} s {megabytes:6.0f} MB; against stock, "
            f"{np.count_nonzero((masks >= 0.5) != (stock >= 0.5))} mask pixels differ "
            f"and {np.count_nonzero(masks != stock)} probabilities"
        )


if __name__ == "__main__":
    main()
