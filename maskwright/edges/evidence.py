"""What a pixel's colour says about its side of an outline, judged by its neighbours.

`band` holds the flat indices of the pixels to judge. Colours are compared as brightness and two
opponent hues, with more weight on hue, which shading does not change.
"""

from functools import partial

import numpy as np

from maskwright.threads import compiled, run_ranges

HUE_WEIGHT = 1.5
RARE = 0.006  # the least share of a side's pixels that is taken to match any colour
CONTRAST_SHARE = 0.2  # of the contrast between the sides, within which colours also match
FIT_WEIGHT = 0.7  # of the Gaussian fit, beside the count of matches

_kernel = partial(compiled, fastmath=True, error_model="numpy")
_F = np.float32


def _spiral(radius: float, count: int) -> np.ndarray:
    """Return (count, 2) offsets that cover a disc evenly, in opposite pairs."""
    turns = np.arange(0.5, count, 2)
    places = (radius * np.sqrt(turns / count) + 0.5) * np.exp(2.39996j * turns)
    half = np.rint([places.imag, places.real]).astype(np.int32).T
    return np.ascontiguousarray(np.concatenate([half, -half]))


NEIGHBOURS = _spiral(4, 32)


def colour_evidence(
    band: np.ndarray, logits: np.ndarray, photo: np.ndarray, likeness: float, noise: float
) -> np.ndarray:
    """Return the log-likelihood ratio of each pixel's colour, object against background.

    Two models of the neighbours on each side vote. A count of matching colours suits textures, and
    a Gaussian fit puts the outline halfway across a blurred edge.
    """
    result = np.empty(len(band), _F)
    run_ranges(_weigh, len(band), band, logits, photo, NEIGHBOURS, _F(likeness), _F(noise), result)
    return result


def share_among_alike(
    band: np.ndarray, logits: np.ndarray, photo: np.ndarray, likeness: float
) -> np.ndarray:
    """Return each pixel's logit, averaged with those of the touching pixels that look like it."""
    result = np.empty(len(band), _F)
    run_ranges(_share, len(band), band, logits, photo, _F(likeness), result)
    return result


@partial(_kernel, inline="always")
def _difference(photo: np.ndarray, v: int, u: int, y: int, x: int) -> tuple[_F, _F, _F]:
    red = _F(photo[v, u, 0]) - _F(photo[y, x, 0])
    green = _F(photo[v, u, 1]) - _F(photo[y, x, 1])
    blue = _F(photo[v, u, 2]) - _F(photo[y, x, 2])
    hue = _F(HUE_WEIGHT)
    return (red + green + blue) / _F(3), hue * (red - green), hue * (blue - (red + green) / _F(2))


@partial(_kernel, inline="always")
def _match(first: _F, second: _F, third: _F, likeness: _F) -> _F:
    """A bell with a heavy tail, so that the less unlike of two colours still wins."""
    bell = _F(1) / (_F(1) + (first * first + second * second + third * third) / likeness**2)
    return bell * bell


@_kernel
def _weigh(
    start: int,
    stop: int,
    band: np.ndarray,
    logits: np.ndarray,
    photo: np.ndarray,
    offsets: np.ndarray,
    likeness: _F,
    noise: _F,
    result: np.ndarray,
) -> None:
    (height, width), count = logits.shape, len(offsets)
    steps, sides, weights = np.empty((3, count), _F), np.empty(count, _F), np.empty((2, count), _F)
    for index in range(start, stop):
        y, x = divmod(band[index], width)
        for n in range(count):
            v = min(max(y + offsets[n, 0], 0), height - 1)
            u = min(max(x + offsets[n, 1], 0), width - 1)
            steps[0, n], steps[1, n], steps[2, n] = _difference(photo, v, u, y, x)
            sides[n] = logits[v, u]
        inside = outside = _F(1e-3)
        for n in range(count):
            sureness = sides[n] * sides[n] / (_F(2) + sides[n] * sides[n])
            weights[0, n], weights[1, n] = sureness * (sides[n] > 0), sureness * (sides[n] < 0)
            inside += weights[0, n]
            outside += weights[1, n]
        by_fit = contrast = _F(0)
        for channel in range(3):
            front, front_variance = _moments(steps, channel, weights, 0, inside)
            back, back_variance = _moments(steps, channel, weights, 1, outside)
            spread = front_variance + back_variance + 2 * noise**2 + (front - back) ** 2 / 4
            by_fit += (back**2 - front**2) / spread
            contrast += (front - back) ** 2
        # Along a strong edge, mixed pixels would otherwise match only each other.
        tolerance = _F(np.sqrt(likeness**2 + CONTRAST_SHARE**2 * contrast))
        inside_matches = outside_matches = _F(0)
        for n in range(count):
            match = _match(steps[0, n], steps[1, n], steps[2, n], tolerance)
            inside_matches += weights[0, n] * match
            outside_matches += weights[1, n] * match
        by_count = np.log((inside_matches / inside + RARE) / (outside_matches / outside + RARE))
        fewer = min(inside, outside)  # a side with few pixels says little
        result[index] = (
            fewer / (fewer + 0.5) * (by_count + FIT_WEIGHT * min(max(float(by_fit), -4.0), 4.0))
        )


@partial(_kernel, inline="always")
def _moments(
    steps: np.ndarray, channel: int, weights: np.ndarray, side: int, total: _F
) -> tuple[_F, _F]:
    first = second = _F(0)
    for n in range(steps.shape[1]):
        first += weights[side, n] * steps[channel, n]
        second += weights[side, n] * steps[channel, n] * steps[channel, n]
    return first / total, second / total - (first / total) ** 2


@_kernel
def _share(
    start: int,
    stop: int,
    band: np.ndarray,
    logits: np.ndarray,
    photo: np.ndarray,
    likeness: _F,
    result: np.ndarray,
) -> None:
    height, width = logits.shape
    for index in range(start, stop):
        y, x = divmod(band[index], width)
        total = mass = _F(0)
        for v in range(max(y - 1, 0), min(y + 2, height)):
            for u in range(max(x - 1, 0), min(x + 2, width)):
                brightness, first_hue, second_hue = _difference(photo, v, u, y, x)
                match = _match(brightness, first_hue, second_hue, likeness)
                total += match * logits[v, u]
                mass += match
        result[index] = total / mass
