"""Make MMEngine load weights only, from wherever a config names them."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import torch
from mmengine.dist import barrier, is_main_process
from mmengine.fileio import get_file_backend
from mmengine.runner import CheckpointLoader
from mmengine.runner import checkpoint as stock
from safetensors.torch import load_file

from maskwright.errors import InputError

from ..checkpoints import load_checkpoint


def load_from_local(filename: str, map_location: Any = None) -> Any:
    path = os.path.expanduser(filename)
    if path.endswith(".safetensors") and os.path.isfile(path):
        return load_file(path)
    return load_checkpoint(path, map_location)


def load_from_http(address: str, map_location: Any = None) -> Any:
    """Download to where torch would, so that a file that it has cached is used."""
    path = Path(torch.hub.get_dir(), "checkpoints", Path(urlparse(address).path).name)
    for is_turn in (is_main_process(), True):  # the others find the first one's file, if shared
        if is_turn and not path.is_file():
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                torch.hub.download_url_to_file(address, str(path), progress=os.isatty(2))
            except OSError as error:
                raise InputError(f"{address}: cannot be downloaded. Save it as {path}") from error
        barrier()
    return load_from_local(str(path), map_location)


def load_from_zoo(filename: str, map_location: Any = None) -> Any:
    """Look a name up in one of MMEngine's lists of addresses."""
    zoo, _, name = filename.partition("://")
    if zoo in ("torchvision", "modelzoo"):
        addresses = stock.get_torchvision_models()
    elif zoo == "mmcls":
        addresses = stock.get_mmcls_models()
    else:
        addresses = stock.get_external_models()
        name = stock.get_deprecated_model_names().get(name, name)
    if not str(addresses.get(name)).startswith(("http://", "https://")):
        raise InputError(f"{filename}: MMEngine has no address for it. Give the file's path")
    checkpoint = load_from_http(addresses[name], map_location)
    if zoo != "mmcls":
        return checkpoint
    weights = checkpoint.get("state_dict", checkpoint).items()  # of a classifier: keep its backbone
    prefix = "backbone."
    return {"state_dict": {k.removeprefix(prefix): v for k, v in weights if k.startswith(prefix)}}


def load_from_ceph(filename: str, map_location: Any = None) -> Any:
    content = get_file_backend(filename, backend_args={"backend": "petrel"}).get(filename)
    return load_checkpoint(io.BytesIO(content), map_location)


def load_from_pavi(filename: str, map_location: Any = None) -> Any:
    raise InputError(f"{filename}: cannot be loaded safely from there. Give a local copy's path")


# Every scheme that MMEngine has: its prefixes, our loader and MMEngine's own.
_SCHEMES: list[tuple[list[str], Callable, Callable]] = [
    ([""], load_from_local, stock.load_from_local),
    (["http://", "https://"], load_from_http, stock.load_from_http),
    (["modelzoo://", "torchvision://"], load_from_zoo, stock.load_from_torchvision),
    (["open-mmlab://", "openmmlab://"], load_from_zoo, stock.load_from_openmmlab),
    (["mmcls://"], load_from_zoo, stock.load_from_mmcls),
    ([r"(\S+\:)?s3://", r"(\S+\:)?petrel://"], load_from_ceph, stock.load_from_ceph),
    (["pavi://"], load_from_pavi, stock.load_from_pavi),
]


@contextmanager
def safe_loading() -> Iterator[None]:
    """Register our loaders in place of MMEngine's for a while."""
    for prefixes, ours, _ in _SCHEMES:
        CheckpointLoader.register_scheme(prefixes, ours, force=True)
    try:
        yield
    finally:
        for prefixes, _, theirs in _SCHEMES:
            CheckpointLoader.register_scheme(prefixes, theirs, force=True)
