"""`Objects`, their classes and `Box`: what each layer hands to the next."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from math import ceil, floor
from numbers import Integral
from operator import sub
from typing import Any, NamedTuple

import numpy as np

from maskwright.errors import InputError

Colour = tuple[int, ...]  # red, green and blue from 0 to 255, where nothing else is said
Progress = Callable[[str, int, int], None]  # a stage's name, the photos done, and their total
MAX_CLASS = 254  # a class map has one byte per pixel, and 255 means "not scored"


class Box(NamedTuple):
    """A rectangle of whole pixels. `right` and `bottom` lie just outside it, as in a slice."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def whole(cls, shape: Sequence[int]) -> "Box":
        """Return the box of a whole image of `shape`."""
        return cls(0, 0, shape[1], shape[0])

    @classmethod
    def around(cls, mask: np.ndarray) -> "Box":
        """Return the smallest box that holds a mask's non-zero pixels. It may have no area."""
        rows = np.flatnonzero(mask.any(axis=1))
        if not len(rows):
            return cls(0, 0, 0, 0)
        columns = np.flatnonzero(mask[rows[0] : rows[-1] + 1].any(axis=0))
        return cls(int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1)

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width."""
        return max(self.bottom - self.top, 0), max(self.right - self.left, 0)

    @property
    def area(self) -> int:
        return self.shape[0] * self.shape[1]

    def of(self, image: np.ndarray) -> np.ndarray:
        """Return this part of `image`, without copying. The box must lie inside the image."""
        return image[self.top : self.bottom, self.left : self.right]

    def shifted(self, x: int, y: int) -> "Box":
        return Box(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def within(self, outer: "Box") -> "Box":
        """Return the same pixels, counted from the corner of `outer`."""
        return self.shifted(-outer.left, -outer.top)

    def widened(self, margin: float, shape: Sequence[int]) -> "Box":
        """Add `margin` pixels on every side, as far as an image of `shape` reaches."""
        step = ceil(margin)
        wide = Box(self.left - step, self.top - step, self.right + step, self.bottom + step)
        return wide & Box.whole(shape)

    def scaled(self, old: Sequence[int], new: Sequence[int]) -> "Box":
        """Return the box that covers the same part of an image resized from `old` to `new`."""
        return Box(
            floor(self.left * new[1] / old[1]),
            floor(self.top * new[0] / old[0]),
            ceil(self.right * new[1] / old[1]),
            ceil(self.bottom * new[0] / old[0]),
        )

    def __and__(self, other: "Box") -> "Box":
        left, top = max(self.left, other.left), max(self.top, other.top)
        right, bottom = min(self.right, other.right), min(self.bottom, other.bottom)
        return Box(left, top, max(right, left), max(bottom, top))

    def __or__(self, other: "Box") -> "Box":
        if not (self.area and other.area):
            return self if self.area else other
        left, top = min(self.left, other.left), min(self.top, other.top)
        return Box(left, top, max(self.right, other.right), max(self.bottom, other.bottom))


@dataclass(frozen=True)
class Category:
    """A class of objects. Without a `colour`, it is drawn in the usual one for its number.

    `coco_id` is the id that a COCO file gave the class, if that could not serve as its number.
    """

    number: int
    name: str
    colour: Colour | None = None
    coco_id: int | None = None

    @classmethod
    def numbered(cls, number: int) -> "Category":
        """Return the class of a label that has no name."""
        return cls(number, f"object {number}")


@dataclass(frozen=True, eq=False)
class Object:
    """One object in one photo. `mask` is boolean and has the shape of `box`.

    In a video, an object keeps its `id` from frame to frame.
    """

    id: int
    category: Category
    box: Box
    mask: np.ndarray
    score: float = 1.0

    @classmethod
    def from_mask(
        cls,
        id: int,
        category: Category,
        mask: np.ndarray,
        window: Box | None = None,
        score: float = 1.0,
    ) -> "Object":
        """Keep what is needed of a mask that covers the whole photo, or the part `window`."""
        box = Box.around(mask)
        place = box.shifted(window.left, window.top) if window and box.area else box
        return cls(id, category, place, box.of(mask).astype(bool), score)

    @property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask))

    def mask_in(self, window: Box) -> np.ndarray:
        """Return the mask inside any part of the photo."""
        mask, common = np.zeros(window.shape, bool), self.box & window
        if common.area:
            common.within(window).of(mask)[:] = common.within(self.box).of(self.mask)
        return mask

    def with_mask(self, mask: np.ndarray, window: Box) -> "Object":
        """Return the same object with other pixels, given inside the part `window`."""
        return Object.from_mask(self.id, self.category, mask, window, self.score)

    def __and__(self, other: "Object") -> "Object":
        box = self.box & other.box
        return self.with_mask(self.mask_in(box) & other.mask_in(box), box)

    def __or__(self, other: "Object") -> "Object":
        box = self.box | other.box
        return self.with_mask(self.mask_in(box) | other.mask_in(box), box)

    def __sub__(self, other: "Object") -> "Object":
        if not (self.box & other.box).area:
            return self
        return self.with_mask(self.mask & ~other.mask_in(self.box), self.box)


class Objects:
    """The objects of one photo. Each mask is kept inside its box, so many objects stay cheap.

    Args:
        masks: (N, H, W), or a list of (H, W) masks. Non-zero is the object. To say that a photo
            has no object, give an array of shape (0, H, W).
        classes: A name, a number or a `Category` for each mask. Names are numbered from 1 in the
            order in which they appear. By default all objects are of class 1.
        scores: How sure each object is, from 0 to 1.

    >>> masks = np.zeros((2, 4, 6), bool)
    >>> masks[0, :2, :2] = masks[1, 2:, 3:] = True
    >>> objects = Objects(masks, classes=["fig", "date"])
    >>> objects.classes, objects[1].box
    (['fig', 'date'], Box(left=3, top=2, right=6, bottom=4))
    """

    shape: tuple[int, int]
    _items: tuple[Object, ...]

    def __init__(
        self,
        masks: Any,
        classes: Sequence[str | int | Category] | None = None,
        scores: Sequence[float] | None = None,
    ) -> None:
        planes = [np.asarray(mask) for mask in masks]
        shapes = {plane.shape for plane in planes} or {tuple(np.shape(masks)[1:])}
        if len(shapes) != 1 or len(shape := shapes.pop()) != 2:
            raise InputError("masks: give an (N, H, W) array, or a list of masks of one size")
        classes = [1] * len(planes) if classes is None else classes
        scores = [1.0] * len(planes) if scores is None else scores
        if isinstance(classes, str) or not len(planes) == len(classes) == len(scores):
            raise InputError(f"classes and scores: give one for each of the {len(planes)} masks")
        rows = zip(planes, _categories(classes), scores, strict=True)
        self.shape = shape[0], shape[1]
        self._items = tuple(
            Object.from_mask(id, category, mask, score=float(score))
            for id, (mask, category, score) in enumerate(rows, 1)
        )

    @classmethod
    def of(cls, shape: Sequence[int], items: Iterable[Object] = ()) -> "Objects":
        """Gather the objects of a photo of `shape`, leaving out those that have no pixels."""
        objects = cls.__new__(cls)
        objects.shape = shape[0], shape[1]
        objects._items = tuple(item for item in items if item.box.area)
        return objects

    @classmethod
    def from_labels(
        cls, labels: np.ndarray, categories: Mapping[int, Category] | None = None
    ) -> "Objects":
        """Make one object of each non-zero label. The label is its id and its class number."""
        window = Box.around(labels)
        part, known = window.of(labels), categories or {}
        # Every label starts a run of equal pixels somewhere, so few pixels need sorting.
        starts = np.concatenate([part[:, :1].ravel(), part[:, 1:][part[:, 1:] != part[:, :-1]]])
        numbers = [int(number) for number in np.unique(starts) if number]
        return cls.of(
            labels.shape,
            (
                Object.from_mask(n, known.get(n) or Category.numbered(n), part == n, window)
                for n in numbers
            ),
        )

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Object]:
        return iter(self._items)

    def __getitem__(self, index: int) -> Object:
        return self._items[index]

    def __repr__(self) -> str:
        return f"<Objects {self.classes} in {self.shape[1]}×{self.shape[0]} pixels>"

    @property
    def masks(self) -> np.ndarray:
        """The boolean masks at the photo's size, (N, H, W)."""
        masks = np.zeros((len(self), *self.shape), bool)
        for mask, item in zip(masks, self, strict=True):
            item.box.of(mask)[:] = item.mask
        return masks

    @property
    def classes(self) -> list[str]:
        """The name of each object's class."""
        return [item.category.name for item in self]

    @property
    def scores(self) -> np.ndarray:
        return np.array([item.score for item in self], np.float32)

    @property
    def categories(self) -> dict[int, Category]:
        """The classes that occur, by number."""
        return {item.category.number: item.category for item in self}

    def class_map(self) -> np.ndarray:
        """Return `uint8` (H, W) class numbers. Where objects overlap, the later one shows."""
        return self._painted([item.category.number for item in self], np.uint8)

    def id_map(self) -> np.ndarray:
        """Return `int32` (H, W) ids. Where objects overlap, the later one shows."""
        return self._painted([item.id for item in self], np.int32)

    def resized(self, shape: Sequence[int]) -> "Objects":
        """Scale the objects to another size of their photo, by the nearest pixel."""
        if tuple(shape[:2]) == self.shape:
            return self
        return Objects.of(shape, (_resized(item, self.shape, shape) for item in self))

    def inside(self, region: np.ndarray | None) -> "Objects":
        """Keep what lies in a boolean (H, W) region, such as a photo's opaque pixels, or all."""
        if region is None:
            return self
        return Objects.of(
            self.shape,
            (
                Object.from_mask(o.id, o.category, o.mask & o.box.of(region), o.box, o.score)
                for o in self
            ),
        )

    def joined(self, others: Iterable[Object]) -> "Objects":
        """Add objects that give way to the pixels and the ids of these.

        One that would lose half of its pixels is one of these under another name, and is left out.
        """
        items = list(self)
        for item in others:
            free, ids = reduce(sub, items, item), {other.id for other in items}
            if 2 * free.area > item.area:
                items.append(replace(free, id=max(ids) + 1) if item.id in ids else free)
        return Objects.of(self.shape, items)

    def _painted(self, values: list[int], dtype: type) -> np.ndarray:
        labels: np.ndarray = np.zeros(self.shape, dtype)
        for item, value in zip(self, values, strict=True):
            np.copyto(item.box.of(labels), value, where=item.mask)
        return labels


@dataclass(frozen=True, eq=False)
class Mark:
    """What a user has said about one photo.

    Attributes:
        objects: The objects to start from: a prior, an accepted mask, or the result that the
            strokes mend. With no objects in it and no strokes, it says that the photo has none.
        strokes: `uint8`, with the photo's proportions: 0 is unmarked, 1 the object with id 1,
            2 the background, and k ≥ 3 the object with id k − 1.
        classes: The class of each object that strokes or a box start, by id. An id that is
            missing here and in `objects` is its own class number.
        boxes: A box around an object, by id, in the photo's pixels.
        is_checked: The user vouches for `objects`. If not, they count only under strokes or boxes.
        absent: The numbers of classes that the user says are not in the photo. Other classes that
            the mark lacks may still be found there.
    """

    objects: Objects | None = None
    strokes: np.ndarray | None = None
    classes: Mapping[int, Category] = field(default_factory=dict)
    boxes: Mapping[int, Box] = field(default_factory=dict)
    is_checked: bool = True
    absent: frozenset[int] = frozenset()

    @property
    def is_drawn(self) -> bool:
        """Whether there are strokes or boxes, which have to be cut."""
        return bool(self.boxes) or (self.strokes is not None and bool(self.strokes.any()))

    @property
    def is_blank(self) -> bool:
        """Whether the mark says nothing."""
        return not self.is_drawn and (self.objects is None or not self.is_checked)


def _categories(classes: Sequence[Any]) -> list[Category]:
    given = [Category.numbered(int(c)) if isinstance(c, Integral) else c for c in classes]
    named = {one.name: one for one in given if isinstance(one, Category)}
    for one in given:
        if not isinstance(one, Category | str):
            raise InputError(f"classes: {one!r} is neither a name nor a whole number")
        if isinstance(one, str) and one not in named:
            number = 1 + max((known.number for known in named.values()), default=0)
            named[one] = Category(number, str(one))
    if any(not 1 <= one.number <= MAX_CLASS for one in named.values()):
        raise InputError(f"classes: their numbers must run from 1 to {MAX_CLASS}")
    return [named[one] if isinstance(one, str) else one for one in given]


def _resized(item: Object, old: Sequence[int], new: Sequence[int]) -> Object:
    window = item.box.scaled(old, new)
    source = item.box.widened(1 + max(old[0] / new[0], old[1] / new[1]), old)
    rows = (2 * np.arange(window.top, window.bottom) + 1) * old[0] // (2 * new[0])
    columns = (2 * np.arange(window.left, window.right) + 1) * old[1] // (2 * new[1])
    mask = item.mask_in(source)[rows - source.top][:, columns - source.left]
    return Object.from_mask(item.id, item.category, mask, window, item.score)
