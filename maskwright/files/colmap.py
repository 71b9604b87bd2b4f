"""COLMAP's sparse models: the photos' names, their cameras, and how COLMAP undistorts them.

As in COLMAP, the centre of the first pixel is at (0.5, 0.5).
"""

import mmap
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from maskwright.errors import InputError

# Each camera model's parameters, in the order of the models' numbers.
_MODELS = {
    "SIMPLE_PINHOLE": "f cx cy",
    "PINHOLE": "fx fy cx cy",
    "SIMPLE_RADIAL": "f cx cy k1",
    "RADIAL": "f cx cy k1 k2",
    "OPENCV": "fx fy cx cy k1 k2 p1 p2",
    "OPENCV_FISHEYE": "fx fy cx cy k1 k2 k3 k4",
    "FULL_OPENCV": "fx fy cx cy k1 k2 p1 p2 k3 d1 d2 d3",  # d: the radial factor's denominator
    "FOV": "fx fy cx cy omega",
    "SIMPLE_RADIAL_FISHEYE": "f cx cy k1",
    "RADIAL_FISHEYE": "f cx cy k1 k2",
    "THIN_PRISM_FISHEYE": "fx fy cx cy k1 k2 p1 p2 k3 k4 sx sy",
}
_GRID = 4  # the warp is computed every so many pixels, and interpolated between


@dataclass(frozen=True)
class Camera:
    model: str
    width: int
    height: int
    parameters: tuple[float, ...]

    def __getitem__(self, name: str) -> float:
        """Return a parameter, or 0 for a distortion that the model lacks."""
        values = dict(zip(_MODELS[self.model].split(), self.parameters, strict=True))
        return values.get(name, values["f"] if name in ("fx", "fy") and "f" in values else 0.0)

    def distort(self, points: np.ndarray) -> np.ndarray:
        """Move points x + iy of the plane z = 1 as the lens does."""
        radius = np.maximum(np.abs(points), 1e-12)
        if omega := self["omega"]:
            return points * np.arctan(2 * radius * np.tan(omega / 2)) / (radius * omega)
        if "FISHEYE" in self.model:
            points = points * np.arctan(radius) / radius
        x, y, square = points.real, points.imag, np.abs(points) ** 2
        radial = np.polyval([*(self[k] for k in ("k4", "k3", "k2", "k1")), 1], square)
        radial /= np.polyval([*(self[d] for d in ("d3", "d2", "d1")), 1], square)
        p1, p2 = self["p1"], self["p2"]
        along_x = 2 * p1 * x * y + p2 * (square + 2 * x * x) + self["sx"] * square
        along_y = 2 * p2 * x * y + p1 * (square + 2 * y * y) + self["sy"] * square
        return points * radial + along_x + 1j * along_y

    def undistorted(self) -> "Camera | None":
        """Return the camera that `image_undistorter` makes by default, with no blank pixels.

        Return None if the lens cannot be inverted at the photo's border.
        """
        if "PINHOLE" in self.model:
            return self
        xs, ys = np.arange(self.width) + 0.5, np.arange(self.height) + 0.5
        left, right = (self._straighten(np.full_like(ys, x), ys).real for x in xs[[0, -1]])
        top, bottom = (self._straighten(xs, np.full_like(xs, y)).imag for y in ys[[0, -1]])
        sizes, centre = [], []
        for axis, size, low, high in [
            ("x", self.width, left, right),
            ("y", self.height, top, bottom),
        ]:
            if np.isnan(low).any() or np.isnan(high).any():
                return None
            focal, middle = self[f"f{axis}"], self[f"c{axis}"]
            shrink = max(middle / -low.max(), (size - 0.5 - middle) / high.min()) / focal
            sizes.append(max(1, int(np.clip(1 / shrink, 0.2, 2) * size)))
            centre.append(middle * sizes[-1] / size)
        return Camera("PINHOLE", sizes[0], sizes[1], (self["fx"], self["fy"], *centre))

    def _on_plane(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (x - self["cx"]) / self["fx"] + 1j * (y - self["cy"]) / self["fy"]

    def _straighten(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Invert `distort` at these pixels by Newton's method. Where that fails, give NaN."""
        wanted = points = self._on_plane(x, y)
        with np.errstate(all="ignore"):
            for _ in range(30):
                here = self.distort(points)
                a, b = ((self.distort(points + step) - here) / 1e-7 for step in (1e-7, 1e-7j))
                error = wanted - here
                if (np.abs(error) < 1e-10).all():
                    break
                change = (error.conj() * b).imag + 1j * (a.conj() * error).imag
                points = points + change / (a.conj() * b).imag
        return np.where(np.abs(error) < 1e-8, points, complex(np.nan, np.nan))


def undistort(picture: np.ndarray, source: Camera, target: Camera) -> np.ndarray:
    """Return what the pinhole camera `target` sees of a picture taken by `source`."""
    if source == target:
        return picture
    zoom = max(1.0, source["fx"] / target["fx"])  # shrinking comes last, so that it can average
    width, height = round(target.width * zoom), round(target.height * zoom)
    x, y = ((np.arange(-1, side // _GRID + 2) + 0.5) * _GRID for side in (width, height))
    rays = target._on_plane(x * target.width / width, y[:, None] * target.height / height)
    seen = source.distort(rays)
    places = [seen.real * source["fx"] + source["cx"], seen.imag * source["fy"] + source["cy"]]
    maps = [
        cv2.resize((place - 0.5).astype(np.float32), None, fx=_GRID, fy=_GRID)[
            _GRID : _GRID + height, _GRID : _GRID + width
        ]
        for place in places
    ]
    warped = cv2.remap(picture, maps[0], maps[1], cv2.INTER_LINEAR)
    return cv2.resize(warped, (target.width, target.height), interpolation=cv2.INTER_AREA)


def model_files(folder: Path) -> list[Path]:
    """Return the cameras and images files of the model in `folder`, `sparse` or `sparse/0`."""
    for place in (folder, folder / "sparse", folder / "0", folder / "sparse" / "0"):
        for suffix in (".bin", ".txt"):
            files = [place / f"cameras{suffix}", place / f"images{suffix}"]
            if all(file.is_file() for file in files):
                return files
    raise InputError(f"{folder}: it holds no COLMAP model; give the folder with cameras.bin")


def read_model(folder: Path) -> dict[str, Camera]:
    """Return the camera of each registered photo, by the name that COLMAP recorded."""
    cameras_file, images_file = model_files(folder)
    try:
        cameras = dict(_cameras(cameras_file))
        model = {name: cameras[number] for name, number in _images(images_file)}
    except InputError:
        raise
    except (ValueError, KeyError, IndexError, struct.error):
        raise InputError(f"{folder}: its model is damaged; let COLMAP write it again") from None
    if not model:
        raise InputError(f"{images_file}: it registers no photo; give a finished reconstruction")
    return model


def _cameras(path: Path) -> Iterator[tuple[int, Camera]]:
    if path.suffix == ".txt":
        for number, model, width, height, *values in map(str.split, filter(None, _lines(path))):
            yield int(number), _camera(path, model, int(width), int(height), values)
        return
    data, at = path.read_bytes(), 8
    for _ in range(struct.unpack_from("<Q", data)[0]):
        key, kind, columns, rows = struct.unpack_from("<IIQQ", data, at)
        model = dict(enumerate(_MODELS)).get(kind, f"number {kind}")
        count = len(_MODELS.get(model, "").split())
        numbers = list(struct.unpack_from(f"<{count}d", data, at + 24))
        yield key, _camera(path, model, columns, rows, numbers)
        at += 24 + 8 * count


def _camera(path: Path, model: str, width: int, height: int, values: list) -> Camera:
    if model not in _MODELS:
        raise InputError(
            f"{path}: we cannot undistort camera model {model}; segment the undistorted photos"
        )
    camera = Camera(model, width, height, tuple(map(float, values)))
    if not np.isfinite(camera.parameters).all() or min(camera["fx"], camera["fy"]) <= 0:
        raise ValueError("not a camera")
    return camera


def _images(path: Path) -> Iterator[tuple[str, int]]:
    if path.suffix == ".txt":
        lines = _lines(path)
        for line in filter(None, lines):
            *_, camera, name = line.split(maxsplit=9)
            yield name, int(camera)
            next(lines, None)  # its points, which may be an empty line
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        at = 8
        for _ in range(struct.unpack_from("<Q", data)[0]):
            number, end = struct.unpack_from("<I", data, at + 60)[0], data.find(b"\0", at + 64)
            if end < 0:
                raise ValueError("a name has no end")
            yield data[at + 64 : end].decode(errors="surrogateescape"), number
            at = end + 9 + 24 * struct.unpack_from("<Q", data, end + 1)[0]


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        yield from (line.strip() for line in file if not line.startswith("#"))
