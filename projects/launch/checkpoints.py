"""Load checkpoints without running code from them.

Both frameworks unpickle freely. `torch.load(weights_only=True)` cannot stand in: it does not read
Detectron2's plain pickles, and takes no allow-list for MMEngine's logs before torch 2.5.
"""

import pickle
import sys
import zipfile
from collections.abc import Sequence
from importlib import import_module
from os import PathLike
from types import SimpleNamespace
from typing import IO, Any

import torch

from maskwright.errors import InputError

_NUMPY_CORE = "numpy._core" if "numpy._core.multiarray" in sys.modules else "numpy.core"
_ALLOWED = {
    "builtins": {"bytearray", "bytes", "complex", "frozenset", "set", "slice"},
    "_codecs": {"encode"},
    "collections": {"Counter", "OrderedDict"},
    "numpy": {"dtype", "ndarray"},
    f"{_NUMPY_CORE}.multiarray": {"_reconstruct", "scalar"},
    f"{_NUMPY_CORE}.numeric": {"_frombuffer"},
    "torch": {"Size", "device"},
    "torch._utils": {"_rebuild_parameter", "_rebuild_tensor", "_rebuild_tensor_v2"},
    "mmengine.config.config": {"ConfigDict"},
    "mmengine.logging.history_buffer": {"HistoryBuffer"},
}


def _log_statistic(owner: Any, name: str) -> Any:
    """Stand in for `getattr`, by which MMEngine's logs name their four statistics."""
    is_log = owner is import_module("mmengine.logging").HistoryBuffer
    if not is_log or name not in ("current", "max", "mean", "min"):
        raise pickle.UnpicklingError(f"it asks for the attribute {name!r}")
    return getattr(owner, name)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("__builtin__", "builtins")
        if module.startswith(("numpy.core.", "numpy._core.")):  # renamed in NumPy 2
            module = f"{_NUMPY_CORE}.{module.split('.', 2)[2]}"
        if (module, name) == ("builtins", "getattr"):
            return _log_statistic
        if name not in _ALLOWED.get(module, ()):
            raise pickle.UnpicklingError(f"it asks for {module}.{name}")
        return getattr(import_module(module), name)


_PICKLE = SimpleNamespace(
    __name__=__name__,
    Unpickler=_Unpickler,
    load=lambda file, **options: _Unpickler(file, **options).load(),
)


def _read(file: IO[bytes], plain_pickle: bool, map_location: Any) -> Any:
    if plain_pickle:
        return _Unpickler(file, encoding="latin1").load()
    if file.read(2) == b"PK":
        with zipfile.ZipFile(file) as archive:
            if any(name.lower().endswith("constants.pkl") for name in archive.namelist()):
                raise pickle.UnpicklingError("it is a TorchScript program")
    file.seek(0)
    return torch.load(file, map_location, pickle_module=_PICKLE, weights_only=False)


def load_checkpoint(source: str | PathLike | IO[bytes], map_location: Any = "cpu") -> Any:
    """Read a torch file, or a Detectron2 `.pkl`, that holds only tensors, arrays and plain data."""
    try:
        if isinstance(source, str | PathLike):
            with open(source, "rb") as file:
                checkpoint = _read(file, str(source).endswith(".pkl"), map_location)
        else:
            checkpoint = _read(source, False, map_location)
    except FileNotFoundError:
        raise InputError(
            f"{source}: no such checkpoint. Train one with tools/train.py, or put one at that path"
        ) from None
    except Exception as error:  # a damaged pickle can raise anything
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(
            f"{source}: not loaded, as it is damaged or holds more than weights ({cause}). "
            "Get the file again, or save its state_dict alone"
        ) from None
    if isinstance(checkpoint, dict) and isinstance(checkpoint.get("meta"), dict):
        checkpoint["meta"].pop("config", None)  # MMEngine would run this text when it resumes
    return checkpoint


def needs_checkpoint(config: object) -> InputError:
    """Return the error for a test of a model that has no trained weights."""
    return InputError(
        f"{config}: this model needs a checkpoint. "
        "Train one with tools/train.py and give its path after the config's"
    )


def lacks_weights(checkpoint: object, names: Sequence[str]) -> InputError:
    """Return the error for a checkpoint that would leave layers at random."""
    return InputError(
        f"{checkpoint}: lacks {len(names)} of this model's weights, such as {names[0]}. "
        "Give a checkpoint that was trained with this config"
    )
