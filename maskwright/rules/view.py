"""A soft or noisy mask at the scale where its edges are a few pixels wide."""

import cv2
import numpy as np

from maskwright.rules.pixels import blurred, edge_width, resized, square, steepness

WIDEST = 2.4  # a picture is halved while the sigma of its edges is larger
PAUSE = 0.6  # the share of the steepness on both sides to which it must fall
LEVEL = 0.5  # a slope of no more than this per pixel counts as none


class View:
    """What the rules for soft masks look at. At this scale, one set of limits suits every picture.

    Attributes:
        small, smooth: The picture at that scale, and with its noise smoothed away.
        slope: The steepness of `smooth`.
        sigma: The blur of the edges in `smooth`.
        pauses: Where the colour stops changing: level areas, ridges, and steps between two edges.
    """

    def __init__(self, picture: np.ndarray) -> None:
        while (width := edge_width(picture)) > WIDEST and min(picture.shape[:2]) >= 64:
            half = tuple(side // 2 for side in picture.shape[:2])
            picture = resized(picture, half, cv2.INTER_AREA)
        width = float(np.clip(width, 0.6, WIDEST))
        smoothing = max(0.7, width / 2)
        self.small, self.smooth = picture, blurred(picture, smoothing)
        self.sigma = float(np.hypot(width, smoothing))
        self.slope = steepness(self.smooth)
        self._around = cv2.morphologyEx(self.slope, cv2.MORPH_CLOSE, square(self.reach))
        self._around[[0, -1]] = self._around[:, [0, -1]] = 0  # Filters mirror the border.
        self.pauses = self.slows_to(PAUSE)

    def slows_to(self, share: float) -> np.ndarray:
        """Mark where the picture is level, or has at most `share` of the slope on both sides."""
        return self.slope <= np.maximum(share * self._around - LEVEL, LEVEL)

    @property
    def reach(self) -> int:
        """How many pixels a colour spreads past its edge."""
        return round(3 * self.sigma)
