"""From a set's strokes and priors to the priors that its `Segmenter` runs on."""

from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from maskwright.arrays import fit_labels
from maskwright.errors import InputError
from maskwright.objects import Category, Mark, Objects
from maskwright.pipelines.cut import Canvas, marks_object

if TYPE_CHECKING:
    from maskwright.pipelines.segment import Segmenter


def canvas_of(segmenter: "Segmenter", index: int, method: str = "deep") -> Canvas:
    """Return the canvas on which a photo of the set is cut."""
    return Canvas(segmenter.previews[index], method, segmenter.device, segmenter.weights)


def priors_from_marks(
    segmenter: "Segmenter",
    strokes: Mapping[int, np.ndarray],
    priors: Mapping[int, np.ndarray],
    method: str = "deep",
    canvases: Callable[[int], Canvas] | None = None,
) -> Mapping[int, np.ndarray]:
    """Return a label map for each marked photo. The order of the marks plays no part.

    Strokes on a photo with a prior mend that prior. Other strokes on an object are cut from
    nothing. Strokes on the background alone mend the mask that all those marks predict.
    A caller that keeps each photo's `canvas_of` can lend them, as `canvases`.
    """

    def cut(index: int, mask: np.ndarray | None) -> np.ndarray:
        photo = segmenter.photos[index]
        canvas = canvases(index) if canvases else canvas_of(segmenter, index, method)
        mask = None if mask is None else fit_labels(mask, photo.shape, "prior")
        return canvas.cut_full(photo, fit_labels(strokes[index], photo.shape, "strokes"), mask)

    # The priors are not copied: they may be kept compressed. Only the first map is written to.
    result = ChainMap[int, np.ndarray]({}, priors)  # type: ignore[arg-type]
    waiting = []
    for index in sorted(strokes):
        if index in priors or marks_object(strokes[index]):
            result[index] = cut(index, priors.get(index))
        elif strokes[index].any():
            waiting.append(index)
    if not any(labels.any() for labels in result.values()):
        raise InputError("the marks show no object; paint a stroke on it in at least one photo")
    if waiting:
        predicted = {r.index: r.mask for r in segmenter.run(result, only=waiting)}
        result.update({index: cut(index, mask) for index, mask in predicted.items()})
    return result


def cut_marks(
    segmenter: "Segmenter", marks: Mapping[int, Mark], method: str = "deep"
) -> dict[int, Objects]:
    """Return the objects of each marked photo. The order of the marks plays no part."""
    given = {i: m.objects for i, m in marks.items() if m.objects is not None and not m.is_blank}
    strokes = {i: m.strokes for i, m in marks.items() if m.strokes is not None and m.is_drawn}
    if strokes:
        known: dict[int, Category] = {}
        for objects in given.values():
            known |= objects.categories
        priors = {index: objects.class_map() for index, objects in given.items()}
        cut = priors_from_marks(segmenter, strokes, priors, method)
        given |= {i: Objects.from_labels(cut[i], known | dict(marks[i].classes)) for i in strokes}
    return given


def without_absent(objects: Objects, mark: Mark | None) -> Objects:
    """Drop the objects of classes that the user has said are not in the photo."""
    absent = mark.absent if mark else frozenset()
    return Objects.of(objects.shape, (o for o in objects if o.category.number not in absent))
