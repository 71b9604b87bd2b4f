"""A set's photos as views, encoded on demand and kept within a bound."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

import numpy as np

from maskwright.errors import InputError
from maskwright.matching.views import Box, View, encode_views
from maskwright.models.dino import Backbone

CACHE_BYTES = 2**30
BATCH = 16  # whole photos that a GPU encodes together


class Gallery:
    """Safe to use from several threads. A view is the same whether it was kept or not."""

    def __init__(
        self, previews: Sequence[np.ndarray], backbone: Backbone, patches: int, zoom_patches: int
    ):
        self._previews, self._backbone = previews, backbone
        self._patches, self._zoom_patches = patches, zoom_patches
        self._wholes: dict[int, View] = {}
        self._ahead: dict[int, View] = {}
        self._zooms: dict[int, list[View]] = {}

    def whole(self, index: int, keep: bool = False) -> View:
        """Return the view of a whole photo. `keep` has its views kept, while there is room."""
        if (view := self._wholes.get(index)) is None:
            view = self._ahead.pop(index, None) or self._encode([self._previews[index]])[0]
            with_zooms = view.nbytes * (1 + 2 * self._zoom_patches / self._patches)
            if keep and with_zooms * len(self._wholes) < CACHE_BYTES:
                self._wholes[index] = view
        return view

    def zoom(self, index: int, photo: np.ndarray, box: Box) -> View:
        """Return the view of a part of photo `index`. The last two are kept with its whole view."""
        kept = self._zooms.get(index, [])
        view = next((view for view in kept if view.box == box), None)
        view = view or encode_views(self._backbone, [photo], box, self._zoom_patches)[0]
        if index in self._wholes:
            self._zooms[index] = [view, *(other for other in kept if other is not view)][:2]
        return view

    def batches(self, indices: list[int]) -> Iterator[list[int]]:
        """Yield sorted `indices` in batches. On a GPU, each one's whole views are then ready."""
        if self._backbone.device == "cpu":
            yield indices
            return
        for _, members in groupby(indices, lambda index: index // BATCH):
            batch, previews = list(members), {}
            for index in batch:
                if index not in self._wholes:
                    with suppress(InputError):  # `whole` raises it for that photo alone
                        previews[index] = self._previews[index]
            self._ahead = dict(zip(previews, self._encode([*previews.values()]), strict=True))
            yield batch

    def _encode(self, photos: list[np.ndarray]) -> list[View]:
        return encode_views(self._backbone, photos, Box(), self._patches)
