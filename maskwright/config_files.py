"""Find the config files that are installed with the package."""

from importlib import import_module
from pathlib import Path

from maskwright.errors import InputError


def config_path(name: str) -> str:
    """Return the absolute path of a shipped config, such as "psp_fuse/psp_fuse_r50_voc12.py".

    A config in any folder inherits from it with
    `_base_ = [__import__("maskwright").config_path(name)]`.
    """
    root = Path(import_module("maskwright.configs").__path__[0])  # setup.py maps it from configs/
    if not (root / name).is_file():
        raise InputError(f"{name}: no such config. Give a path, or the name of one in {root}")
    return str(root / name)
