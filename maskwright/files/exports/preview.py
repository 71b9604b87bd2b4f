"""A video of the photos with their masks drawn in."""

import io
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageDraw

from maskwright.files.exports.base import Export, Files
from maskwright.files.images import read_photo
from maskwright.files.masks import label_colour
from maskwright.objects import Category, Objects

SIDE = 960
PHOTO_SECONDS = 0.125  # how long a photo is shown that has no time of its own
_FILE = "preview.webm"
_TICK = Fraction(1, 1000)
_ENCODING = {"deadline": "realtime", "cpu-used": "8", "row-mt": "1", "crf": "33", "b": "0"}


class Preview(Export):
    """A VP9 video. Frames keep their times, and each shows its name."""

    def set_files(self, results: Mapping[int, Objects], classes: Sequence[Category]) -> Files:
        if not (indices := sorted(results)):
            return {}
        largest = np.max([self.photos[index].shape for index in indices], axis=0)
        scale = min(1, SIDE / largest.max())
        height, width = (max(2, round(side * scale / 2) * 2) for side in largest)
        steps = np.diff([self.times[i] if self.times is not None else 0 for i in indices])
        starts = np.cumsum([0, *np.where(steps > _TICK, steps, PHOTO_SECONDS)])
        buffer = io.BytesIO()
        with av.open(buffer, "w", "webm", options={"fflags": "bitexact"}) as container:
            rate = Fraction(1 / np.median(np.diff(starts)) if len(steps) else 1)
            stream = container.add_stream("libvpx-vp9", rate.limit_denominator(1001))
            encoder = stream.codec_context
            encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
            encoder.time_base, encoder.options = _TICK, dict(_ENCODING)
            for index, start in zip(indices, starts, strict=True):
                picture = self._drawn(index, results[index], width, height)
                frame = av.VideoFrame.from_ndarray(picture, "rgb24")
                frame.pts, frame.time_base = round(start / _TICK), _TICK
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return {_FILE: buffer.getvalue()}

    def advice(self, folder: Path) -> str:
        return f"Watch {folder / _FILE}"

    def _drawn(self, index: int, objects: Objects, width: int, height: int) -> np.ndarray:
        photo = self.photos[index]
        scale = min(height / photo.shape[0], width / photo.shape[1])
        shape = [max(1, round(side * scale)) for side in photo.shape]
        small = cv2.resize(read_photo(photo.path, SIDE), shape[::-1], interpolation=cv2.INTER_AREA)
        for item in self._objects(index, objects).resized(shape):
            own = item.category.colour if item.id == item.category.number else None
            colour = own or label_colour((item.id - 1) % 100 + 1)
            part, mask = item.box.of(small), item.mask.astype(np.uint8)
            part[item.mask] = 0.6 * part[item.mask] + 0.4 * np.array(colour)
            rings = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
            cv2.drawContours(small, rings, -1, colour, 2, offset=item.box[:2])
        canvas = Image.new("RGB", (width, height))
        canvas.paste(Image.fromarray(small), ((width - shape[1]) // 2, (height - shape[0]) // 2))
        caption = photo.name.encode(errors="replace").decode()
        size = max(10, max(width, height) // 50)
        ImageDraw.Draw(canvas).text(
            (size // 2, size // 3), caption, font_size=size, stroke_width=1, stroke_fill="black"
        )
        return np.array(canvas)
