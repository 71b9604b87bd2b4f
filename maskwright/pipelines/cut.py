"""From brush strokes and boxes on one photo to its objects."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from maskwright.arrays import MAX_LABELS, as_photo, as_prior, check_proportions, opaque_of
from maskwright.edges.enlarge import COVER_SLOPE, enlarge_mask
from maskwright.errors import InputError
from maskwright.models.weights import Folder
from maskwright.objects import Box, Category, Mark, Object, Objects
from maskwright.pipelines.canvas import SMALL, Canvas, Request, cells_touched, joined
from maskwright.regions import depth, signed_distance
from maskwright.resampling import shrink
from maskwright.scores import on_host
from maskwright.star.convexity import star_cut

METHODS = ("deep", "star")
BACKGROUND = 2  # the value of a background stroke
STAR_SIDE = 640  # the longer side at which star convexity cuts


def cut(
    photo: Any,
    strokes: Any = None,
    method: str = "deep",
    *,
    box: Sequence[float] | None = None,
    mask: Any = None,
    device: str | None = None,
    weights: Folder = None,
) -> np.ndarray:
    """Return the mask of the objects that strokes or a box mark. Every stroke keeps its label.

    Args:
        photo: RGB (H, W, 3).
        strokes: (H, W), or smaller with the photo's shape: 0 unmarked, 1 object, 2 background,
            3 and up further objects. One pixel on the object is enough.
        method: "deep" for SAM 2.1 with DINOv2, or "star" for geodesic star convexity (Gulshan
            et al. 2010), which uses colour alone and needs no weights.
        box: (left, top, right, bottom) in pixels, around object 1.
        mask: a mask for the strokes to mend. It changes only around strokes that contradict it.
        device: where the networks run; by default a GPU if there is one.
        weights: a folder that holds their weights.

    Returns:
        `uint8` (H, W): 0 for the background, 1 for the object, and k − 1 for strokes k ≥ 3.

    >>> photo = np.zeros((20, 30, 3), np.uint8)
    >>> photo[5:15, 10:20] = 200
    >>> strokes = np.zeros((20, 30), np.uint8)
    >>> strokes[10, 12:18] = 1
    >>> int(cut(photo, strokes, "star").sum())
    100
    """
    pixels = as_photo(photo)
    mark = Mark(
        None if mask is None else Objects.from_labels(as_prior(mask, pixels.shape, "mask")),
        None if strokes is None else _as_strokes(strokes, pixels.shape),
        boxes={} if box is None else {1: _as_box(box, pixels.shape)},
    )
    if not shows_object(mark) and mask is None:
        raise InputError(
            "strokes: none is on an object; mark one of its pixels with 1, or give a box"
        )
    return (
        cut_mark(Canvas(pixels, device, weights), mark, method).inside(opaque_of(photo)).class_map()
    )


def shows_object(mark: Mark) -> bool:
    """Tell whether a mark has a box, or a stroke on an object."""
    strokes = np.zeros(0) if mark.strokes is None else mark.strokes
    return bool(mark.boxes) or bool(((strokes > 0) & (strokes != BACKGROUND)).any())


def cut_mark(canvas: Canvas, mark: Mark, method: str = "deep") -> Objects:
    """Return a mark's objects, at the photo's size, once its strokes and boxes have acted."""
    if method not in METHODS:
        raise InputError(f"{method}: no such method; choose from {', '.join(METHODS)}")
    shape = canvas.photo.shape[:2]
    given = Objects.of(shape) if mark.objects is None else mark.objects.resized(shape)
    items, strokes = {item.id: item for item in given}, strokes_of(mark, shape)
    for id in sorted({*strokes, *mark.boxes} - {0}):
        own, held = strokes.get(id), items.get(id)
        category = held.category if held else mark.classes.get(id) or Category.numbered(id)
        outside = [stroke for other, stroke in strokes.items() if other != id]
        others = [item for item in items.values() if item.id != id]
        if box := mark.boxes.get(id):
            frame = Object(id, category, box, np.broadcast_to(True, box.shape))
            request = Request("box", frame, held, [own] if own else [], outside, others)
        else:
            request = Request("object", strokes[id], held, [strokes[id]], outside, others)
        gain = _change(canvas, request, method)
        gain = replace(gain | own if own else gain, id=id, category=category)
        items = {item.id: item - gain for item in others}
        items[id] = held | gain if held else gain
    if background := strokes.pop(0, None):
        held = joined(item for item in items.values() if (item & background).box.area)
        request = Request("background", background, held, list(strokes.values()), [background])
        is_mended = held is not None and len(given) > 0  # new objects already avoid the strokes
        loss = _change(canvas, request, method) | background if is_mended else background
        items = {id: item - loss for id, item in items.items()}
    return Objects.of(shape, sorted(items.values(), key=lambda item: item.id))


def strokes_of(mark: Mark, shape: tuple[int, ...]) -> dict[int, Object]:
    """Return a mark's strokes at its photo's size, by their object's id. The background is 0."""
    if mark.strokes is None:
        return {}
    drawn, whole = Objects.from_labels(mark.strokes), Box.whole(mark.strokes.shape)
    if whole.area > Box.whole(shape).area:  # when strokes shrink, even a single pixel survives
        grid = shape[0], shape[1]
        fitted = [s.with_mask(cells_touched([s], whole, grid), Box.whole(grid)) for s in drawn]
    else:
        fitted = list(drawn.resized(shape))
    return {{1: 1, BACKGROUND: 0}.get(stroke.id, stroke.id - 1): stroke for stroke in fitted}


def _change(canvas: Canvas, request: Request, method: str) -> Object:
    stroke, held = request.stroke, request.held
    if held is None and method == "star":
        return _star_convex(canvas.photo, request)
    if held and request.tool != "box":
        disputed = stroke & held if request.tool == "background" else stroke - held
        if not disputed.box.area:
            return disputed
        focus = held.box | disputed.box
        if max(focus.shape) < SMALL * max(canvas.photo.shape):
            request = replace(request, view=focus.widened(max(focus.shape) / 2, canvas.photo.shape))
    return canvas.settle(request, canvas.propose(request))


def _star_convex(photo: np.ndarray, request: Request) -> Object:
    small, whole = shrink(photo, STAR_SIDE), Box.whole(photo.shape)
    grid = small.shape[0], small.shape[1]
    own, rival = (cells_touched(s, whole, grid) for s in (request.inside, request.outside))
    if request.tool == "box":
        frame = cells_touched([request.stroke], whole, grid)
        rival |= ~frame & ~own
        if not own.any():  # the middle of the box stands in for a stroke
            inward = depth(frame)
            own = inward >= 0.6 * inward.max()
    if own.sum() < 2e-4 * own.size:  # a click has too few colours to model, so widen it
        own |= (signed_distance(own) > -0.012 * max(grid)) & ~rival
    mask = star_cut(small, own, rival & ~own)
    if grid != whole.shape:
        mask = enlarge_mask(COVER_SLOPE * (mask.astype(np.float32) - 0.5), photo)
    found = request.stroke.with_mask(mask, whole)
    return found & request.stroke if request.tool == "box" else found


def _as_strokes(strokes: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = on_host(strokes)
    if array.ndim != 2 or array.size == 0 or array.dtype.kind not in "biuf":
        raise InputError(f"strokes: their shape is {array.shape}; give numbers as (H, W)")
    if not ((array >= 0) & (array <= MAX_LABELS) & (array % 1 == 0)).all():
        raise InputError(
            f"strokes: they run from {array.min():g} to {array.max():g}; "
            f"give 0 unmarked, 1 object, 2 background, 3 to {MAX_LABELS} further objects"
        )
    check_proportions(array.shape, shape, "strokes")
    return np.ascontiguousarray(array, np.uint8)


def _as_box(box: Any, shape: tuple[int, ...]) -> Box:
    sides = on_host(box)
    if sides.shape == (4,) and sides.dtype.kind in "iuf" and np.isfinite(sides).all():
        inside = Box(*(round(float(side)) for side in sides)) & Box.whole(shape)
        if inside.area > 1:
            return inside
    raise InputError(
        f"box: {box!r} frames nothing in a photo of {shape[1]}×{shape[0]}; "
        "give (left, top, right, bottom) in pixels"
    )
