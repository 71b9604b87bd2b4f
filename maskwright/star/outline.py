"""From a region known to the nearest patch to one known to the pixel: a graph cut in a band."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from maskwright.star.convexity import colour_steps, contrast_edges
from maskwright.star.graph_cut import graph_cut

_BINS = 24


@dataclass(frozen=True)
class OutlineParameters:
    """The settings of the cut. Lengths are in patches, and costs in units of log-likelihood."""

    halo: float = 0.4  # how far an object's features spill over its outline
    band: float = 2.0  # how far the outline may move
    pull: float = 1.5  # the cost of a pixel one patch away on the wrong side
    colour: float = 3.0  # the most that a pixel's colour may count
    smoothness: float = 1.4  # the cost of a cut between neighbours of one colour, per patch pixel
    contrast: float = 3.0  # how fast that cost falls with their colour difference


def signed_distance(region: np.ndarray) -> np.ndarray:
    """Return each pixel's distance from the region's outline, positive inside."""
    inside = cv2.distanceTransform(region.view(np.uint8), cv2.DIST_L2, 3)
    outside = cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 3)
    return np.clip(inside - outside, -1e4, 1e4)


def find_outline(
    photo: np.ndarray,
    depth: np.ndarray,
    inside: np.ndarray,
    outside: np.ndarray,
    patch: float,
    p: OutlineParameters,
) -> np.ndarray:
    """Return the (H, W) boolean region whose outline best follows the photo's colours.

    Args:
        photo: RGB `uint8` (H, W, 3).
        depth: (H, W), the signed distance in patches from where the outline is expected.
        inside: boolean (H, W), pixels that must be in the region.
        outside: boolean (H, W), pixels that must not.
        patch: a patch's side in pixels.
    """
    region = inside | ((depth > p.band) & ~outside)
    free = (np.abs(depth) <= p.band) & ~inside & ~outside
    if not free.any():
        return region
    x, y, width, height = cv2.boundingRect(free.view(np.uint8))
    box = np.s_[max(0, y - 1) : y + height + 1, max(0, x - 1) : x + width + 1]

    levels = (photo[box].astype(np.int32) * _BINS) >> 8
    colours = (levels[..., 0] * _BINS + levels[..., 1]) * _BINS + levels[..., 2]
    near = depth[box]
    evidence = _log_histogram(colours, inside[box] + np.clip(near, 0, 1) * ~outside[box])
    evidence -= _log_histogram(colours, (near < -p.halo) & (near > -p.band) & ~inside[box])
    preference = p.pull * near + np.clip(evidence, -p.colour, p.colour)[colours]
    preference = np.where(free[box], preference, np.where(region[box], np.inf, -np.inf))
    edges = contrast_edges(colour_steps(photo[box]), p.smoothness * patch, p.contrast)
    region[box] = graph_cut(preference, edges)
    return region


def touching(region: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """Return the connected parts of a boolean region that hold a marked pixel."""
    count, parts = cv2.connectedComponents(region.view(np.uint8))
    kept = np.bincount(parts[marks & region], minlength=count) > 0
    return kept.take(np.asarray(parts, np.int32))


def _log_histogram(colours: np.ndarray, weights: np.ndarray) -> np.ndarray:
    counts = np.bincount(colours.ravel(), weights.ravel(), _BINS**3)
    smooth = gaussian_filter(counts.reshape(_BINS, _BINS, _BINS), 0.7).ravel()
    return np.log(smooth / (counts.sum() + 1e-9) + 0.05 / _BINS**3).astype(np.float32)
