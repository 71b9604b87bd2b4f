"""The main job as functions: `segment_set` for masks, and `find_objects` for instances."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np

from maskwright import arrays
from maskwright.errors import InputError
from maskwright.models.weights import Folder
from maskwright.objects import MAX_CLASS, Category, Objects
from maskwright.pipelines.segment import Marks, Segmenter
from maskwright.tracking.footage import is_footage


def segment_set(
    photos: Sequence[Any],
    priors: Mapping[int, Any] | None = None,
    *,
    quality: str = "balanced",
    device: str | None = None,
    weights: Folder = None,
    track: bool | None = None,
    everywhere: bool = False,
) -> list[np.ndarray]:
    """Mask the same objects in every photo of a set.

    Args:
        photos: RGB (H, W, 3) arrays, tensors or Pillow images, of any sizes and in any order.
        priors: Masks by photo index: binary for one object, or label maps for several. With none,
            the object that stands out and is common to the photos is chosen.
        track: Follow the marked objects through the photos as frames of a video, and leave out
            their look-alikes. By default it does so if neighbouring photos look like frames.
        quality, device, weights, everywhere: As for `Segmenter`.

    Returns:
        One (H, W) mask per photo, in the priors' form: boolean, 0 and 255, or their labels.
        With no priors, boolean. A photo that lacks the object gets an empty mask.

    Example:
        >>> masks = segment_set(photos, priors={0: mask})  # doctest: +SKIP
    """
    given, legend, label_maps = _Photos(photos), arrays.Legend(), {}
    masks = dict(given.numbered({} if priors is None else priors, "prior", "mask"))
    for index, mask in masks.items():
        labels = arrays.fill_unscored(arrays.as_labels(mask, f"prior {index}", legend))
        label_maps[index] = arrays.fit_labels(labels, given[index].shape, f"prior {index}")

    track = bool(masks) and is_footage(given) if track is None else track
    segmenter = Segmenter(given, None, quality, device, weights, track=track, everywhere=everywhere)
    if not masks:
        from maskwright.pipelines.discover import discover_priors

        discovered = given.objects(segmenter, discover_priors(segmenter), rough=True)
        return [objects.class_map() > 0 for objects in discovered]
    found = [objects.class_map() for objects in given.objects(segmenter, label_maps)]
    if legend.used != {1}:
        return found
    model = next(mask for index, mask in masks.items() if label_maps[index].any())
    one = arrays.in_form_of(np.ones((), np.uint8), model)
    return [mask.astype(one.dtype) * one for mask in found]


def find_objects(
    photos: Sequence[Any],
    examples: Mapping[int, Objects],
    *,
    quality: str = "balanced",
    device: str | None = None,
    weights: Folder = None,
    everywhere: bool = False,
) -> list[Objects]:
    """Find every instance of the marked classes in a set of unordered photos.

    Args:
        photos: RGB (H, W, 3) arrays, tensors or Pillow images, of any sizes.
        examples: `Objects` by photo index. Each must hold all of its photo's instances of the
            classes that it names. Classes of one name are one class.
        quality, device, weights, everywhere: As for `Segmenter`.

    Returns:
        The `Objects` of each photo, with a class, a mask and a score for each instance.

    Example:
        >>> marked = Objects(masks, classes=["fig", "fig", "date"])  # doctest: +SKIP
        >>> find_objects(photos, examples={0: marked})[1].classes  # doctest: +SKIP
        ['fig', 'date', 'date']
    """
    given = _Photos(photos)
    marks = dict(given.numbered(examples, "example", "mw.Objects(masks, classes)"))
    for index, mark in marks.items():
        if not isinstance(mark, Objects):
            raise InputError(f"example {index}: give mw.Objects(masks, classes), a mask for each")
    if not any(marks.values()):
        raise InputError("examples: they hold no object; mark the objects of at least one photo")
    segmenter = Segmenter(
        given, None, quality, device, weights, instances=True, everywhere=everywhere
    )
    return given.objects(segmenter, _with_shared_classes(marks))


def _with_shared_classes(marks: dict[int, Objects]) -> dict[int, Objects]:
    """Give each name one number, since each `Objects` numbers its own names from 1."""
    shared: dict[str, Category] = {}
    for kind in (item.category for index in sorted(marks) for item in marks[index]):
        if kind.name not in shared:
            free = {*range(1, MAX_CLASS + 1)} - {known.number for known in shared.values()}
            if not free:
                raise InputError(f"examples: they name over {MAX_CLASS} classes; give fewer")
            shared[kind.name] = kind if kind.number in free else replace(kind, number=min(free))
    return {
        index: Objects.of(mark.shape, (replace(o, category=shared[o.category.name]) for o in mark))
        for index, mark in marks.items()
    }


class _Photos(Sequence[np.ndarray]):
    """The caller's photos, each converted when it is needed."""

    def __init__(self, photos: Any):
        shape = list(getattr(photos, "shape", []))
        is_one_photo = len(shape) == 2 or (len(shape) == 3 and shape[-1] <= 4)
        if is_one_photo or isinstance(photos, str | PathLike | Mapping):
            raise InputError("photos: give a list of RGB arrays, even for one photo")
        self._given = photos if hasattr(photos, "__getitem__") else list(photos)
        if not len(self._given):
            raise InputError("photos: there are none; give a list of RGB arrays")

    def __len__(self) -> int:
        return len(self._given)

    def __getitem__(self, index: Any) -> Any:
        return arrays.as_photo(self._given[index], f"photo {index}")

    def numbered(self, marks: Any, name: str, form: str) -> Iterator[tuple[int, Any]]:
        """Check the keys of the caller's marks, and yield the marks with indices from 0."""
        if not isinstance(marks, Mapping):
            raise InputError(f"{name}s: give a dict by photo index, such as {{0: {form}}}")
        for index, mark in marks.items():
            if not (isinstance(index, Integral) and -len(self) <= int(index) < len(self)):
                raise InputError(f"{name} {index!r}: give a photo's index, 0 to {len(self) - 1}")
            yield int(index) % len(self), mark

    def objects(self, segmenter: Segmenter, marks: Marks, rough: bool = False) -> list[Objects]:
        """Run the job, and return each photo's objects without its transparent pixels."""
        found = {result.index: result.objects for result in segmenter.run(marks, rough=rough)}
        return [found[i].inside(arrays.opaque_of(self._given[i])) for i in range(len(self))]
