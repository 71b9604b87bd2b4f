"""A Pillow plugin for TIFFs of float colours, which Pillow's own does not open. OpenCV decodes."""

from typing import IO

import cv2
import numpy as np
from PIL import Image, ImageFile
from PIL import TiffImagePlugin as tiff
from PIL.ExifTags import Base

from maskwright.exposure import to_eight_bits

FORMAT = "FLOAT_TIFF"
_FLOAT, _INTERLEAVED = 3, 1  # values of the tags SampleFormat and PlanarConfiguration


class FloatTiff(ImageFile.ImageFile):
    """The upright picture in 8 bits. `float_samples` gives its own values."""

    format, format_description = FORMAT, "TIFF of float colours"

    def _open(self) -> None:
        assert self.fp
        header = self.fp.read(16)
        tags = tiff.ImageFileDirectory_v2(header if header[2] == ord("+") else header[:8])
        self.fp.seek(tags.next)
        tags.load(self.fp)
        if not (
            set(tags.get(tiff.SAMPLEFORMAT, ())) == {_FLOAT}
            and set(tags[tiff.BITSPERSAMPLE]) <= {32, 64}
            and tags.get(tiff.SAMPLESPERPIXEL) in (3, 4)
            and tags.get(tiff.PLANAR_CONFIGURATION, _INTERLEAVED) == _INTERLEAVED
        ):
            raise SyntaxError("not a TIFF of float colours")
        size = tags[tiff.IMAGEWIDTH], tags[tiff.IMAGELENGTH]
        self.info["original_orientation"] = orientation = tags.get(Base.Orientation, 1)
        self._size = size[::-1] if orientation in range(5, 9) else size
        self._mode = "RGBA"[: tags[tiff.SAMPLESPERPIXEL]]
        self.tile = [ImageFile._Tile(FORMAT, (0, 0, *self.size))]


class _Decoder(ImageFile.PyDecoder):
    _pulls_fd = True

    def decode(self, buffer: object) -> tuple[int, int]:
        assert self.fd
        samples = float_samples(self.fd)
        alpha = np.rint(np.nan_to_num(samples[..., 3:]).clip(0, 1) * 255).astype(np.uint8)
        self.set_as_raw(np.dstack([to_eight_bits(samples[..., :3]), alpha]).tobytes())
        return -1, 0


def float_samples(file: IO[bytes]) -> np.ndarray:
    """Return the upright RGB or RGBA floats of an open file."""
    file.seek(0)
    samples = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise OSError("its floats are damaged or cut short")
    return samples[..., [2, 1, 0, 3][: samples.shape[2]]]


Image.register_open(FORMAT, FloatTiff, lambda prefix: prefix[:4] in tiff.PREFIXES)
Image.register_decoder(FORMAT, _Decoder)
