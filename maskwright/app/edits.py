"""What each edit does to a photo's drawing. No function here changes its arguments."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import reduce
from operator import or_

from maskwright.files.drawing import Drawing, Stroke
from maskwright.objects import Category, Object, Objects


def painted(drawing: Drawing, stroke: Stroke, region: Object) -> Drawing:
    """Add a stroke that gives `region` to its object, or to the background."""
    items = {item.id: item for item in drawing.objects}
    owner = None if stroke.tool == "background" else stroke.paint.id
    losses = (item & region for item in drawing.objects if item.id != owner)
    removed = tuple(loss for loss in losses if loss.box.area)
    items |= {loss.id: items[loss.id] - loss for loss in removed}
    added = None
    if owner is not None:
        added = replace(region, id=owner, category=stroke.paint.category)
        if owner in items:
            added -= items[owner]
        items[owner] = items[owner] | added if owner in items else added
    strokes = (*drawing.strokes, replace(stroke, added=added, removed=removed))
    return _with_objects(drawing, items.values(), strokes=strokes)


def without_last_stroke(drawing: Drawing) -> Drawing:
    *strokes, last = drawing.strokes
    items = {item.id: item for item in drawing.objects}
    if last.added and last.added.id in items:
        items[last.added.id] -= last.added
    for loss in last.removed:
        items[loss.id] = items[loss.id] | loss if loss.id in items else loss
    objects = Objects.of(drawing.objects.shape, items.values())
    absent = drawing.absent - {*objects.categories}
    return replace(drawing, objects=objects, strokes=tuple(strokes), absent=absent)


def erased(drawing: Drawing, wrong: Collection[Stroke]) -> Drawing:
    """Take back what some strokes did. The later strokes do again what they did before."""
    later: list[Stroke] = []
    while any(stroke in wrong for stroke in drawing.strokes):
        later.insert(0, drawing.strokes[-1])
        drawing = without_last_stroke(drawing)
    for stroke in later:
        if stroke not in wrong:
            parts = [*stroke.removed, stroke.added] if stroke.added else [*stroke.removed]
            if stroke.is_exact or not any(part.box.area for part in parts):
                parts.append(stroke.paint)
            drawing = painted(drawing, stroke, reduce(or_, parts))
    return drawing


def differences(before: Drawing, after: Drawing) -> list[Object]:
    """Return the pixels that each object has lost, and those that it has gained."""
    old, new = ({item.id: item for item in one.objects} for one in (before, after))
    return [
        item - other[id] if id in other else item
        for own, other in ((old, new), (new, old))
        for id, item in own.items()
    ]


def kept(drawing: Drawing, classes: Iterable[int]) -> Drawing:
    """Vouch for the objects, and for the absence of the other `classes`."""
    absent = frozenset(classes) - {*drawing.objects.categories}
    return replace(drawing, is_checked=True, absent=absent)


def emptied(drawing: Drawing) -> Drawing:
    return _with_objects(drawing, (), strokes=(), is_checked=True)


def deleted(drawing: Drawing, ids: Collection[int]) -> Drawing:
    strokes = tuple(
        replace(stroke, removed=tuple(loss for loss in stroke.removed if loss.id not in ids))
        for stroke in drawing.strokes
        if stroke.tool == "background" or stroke.paint.id not in ids
    )
    others = (item for item in drawing.objects if item.id not in ids)
    return _with_objects(drawing, others, strokes=strokes, is_checked=True)


def merged(drawing: Drawing, ids: Collection[int]) -> Drawing:
    """Join objects into the first of them."""
    first = next((item for item in drawing.objects if item.id in ids), None)
    if first is None:
        return drawing
    return _changed(drawing, ids, lambda one: replace(one, id=first.id, category=first.category))


def reclassed(drawing: Drawing, ids: Collection[int], category: Category) -> Drawing:
    return _changed(drawing, ids, lambda one: replace(one, category=category))


def _changed(drawing: Drawing, ids: Collection[int], change: Callable[[Object], Object]) -> Drawing:
    """Change the id or class of some objects, and of all that their strokes say about them."""

    def new(item: Object) -> Object:
        return change(item) if item.id in ids else item

    items: dict[int, Object] = {}
    for item in map(new, drawing.objects):
        items[item.id] = items[item.id] | item if item.id in items else item
    strokes = tuple(
        replace(
            s, paint=new(s.paint), added=s.added and new(s.added), removed=(*map(new, s.removed),)
        )
        for s in drawing.strokes
    )
    return _with_objects(drawing, items.values(), strokes=strokes, is_checked=True)


def _with_objects(
    drawing: Drawing, items: Iterable[Object], strokes: tuple[Stroke, ...], is_checked: bool = False
) -> Drawing:
    """Replace the objects. A class that loses its last object is absent from then on."""
    objects = Objects.of(drawing.objects.shape, items)
    absent = (drawing.absent | {*drawing.objects.categories}) - {*objects.categories}
    is_checked = is_checked or drawing.is_checked
    return replace(drawing, objects=objects, strokes=strokes, is_checked=is_checked, absent=absent)
