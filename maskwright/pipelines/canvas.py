"""One photo, ready for clicks, strokes and boxes: what each of them would add or remove."""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce
from operator import or_, sub
from typing import Literal

import cv2
import numpy as np

from maskwright.edges.enlarge import enlarge_mask
from maskwright.models.dino import load_backbone
from maskwright.models.sam import load_sam
from maskwright.models.weights import Folder
from maskwright.objects import Box, Object
from maskwright.regions import dilated, overlap
from maskwright.resampling import halve, resize, shrink
from maskwright.star.walk import WalkParameters, likely_region, link_patches
from maskwright.tracking.clicks import ClickParameters, Clicks, logits_of

VIEW_SIDE = 896  # a view is squeezed to this square for encoding
CLOSE_UP_SIDE = 448  # the same for the second look at a small object
SMALL = 0.25  # an object gets that look if its box spans less than this share of the view
TRUST = 2.0  # the weight of SAM's logits against colour at the edge; less makes it ragged
PATCHES = 1000
KEPT_VIEWS = 4


@dataclass(frozen=True)
class Request:
    """One stroke or box, with what was known before it.

    Attributes:
        stroke: The painted pixels. Of a box, only its extent counts.
        held: The mask to correct, if there is one.
        inside, outside: Earlier strokes on the object, and those on anything else.
        others: The photo's other objects. Each keeps its pixels, unless the stroke is on it or
            most of what the stroke selects is.
        view: The part of the photo that may change. By default all of it.
        choice: How many steps to take through part and whole.
    """

    tool: Literal["object", "background", "box"]
    stroke: Object
    held: Object | None = None
    inside: Sequence[Object] = ()
    outside: Sequence[Object] = ()
    others: Sequence[Object] = ()
    view: Box | None = None
    choice: int = 0

    @property
    def is_void(self) -> bool:
        """Tell whether there is nothing to look for: no stroke, or nothing under it to remove."""
        return not self.stroke.box.area or (self.tool == "background" and self.held is None)


@dataclass(frozen=True, eq=False)
class Proposal:
    """A quick answer, on a coarse grid over `window`: the new logits, and the cells that change."""

    window: Box
    logits: np.ndarray
    change: np.ndarray
    spared: Sequence[Object] = ()  # other objects that keep their pixels


class Canvas:
    """A photo whose views are each encoded once. It is safe to call from several threads."""

    def __init__(
        self,
        photo: np.ndarray,
        device: str | None = None,
        weights: Folder = None,
        parameters: ClickParameters | None = None,
    ) -> None:
        self.photo, self._device, self._weights = photo, device, weights
        self._parameters = parameters or ClickParameters()
        self._views: OrderedDict[Box, Clicks] = OrderedDict()
        self._encoding = threading.Lock()

    def prepare(self, view: Box | None = None) -> None:
        """Encode what a request on this view needs, so that the first one does not wait."""
        self._clicks(self._window(view))

    def is_prepared(self, view: Box | None = None) -> bool:
        return self._window(view) in self._views

    def propose(self, request: Request) -> Proposal:
        """Answer a request coarsely. `settle` then gives the exact pixels."""
        window = self._window(request.view)
        proposal = self._propose(request, window, self._clicks(window))
        change, spared = proposal.change.copy(), []
        for other in request.others:
            cells = _cells_covered(other, window, change.shape) & proposal.change
            is_touched = request.tool != "box" and (other & request.stroke).box.area
            if not is_touched and 2 * np.count_nonzero(cells) <= np.count_nonzero(proposal.change):
                change &= ~cells
                spared.append(other)
        return replace(proposal, change=change, spared=spared)

    def settle(self, request: Request, proposal: Proposal) -> Object:
        """Return the pixels that the object gains or loses, with an edge decided at full size."""
        if request.held is None and not request.choice:
            proposal = self._closer(request, proposal)
        grid, window = proposal.logits.shape, proposal.window
        near = dilated(proposal.change, 2)
        small = halve(proposal.logits)
        cells = Box.around(near).scaled(grid, small.shape).widened(3, small.shape)
        place = _rounded(cells, small.shape, window)
        if not (near.any() and place.area):
            return request.stroke - request.stroke
        is_object = enlarge_mask(TRUST * cells.of(small), place.of(self.photo))
        allowed = resize(cells.scaled(small.shape, grid).of(near).view(np.uint8), *place.shape) > 0
        if request.tool == "background":
            change = request.stroke.with_mask(allowed & ~is_object, place)
            change = change & request.held if request.held else change - change
        else:
            change = request.stroke.with_mask(allowed & is_object, place)
            change = change - request.held if request.held else change
        contrary = request.inside if request.tool == "background" else request.outside
        change = reduce(sub, [*contrary, *proposal.spared], change)
        limit = self._limit(request) & change.box
        return change.with_mask(change.mask_in(limit), limit)

    def _propose(self, request: Request, window: Box, clicks: Clicks) -> Proposal:
        grid = clicks.shape
        inside = cells_touched(request.inside, window, grid)
        outside = cells_touched(request.outside, window, grid)
        held = _cells_covered(request.held, window, grid)
        if request.tool == "box":
            box = (request.stroke.box & window).within(window).scaled(window.shape, grid)
            logits = np.maximum(logits_of(held), clicks.start(inside, outside, box, request.choice))
        else:
            stroke = cells_touched([request.stroke], window, grid)
            if request.tool == "background":
                logits = clicks.remove(logits_of(held), stroke, inside, outside, request.choice)
            elif held.any() or not stroke.any():
                logits = clicks.add(logits_of(held), stroke, inside, outside, request.choice)
            else:
                logits = clicks.start(stroke, outside & ~stroke, None, request.choice)
        allowed = np.zeros(grid, bool)
        (self._limit(request) & window).within(window).scaled(window.shape, grid).of(allowed)[:] = 1
        return Proposal(window, logits, ((logits > 0) ^ held) & allowed)

    def _closer(self, request: Request, proposal: Proposal) -> Proposal:
        """Outline a small object again on a close-up, unless that gives another object."""
        grid, window = proposal.change.shape, proposal.window
        box = _rounded(Box.around(proposal.change), grid, window)
        if not box.area or max(box.shape) >= SMALL * max(window.shape):
            return proposal
        crop = box.widened(0.4 * max(box.shape) + 8, self.photo.shape)
        clicks = self._encode(crop, CLOSE_UP_SIDE)
        cells = Box.around(proposal.change).of(proposal.change)
        first = request.stroke.with_mask(resize(cells * np.uint8(255), *box.shape) > 127, box)
        own = [*request.inside, *([] if request.tool == "box" else [request.stroke])]
        closer = self._propose(replace(request, tool="box", stroke=first, inside=own), crop, clicks)
        change = closer.logits > 0
        is_same = overlap(change, _cells_covered(first, crop, clicks.shape)) > 0.7
        return Proposal(crop, closer.logits, change, proposal.spared) if is_same else proposal

    def _limit(self, request: Request) -> Box:
        view = request.view or Box.whole(self.photo.shape)
        return view & request.stroke.box if request.tool == "box" else view

    def _window(self, view: Box | None) -> Box:
        """Return the part of the photo to encode: the view and more, so that it can move a bit."""
        whole = Box.whole(self.photo.shape)
        if view is None or view.area > whole.area / 4:
            return whole
        step = 2 ** int(np.log2(max(*view.shape, 128) / 3))
        wide = view.widened(step / 4, whole.shape)
        starts = (side // step * step for side in wide[:2])
        return Box(*starts, *(-(-side // step) * step for side in wide[2:])) & whole

    def _clicks(self, window: Box) -> Clicks:
        if clicks := self._views.get(window):
            return clicks
        with self._encoding:
            if window not in self._views:
                self._views[window] = self._encode(window, VIEW_SIDE, is_eager=True)
            if len(self._views) > KEPT_VIEWS:
                whole = Box.whole(self.photo.shape)
                del self._views[next(old for old in self._views if old != whole)]
            return self._views[window]

    def _encode(self, window: Box, side: int, is_eager: bool = False) -> Clicks:
        picture = shrink(window.of(self.photo), 2 * side)
        sam, walk = load_sam(self._device, self._weights), WalkParameters()
        embedding = sam.encode(picture, side)

        @cache
        def links() -> tuple[np.ndarray, tuple[int, ...]]:
            grid = load_backbone(self._device, self._weights).encode(picture, PATCHES)
            return link_patches(grid, walk), grid.shape[:2]

        def reach(own: np.ndarray, rival: np.ndarray) -> np.ndarray:
            return likely_region(*links(), own, rival, walk)

        if is_eager:
            links()
        return Clicks(sam, embedding, reach, self._parameters)


def joined(items: Iterable[Object]) -> Object | None:
    """Return the union of objects, if there are any."""
    items = list(items)
    return reduce(or_, items) if items else None


def _rounded(cells: Box, grid: tuple[int, ...], window: Box) -> Box:
    """Return the photo's pixels under some cells of a grid over `window`."""
    scale = np.tile(np.divide(window.shape, grid)[::-1], 2)
    return Box(*map(int, np.rint(cells * scale))).shifted(window.left, window.top)


def _cells_covered(item: Object | None, window: Box, grid: tuple[int, int]) -> np.ndarray:
    """Return the cells of a grid over `window` whose centres lie on an object."""
    if item is None or not (item.box & window).area:
        return np.zeros(grid, bool)
    (tall, wide), corner = np.divide(window.shape, grid), window.within(item.box)
    cell_to_pixel = [
        [wide, 0, corner.left + wide / 2 - 0.5],
        [0, tall, corner.top + tall / 2 - 0.5],
    ]
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    pixels = item.mask.view(np.uint8)
    return cv2.warpAffine(pixels, np.array(cell_to_pixel), grid[::-1], flags=flags).view(bool)


def cells_touched(strokes: Sequence[Object], window: Box, grid: tuple[int, int]) -> np.ndarray:
    """Return the cells under any pixel of the strokes, so that even a single pixel survives."""
    cells = np.zeros(grid, bool)
    for stroke in strokes:
        part = stroke.box & window
        rows, columns = np.nonzero(stroke.mask_in(part))
        rows = (2 * (rows + part.top - window.top) + 1) * grid[0] // (2 * window.shape[0])
        columns = (2 * (columns + part.left - window.left) + 1) * grid[1] // (2 * window.shape[1])
        cells[rows, columns] = True
        cells |= _cells_covered(stroke, window, grid)
    return cells
