"""Tracking beside SAM 2.1 in one run, and with twins, many objects and many frames.

    python benchmarks/video.py DATA                      quality and time; SAM 2.1 takes 25 minutes
    python benchmarks/video.py DATA --run balanced --twins --five --long 3000

DATA/video holds SET/images and SET/masks. The first frame's mask is the mark.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from captures import load_set
from segment import PEERS, masks_by, scores_of

from maskwright.metrics import iou
from maskwright.objects import Box
from maskwright.resampling import resize

Clip = tuple[list[np.ndarray], list[np.ndarray]]


def pasted(clip: Clip, paths: Sequence[np.ndarray], height: float) -> Clip:
    """Paste copies of a clip's object along `paths`, over a still part of its background.

    A path has the centre's x and y in each frame, as shares of the frame. Later copies are in
    front. Returns the frames and their label maps.
    """
    shape = clip[1][0].shape
    still = resize(clip[0][0][:, : max(Box.around(clip[1][0]).left, 100)], *shape)
    scale, frames, maps = height * shape[0] / max(Box.around(clip[1][0]).shape), [], []
    for time_step, (photo, mask) in enumerate(zip(*clip, strict=True)):
        box, frame, labels = Box.around(mask), still.copy(), np.zeros(shape, np.uint8)
        rows, columns = (max(round(scale * side), 1) for side in box.shape)
        pixels, inside = (resize(box.of(part), rows, columns) for part in (photo, mask))
        for label, path in enumerate(paths, 1):
            x, y = np.rint(path[time_step] * shape[::-1] - [columns / 2, rows / 2]).astype(int)
            place = Box(x, y, x + columns, y + rows)
            seen = place & Box.whole(shape)
            own = seen.within(place).of(inside) > 0
            seen.of(frame)[own], seen.of(labels)[own] = seen.within(place).of(pixels)[own], label
        frames.append(frame)
        maps.append(labels)
    return frames, maps


def twins(clip: Clip, quality: str) -> list[float]:
    """Two copies swap sides. Returns each one's IoU over the last quarter of the frames."""
    clip = clip[0][:32], clip[1][:32]
    path = np.linspace([0.2, 0.5], [0.8, 0.52], len(clip[0]))
    frames, maps = pasted(clip, [path, path[::-1]], 0.45)
    masks = masks_by(quality, frames, maps[0], track=True)
    return [np.mean([iou(masks[i] == n, maps[i] == n) for i in range(24, 32)]) for n in (1, 2)]


def five(clip: Clip, quality: str) -> str:
    clip, seconds = (clip[0][:20], clip[1][:20]), []
    starts = [0.5, 0.5], [0.15, 0.25], [0.8, 0.25], [0.15, 0.75], [0.8, 0.75]
    paths = [np.linspace(start, np.add(start, 0.05), len(clip[0])) for start in starts]
    for count in (1, 5):
        frames, maps = pasted(clip, paths[:count], 0.35)
        start = time.perf_counter()
        masks = masks_by(quality, frames, maps[0], track=True)
        seconds.append(time.perf_counter() - start)
    score = np.mean([iou(masks[-1] == n, maps[-1] == n) for n in range(1, 6)])
    return f"{seconds[1] / seconds[0]:.2f}× the time of one, IoU {score:.3f} in the last frame"


def long(clip: Clip, quality: str, count: int) -> str:
    """Run the command on a video file: the clip at 1080p, played to and fro for `count` frames."""
    order = [*range(len(clip[0])), *range(len(clip[0]) - 2, 0, -1)]
    with tempfile.TemporaryDirectory() as name:
        video, prior, out = (Path(name, part) for part in ("clip.mp4", "0.png", "out"))
        writer = cv2.VideoWriter(str(video), cv2.VideoWriter.fourcc(*"mp4v"), 25, (1920, 1080))
        for index in islice(cycle(order), count):
            writer.write(resize(clip[0][index][..., ::-1].copy(), 1080, 1920))
        writer.release()
        cv2.imwrite(str(prior), (resize(clip[1][0], 1080, 1920) > 0) * np.uint8(255))
        command = ["segment", video, "--prior", prior, "-o", out, "--quality", quality]
        subprocess.run([sys.executable, "-m", "maskwright", *command], check=True)
        pairs = zip(sorted((out / "masks").rglob("*.png")), cycle(order))
        scores = [
            iou(resize(cv2.imread(str(path), 0), *clip[1][index].shape) > 127, clip[1][index] > 0)
            for path, index in pairs
        ]
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    first, last = np.mean(scores[: len(order)]), np.mean(scores[-len(order) :])
    return f"{len(scores)} frames: peak {peak:.2f} GB, IoU {first:.3f} at first, {last:.3f} at last"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", help="names of videos; default: all")
    parser.add_argument("--run", nargs="+", default=["balanced", "sam"], help="as in segment.py")
    parser.add_argument("--frames", type=int, help="use only the first frames of each video")
    parser.add_argument("--peer-sets", nargs="+", help="run SAM 2.1 on these videos only")
    parser.add_argument("--twins", action="store_true", help="score crossing twins instead")
    parser.add_argument("--five", action="store_true", help="time five objects against one")
    parser.add_argument("--long", type=int, help="follow the memory over this many frames of 1080p")
    args = parser.parse_args()
    folders = sorted((args.data / "video").iterdir())
    rows: dict[str, list[list[float]]] = {name: [] for name in args.run}
    for folder in [one for one in folders if not args.sets or one.name in args.sets]:
        photos, truths = clip = tuple(map(list, zip(*load_set(folder)[: args.frames], strict=True)))
        for name in args.run:
            if name in PEERS and args.peer_sets and folder.name not in args.peer_sets:
                continue
            masks_by(name, photos[:2], truths[0], track=True)  # load the weights and the kernels
            if args.twins:
                print(folder.name, name, "twins: {:.3f} {:.3f}".format(*twins(clip, name)))
            if args.five:
                print(folder.name, name, "five objects:", five(clip, name))
            if args.long:
                print(folder.name, name, long(clip, name, args.long))
            if not (args.twins or args.five or args.long):
                start = time.perf_counter()
                masks = masks_by(name, photos, truths[0], track=True)
                seconds = (time.perf_counter() - start) / len(photos)
                rows[name].append([*scores_of(masks, truths), seconds])
                print(folder.name, name, *np.round(rows[name][-1], 3), flush=True)
    means = {name: np.mean(values, axis=0) for name, values in rows.items() if values}
    for name, (score, contour, seconds) in means.items():
        ratio = means[args.run[-1]][2] / seconds
        print(f"{name}: IoU {score:.3f}, F {contour:.3f}, {seconds:.3f} s a frame ({ratio:.1f}×)")


if __name__ == "__main__":
    main()
