"""The outlining step of the main job: from what the matcher found to masks at full size."""

import numpy as np

from maskwright.edges.enlarge import enlarge_labels
from maskwright.matching.matcher import Finding
from maskwright.objects import Object, Objects
from maskwright.pipelines.edges import settle, sharpen


class Outliner:
    """Outlines what was found. `outline` may run on several threads at once."""

    def add_mark(self, photo: np.ndarray, objects: Objects) -> None:
        """Take note of a marked photo. Outlining by colour edges needs nothing from it."""

    def outline(self, photo: np.ndarray, finding: Finding) -> Objects:
        """Return one object for each class that is present. Its id is its class number."""
        covers, picture, box = finding.covers, finding.view.picture, finding.box
        if not covers:
            return Objects.of(photo.shape)
        soft = settle(np.stack([sharpen(cover, picture) for cover in covers.values()]), picture)
        labels = enlarge_labels(soft, [kind.number for kind in covers], box.of(photo))
        found = (Object.from_mask(k.number, k, labels == k.number, box) for k in covers)
        return Objects.of(photo.shape, found)
