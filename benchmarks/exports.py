"""Reading a long clip, and exporting: `python benchmarks/exports.py DATA [clip] [large] [labels]`.

Times are CPU seconds of the whole process.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image

from maskwright.files.exports import ExportOptions, make_export
from maskwright.files.photos import find_photos
from maskwright.files.reader import MarkReader
from maskwright.files.video import Video
from maskwright.objects import Objects


def timed(name, work, items):
    start = time.process_time()
    for item in items:
        work(item)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{name}: {(time.process_time() - start) / len(items):.3f} s, peak {peak:.2f} GB")


def clip(data, folder):
    """One second of a video as 1080p H.264, repeated to 3,000 frames."""
    with av.open(str(folder / "long.mp4"), "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "veryfast", "tune": "zerolatency"})
        stream.codec_context.width, stream.codec_context.height = 1920, 1080
        packets = []
        for path in sorted(data.glob("video/*/images/*"))[:30]:
            pixels = cv2.resize(cv2.imread(str(path)), (1920, 1080))
            packets += stream.encode(av.VideoFrame.from_ndarray(pixels, "bgr24"))
        packets += stream.encode()
        originals = [(bytes(packet), packet.is_keyframe, packet.time_base) for packet in packets]
        for number in range(3000):
            content, is_keyframe, tick = originals[number % 30]
            packet = av.Packet(content)
            packet.stream, packet.is_keyframe, packet.time_base = stream, is_keyframe, tick
            packet.pts = packet.dts = number
            container.mux(packet)
    timed("open", Video, [folder / "long.mp4"])
    video = Video(folder / "long.mp4")
    timed("any frame", video.frame, np.random.default_rng(0).integers(3000, size=20).tolist())
    timed("previous frame", video.frame, range(2999, 2909, -1))
    timed("next frame", video.frame, range(90))
    timed("sharpness", video.sharpness, range(600))


def large(data, folder):
    """One photo and its true mask, enlarged to 24 megapixels."""
    photo, mask = (min(data.glob(f"davis/bear/{part}/*")) for part in ("images", "masks"))
    Image.open(photo).resize((6000, 4000)).save(folder / "a.jpg", quality=92)
    objects = Objects([np.array(Image.open(mask).convert("L").resize((6000, 4000))) > 127])
    cases = [
        (name, ExportOptions()) for name in ("colmap", "rgba", "coco", "yolo", "labelme", "voc")
    ]
    for name, options in [*cases, ("colmap", ExportOptions(grow=8))]:
        export = make_export(name, find_photos(folder / "a.jpg"), options)
        timed(
            name + " --grow 8" * bool(options.grow),
            lambda e: (e.photo_files(0, objects, []), e.set_files({0: objects}, [])),
            [export] * 2,
        )


def labels(data, folder):
    """The true instances of each set, exported and read back."""
    for name in ("coco", "yolo", "labelme", "voc"):
        ious = []
        for source in sorted(data.glob("instances/*")):
            photos, reader = find_photos(source / "images"), MarkReader()
            marks = reader.open(photos, [source / "instances.json"])
            truth = {index: marks[index].objects for index in marks}
            classes, out = list(reader.categories.values()), folder / source.name / name
            export = make_export(name, photos, ExportOptions(polygons=True))
            files = export.set_files(truth, classes)
            for index, objects in truth.items():
                files |= export.photo_files(index, objects, classes)
            for file, content in files.items():
                (out / file).parent.mkdir(parents=True, exist_ok=True)
                (out / file).write_bytes(content)
            back = MarkReader().open(photos, [out / "annotations.json" if name == "coco" else out])
            for index, objects in truth.items():
                for a, b in zip(objects, back[index].objects, strict=True):
                    is_same = (a.category.number, a.category.name) == (
                        b.category.number,
                        b.category.name,
                    )
                    ious.append(is_same * (a & b).area / (a | b).area)
        print(f"{name}: {len(ious)} objects, mean IoU {np.mean(ious):.4f}, least {min(ious):.4f}")


if __name__ == "__main__":
    for part in (clip, large, labels):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(sys.argv[1]), Path(scratch))
