"""The classes of a job, which give one colour or one name the same number in all its masks."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from maskwright.errors import InputError
from maskwright.objects import MAX_CLASS, Category, Colour

BLACK, WHITE = (0, 0, 0), (255, 255, 255)


@dataclass
class Legend:
    """What the labels stand for.

    Attributes:
        colours, names, coco_ids: What is known of each label.
        used: The labels that some mask has shown.
        background: The colour that the user named as the masks' background.
        usual_background: The background of the last mask picture that left no doubt about it.
    """

    colours: dict[int, Colour] = field(default_factory=dict)
    names: dict[int, str] = field(default_factory=dict)
    used: set[int] = field(default_factory=set)
    coco_ids: dict[int, int] = field(default_factory=dict)
    background: Colour | None = None
    usual_background: Colour | None = None

    @classmethod
    def of(cls, classes: Iterable[Category]) -> "Legend":
        """Return a legend that starts with these classes."""
        legend = cls()
        for category in classes:
            legend.declare(category)
        return legend

    @property
    def categories(self) -> dict[int, Category]:
        """Every class that was declared or shown, by number."""
        return {label: self.category(label) for label in sorted({*self.used, *self.names})}

    def category(self, label: int) -> Category:
        name = self.names.get(label) or Category.numbered(label).name
        return Category(label, name, self.colours.get(label) or None, self.coco_ids.get(label))

    def declare(self, category: Category) -> int:
        """Return the label of a class that a file describes.

        A known name keeps its label. A new class gets its own number, unless that is out of range
        or belongs to another name.
        """
        number, name = category.number, tidy_name(category.name)
        fits = 1 <= number <= MAX_CLASS
        if fits and is_unnamed(name) and name not in self.names.values():
            label = number
        elif fits and number not in self.names and name not in self.names.values():
            label, self.names[number] = number, name
        else:
            is_new = name not in self.names.values()
            # A class without a name leaves the low numbers to those that own them.
            label = self.label_of_name(name, max if is_unnamed(name) else min)
            if is_new and not fits and number >= 0:
                self.coco_ids[label] = number
        if category.colour:
            self.colours.setdefault(label, tuple(category.colour))
        if category.coco_id is not None:
            self.coco_ids.setdefault(label, category.coco_id)
        return label

    def label_of_colour(self, colour: Colour, tolerance: int = 0) -> int:
        """Return the label whose colour is nearest within `tolerance`, or a new one."""
        near = [(distance(colour, known), label) for label, known in self.colours.items() if label]
        if near and min(near)[0] <= tolerance:
            return min(near)[1]
        label = min(self._free_labels())
        self.colours[label] = colour
        return label

    def label_of_name(self, name: str, pick: Callable[[set[int]], int] = min) -> int:
        """Return the label of a known name, or `pick` one of the free labels for it."""
        for label, known in self.names.items():
            if known == name:
                return label
        label = pick(self._free_labels())
        self.names[label] = name
        return label

    def _free_labels(self) -> set[int]:
        # A binary mask does not claim label 1: it shows the first object, whatever its name.
        free = set(range(1, MAX_CLASS + 1)) - {*(self.used - {1}), *self.colours, *self.names}
        if not free:
            raise InputError(f"the masks hold more than {MAX_CLASS} classes; split the job")
        return free


def distance(first: Colour, second: Colour) -> int:
    """Return the largest difference in any channel."""
    return max(abs(a - b) for a, b in zip(first, second, strict=True))


def tidy_name(name: str) -> str:
    """Return a class's name without outer spaces, and with spaces and accents in one form."""
    return unicodedata.normalize("NFC", name).replace("\xa0", " ").strip()


def is_unnamed(name: str) -> bool:
    """Tell whether a name only stands in for a number, as "object 3" does."""
    return bool(re.fullmatch(r"(object|unused) [0-9]+|", name))
