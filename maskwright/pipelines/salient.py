"""The outline of what stands out: SAM 2.1 proposes objects, and a saliency map elects them.

The map knows where to look, but it has a halo, and often lights only a part of an object or some
ground beside it. SAM's candidates are whole things with exact outlines. Each votes for its pixels.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit, logit, softmax

from maskwright.edges.enlarge import enlarge_mask
from maskwright.edges.sharpen import sharpen
from maskwright.models.sam import Sam
from maskwright.objects import Box
from maskwright.regions import overlap
from maskwright.resampling import grid_transform, resize, shrunk
from maskwright.tracking.crops import Crop, crop_around
from maskwright.tracking.pieces import pieces, without_specks
from maskwright.tracking.prompts import box_points, spread_points


@dataclass(frozen=True)
class VoteParameters:
    """The first six are what a candidate's traits add to the logarithm of its vote.

    Attributes:
        saliency: Its mean saliency.
        stability: The share of it that does not hang on SAM's threshold.
        rating: SAM's own rating, which is highest for plain parts and for ground.
        border: How much of the photo's top, left and right border it covers.
        size: The logarithm of its area, so that a whole object beats its parts.
        edge: How well its outline lies on the photo's edges, as that of a patch of sky does not.
        own: What a pixel's own saliency adds to its logit.
        bias: Added to every pixel's logit.
        clicks: Single points in the salient region, each of which gives four candidates.
        levels: The saliencies above which a region gives a box. The low one takes in dim parts.
        speck: Pieces under this share of the object are dropped.
        cells: The size at which the photo is encoded.
        zoom: An object whose crop is under this share of the photo is outlined again there.
        zoom_cells: The size at which that crop is encoded.
    """

    saliency: float = 4.9
    stability: float = 6.7
    rating: float = -4.7
    border: float = -4.7
    size: float = 1.27
    edge: float = 5.3
    own: float = 2.6
    bias: float = -0.5
    clicks: int = 8
    levels: tuple[float, ...] = (0.5, 0.04)
    speck: float = 0.02
    cells: int = 1176
    zoom: float = 0.3
    zoom_cells: int = 784


DEFAULTS = VoteParameters()
EDGE = 40  # grey levels: a larger step is no better an edge
HINT = 4.0  # the logit with which a region is shown to SAM


def outline_salient(
    photo: np.ndarray, coarse: np.ndarray, sam: Sam, parameters: VoteParameters = DEFAULTS
) -> np.ndarray:
    """Return the photo's boolean mask, from a small saliency map whose outline is at one half."""
    p, mask = parameters, np.zeros(photo.shape[:2], bool)
    if coarse.max() <= 0:
        return mask
    view = Crop(sam, photo, Box.whole(photo.shape), p.cells)
    saliency = resize(coarse.astype(np.float32), *view.logits_shape)
    saliency /= saliency.max()
    picture = shrunk(photo, *saliency.shape)
    logits = _elected(*_candidates(view, saliency, p), saliency, picture, p)
    found = Box.around(logits > 0).scaled(logits.shape, photo.shape)
    box = crop_around(found, photo.shape, 0.2)
    if box.area < p.zoom * view.box.area:
        view = Crop(sam, photo, box, p.zoom_cells)
        logits = resampled(logits, photo.shape, box, view.logits_shape)
    logits = sharpen(_asked_again(view, logits), view.box.of(photo))
    logits = without_specks(logits, p.speck * logits[logits > 0].sum())
    view.box.of(mask)[:] = enlarge_mask(logits, view.box.of(photo))
    return mask


def _candidates(
    view: Crop, saliency: np.ndarray, p: VoteParameters
) -> tuple[np.ndarray, np.ndarray]:
    """Return the candidates' logits (N, h, w), and SAM's rating of each."""
    sam, embedding = view.sam, view.embedding
    answers = [sam.decode(embedding, spread_points(saliency > 0.5, p.clicks)[:, None])]
    for level in p.levels:
        numbers, _ = pieces(saliency > level)
        masses = np.bincount(numbers.ravel(), (saliency * (numbers > 0)).ravel())
        prompt, hint = _prompt((masses > 0.15 * masses.max())[numbers])
        answers += [sam.decode(embedding, prompt[:, :2]), sam.decode(embedding, prompt, hint)]
    logits = np.concatenate([answer.logits for answer in answers]).reshape(-1, *saliency.shape)
    return logits, np.concatenate([answer.ious for answer in answers]).ravel()


def _prompt(region: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a region's box and four of its points as one prompt, and the region as a hint."""
    points = np.vstack([box_points(Box.around(region), region.shape), spread_points(region, 4)])
    return points[None], np.where(region, HINT, -HINT)[None]


def _elected(
    logits: np.ndarray,
    ratings: np.ndarray,
    saliency: np.ndarray,
    picture: np.ndarray,
    p: VoteParameters,
) -> np.ndarray:
    """Return the logits (h, w) of the weighted vote. Some pixel is always elected."""
    masks = logits > 0
    areas = masks.sum(axis=(1, 2)) + 1
    border = masks[:, 1].sum(axis=1) + masks[:, :, [1, -2]].sum(axis=(1, 2))
    around = np.ones((3, 3), np.uint8)
    steps = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, around).max(axis=2).clip(max=EDGE) / EDGE
    outlines = (masks ^ np.roll(masks, 1, 1)) | (masks ^ np.roll(masks, 1, 2))
    outlines[:, 0] = outlines[:, :, 0] = False
    merits = (
        p.saliency * (masks * saliency).sum(axis=(1, 2)) / areas
        + p.stability * (logits > 1).sum(axis=(1, 2)) / ((logits > -1).sum(axis=(1, 2)) + 1)
        + p.rating * ratings
        + p.border * np.minimum(border / np.sqrt(areas), 1)
        + p.size * np.log(areas / saliency.size + 0.002)
        + p.edge * (outlines * steps).sum(axis=(1, 2)) / (outlines.sum(axis=(1, 2)) + 1)
    )
    votes = np.tensordot(softmax(merits).astype(np.float32), expit(2 * logits), 1)
    elected = logit(0.01 + 0.98 * votes) + p.own * saliency + p.bias
    return elected if elected.max() > 0 else HINT * (2 * saliency - 1)


def _asked_again(view: Crop, logits: np.ndarray) -> np.ndarray:
    """Average logits with SAM's nearest answer to them. It settles what the vote left split."""
    if not (region := logits > 0).any():
        return logits
    answers = view.sam.decode(view.embedding, *_prompt(region)).logits[0]
    best = max(answers, key=lambda answer: overlap(answer > 0, region))
    return (
        (logits + best.clip(-2 * HINT, 2 * HINT)) / 2 if overlap(best > 0, region) > 0.7 else logits
    )


def resampled(
    values: np.ndarray, shape: tuple[int, ...], box: Box, size: tuple[int, int]
) -> np.ndarray:
    """Return a box's part of a small map that spans a photo of `shape`, at `size` (h, w)."""
    matrix = grid_transform(values.shape, Box.whole(shape), box, size)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, matrix, size[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)
