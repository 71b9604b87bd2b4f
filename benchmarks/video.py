"""Tracking beside SAM 2.1 in one run, and with twins, many objects and many frames.

    python benchmarks/video.py DATA                      quality and time; SAM 2.1 takes 25 minutes
    python benchmarks/video.py DATA --run balanced --twins --five --long 3000

DATA/video holds SET/images and SET/masks. The first frame's mask is the mark.
"""

import argparse
import resource
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from captures import load_set
from segment import PEERS, masks_by, scores_of

from maskwright.metrics import iou
from maskwright.objects import Box
from maskwright.pipelines.segment import Segmenter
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


class Looped(Sequence):
    """A clip at 1080p, played forwards and backwards for `count` frames."""

    def __init__(self, frames: list[np.ndarray], count: int):
        self.frames, self.count = frames + frames[-2:0:-1], count

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index):
        return resize(self.frames[range(self.count)[index] % len(self.frames)], 1080, 1920)


def long(clip: Clip, quality: str, count: int) -> None:
    truths = Looped(clip[1], count)
    segmenter = Segmenter(Looped(clip[0], count), quality=quality, device="cpu", track=True)
    for result in segmenter.run({0: truths[0]}):
        if (result.index + 1) % (count // 6) == 0:
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            score = iou(result.mask > 0, truths[result.index] > 0)
            print(f"{result.index + 1} frames: peak {peak:.2f} GB, IoU {score:.3f}", flush=True)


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
                long(clip, name, args.long)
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
