"""The outlining step for instances: from what the matcher found to one mask for each object."""

from dataclasses import replace

import numpy as np

from maskwright.matching.matcher import Finding, Matcher
from maskwright.matching.views import Views
from maskwright.objects import Box, Object, Objects
from maskwright.pipelines.outline import Outliner, full_size, resampled
from maskwright.tracking.crops import Crop, crop_around
from maskwright.tracking.pieces import exclusive
from maskwright.tracking.proposals import propose
from maskwright.tracking.selection import InstanceParameters, select

MARGIN = 3  # logits around an instance, within which its edge is decided


class InstanceOutliner:
    """Prompts SAM 2.1 inside what the matcher found, and keeps the masks that are whole objects.

    `outline` may run on several threads at once.
    """

    def __init__(self, outliner: Outliner, matcher: Matcher, parameters: InstanceParameters):
        self._sam, self._outlining = outliner.sam, outliner.parameters
        self._matcher, self._parameters = matcher, parameters

    def add_mark(self, views: Views, objects: Objects) -> None:
        """Do nothing: what the matcher learns from a mark is enough."""

    def outline(self, photo: np.ndarray, finding: Finding) -> Objects:
        """Return the instances of the classes that are present. They share no pixel."""
        p, kinds = self._outlining, list(finding.covers)
        if not kinds:
            return Objects.of(photo.shape)
        cover = np.max([*finding.covers.values()], axis=0)
        box = Box.around(cover > p.faint).scaled(cover.shape, finding.box.shape)
        box = crop_around(box.shifted(*finding.box[:2]), photo.shape, self._parameters.margin)
        crop = Crop(self._sam, photo, box, p.cells)
        covers = np.clip(
            [resampled(finding.covers[k], finding.box, box, crop) for k in kinds], 0, 1
        )
        patch = float(np.sqrt(finding.box.area / cover.size * covers[0].size / box.area))
        found = covers.max(axis=0) >= min(0.5, covers.max())
        proposals = propose(crop, found, patch, self._parameters.clicks)
        if not len(proposals.logits):
            return Objects.of(photo.shape)
        places = _on_patches(proposals.logits > 0, box, finding)
        similarities = [
            [self._matcher.prototypes[kind].similarity(finding.view, weights) for kind in kinds]
            for weights in places
        ]
        likenesses = [
            [np.average(finding.matches[kind].likeness, weights=weights) for kind in kinds]
            for weights in places
        ]
        items: list[Object] = []
        for index, kind, score in select(
            proposals, covers, np.array(similarities), np.array(likenesses), patch, self._parameters
        ):
            logits = proposals.logits[index]
            part = Box.around(logits > 0).widened(MARGIN, logits.shape)
            window = part.scaled(logits.shape, box.shape).shifted(*box[:2])
            (mask,) = full_size(part.of(logits)[None], window.of(photo), p)
            items.append(Object.from_mask(len(items), kinds[kind], mask, window, score))
        kept = Objects.of(photo.shape, exclusive(items))
        return Objects.of(photo.shape, (replace(item, id=id) for id, item in enumerate(kept, 1)))


def _on_patches(masks: np.ndarray, box: Box, finding: Finding) -> np.ndarray:
    """Count the pixels of (N, h, w) masks over `box` that lie on each of the finding's patches."""
    inner, sums = box.within(finding.box), []
    for axis, (start, stop) in enumerate([(inner.top, inner.bottom), (inner.left, inner.right)]):
        count, patches = masks.shape[1 + axis], finding.view.grid[axis]
        centres = start + (np.arange(count) + 0.5) * (stop - start) / count
        places = (centres * patches / finding.box.shape[axis]).astype(int).clip(0, patches - 1)
        sums.append(np.eye(patches, dtype=np.float32)[places])
    return sums[0].T @ masks.astype(np.float32) @ sums[1]
