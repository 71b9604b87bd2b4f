"""The default of `refine`: weigh a rough mask against what its crop shows.

SAM 2.1 outlines what the mask points at. The other cues are fitted to the crop at hand, with the
mask as their teacher. Three numbers judge the mask as a whole: its trust, high if it already
follows the photo's edges; its spill, high if the object's features go on outside it; and how short
it falls of SAM's outline. Lengths are shares of the crop's size, the root of its area.
"""

from dataclasses import asdict, dataclass

import cv2
import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from maskwright.markov.superpixels import to_lab
from maskwright.models.sam import STEP, Sam
from maskwright.objects import Box
from maskwright.regions import depth as depth_in
from maskwright.regions import overlap, signed_distance
from maskwright.resampling import resize
from maskwright.tracking.prompts import box_points, spread_points

BLOCKS = (5, 11)  # the early block knows where an edge runs, the late one what belongs together
_SAM_SIDES = 224, 448  # the least and the most; small objects are encoded small, and quickly
_NEIGHBOURS = 24
_COLOURS = 48
_CELLS = 24  # colours are counted on a grid of about this side


@dataclass(frozen=True)
class Weights:
    """What each cue adds to the object's log-odds.

    `benchmarks/refine_weights.py` fits them. Two are then raised, so that good masks stay good:
    `mask`, and `intricate_mask`, of which the fit sees too few cases.
    """

    bias: float = -0.05
    mask: float = 1.73
    outline: float = -0.92
    thin: float = 0.56
    trust_mask: float = 2.33
    boxed: float = 2.19
    widest: float = 1.15
    short: float = 1.41
    short_mask: float = -2.19
    grown_probe: float = 0.89
    colour: float = 1.98
    spill: float = 0.42
    spill_mask: float = -0.59
    spill_colour: float = -1.53
    short_depth: float = -1.84
    offset: float = 0.37
    intricate_mask: float = 4.00


def object_logits(cues: dict[str, np.ndarray]) -> np.ndarray:
    """Return the weighted cues as logits (H, W)."""
    odds = np.zeros(cues["mask"].shape, np.float32)
    for name, weight in asdict(Weights()).items():
        odds += weight * cues[name]
    return odds


def find_cues(
    crop: np.ndarray, mask: np.ndarray, grid: np.ndarray, trust: float, sam: Sam
) -> dict[str, np.ndarray]:
    """Return the cues that `Weights` names: numbers and (H, W) maps, from about −1 to 1.

    Args:
        crop: RGB `uint8` (H, W, 3).
        mask: boolean (H, W), neither empty nor full.
        grid: the backbone's features (rows, columns, channels) over the crop.
        trust: see `edge_trust`.
    """

    def enlarged(values: np.ndarray) -> np.ndarray:
        values = values.reshape(grid.shape[:2]).astype(np.float32)
        return cv2.resize(values, mask.shape[::-1], interpolation=cv2.INTER_CUBIC).clip(0, 1)

    share = cv2.resize(mask.astype(np.float32), grid.shape[1::-1], interpolation=cv2.INTER_AREA)
    patches = grid.reshape(share.size, -1)
    probe, grown = map(enlarged, linear_probes(patches, share.ravel()))
    size = mask.size**0.5
    depth = signed_distance(mask) / size
    ring = (depth < -0.015) & (depth > -0.045)
    beside = enlarged(diffuse(patches, share.ravel()))[ring if ring.any() else ~mask]
    spill = np.clip(10 * beside.mean() - 1.5, -1, 1.5)
    colour = colour_odds(to_lab(crop), (3 * probe - 0.85).clip(0, 1), np.abs(depth) < 0.1)
    colour = cv2.GaussianBlur(colour, (0, 0), 1)
    boxed, widest, short = ask_sam(crop, mask, sam)
    side = np.where(mask, np.float32(1), np.float32(-1))
    return {
        "bias": np.ones((), np.float32),
        "mask": side,
        "outline": side * np.exp(-np.abs(depth) / 0.02),
        "thin": thin_parts(side, max(1, round(0.008 * size))),
        "grown_probe": 2 * grown - 1,
        "colour": colour,
        "trust_mask": trust * side,
        "spill": spill,
        "spill_mask": spill * side,
        "spill_colour": spill * colour,
        "boxed": boxed,
        "widest": widest,
        "short": np.array(short, np.float32),
        "short_mask": short * side,
    } | shape_cues(mask, depth, boxed, short)


def shape_cues(
    mask: np.ndarray, depth: np.ndarray, boxed: np.ndarray, short: float
) -> dict[str, np.ndarray]:
    """Judge a mask by its shape, and by how SAM's outline lies against it.

    A mask that runs small all round has a positive offset. An intricate one, such as a bicycle's,
    was drawn with care, and SAM would fill its gaps.
    """
    size = mask.size**0.5
    ring = np.abs(depth) < max(0.015, 1.5 / size)
    offset = 2 * (np.mean(boxed[ring] > 0) - np.mean(mask[ring]))
    smooth = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 0.02 * size) > 0.5
    intricacy = np.count_nonzero(smooth != mask) / np.count_nonzero(mask)
    return {
        "short_depth": short * (depth / 0.04).clip(-1, 1),
        "offset": np.clip(offset, -1, 1).astype(np.float32),
        "intricate_mask": np.clip(10 * intricacy - 0.6, 0, 1) * np.where(mask, 1, -1),
    }


def ask_sam(crop: np.ndarray, mask: np.ndarray, sam: Sam) -> tuple[np.ndarray, np.ndarray, float]:
    """Return two outlines (H, W) from −1 to 1, and how short the mask falls of SAM's own.

    The first answers a loose box, and so finds parts that the mask missed. The second is the union
    of the answers to the mask itself, which stay near it.
    """
    side = int(np.clip(STEP * round(4.3 * mask.size**0.5 / STEP), *_SAM_SIDES))
    embedding = sam.encode(crop, side)
    share = resize(mask.astype(np.float32), *embedding.logits_shape)
    region, tight = share >= min(0.5, share.max()), Box.around(mask)
    depths = depth_in(region)
    points = spread_points(depths >= 0.4 * depths.max(), 4)

    def candidates(box: Box, hints: np.ndarray | None) -> np.ndarray:
        prompt = np.vstack([box_points(box, mask.shape), points])
        return sam.decode(embedding, prompt[None], hints).logits[0]

    def nearest(logits: np.ndarray) -> np.ndarray:
        weights = softmax([8 * overlap(one > 0, region) for one in logits])
        return np.tensordot(weights.astype(np.float32), logits.clip(-6, 6), 1)

    loose = candidates(tight.widened(0.06 * tight.area**0.5, mask.shape), None)
    near = candidates(tight, 12 * share[None] - 6)
    answers, own = (nearest(loose), near.max(axis=0)), nearest(near) > 0
    short = float(np.mean(~region[own])) if own.any() else 0.0
    boxed, widest = (cv2.resize(np.tanh(one / 3), mask.shape[::-1]) for one in answers)
    return boxed, widest, min(5 * short, 1.5)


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


def linear_probes(patches: np.ndarray, share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Predict each patch's share of the mask from its features, by ridge regression.

    A linear function cannot learn the mask's mistakes, so its prediction mends them. The second
    result first teaches itself for three rounds, leaning to the object: it finds missed parts.
    """
    centred = patches - patches.mean(axis=0, dtype=np.float64)
    scatter = centred.T @ centred
    unit = np.eye(len(scatter)) * len(patches) / 1600
    loose, stiff = (cho_factor(scatter + penalty * unit) for penalty in (0.7, 4))

    def predict(target: np.ndarray, factor: tuple[np.ndarray, bool]) -> np.ndarray:
        return target.mean() + centred @ cho_solve(factor, target @ centred, check_finite=False)

    grown = share
    for _ in range(3):
        grown = (4 * (predict(grown, stiff) - 0.35) + 0.5).clip(0, 1)
    return predict(share, loose), predict(grown, loose)


def diffuse(patches: np.ndarray, share: np.ndarray) -> np.ndarray:
    """Average the mask three times over each patch's nearest patches in feature space."""
    whole = np.rint(patches * 2000)  # whole numbers add up alike on any number of threads
    count = max(1, _NEIGHBOURS * len(patches) // 1600)
    nearest = np.argpartition(-(whole @ whole.T), count - 1, axis=1)[:, :count]
    for _ in range(3):
        share = share[nearest].mean(axis=1)
    return share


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
