"""Measures of a `uint8` (H, W, C) picture that several rules share."""

import cv2
import numpy as np

SIDE = 800  # a picture is surveyed at about this size


def sampled(picture: np.ndarray) -> np.ndarray:
    """Return a large picture's pixels at even steps, and a small picture as it is."""
    step = max(picture.shape) // SIDE
    return np.ascontiguousarray(picture[::step, ::step]) if step > 1 else picture


def border_of(picture: np.ndarray) -> np.ndarray:
    """Return the pixels along a picture's four edges."""
    return np.concatenate([picture[0], picture[-1], picture[1:-1, 0], picture[1:-1, -1]])


def near(picture: np.ndarray, colour: np.ndarray, tolerance: float) -> np.ndarray:
    """Mark the pixels that are within `tolerance` of a colour in every channel."""
    low, high = ([float(value + sign * tolerance) for value in colour] for sign in (-1, 1))
    return cv2.inRange(picture, tuple(low), tuple(high)) > 0


def square(radius: int) -> np.ndarray:
    return np.ones((2 * radius + 1,) * 2, np.uint8)


def grown(region: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(region.view(np.uint8), square(radius)).view(bool)


def resized(picture: np.ndarray, shape: tuple[int, ...], method: int) -> np.ndarray:
    """Scale a picture or a plane to `shape`, and keep its number of axes."""
    if picture.shape[:2] == shape[:2]:
        return picture
    scaled = cv2.resize(picture, (shape[1], shape[0]), interpolation=method)
    return scaled.reshape(*shape[:2], *picture.shape[2:])


def blurred(picture: np.ndarray, sigma: float) -> np.ndarray:
    return np.atleast_3d(cv2.GaussianBlur(picture, (0, 0), sigma))


def depth(region: np.ndarray, ends_at_border: bool = False) -> np.ndarray:
    """Return how far inside a region each pixel lies."""
    if ends_at_border:
        return depth(np.pad(region, 1))[1:-1, 1:-1]
    return cv2.distanceTransform(region.view(np.uint8), cv2.DIST_L2, 3)


def steepness(picture: np.ndarray) -> np.ndarray:
    """Return by how much the colour changes from one pixel to the next, as `float32` (H, W)."""
    squares = np.zeros(picture.shape[:2], np.float32)
    for plane in cv2.split(picture):
        for order in ((1, 0), (0, 1)):
            cv2.accumulateSquare(cv2.Sobel(plane, cv2.CV_32F, *order, scale=1 / 8), squares)
    return cv2.sqrt(squares)


def edge_width(picture: np.ndarray) -> float:
    """Return the sigma of the blur that the edges show, by how little more blur flattens them."""
    slopes = (cv2.pow(steepness(blurred(picture, sigma)), 2) for sigma in (1, 2))
    fine, coarse = (cv2.norm(slope, cv2.NORM_L2SQR) for slope in slopes)
    # The fourth powers across an edge add up to 1 / sigma³, and the variances of blurs add up.
    ratio = (fine / coarse) ** (2 / 3) if coarse else np.inf
    return float(np.sqrt(max(3 / max(ratio - 1, 0.01) - 1.33, 0)))


def is_crest(picture: np.ndarray) -> np.ndarray:
    """Mark the pixels that lie on a slope in no channel: ridges, valleys and level areas."""
    above = cv2.subtract(picture, cv2.erode(picture, square(2)))
    below = cv2.subtract(cv2.dilate(picture, square(2)), picture)
    excess = cv2.subtract(cv2.min(above, below), cv2.max(above, below) // 4)
    return near(excess, np.zeros(picture.shape[2]), 2)


def off_segment(points: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return how far (N, C) colours lie from any mix of two, with a tenth more for ringing."""
    share = share_of(points, start, end).clip(-0.1, 1.1)
    return np.linalg.norm(points - start - share[:, None] * (end - start), axis=1)


def share_of(points: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return how much of `end` is in (N, C) mixes of two colours."""
    along = end - start
    return ((points - start) * along).sum(-1) / np.maximum((along**2).sum(-1), 1)


def at(picture: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return the colours at flat indices, as `float32` (N, C)."""
    return picture.reshape(-1, picture.shape[2])[places].astype(np.float32)


def thinned(items: np.ndarray, most: int = 20_000) -> np.ndarray:
    return items[:: 1 + len(items) // most]
