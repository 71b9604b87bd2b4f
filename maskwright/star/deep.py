"""The default cut: a walk over deep features finds the object, and a graph cut its outline."""

import cv2
import numpy as np

from maskwright.star.outline import OutlineParameters, find_outline, signed_distance, touching
from maskwright.star.walk import WalkParameters, link_patches, respread, spread


class DeepCut:
    """One photo with its (h, w, C) grid of features, ready for any strokes.

    Strokes and regions are boolean, at the photo's size. `own` holds one label's strokes, and
    `rival` those of all the others.
    """

    def __init__(
        self,
        photo: np.ndarray,
        grid: np.ndarray,
        walk: WalkParameters | None = None,
        outline: OutlineParameters | None = None,
    ) -> None:
        self.photo = photo
        self.walk, self.outline = walk or WalkParameters(), outline or OutlineParameters()
        self._links = link_patches(grid, self.walk)
        self._grid_size = grid.shape[1::-1]
        self._patch = (photo.shape[0] * photo.shape[1] / len(self._links)) ** 0.5

    def start(self, own: np.ndarray, rival: np.ndarray) -> np.ndarray:
        """Return the object that its strokes lie on."""
        margin = spread(self._links, self._cover(own) > 0, self._cover(rival) > 0, self.walk)
        depth = self._depth(self._region(margin, own)) - self.outline.halo
        return find_outline(self.photo, depth, own, rival, self._patch, self.outline)

    def extend(
        self, held: np.ndarray, own: np.ndarray, rival: np.ndarray, is_object: bool
    ) -> np.ndarray:
        """Return what a label gains beyond `held`, its region in a mask that the strokes mend."""
        disputed = own & ~held
        halo = self.outline.halo * is_object
        # A patch beside an object has the object's features. Strokes there only move the outline.
        seeds = disputed & (self._depth(held) < (-0.5 if is_object else -1.5))
        chance = respread(
            self._links,
            self._cover(seeds) > 0,
            self._cover(rival) > 0,
            self._cover(held),
            self.walk,
        )
        gain = self._region(chance - (0.4 if is_object else 0.5), disputed, ~held)
        depth = self._depth(gain | held) - halo
        fixed = rival | (self._depth(gain) < -self.outline.band)
        region = find_outline(self.photo, depth, held | own, fixed, self._patch, self.outline)
        gain = touching(region & ~held, disputed)
        if not is_object:
            return gain | self._rejected(~held, seeds, rival)
        apart = seeds & ~touching(gain | held, held)
        return gain | self._missed(held, apart, rival) if apart.any() else gain

    def _missed(self, held: np.ndarray, strokes: np.ndarray, rival: np.ndarray) -> np.ndarray:
        """Return the whole objects under strokes, as long as they lie apart from the mask's."""
        meant = self.start(strokes, rival)
        return touching(meant, strokes) & ~touching(meant | held, held)

    def _rejected(self, objects: np.ndarray, strokes: np.ndarray, rival: np.ndarray) -> np.ndarray:
        """Return the separate pieces of a mask that background strokes mean as a whole.

        A twin is such a piece: cut as an object, its stroke gives most of it. A stroke in a hole
        is told by its links to the background.
        """
        pieces = touching(objects, strokes) & ~touching(objects, rival)
        links = self._cover(strokes & pieces).ravel() @ self._links
        is_hole = links @ self._cover(~objects).ravel() > 0.1 * links.sum()
        if is_hole or not 0 < pieces.sum() < 0.9 * objects.sum():
            return np.zeros_like(objects)
        meant = self.start(strokes & pieces, rival)
        count, numbers = cv2.connectedComponents(pieces.view(np.uint8))
        shares = np.bincount(numbers[meant], minlength=count) / np.bincount(numbers.ravel())
        return pieces & (shares > 0.7)[numbers]

    def _cover(self, region: np.ndarray) -> np.ndarray:
        """Return the share of each patch that a region covers."""
        return cv2.resize(region.astype(np.float32), self._grid_size, interpolation=cv2.INTER_AREA)

    def _region(
        self, margin: np.ndarray, strokes: np.ndarray, within: np.ndarray | bool = True
    ) -> np.ndarray:
        """Return the pixels of positive margin that connect to the strokes."""
        positive = cv2.resize(margin, strokes.shape[::-1]) > 0
        return touching((positive & within) | strokes, strokes)

    def _depth(self, region: np.ndarray) -> np.ndarray:
        return signed_distance(region) / self._patch
