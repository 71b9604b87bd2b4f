"""Masks for nerfstudio, at each of its downscale factors.

Its parser looks for `images_2/NAME` and `masks_2/NAME` beside the `transforms.json` that it is
given, and wants a mask for every frame or for none. So the export is a whole copy of the scene.
"""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2

from maskwright.arrays import check_proportions
from maskwright.errors import InputError
from maskwright.files.exports.base import Export, Files
from maskwright.files.exports.captures import hard
from maskwright.files.images import read_header
from maskwright.files.masks import encode_png
from maskwright.files.output import quoted, read_json
from maskwright.objects import Category, Objects

FACTORS = (1, 2, 4, 8)  # those that ns-process-data makes by default
_FILE = "transforms.json"
_FOLDERS = {"file_path": "images", "depth_file_path": "depths"}


class Nerfstudio(Export):
    """A scene with masks, or only the masks if there is no `transforms.json` beside the photos."""

    def __post_init__(self) -> None:
        super().__post_init__()
        root = Path(os.path.abspath(self.photos.root))
        beside = [place for place in (root, root.parent) if (place / _FILE).is_file()]
        given = self.options.transforms or next(iter(beside), None)
        self._frames: dict[int, dict[str, Any]] = {}
        self._factors = list(FACTORS)
        if given:
            self._read(given / _FILE if given.is_dir() else given)

    def _read(self, path: Path) -> None:
        self._scene, self._home, self.inputs = read_json(path), path.parent, [path]
        try:
            frames = {str(frame["file_path"]): frame for frame in self._scene["frames"]}
        except (KeyError, TypeError):
            frames = {}
        if not frames:
            raise InputError(f"{path}: it lists no frames with a file_path; give nerfstudio's file")
        self._frames = {i: frames[name] for i, name in self._match(frames, path).items()}
        made = (folder.name.removeprefix("images_") for folder in self._home.glob("images_*"))
        self._factors = sorted({*FACTORS, *(int(n) for n in made if n.isdecimal() and int(n))})

    def names(self, index: int) -> list[str]:
        if self._frames and index not in self._frames:
            return []
        return [*(self._mask_name(index, factor) for factor in self._factors), *self._copies(index)]

    def photo_files(self, index: int, objects: Objects, classes: Sequence[Category]) -> Files:
        if not self.names(index):
            return {}
        mask, copies = self._stored_mask(index, objects), self._copies(index)
        files = {name: path.read_bytes() for name, path in copies.items()}
        for factor in self._factors:
            shape = [max(1, side // factor) for side in mask.shape]
            # FFmpeg may have rounded a smaller photo's size either way.
            if self._frames and (path := copies.get(self._copy_name(index, "file_path", factor))):
                upright, orientation = read_header(path)
                shape = list(upright[:: -1 if orientation >= 5 else 1])
                check_proportions(tuple(shape), mask.shape, str(path))
            small = cv2.resize(mask, shape[::-1], interpolation=cv2.INTER_AREA)
            files[self._mask_name(index, factor)] = encode_png(hard(small))
        return files

    def set_files(self, results: Mapping[int, Objects], classes: Sequence[Category]) -> Files:
        if not self._frames:
            return {}
        frames, renamed = [], {}
        for index, frame in self._frames.items():
            if index in results:
                paths = {key: self._copy_name(index, key, 1) for key in _FOLDERS if key in frame}
                frames.append({**frame, **paths, "mask_path": self._mask_name(index, 1)})
                renamed[Path(frame["file_path"])] = paths["file_path"]
        scene, files = {**self._scene, "frames": frames}, {}
        for key in ("train_filenames", "val_filenames", "test_filenames"):
            if key in scene:
                scene[key] = [renamed[Path(name)] for name in scene[key] if Path(name) in renamed]
        if (cloud := self._home / str(scene.get("ply_file_path"))).is_file():
            scene["ply_file_path"] = "sparse_pc.ply"
            files["sparse_pc.ply"] = cloud.read_bytes()
        return {**files, _FILE: json.dumps(scene, indent=1).encode()}

    def advice(self, folder: Path) -> str:
        if self._frames:
            return f"nerfstudio: run ns-train nerfacto --data {quoted(folder)}"
        return (
            f"nerfstudio: no {_FILE} lies beside the photos. Name one with --transforms, or give "
            f"its colmap parser --masks-path {quoted(folder.absolute() / 'masks')}"
        )

    def _mask_name(self, index: int, factor: int) -> str:
        stem = self.photos[index].stem
        return f"{_scaled('masks', factor)}/{stem.replace('/', '_') if self._frames else stem}.png"

    def _copy_name(self, index: int, key: str, factor: int) -> str:
        suffix = Path(self._frames[index][key]).suffix
        stem = self.photos[index].stem.replace("/", "_")
        return f"{_scaled(_FOLDERS[key], factor)}/{stem}{suffix}"

    def _copies(self, index: int) -> dict[str, Path]:
        """Return the frame's photo and depth map, at each size that exists, by their new names."""
        copies = {}
        for key in _FOLDERS.keys() & self._frames.get(index, {}).keys():
            full = self._home / self._frames[index][key].replace("\\", "/")
            for factor in self._factors:
                small = self._home / _scaled(_FOLDERS[key], factor) / full.name
                if (path := full if factor == 1 else small).is_file():
                    copies[self._copy_name(index, key, factor)] = path
            if key == "file_path":
                copies.setdefault(self._copy_name(index, key, 1), self.photos[index].path)
        return dict(sorted(copies.items()))


def _scaled(folder: str, factor: int) -> str:
    return folder if factor == 1 else f"{folder}_{factor}"
