"""Finding pretrained weights: in the user's folder, in the download cache, or on Hugging Face."""

import logging
import os
from pathlib import Path

from maskwright.errors import InputError

FILE = "model.safetensors"
Folder = str | os.PathLike[str] | None


def find_weights(model: str, folder: Folder = None) -> Path:
    """Return the weights file of the timm model `model`, downloading it on first use.

    With `folder`, or else the variable `MASKWRIGHT_WEIGHTS`, it is `FOLDER/<model>.safetensors`
    and the network is not used.
    """
    source = f"https://huggingface.co/timm/{model}/resolve/main/{FILE}"
    if folder := folder or os.environ.get("MASKWRIGHT_WEIGHTS"):
        path = Path(folder, f"{model}.safetensors")
        if not path.is_file():
            raise InputError(f"{path}: no such file. Save {source} under that name.")
        return path

    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(f"timm/{model}", FILE)
    if isinstance(cached, str):
        return Path(cached)
    log = logging.getLogger("huggingface_hub")
    level = log.level
    log.setLevel(logging.ERROR)  # it logs each retry, and a failure is to be one line
    try:
        return Path(hub.hf_hub_download(f"timm/{model}", FILE))
    except Exception as error:  # the hub passes on the errors of whichever HTTP client it uses
        raise InputError(
            f"{model}: cannot download the weights ({type(error).__name__}). Connect once, or "
            f"save {source} as FOLDER/{model}.safetensors and give FOLDER as --weights "
            "or in MASKWRIGHT_WEIGHTS."
        ) from error
    finally:
        log.setLevel(level)
