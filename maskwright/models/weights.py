"""Finding pretrained weights: in the user's folder, in the download cache, or on Hugging Face."""

import os
import sys
from pathlib import Path

from safetensors import SafetensorError, safe_open

from maskwright.errors import InputError

FILE = "model.safetensors"
DINO = "vit_small_patch14_reg4_dinov2.lvd142m"
SAM = "sam2.1-hiera-tiny"
# The publisher and the revision of each model that Maskwright's figures were measured with.
PINNED = {
    DINO: ("timm", "c04b5193082a8d5b0c4856c7937384a48136c5de"),
    SAM: ("facebook", "de431c4043854a71d8101e17995dfe596bf101a5"),
    "resnet18.a1_in1k": ("timm", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    "resnet50.a1_in1k": ("timm", "767268603ca0cb0bfe326fa87277f19c419566ef"),
}
Folder = str | os.PathLike[str] | None


def find_weights(model: str, folder: Folder = None) -> Path:
    """Return the weights file of a pinned model or any other of timm's, downloading it if need be.

    With `folder`, or else the variable `MASKWRIGHT_WEIGHTS`, it is `FOLDER/<model>.safetensors`
    and the network is not used.
    """
    publisher, revision = PINNED.get(model, ("timm", "main"))
    source = f"https://huggingface.co/{publisher}/{model}/resolve/{revision}/{FILE}"
    if folder := folder or os.environ.get("MASKWRIGHT_WEIGHTS"):
        path = Path(folder, f"{model}.safetensors")
        if not path.is_file():
            raise InputError(f"{path}: no such file. Save {source} under that name.")
    else:
        try:
            path = _download(f"{publisher}/{model}", revision)
        except Exception as error:  # the hub passes on the errors of whichever client it uses
            cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
            raise InputError(
                f"{model}: cannot download the weights ({cause}). Connect once, or save {source} "
                f"as FOLDER/{model}.safetensors and give FOLDER as --weights "
                "or in MASKWRIGHT_WEIGHTS."
            ) from error
    try:
        with safe_open(path, "numpy"):
            return path
    except SafetensorError as error:
        message = f"{path.resolve()}: the weights are damaged. Delete and download them again."
        raise InputError(message) from error


def _download(repository: str, revision: str) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.constants import HF_HUB_CACHE

    # The hub's documented layout. Asking the library would first import all of its network code.
    home = Path(HF_HUB_CACHE, "models--" + repository.replace("/", "--"))
    branch = home / "refs" / revision
    cached = home / "snapshots" / (branch.read_text() if branch.is_file() else revision) / FILE
    if cached.is_file():
        return cached
    # The download itself retries for half a minute, and then hides the cause. This does neither.
    size = hub.get_hf_file_metadata(hub.hf_hub_url(repository, FILE, revision=revision)).size or 0
    print(f"Downloading {repository} ({size / 1e6:.0f} MB), once.", file=sys.stderr)
    return Path(hub.hf_hub_download(repository, FILE, revision=revision))
