"""The main job beside SAM 2.1, on the same sets in one run: quality, time and their ratio.

    python benchmarks/segment.py DATA
    python benchmarks/segment.py DATA --sets bear bird --run fast balanced sam --command

DATA holds multiview/, icoseg/ and davis/, each with SET/images and SET/masks. One photo of each
set is the prior and the others are scored. SAM 2.1 takes half an hour for all sets on two cores.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from captures import load_set

import maskwright as mw
from maskwright.metrics import contour_f, iou

COLLECTIONS = ("multiview", "icoseg", "davis")
HALVES = {"both": slice(None), "tuned": slice(0, None, 2), "unseen": slice(1, None, 2)}
PEERS = {"sam": "bfloat16", "sam-float32": "float32"}  # the first is quicker where a CPU has it


def masks_by(
    name: str, photos: list[np.ndarray], prior: np.ndarray, track: bool | None = False
) -> list[np.ndarray]:
    if name in PEERS:
        import sam2_peer

        return sam2_peer.track(photos, prior, PEERS[name])
    return mw.segment_set(photos, {0: prior}, quality=name, device="cpu", track=track)


def scores_of(masks: Sequence[np.ndarray], truths: Sequence[np.ndarray]) -> list[float]:
    """Return the mean IoU and contour F of all masks but the prior."""
    pairs = [(mask > 0, truth > 0) for mask, truth in zip(masks[1:], truths[1:], strict=True)]
    return [float(np.mean([score(*pair) for pair in pairs])) for score in (iou, contour_f)]


def command_seconds(name: str, folder: Path) -> float:
    """Time a whole process, from its start to the last file written."""
    photos, prior = folder / "images", min((folder / "masks").iterdir())
    with tempfile.TemporaryDirectory() as out:
        if name in PEERS:
            command = [Path(__file__).with_name("sam2_peer.py"), photos, prior, out, PEERS[name]]
        else:
            command = ["-m", "maskwright", "segment", photos, "--prior", prior, "-o", out]
            command += ["--quality", name, "--device", "cpu", "--no-track"]
        start = time.perf_counter()
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", help="names of sets or collections; default: all")
    parser.add_argument(
        "--run",
        nargs="+",
        default=["balanced", "sam"],
        help="fast, balanced or best; sam; sam-float32. Ratios are against the last one",
    )
    parser.add_argument("--half", choices=HALVES, default="both", help="of each collection")
    parser.add_argument("--peer-sets", nargs="+", help="run SAM 2.1 on these sets only")
    parser.add_argument("--auto", action="store_true", help="track the sets that look like video")
    parser.add_argument("--last", action="store_true", help="take the last photo as the prior")
    parser.add_argument("--command", action="store_true", help="also time the whole commands")
    args = parser.parse_args()
    folders = [
        folder
        for collection in COLLECTIONS
        for folder in sorted((args.data / collection).iterdir())[HALVES[args.half]]
        if not args.sets or {collection, folder.name} & {*args.sets}
    ]

    photos, truths = zip(*load_set(folders[0])[:2], strict=True)
    for name in args.run:  # load the weights and the kernels
        masks_by(name, list(photos), truths[0])

    scores: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    seconds: dict[str, list[float]] = defaultdict(list)
    for folder in folders:
        views = load_set(folder)[:: -1 if args.last else 1]
        views.sort(key=lambda view: not view[1].any())  # the prior has to show the object
        photos, truths = zip(*views, strict=True)
        for name in args.run:
            if name in PEERS and args.peer_sets and folder.name not in args.peer_sets:
                continue
            start = time.perf_counter()
            masks = masks_by(name, list(photos), truths[0], None if args.auto else False)
            seconds[name].append((time.perf_counter() - start) / len(photos))
            pair = scores_of(masks, truths)
            scores[name][folder.parent.name].append(pair)
            figures = np.round([*pair, seconds[name][-1]], 4)
            print(f"{folder.parent.name}/{folder.name}", name, *figures, file=sys.stderr)

    table = {
        name: {
            key: "{:.3f}, {:.3f}".format(*np.mean(rows, 0)) for key, rows in scores[name].items()
        }
        for name in args.run
    }
    timings = {"s per photo": {name: np.mean(times) for name, times in seconds.items()}}
    if args.command:
        timings["command, s"] = {name: command_seconds(name, folders[0]) for name in args.run}
    for title, times in timings.items():
        for name, value in times.items():
            table[name][title] = f"{value:.3g} ({times[args.run[-1]] / value:.1f}×)"
    titles = list(table[args.run[0]])
    print("| |", " | ".join(titles), "|\n|" + "---|" * (len(titles) + 1))
    for name, row in table.items():
        print(f"| {name} |", " | ".join(row.get(title, "") for title in titles), "|")


if __name__ == "__main__":
    main()
