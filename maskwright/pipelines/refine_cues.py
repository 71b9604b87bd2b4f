"""The cues of `refine`'s default: what SAM 2.1, the colours and the given mask say about a crop.

A cue is a map over the crop, with values from about −1 to 1. A trait is one number about the
mask as a whole, which tells what kind of mistakes it makes. `refine_weights` joins both.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import softmax

from maskwright.markov.superpixels import to_lab
from maskwright.models.sam import NO_PROMPT, STEP, Decoded, Embedding, Sam
from maskwright.objects import Box
from maskwright.regions import depth, overlap, signed_distance
from maskwright.resampling import resize
from maskwright.tracking.prompts import box_points, spread_points

_SAM_SIDES = (50, 100, 260), (224, 448, 576)  # the side of a crop, and that of its encoding
_COLOURS = 48
_CELLS = 24  # colours are counted on a grid of about this side


class Evidence(NamedTuple):
    """The cues, each at the size of the crop or of SAM's logits, and the traits."""

    cues: dict[str, np.ndarray]
    traits: dict[str, float]


def encode(crop: np.ndarray, sam: Sam) -> Embedding:
    """Encode a crop. A small object is encoded small, and quickly."""
    side = np.interp((crop.shape[0] * crop.shape[1]) ** 0.5, *_SAM_SIDES)
    return sam.encode(crop, STEP * round(side / STEP))


def gather(crop: np.ndarray, mask: np.ndarray, embedding: Embedding, sam: Sam) -> Evidence:
    """Return the evidence on a boolean mask that is neither empty nor full."""
    share = resize(mask.astype(np.float32), *embedding.logits_shape)
    region = share >= min(0.5, share.max())
    outlines = ask_sam(mask, share, region, embedding, sam)
    size = Box.around(mask).area ** 0.5
    side = np.where(mask, np.float32(1), np.float32(-1))
    inward = (signed_distance(mask) - side / 2) / size
    agreed = outlines["loose"] + outlines["hinted_union"] + outlines["recalled"]
    agreed = cv2.resize(agreed / 3, mask.shape[::-1])
    colour = colour_odds(to_lab(crop), (0.5 + agreed).clip(0, 1), np.abs(inward) < 0.135)
    cues = outlines | {
        "bias": np.ones_like(share),
        "blurred_mask": 2 * _blurred(share, 0.025) - 1,
        **differences(share, outlines["hinted_union"], "hinted"),
        **differences(share, outlines["loose_union"], "loose"),
        "mask": side,
        "near_depth": np.tanh(inward / 0.011),
        "far_depth": np.tanh(inward / 0.054),
        "thin": thin_parts(side, max(1, round(0.011 * size))),
        "colour": cv2.GaussianBlur(colour, (0, 0), 1),
    }
    traits = {
        "prior": 1.0,
        "size": float(np.log(np.clip(size, 15, 400) / 150)),
        "trust": edge_trust(crop, mask),
        "sam_trust": edge_trust(crop, agreed > 0),
        "roughness": roughness(mask, size),
        "sam_roughness": roughness(agreed > 0, size),
    }
    return Evidence(cues, traits | agreement(region, outlines))


def ask_sam(
    mask: np.ndarray, share: np.ndarray, region: np.ndarray, embedding: Embedding, sam: Sam
) -> dict[str, np.ndarray]:
    """Return SAM's outlines, from prompts that leave it less and less freedom.

    A loose box finds the parts that the mask missed. A soft hint and a hard one keep nearer to the
    mask. Last, SAM remembers the mask as if from a video's previous frame, and recalls it in the
    same picture: that adds detail, and hardly changes what belongs to the object.
    `share` and `region` are the mask at the size of the logits, soft and hard.
    """
    tight, depths = Box.around(mask), depth(region)
    points = spread_points(depths >= 0.4 * depths.max(), 4)

    def decode(margin: float, hint: np.ndarray | None) -> Decoded:
        box = box_points(tight.widened(margin * tight.area**0.5, mask.shape), mask.shape)
        hints = None if hint is None else hint[None]
        return sam.decode(embedding, np.vstack([box, points])[None], hints)

    def nearest(answer: Decoded) -> np.ndarray:
        weights = softmax([8 * overlap(one > 0, region) for one in answer.logits[0]])
        return np.tensordot(weights.astype(np.float32), answer.logits[0].clip(-8, 8), 1)

    loose, hinted = decode(0.06, None), decode(0, 12 * share - 6)
    soft = decode(0.04, (60 * signed_distance(region) / len(region) + 1).clip(-8, 8))
    memory = sam.memorise(embedding, mask, hinted.pointers[0, 0])
    logits = {
        "loose": nearest(loose),
        "loose_union": loose.logits[0].max(axis=0),
        "soft": nearest(soft),
        "hinted": nearest(hinted),
        "hinted_union": hinted.logits[0].max(axis=0),
        "recalled": sam.decode(sam.recall(embedding, [(0, memory)]), NO_PROMPT).logits[0, 0],
    }
    return {name: np.tanh(one / 4) for name, one in logits.items()}


def differences(share: np.ndarray, outline: np.ndarray, name: str) -> dict[str, np.ndarray]:
    """Compare the mask with an outline around each pixel.

    A coarse mask has the right area in any neighbourhood, so its surplus shows where SAM errs.
    """
    surplus = share - (0.5 + outline).clip(0, 1)
    return {
        f"{name}_near_surplus": 3 * _blurred(surplus, 0.02),
        f"{name}_far_surplus": 5 * _blurred(surplus, 0.06),
        f"{name}_dispute": 5 * _blurred(np.abs(surplus), 0.05),
    }


def agreement(region: np.ndarray, outlines: dict[str, np.ndarray]) -> dict[str, float]:
    """Tell how a mask lies against SAM's outlines. One that runs small has a positive offset."""
    rim = np.abs(signed_distance(region)) < max(0.025 * len(region), 1.5)
    smooth = _blurred(region.astype(np.float32), 0.02) > 0.5
    traits = {"intricacy": min(10 * int(np.sum(smooth != region)) / int(region.sum()), 2)}
    for name in ("loose", "hinted", "recalled"):
        found = outlines[name] > 0
        traits[f"{name}_overlap"] = overlap(found, region)
        traits[f"{name}_beyond"] = min(np.sum(found & ~region) / max(found.sum(), 1), 0.4)
        traits[f"{name}_offset"] = (found[rim].sum() - region[rim].sum()) / max(rim.sum(), 1)
    return traits


def roughness(mask: np.ndarray, size: float) -> float:
    """Return the logarithm of how far smoothing moves an outline. A coarse one hardly moves."""
    levels, window = mask * np.uint8(255), (2 * max(1, round(0.011 * size)) + 1,) * 2
    rim = cv2.morphologyEx(levels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    moved = (cv2.blur(cv2.blur(levels, window), window) > 127) != mask
    return float(np.log(np.count_nonzero(moved) / (np.count_nonzero(rim) / 2 + 1) + 0.02))


def _blurred(values: np.ndarray, share_of_side: float) -> np.ndarray:
    return cv2.GaussianBlur(values, (0, 0), share_of_side * len(values))


def edge_trust(crop: np.ndarray, mask: np.ndarray) -> float:
    """Tell how well an outline sits on the photo's edges, from 0 (chance) to 1.

    This compares the colour step across the outline with the steps 2 to 4 pixels to either side.
    """
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    if not contours:
        return 0.0
    points = np.concatenate(contours)[:, 0]
    ahead = np.concatenate([np.roll(c, -3, axis=0) - np.roll(c, 3, axis=0) for c in contours])[:, 0]
    length = np.hypot(*ahead.T)
    within = ((points > 0) & (points < np.array(mask.shape[::-1]) - 1)).all(axis=1)
    used = np.flatnonzero(within & (length > 0))
    if len(used) == 0:
        return 0.0
    used = used[:: 1 + len(used) // 4000]
    outward = ahead[used, ::-1] * (-1, 1) / length[used, None]
    # The outline runs between a contour's pixel and the next one out: the middle one of 9 steps.
    line = points[used, None] + np.arange(-4, 6)[:, None] * outward[:, None]
    steps = np.linalg.norm(np.diff(to_lab(_sample(crop, line)), axis=1), axis=2) + 0.3
    gains = np.log(steps[:, 4] / steps[:, [0, 1, 2, 6, 7, 8]].mean(axis=1))
    # Capped, so that a few strong edges cannot vouch for the whole outline.
    return float(np.clip(1.4 * gains.clip(-1, 1.2).mean(), 0, 1))


def _sample(crop: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Interpolate colours at (..., 2) places, x first. OpenCV's remap stops at 32,767 pixels."""
    places = places.clip(0, np.array(crop.shape[1::-1]) - 1)
    (x0, y0), (x1, y1) = (np.moveaxis(f(places).astype(int), -1, 0) for f in (np.floor, np.ceil))
    right, down = np.moveaxis(places % 1, -1, 0)[..., None]
    upper, lower = ((1 - right) * crop[y, x0] + right * crop[y, x1] for y in (y0, y1))
    return (1 - down) * upper + down * lower


def thin_parts(side: np.ndarray, radius: int) -> np.ndarray:
    """Mark a ±1 mask's thin parts 1 and its slits −1. Only a careful model draws them."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    opened, closed = (cv2.morphologyEx(side, op, disc) for op in (cv2.MORPH_OPEN, cv2.MORPH_CLOSE))
    return side - (opened + closed) / 2


def colour_odds(lab: np.ndarray, inside: np.ndarray, near: np.ndarray) -> np.ndarray:
    """Tell whether each pixel's colour is commoner in the object around it or in the background.

    `inside` is the object's probability, and the palette is that of the `near` pixels.
    """
    pixels = lab[near] if near.any() else lab.reshape(-1, 3)
    palette = _palette(pixels[:: 1 + len(pixels) // 3000])
    likeness = np.exp(-((palette[:, None] - palette) ** 2).sum(axis=2) / 32)
    cell = inside.size**0.5 / _CELLS
    row, column = ((np.arange(side) / cell).astype(int) for side in inside.shape)
    shape = row[-1] + 1, column[-1] + 1, len(palette)
    bins = (row[:, None] * shape[1] + column) * shape[2]
    bins = bins.ravel() + _nearest(lab.reshape(-1, 3), palette)

    def log_density(weights: np.ndarray) -> np.ndarray:
        counts = np.bincount(bins, weights.ravel(), np.prod(shape)).reshape(shape) / cell**2
        counts = cv2.GaussianBlur(counts, (0, 0), 0.08 * _CELLS).reshape(shape)
        return np.log((counts @ likeness + 4e-4) / (counts.sum(axis=2)[..., None] + 0.01) + 0.003)

    odds = (log_density(inside**2) - log_density((1 - inside) ** 2)).clip(-3, 3) / 3
    return odds.astype(np.float32).ravel()[bins].reshape(inside.shape)


def _palette(pixels: np.ndarray) -> np.ndarray:
    """Run k-means from evenly spaced pixels, which needs no random numbers."""
    palette = pixels[:: 1 + len(pixels) // _COLOURS]
    for _ in range(6):
        members = _nearest(pixels, palette) == np.arange(len(palette))[:, None]
        members = members[members.any(axis=1)]
        palette = (members @ pixels.astype(float) / members.sum(axis=1)[:, None]).astype(np.float32)
    return palette


def _nearest(pixels: np.ndarray, palette: np.ndarray) -> np.ndarray:
    offsets = (palette**2).sum(axis=1) / 2
    parts = np.array_split(pixels, 1 + len(pixels) // 4096)  # small enough to stay in the cache
    return np.concatenate([(part @ palette.T - offsets).argmax(axis=1) for part in parts])
