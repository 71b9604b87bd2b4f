"""Choosing the proposals that are whole instances, and neither parts nor groups of them."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import expit

from maskwright.tracking.pieces import pieces
from maskwright.tracking.proposals import Proposals, overlaps


@dataclass(frozen=True)
class InstanceParameters:
    """How instances are told apart. The weights and `bias` are those of a logistic regression.

    Attributes:
        zoom_patches: The least number of patches in the matcher's zoomed view.
        margin: The crop's margin around what the matcher found, as a share of its size.
        clicks: The most clicks in one photo, which also bounds the number of its instances.
        quality: The weight of the network's predicted IoU, times the mask's stability.
        purity: That of the matcher's mean cover inside the mask.
        share: That of the share which the mask takes of the matcher's regions that it lies in.
        surrounded: That of the share of its surroundings that the matcher found too.
        similarity: That of its similarity to the class, less that of the most similar proposal.
        likeness: The same for the mean likeness of its patches, which a mix of two things lacks.
        votes: That of the logarithm of the number of answers that gave this mask.
        size: That of the logarithm of its area in patches, up to `FULL_SIZE`.
        least_area: The area, in patches, under which a mask is a speck.
        least_score: The score that an instance needs, unless it is the best of its class.
        most_overlap: The share of an instance that better ones may cover.
        member_quality: The quality that the members of a group need.
        member_gap: How much less similar to the class than their group they may be.
        clean_quality: A mask of this quality counts as half of its region, however many it touches.
        whole_quality: The quality that a mask needs to join the parts of an occluded object.
        widest_gap: The widest occluder, as a share of the object's size.
        convexity: The share of its convex hull that such an object fills.
    """

    zoom_patches: int = 800
    margin: float = 0.1
    clicks: int = 100
    quality: float = 0.2
    purity: float = 5.0
    share: float = 3.75
    surrounded: float = -2.5
    similarity: float = 5.0
    likeness: float = 3.4
    votes: float = 0.55
    size: float = 0.45
    bias: float = -6.2
    least_area: float = 0.3
    least_score: float = 0.3
    most_overlap: float = 0.3
    member_quality: float = 0.75
    member_gap: float = 0.07
    clean_quality: float = 0.88
    whole_quality: float = 0.7
    widest_gap: float = 0.35
    convexity: float = 0.94


FULL_SIZE = 20  # patches


def select(
    proposals: Proposals,
    covers: np.ndarray,
    similarities: np.ndarray,
    likenesses: np.ndarray,
    patch: float,
    p: InstanceParameters,
) -> list[tuple[int, int, float]]:
    """Return the instances, each as (proposal, class, score).

    Args:
        covers: The matcher's (classes, h, w) covers, from 0 to 1.
        similarities: (proposals, classes): how much each mask resembles each class.
        likenesses: (proposals, classes): the mean likeness of each mask's patches to each class.
        patch: The side of the matcher's patches, in logits.
    """
    masks, quality = proposals.logits > 0, proposals.qualities
    shared = overlaps(masks)
    areas = shared.diagonal()
    purities = np.tensordot(masks.astype(np.float32), covers, ((1, 2), (1, 2))) / areas[:, None]
    classes, purity = purities.argmax(axis=1), purities.max(axis=1)
    similarity, likeness = (t[np.arange(len(masks)), classes] for t in (similarities, likenesses))
    is_rival = (classes[:, None] == classes) & (purity > 0.5)
    regions = [pieces(cover > 0.5) for cover in covers]
    pairs = list(zip(masks, classes, strict=True))
    share = np.array([_share(mask, *regions[kind]) for mask, kind in pairs])
    logits = (
        p.bias
        + p.quality * quality
        + p.purity * purity
        + p.surrounded * np.array([_surrounded(mask, covers[kind], patch) for mask, kind in pairs])
        - p.similarity * ((similarity * is_rival).max(axis=1) - similarity).clip(0)
        - p.likeness * ((likeness * is_rival).max(axis=1) - likeness).clip(0)
        + p.votes * np.log(proposals.votes)
        + p.size * np.log(np.minimum(areas / patch**2, FULL_SIZE))
    )
    # A whole object outranks its parts by its share. But in a heap, every object's share is small.
    scores = expit(logits + p.share * np.maximum(share, 0.5 * (quality > p.clean_quality)))
    chosen: list[int] = []
    for i in np.argsort(-(logits + p.share * share), kind="stable"):
        is_first = purity[i] > 0.5 and classes[i] not in classes[chosen]
        is_free = shared[i, chosen].sum() < p.most_overlap * areas[i]
        is_free &= (shared[i, chosen] < (1 - p.most_overlap) * areas[chosen]).all()
        is_wanted = (is_first or scores[i] >= p.least_score) and areas[i] > p.least_area * patch**2
        if is_wanted and is_free and not is_group(i, shared, quality, similarity, p):
            chosen.append(i)
    for i in np.flatnonzero(quality > p.whole_quality):
        parts = [j for j in chosen if shared[i, j] > 0.8 * areas[j] and classes[j] == classes[i]]
        is_union = len(parts) > 1 and shared[i, chosen].sum() > 0.85 * areas[i]
        if is_union and is_occluded(masks[parts], p):
            scores[i] = scores[parts].max()
            chosen = [j for j in chosen if j not in parts] + [int(i)]
    return [(int(i), int(classes[i]), float(np.sqrt(scores[i] * quality[i]))) for i in chosen]


def is_group(
    index: int,
    shared: np.ndarray,
    quality: np.ndarray,
    similarity: np.ndarray,
    p: InstanceParameters,
) -> bool:
    """Tell whether several masks that each resemble the class fill a proposal as well as it does.

    `shared` holds the pixels that each pair of proposals has in common.
    """
    areas, inside = shared.diagonal(), shared[index]
    is_part = (2 * inside > areas) & (inside > 0.05 * areas[index]) & (inside < 0.88 * areas[index])
    is_part &= (quality > p.member_quality) & (similarity > similarity[index] - p.member_gap)
    members: list[int] = []
    for i in sorted(np.flatnonzero(is_part), key=lambda i: -(quality[i] ** 8) * areas[i]):
        if (shared[i, members] < 0.2 * np.minimum(areas[i], areas[members])).all():
            members.append(int(i))
    filled = inside[members] @ quality[members]
    return len(members) > 1 and filled > 0.95 * areas[index] * quality[index]


def is_occluded(parts: np.ndarray, p: InstanceParameters) -> bool:
    """Tell whether (N, h, w) masks are apart, and make one convex shape if the gaps are closed."""
    union = parts.any(axis=0)
    side = round(p.widest_gap * np.sqrt(np.count_nonzero(union))) | 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    closed = cv2.morphologyEx(np.pad(union, side).view(np.uint8), cv2.MORPH_CLOSE, disc)
    hull = cv2.fillConvexPoly(closed * 0, cv2.convexHull(cv2.findNonZero(closed)), 1)
    near = [cv2.dilate(part.view(np.uint8), np.ones((3, 3), np.uint8)) for part in parts]
    return bool(np.sum(near, axis=0).max() == 1 and closed.sum() > p.convexity * hull.sum())


def _share(mask: np.ndarray, numbers: np.ndarray, areas: np.ndarray) -> float:
    inside = np.bincount(numbers[mask], minlength=len(areas))[1:]
    return float(inside @ (inside / areas[1:]) / max(inside.sum(), 1))


def _surrounded(mask: np.ndarray, cover: np.ndarray, patch: float) -> float:
    side = 2 * max(round(patch / 2), 1) + 1
    ring = cv2.dilate(mask.view(np.uint8), np.ones((side, side), np.uint8)) > mask
    return int(np.count_nonzero(cover[ring] > 0.6)) / max(int(np.count_nonzero(ring)), 1)
