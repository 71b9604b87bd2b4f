"""From a set's marks to the objects that its `Segmenter` starts from."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from maskwright.errors import InputError
from maskwright.files.drawing import pack_object, unpack_object
from maskwright.models.cached import NO_CACHE, Arrays, Cache, key_of
from maskwright.objects import Mark, Objects
from maskwright.pipelines.canvas import Canvas
from maskwright.pipelines.cut import cut_mark, shows_object

if TYPE_CHECKING:
    from maskwright.pipelines.segment import Segmenter


def cut_marks(
    segmenter: "Segmenter", marks: Mapping[int, Mark], method: str = "deep", cache: Cache = NO_CACHE
) -> dict[int, Objects]:
    """Return the objects of each marked photo. The order of the marks plays no part.

    Strokes on a photo with a prior mend that prior. Other strokes on an object are cut from
    nothing. Strokes on the background alone mend the mask that all those marks predict.
    """

    def cut(index: int, mark: Mark) -> Objects:
        canvas = Canvas(segmenter.photos[index], segmenter.device, segmenter.weights)
        return _cut_once(canvas, mark, method, cache)

    found, waiting = {}, []
    for index, mark in sorted(marks.items()):
        if mark.is_drawn and mark.objects is None and not shows_object(mark):
            waiting.append(index)
        elif mark.is_drawn:
            found[index] = cut(index, mark)
        elif mark.objects is not None and not mark.is_blank:
            found[index] = mark.objects
    if not any(found.values()):
        raise InputError("the marks show no object; paint a stroke on it in at least one photo")
    predicted = list(segmenter.run(found, only=waiting)) if waiting else []
    for result in predicted:
        found[result.index] = cut(
            result.index, replace(marks[result.index], objects=result.objects)
        )
    return found


def _cut_once(canvas: Canvas, mark: Mark, method: str, cache: Cache) -> Objects:
    def compute() -> Arrays:
        packed = list(map(pack_object, cut_mark(canvas, mark, method)))
        return [np.array(json.dumps(packed).encode())]

    given = None if mark.objects is None else (mark.objects.shape, list(mark.objects))
    key = key_of("cut", canvas.photo, replace(mark, objects=None), given, method)
    unpacked = map(unpack_object, json.loads(cache.once("answers", key, compute)[0].item()))
    # A packed class has lost its COCO id.
    classes = {**mark.classes, **{item.id: item.category for item in mark.objects or ()}}
    items = (replace(item, category=classes.get(item.id, item.category)) for item in unpacked)
    return Objects.of(canvas.photo.shape, items)


def without_absent(objects: Objects, mark: Mark | None) -> Objects:
    """Drop the objects of classes that the user has said are not in the photo."""
    absent = mark.absent if mark else frozenset()
    return Objects.of(objects.shape, (o for o in objects if o.category.number not in absent))
