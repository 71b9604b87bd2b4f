"""Masks and cut-outs for reconstruction tools, in the orientation in which photos are stored."""

import io
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from maskwright.errors import InputError
from maskwright.files.colmap import Camera, model_files, read_model, undistort
from maskwright.files.exports.base import Export, Files
from maskwright.files.images import (
    open_image,
    read_alpha,
    read_photo,
    read_profile,
    read_samples,
    to_stored,
)
from maskwright.files.masks import encode_png
from maskwright.files.output import quoted
from maskwright.files.photos import Photo
from maskwright.objects import Category, Objects

# For each tool: the name of a photo's mask, and what the user does with the masks.
TOOLS = {
    "colmap": ("{name}.png", "COLMAP: give feature_extractor --ImageReader.mask_path {word}"),
    "meshroom": (
        "{stem}.png",
        "Meshroom: set Masks Folder of FeatureExtraction, and Masks Folders of PrepareDenseScene, "
        "to {out}, with png as the mask file extension",
    ),
    "openmvs": (
        "{stem}.mask.png",
        "OpenMVS reads undistorted photos. Unless these are, export again with --colmap-model "
        "SPARSE. Then give DensifyPointCloud --ignore-mask-label 0 --mask-path {absolute}",
    ),
    "realitycapture": (
        "{name}.mask.png",
        "RealityCapture: copy the files in {out} beside the photos, and import both together",
    ),
    "metashape": (
        "{bare}_mask.png",
        "Metashape: import masks From File, with the template {{filename}}_mask.png, from {out}",
    ),
}
_AFTER_UNDISTORTION = {
    "colmap": "COLMAP: give stereo_fusion --StereoFusion.mask_path {word}",
    "openmvs": "OpenMVS: give DensifyPointCloud --ignore-mask-label 0 --mask-path {absolute}",
    "rgba": "Give your trainer the undistorted model, with {out} in place of its images",
}
_PNG_HEADER = 33  # the length of the signature and the first chunk


class _Capture(Export):
    """An export that a COLMAP model may turn into one for the undistorted photos."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._lenses: dict[int, tuple[Camera, Camera]] = {}
        self._names = {index: photo.name for index, photo in enumerate(self.photos)}
        if self.options.colmap_model and self.format in _AFTER_UNDISTORTION:
            self.folder = f"{self.format}-undistorted"
            self._read_models(self.options.colmap_model, self.options.undistorted)

    def _read_models(self, sparse: Path, dense: Path | None) -> None:
        model, pinholes = read_model(sparse), read_model(dense) if dense else None
        self.inputs = [*model_files(sparse), *(model_files(dense) if dense else [])]
        self._names = self._match((n for n in model if n in (pinholes or model)), sparse)
        if not self._names or any("PINHOLE" not in c.model for c in (pinholes or {}).values()):
            raise InputError(
                f"{dense}: it is not the undistorted form of {sparse}; "
                "give the output_path of image_undistorter"
            )
        default = cache(Camera.undistorted)
        for index, name in self._names.items():
            photo, camera = self.photos[index], model[name]
            height, width = photo.shape[:: -1 if photo.orientation >= 5 else 1]
            if (camera.width, camera.height) != (width, height):
                raise InputError(
                    f"{sparse}: its {name} is {camera.width}×{camera.height}, but {photo.path} is "
                    f"stored as {width}×{height}; give the model from before undistortion"
                )
            if not (target := pinholes[name] if pinholes else default(camera)):
                raise InputError(
                    f"{sparse}: the undistorted size of {name} cannot be foreseen; "
                    "run image_undistorter, and give its output_path as --undistorted"
                )
            self._lenses[index] = camera, target
            # A model may record absolute paths. Ours stay inside the export's folder.
            path = PurePosixPath(name.replace("\\", "/"))
            is_outside = path.is_absolute() or ".." in path.parts or ":" in path.parts[0]
            self._names[index] = path.name if is_outside else str(path)

    def _warped(self, index: int, stored: np.ndarray) -> np.ndarray:
        return undistort(stored, *self._lenses[index]) if self._lenses else stored

    def _say(self, advice: str, folder: Path) -> str:
        advice = _AFTER_UNDISTORTION[self.format] if self._lenses else advice
        return advice.format(out=folder, word=quoted(folder), absolute=quoted(folder.absolute()))


class ToolMasks(_Capture):
    """One 8-bit mask for each photo: 255 where the tool should look, and 0 elsewhere."""

    def names(self, index: int) -> list[str]:
        if index not in self._names:
            return []
        name = PurePosixPath(self._names[index])
        return [TOOLS[self.format][0].format(name=name, stem=name.stem, bare=name.with_suffix(""))]

    def photo_files(self, index: int, objects: Objects, classes: Sequence[Category]) -> Files:
        return {
            name: encode_png(hard(self._warped(index, self._stored_mask(index, objects))))
            for name in self.names(index)
        }

    def advice(self, folder: Path) -> str:
        return self._say(TOOLS[self.format][1], folder)


class Cutouts(_Capture):
    """PNG files with straight alpha. For a model they bear its names, even those in .jpg."""

    def names(self, index: int) -> list[str]:
        if not self._lenses:
            return [f"{self.photos[index].stem}.png"]
        return [self._names[index]] if index in self._names else []

    def photo_files(self, index: int, objects: Objects, classes: Sequence[Category]) -> Files:
        return {name: self._cut_out(index, objects) for name in self.names(index)}

    def advice(self, folder: Path) -> str:
        advice = (
            "The cut-outs are in {out}. A splatting trainer looks for the names that COLMAP "
            "recorded, so for one, export again with --colmap-model SPARSE"
        )
        return self._say(advice, folder)

    def _cut_out(self, index: int, objects: Objects) -> bytes:
        photo, region = self.photos[index], self._region(index, objects)
        colours, alpha = read_photo(photo.path), region * np.uint8(255)
        if self.options.smooth:
            assert self.matte, "smooth cut-outs need a matte"
            soft = self.matte(colours, region)
            colours, alpha = soft[..., :3], soft[..., 3]
        if (own_alpha := read_alpha(photo.path)) is not None:
            alpha = np.minimum(alpha, own_alpha)
        samples = read_samples(photo.path)
        if samples is not None and samples.dtype.kind in "iu" and _fits_16_bits(samples):
            planes = np.atleast_3d(samples).astype(np.uint16)
            colours = planes[..., :3] if planes.shape[2] >= 3 else planes[..., [0, 0, 0]]
        colours, alpha = (
            self._warped(index, to_stored(np.ascontiguousarray(part), photo.orientation))
            for part in (colours, alpha)
        )
        if not self.options.smooth and own_alpha is None:
            alpha = hard(alpha)
        return encode_cutout(colours, alpha, photo)


def hard(mask: np.ndarray) -> np.ndarray:
    """Return a resampled `uint8` mask with only 0 and 255 again."""
    return cv2.threshold(mask, 127, 255, cv2.THRESH_BINARY)[1]


def encode_cutout(colours: np.ndarray, alpha: np.ndarray, photo: Photo) -> bytes:
    """Return a PNG file of stored 8-bit or 16-bit colours, with the photo's EXIF and profile."""
    with open_image(photo.path) as image:
        exif = _exif(image.info.get("exif"), photo.orientation)
    profile = read_profile(photo.path)
    if colours.dtype == np.uint8:
        return encode_png(cv2.merge([colours, alpha]), exif=exif, icc_profile=profile)
    png = cv2.imencode(".png", np.dstack([colours[..., ::-1], alpha * np.uint16(257)]))[1].tobytes()
    chunks = io.BytesIO()  # Pillow writes no 16-bit colours, and OpenCV no metadata
    if profile:
        PngImagePlugin.putchunk(chunks, b"iCCP", b"ICC\0\0", zlib.compress(profile))
    if exif:
        PngImagePlugin.putchunk(chunks, b"eXIf", exif.removeprefix(b"Exif\0\0"))
    return png[:_PNG_HEADER] + chunks.getvalue() + png[_PNG_HEADER:]


def _exif(own: bytes | None, orientation: int) -> bytes | None:
    """Return the photo's EXIF block, so that it states `orientation`. HEIC's does not."""
    exif = Image.Exif()
    with suppress(SyntaxError, ValueError):
        exif.load(own or b"")
    if exif.get(ExifTags.Base.Orientation, 1) == orientation:
        return own
    exif[ExifTags.Base.Orientation] = orientation
    return exif.tobytes()


def _fits_16_bits(samples: np.ndarray) -> bool:
    return bool(samples.min() >= 0 and samples.max() < 2**16)
