"""pydensecrf's helpers, which build unary energies and pairwise features."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from maskwright.errors import InputError
from maskwright.scores import on_host, range_error
from maskwright.threads import run_each

_OVERSHOOT = 0.25  # scripts count on clipping after a cubic resize; logits stray much further
_PART = 2**17  # so many values stay in a core's cache between NumPy's passes


def unary_from_labels(
    labels: Any, n_labels: int, gt_prob: float, zero_unsure: bool = True
) -> np.ndarray:
    """Return the (n_labels, points) energy of a label map that is right with chance `gt_prob`.

    With `zero_unsure`, 0 marks points of unknown label, and the labels count from 1.
    """
    if not 0 < gt_prob < 1:
        raise InputError(f"gt_prob is {gt_prob}; give a number between 0 and 1")
    given = on_host(labels).ravel()
    rows = given.astype(np.intp) - bool(zero_unsure)
    if not (given % 1 == 0).all() or given.min() < 0 or rows.max() >= n_labels:
        raise InputError(
            f"labels run from {given.min()} to {given.max()}; give whole numbers from 0 to "
            f"{n_labels - 1 + bool(zero_unsure)}"
        )
    costs = np.full((n_labels, n_labels + 1), -np.log((1 - gt_prob) / max(1, n_labels - 1)))
    np.fill_diagonal(costs, -np.log(gt_prob))
    costs[:, -1] = np.log(n_labels)  # row −1, the unknown label
    return costs.astype(np.float32).take(rows, axis=1)


def unary_from_softmax(
    sm: Any, scale: float | None = None, clip: float | None = 1e-5
) -> np.ndarray:
    """Return −ln p as (labels, points), from probabilities with the labels first.

    `scale` is the share of p in a mixture with the uniform distribution. `clip` is the least p.
    """
    probs = on_host(sm)
    if scale is not None and not 0 < scale <= 1:
        raise InputError(f"scale is {scale}; give a number above 0, up to 1")
    values, energy = probs.reshape(-1), np.empty(probs.size, np.float32)

    def convert(start: int) -> None:
        part = values[start : start + _PART].astype(np.result_type(values, np.float32), copy=False)
        if not -_OVERSHOOT <= part.min() <= part.max() <= 1 + _OVERSHOOT:
            raise range_error(probs, "sm")
        if scale is not None:
            part = part * scale + (1 - scale) / len(probs)
        out = energy[start : start + _PART]
        np.negative(np.log(part if clip is None else part.clip(clip, 1), out=out), out=out)

    run_each(convert, range(0, len(values), _PART))
    return energy.reshape(len(probs), -1)


def create_pairwise_gaussian(sdims: Sequence[float], shape: Sequence[int]) -> np.ndarray:
    """Return (axes, points) features: each point's place in `shape`, over that axis's width."""
    if len(sdims) != len(shape):
        raise InputError(f"sdims is {sdims!r}; give one width for each axis of {tuple(shape)}")
    places = np.indices(shape, np.float32).reshape(len(shape), -1)
    return places / np.array(sdims, np.float32)[:, None]


def create_pairwise_bilateral(
    sdims: Sequence[float], schan: Any, img: Any, chdim: int = -1
) -> np.ndarray:
    """Return features of place and of channel values, for an image with any number of axes.

    `chdim` is the channels' axis, and −1 means that there is none. `schan` is one width, or one
    per channel. Where `sdims` or `schan` is short, the remaining widths are 1.
    """
    image = on_host(img).astype(np.float32)
    channels = image[None] if chdim == -1 else np.moveaxis(image, chdim, 0)
    shape = channels.shape[1:]
    widths = np.ones(len(channels), np.float32)
    if np.size(schan) > len(widths):
        raise InputError(f"schan is {schan!r}, for {len(widths)} channels; check chdim")
    widths[: len(schan) if np.ndim(schan) else None] = schan
    places = create_pairwise_gaussian([*sdims, *[1] * (len(shape) - len(sdims))], shape)
    return np.concatenate([places, channels.reshape(len(widths), -1) / widths[:, None]])


def compute_unary(labels: Any, M: int, GT_PROB: float = 0.5) -> np.ndarray:
    """The old name of `unary_from_labels`."""
    warnings.warn("use unary_from_labels", DeprecationWarning, stacklevel=2)
    return unary_from_labels(labels, M, GT_PROB)


def softmax_to_unary(sm: Any, GT_PROB: float = 1) -> np.ndarray:
    """The old name of `unary_from_softmax`, which does not clip."""
    warnings.warn("use unary_from_softmax", DeprecationWarning, stacklevel=2)
    return unary_from_softmax(sm, GT_PROB, clip=None)
