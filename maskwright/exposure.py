"""Bringing 16-bit, 32-bit and float samples to 8 bits, by the range that they really use."""

import numpy as np

from maskwright.errors import InputError

OVERSHOOT = 1.25  # filters and raw converters leave floats somewhat past white
OUTLIERS = 0.1  # the percentage of samples at each end that may be dead or hot


def to_eight_bits(samples: np.ndarray) -> np.ndarray:
    """Return (H, W, C) samples as `uint8`.

    White is the least of 1 (for floats) and the top of 8, 10, 12, 14 or 16 bits that holds the
    samples. If they use only a narrow part of that range, as a thermal camera's do, that part is
    stretched. Integers from 0 to 255 stay as they are.
    """
    if samples.dtype in (np.uint8, bool):
        return samples if samples.dtype == np.uint8 else samples * np.uint8(255)
    is_float = samples.dtype.kind == "f"
    if not is_float and 0 <= samples.min() <= samples.max() <= 255:
        return samples.astype(np.uint8)
    low, high = _range(samples)
    ends = [2**bits for bits in (8, 10, 12, 14, 16)]
    whites = [1, *(end - 1 for end in ends)] if is_float else [end - 1 for end in ends]
    white = next((w for w in whites if high <= w * (OVERSHOOT if is_float else 1)), np.inf)
    # The usual ranges are trusted further than a guess at a sensor's depth.
    is_narrow = high - low < white / (4 if white in (1, 255, 65535) else 2)
    if high > low and (is_narrow or low < white * (1 - OVERSHOOT)):
        scaled = (samples.astype(np.float32).clip(low, high) - np.float32(low)) * np.float32(
            255 / (high - low)
        )
    elif is_float or white == np.inf:
        scaled = samples * np.float32(255 / white)
    else:
        return (samples // ((int(white) + 1) // 256)).clip(0, 255).astype(np.uint8)
    return np.rint(np.nan_to_num(scaled, copy=False).clip(0, 255)).astype(np.uint8)


def check_exposure(samples: np.ndarray, name: str) -> None:
    """Refuse a caller's array that cannot be a photo's samples, such as a normalised tensor."""
    if samples.dtype.kind in "if":
        low, high = float(samples.min()), float(samples.max())
        if not (high * (1 - OVERSHOOT) <= low <= high < np.inf):
            raise InputError(
                f"{name}: its values run from {low:g} to {high:g}; "
                "give 0 to 255, or floats from 0 to 1"
            )


def _range(samples: np.ndarray) -> tuple[float, float]:
    step = 1 + max(samples.shape[:2]) // 1024
    values = samples[::step, ::step].astype(np.float64).ravel()
    # Maps and sensors mark missing data with NaN, or with a huge number.
    if not len(values := values[np.abs(values) < 1e30]):
        return 0, 0
    low = np.percentile(values, OUTLIERS, method="higher")
    high = np.percentile(values, 100 - OUTLIERS, method="lower")
    return (low, high) if high > low else (values.min(), values.max())
