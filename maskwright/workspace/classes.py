"""OUT's classes, whose numbers, names and colours outlive any run."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from maskwright.files.masks import label_colour
from maskwright.legend import Legend, is_unnamed
from maskwright.objects import Category, Objects
from maskwright.workspace.store import Store


def classes_of(store: Store) -> dict[int, Category]:
    with store.lock:
        found = [unpack_class(row) for row in store["classes"].values()]
    return {one.number: one for one in sorted(found, key=lambda one: one.number)}


def set_class(store: Store, category: Category) -> None:
    store.put("classes", str(category.number), pack_class(category))


def add_classes(store: Store, categories: Iterable[Category]) -> None:
    """Add classes. One that OUT knows gains only what it lacks: a name, or a colour."""
    known = classes_of(store)
    for new in categories:
        old = known.get(new.number, new)
        name = old.name if is_named(old) else new.name
        coco_id = new.coco_id if old.coco_id is None else old.coco_id
        set_class(store, Category(new.number, name, old.colour or new.colour, coco_id))


def is_named(category: Category) -> bool:
    return not is_unnamed(category.name)


def coloured(category: Category) -> Category:
    """Return a class with the colour that it is drawn in."""
    red, green, blue = category.colour or label_colour(category.number)
    return replace(category, colour=(red, green, blue))


def renamed(objects: Objects, classes: Mapping[int, Category]) -> Objects:
    """Give objects the present names and colours of their classes."""
    items = (replace(o, category=classes.get(o.category.number, o.category)) for o in objects)
    return Objects.of(objects.shape, items)


def legend_of(classes: Iterable[Category]) -> Legend:
    classes = list(classes)
    return Legend(
        colours={one.number: one.colour for one in classes if one.colour},
        names={one.number: one.name for one in classes if is_named(one)},
        used={one.number for one in classes},
    )


def pack_class(one: Category) -> list[Any]:
    colour = one.colour and [int(value) for value in one.colour]
    return [int(one.number), one.name, colour, one.coco_id]


def unpack_class(row: list[Any]) -> Category:
    number, name, colour, coco_id = row
    return Category(number, name, colour and tuple(colour), coco_id)
