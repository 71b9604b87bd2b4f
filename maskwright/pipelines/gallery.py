"""A set's photos as views, encoded on demand and kept within a bound."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import blake2b
from itertools import groupby

import numpy as np

from maskwright.errors import InputError
from maskwright.matching.parameters import MatchParameters
from maskwright.matching.regression import Projection
from maskwright.matching.views import View, Views, encode_views
from maskwright.models.cached import NO_CACHE, Cache
from maskwright.models.dino import Backbone
from maskwright.objects import Box
from maskwright.pipelines.quality import Quality

CACHE_BYTES = 2**30
BATCH = 16  # whole photos that a GPU encodes together


class Gallery:
    """Safe to use from several threads. A view is the same whether it was kept or not."""

    def __init__(
        self,
        previews: Sequence[np.ndarray],
        backbone: Backbone,
        quality: Quality,
        cache: Cache = NO_CACHE,
    ):
        self._previews, self._backbone, self._quality = previews, backbone, quality
        self._cache = cache
        self._wholes: dict[int, View] = {}
        self._ahead: dict[int, View] = {}
        self._zooms: dict[int, dict[tuple[Box, int], View]] = {}
        self._digests: dict[int, bytes] = {}
        self._projections: dict[tuple[MatchParameters | View, ...], Projection] = {}  # the last one

    def digest(self, index: int) -> bytes:
        """Return a digest of a photo's content. Sorting by it makes names and order irrelevant."""
        if index not in self._digests:
            self._read(index)
        return self._digests[index]

    def whole(self, index: int, keep: bool = False) -> View:
        """Return the view of a whole photo. `keep` has its views kept, while there is room."""
        if (view := self._wholes.get(index)) is None:
            view = self._ahead.pop(index, None) or self._encode([self._read(index)])[0]
            # The projection keeps as many bytes again for each view.
            if keep and 2 * view.nbytes * len(self._wholes) < CACHE_BYTES:
                self._wholes[index], self._zooms[index] = view, {}
        return view

    def views(self, index: int, photo: np.ndarray, zoom_patches: int) -> Views:
        """Return the views of photo `index`, whose pixels at full size are `photo`."""
        whole, zooms = self.whole(index), self._zooms.get(index, {})
        return Views(photo, whole, self._backbone, zoom_patches, zooms, self._cache)

    def projection(self, sample: Sequence[View], parameters: MatchParameters) -> Projection:
        """Return the projection for some views. It is kept until another is asked for."""
        key: tuple[MatchParameters | View, ...] = (parameters, *sample)
        if key not in self._projections:
            self._projections = {key: Projection(sample, parameters)}
        return self._projections[key]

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
                        previews[index] = self._read(index)
            self._ahead = dict(zip(previews, self._encode([*previews.values()]), strict=True))
            yield batch

    def _read(self, index: int) -> np.ndarray:
        preview = self._previews[index]
        stride = 1 + max(preview.shape[:2]) // 512
        self._digests[index] = blake2b(preview[::stride, ::stride].tobytes()).digest()
        return preview

    def _encode(self, photos: list[np.ndarray]) -> list[View]:
        return encode_views(self._backbone, photos, self._quality.patches, self._cache)
