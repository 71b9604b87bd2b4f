"""What a model's outputs stand for, in both frameworks."""

from collections.abc import Sequence
from typing import Any

from maskwright.errors import InputError
from maskwright.objects import MAX_CLASS, Category


def numbered(ids: Sequence[int], names: Sequence[str], colours: Sequence[Any]) -> list[Category]:
    """Return classes under a data set's own ids, or from 1 up if a class map cannot hold those."""
    fit = all(isinstance(id, int) and 1 <= id <= MAX_CLASS for id in ids)
    return [
        Category(id if fit else place, str(name), _colour(colour), None if fit else id)
        for place, (id, name, colour) in enumerate(zip(ids, names, colours, strict=True), 1)
    ]


def same_classes(source: object, expected: Sequence[str], given: Sequence[str]) -> None:
    """Refuse data whose classes are not those of `source`, a checkpoint or another data set."""
    if list(expected) != list(given):
        raise InputError(
            f"{source}: has the classes {listed(expected)}, but the data has {listed(given)}. "
            "Give data with the same classes in the same order, or train in a new --work-dir"
        )


def check_count(checkpoint: object, count: int) -> None:
    """Refuse a model with more classes than a mask can tell apart."""
    if count > MAX_CLASS:
        raise InputError(
            f"{checkpoint}: has {count} classes, and masks hold {MAX_CLASS}. Use tools/test.py"
        )


def listed(names: Sequence[object]) -> str:
    """Join the first few names for a message."""
    return ", ".join(map(str, names[:8])) + (f" and {len(names) - 8} more" if names[8:] else "")


def _colour(value: Any) -> tuple[int, int, int] | None:
    if isinstance(value, list | tuple) and len(value) == 3:
        return int(value[0]), int(value[1]), int(value[2])
    return None
