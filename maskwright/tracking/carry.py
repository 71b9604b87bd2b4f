"""Carrying a mark's fine detail over to a near view, by optical flow (Kroeger et al. 2016).

The network loses what is thinner than a few pixels of its crop, such as masts, rails and spokes.
In a view that is nearly the marked one, the mark shows where they are. A plain object gains nothing
by this, as the network draws its outline better than flow does.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from maskwright.metrics import iou
from maskwright.regions import touching
from maskwright.resampling import resize, shrink
from maskwright.tracking.crops import outline_length
from maskwright.tracking.parameters import CarryParameters

SIDE, TRIAL_SIDE = 800, 200  # the longer side at which flow is computed, and first tried
SURE = 12  # the logit of a carried pixel


@dataclass(frozen=True, eq=False)
class MarkedView:
    """The picture of an intricate marked object, with its mask as a fourth channel."""

    pixels: np.ndarray
    parameters: CarryParameters

    @classmethod
    def of(cls, picture: np.ndarray, mask: np.ndarray, p: CarryParameters) -> "MarkedView | None":
        """Keep a marked picture, if its object is intricate."""
        if outline_length(mask) < p.intricate:
            return None
        small = shrink(picture, SIDE)
        return cls(np.dstack([small, resize(mask * np.uint8(255), *small.shape[:2])]), p)

    def carried_to(self, picture: np.ndarray, logits: np.ndarray) -> np.ndarray | None:
        """Return finer logits than the network's, if a picture is a near view of the mark."""
        p = self.parameters
        for side, slack in ((TRIAL_SIDE, 0.1), (SIDE, 0)):
            small = shrink(picture, side)
            coarse = resize(logits, *small.shape[:2])
            if min(small.shape[:2]) < 32 or not (outlined := coarse > 0).any():
                return None
            cover, unchanged = _carry(_aligned(self.pixels, outlined), small, outlined, p)
            if unchanged < p.unchanged - slack or iou(cover > 0.5, outlined) < p.agreement - slack:
                return None
        changed = _thick_differences(cover > 0.5, outlined, round(p.thin * max(cover.shape)))
        return np.where(changed, coarse, SURE * (2 * cover - 1))


def _aligned(marked: np.ndarray, outlined: np.ndarray) -> np.ndarray:
    """Scale and move a marked view, so that its object has the outlined one's area and centre."""
    scale = (np.count_nonzero(outlined) / max(marked[..., 3].sum() / 255, 1)) ** 0.5
    marked = resize(marked, *(max(round(min(scale, 4) * side), 1) for side in marked.shape[:2]))
    ours, theirs = cv2.moments(outlined.view(np.uint8)), cv2.moments(marked[..., 3])
    shift = [ours[m] / ours["m00"] - theirs[m] / max(theirs["m00"], 1) for m in ("m10", "m01")]
    return cv2.warpAffine(marked, np.c_[np.eye(2), np.rint(shift)], outlined.shape[::-1])


def _carry(
    marked: np.ndarray, picture: np.ndarray, outlined: np.ndarray, p: CarryParameters
) -> tuple[np.ndarray, float]:
    """Return the mark's cover in the picture, and the share of it whose colour is unchanged.

    Near the outline, flow is mixed with the background's. So it is kept only well inside the
    object, where the colours confirm it, and is spread outwards from there.
    """
    height, width = outlined.shape
    grid = np.dstack(np.meshgrid(np.arange(width), np.arange(height))).astype(np.float32)

    def moved(flow: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        pixels = cv2.remap(marked, grid + flow, None, cv2.INTER_LINEAR)  # type: ignore[call-overload]
        change = cv2.absdiff(cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), picture)
        return pixels[..., 3], cv2.inRange(change, np.zeros(3), np.full(3, float(p.colour_change)))

    greys = [cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in (picture, marked)]
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    flow = finder.calc(*greys, None)  # type: ignore[call-overload]
    mask, same = moved(flow)
    confirmed = outlined & (mask > 230) & (cv2.blur(same, (5, 5)) > 180)
    weights = cv2.erode(confirmed.view(np.uint8), np.ones((5, 5), np.uint8)).astype(np.float32)
    weighted = resize(np.dstack([flow * weights[..., None], weights]), height // 4, width // 4)
    spread = np.sum([cv2.GaussianBlur(weighted, (0, 0), s) / s**3 for s in (1.2, 4, 12)], axis=0)
    mask, same = moved(resize(spread[..., :2] / (spread[..., 2:] + 1e-12), height, width))
    return mask / np.float32(255), cv2.mean(same, (mask > 127).view(np.uint8))[0] / 255


def _thick_differences(carried: np.ndarray, outlined: np.ndarray, radius: int) -> np.ndarray:
    """Find where the object itself has changed: differences that no thin part or gap explains."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2)
    closed, opened = (
        cv2.morphologyEx(carried.view(np.uint8), kind, disc)
        for kind in (cv2.MORPH_CLOSE, cv2.MORPH_OPEN)
    )
    differs = (carried != outlined) & (closed == opened)
    return touching(differs, cv2.erode(differs.view(np.uint8), np.ones((4, 4), np.uint8)) > 0)
