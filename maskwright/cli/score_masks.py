"""The work of `maskwright score` on masks: reading both sides, and matching their classes."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from maskwright.errors import InputError
from maskwright.files.marks import PackedMaps
from maskwright.files.output import STATE
from maskwright.files.reader import MarkReader, Reading
from maskwright.files.sources import Source
from maskwright.legend import Legend, is_unnamed
from maskwright.metrics import Matches, instance_scores, mask_scores, match_instances
from maskwright.objects import Category, Objects
from maskwright.rules.background import ALIKE, DoubtError, find_colour

Pair = tuple[list[Source], list[Source]]  # a photo's predictions and its truth


@dataclass
class MaskScores:
    """The measures by file, those of the instances if both sides have any, and remarks."""

    rows: dict[str, dict[str, float]] = field(default_factory=dict)
    instances: dict[str, float] | None = None
    notes: list[str] = field(default_factory=list)


class Comparison:
    """Call `add` for each photo, then `scores`. Each side numbers its classes on its own."""

    def __init__(self, pairs: Iterable[Pair], predictions: Path, background: str | None) -> None:
        self._ours, self._theirs = MarkReader(), MarkReader(background=background)
        for ours, theirs in pairs:
            self._ours.declare(ours)
            self._theirs.declare(theirs)
        self._stored = _stored_objects(predictions)
        self._readings = PackedMaps[tuple[str, Reading, Reading]]()
        self._are_binary, self._by_colour = [True, True], False

    def add(self, name: str, ours: list[Source], theirs: list[Source]) -> None:
        if theirs[0].is_yolo and not ours[0].is_yolo:  # labels have no size of their own
            predicted = self._predicted(ours, None)
            true = self._theirs.read_sources(theirs, predicted.objects.shape)
        else:
            true = self._theirs.read_sources(theirs, None)
            predicted = self._predicted(ours, true.objects.shape)
        for side, reading in enumerate((predicted, true)):
            self._are_binary[side] &= reading.is_binary
            self._by_colour |= reading.how.startswith("on ") and not reading.is_binary
        self._readings[len(self._readings)] = name, predicted, true

    def scores(self) -> MaskScores:
        result, ours, theirs = MaskScores(), self._ours.legend, self._theirs.legend
        numbers, guessed = _match_classes(ours, theirs, self._by_colour)
        shares_names = bool(_names(ours).keys() & _names(theirs).keys())
        matches: list[Matches] = []
        overlaps: Counter[tuple[int, int]] = Counter()
        kinds = set()
        for name, predicted, true in self._readings.values():
            is_one = any(self._are_binary) or any(
                r.is_binary and r.objects for r in (predicted, true)
            )
            if is_one and not shares_names:  # a binary mask stands for all objects together
                predicted, true = _renumbered(predicted, {}), _renumbered(true, {})
            else:
                overlaps += _overlaps(predicted.objects, true.objects) if guessed else Counter()
                predicted = _renumbered(predicted, numbers)
            result.rows[name] = mask_scores(predicted.objects.class_map(), true.labels)
            kinds.add((predicted.names_instances, true.names_instances))
            if true.names_instances:
                valid = None if true.unscored is None else ~true.unscored
                sides = predicted.objects.inside(valid), true.objects.inside(valid)
                matches += match_instances(*sides, true.crowds)
        if (True, True) in kinds:
            result.instances = instance_scores(matches)
        if overlaps:
            _check_guess(overlaps, numbers, guessed, ours, theirs)
            result.notes.append("Classes were matched by number, as one side does not name them.")
        elif not any(self._are_binary):
            result.notes += _check_names(ours, theirs)
        return result

    def _predicted(self, sources: list[Source], shape: tuple[int, int] | None) -> Reading:
        legend = self._ours.legend
        try:
            reading = self._ours.read_sources(sources, shape, "its true mask")
        except DoubtError:
            if legend.background == self._theirs.legend.background:
                raise
            legend.background = self._theirs.legend.background
            reading = self._ours.read_sources(sources, shape, "its true mask")
        if len(sources) > 1 or (stored := self._stored(sources[0].path)) is None:
            return reading
        items = [replace(o, category=legend.category(legend.declare(o.category))) for o in stored]
        objects = Objects.of(stored.shape, items).resized(reading.objects.shape)
        return replace(reading, objects=objects, names_instances=True)


def _stored_objects(predictions: Path) -> Callable[[Path], Objects | None]:
    """Return a way to the instances and scores behind a mask, if it lies in an OUT."""
    from maskwright.workspace.results import stored_objects

    folders = (predictions, *predictions.absolute().parents[:3])
    out = next((folder for folder in folders if (folder / STATE).is_dir()), None)
    return stored_objects(out) if out else lambda _: None


def _names(legend: Legend) -> dict[str, int]:
    return {name: label for label, name in legend.names.items() if not is_unnamed(name)}


def _match_classes(
    ours: Legend, theirs: Legend, by_colour: bool
) -> tuple[dict[int, int], set[int]]:
    """Return the truth's number for each predicted class, and the classes where that is a guess."""
    named, true_named = _names(ours), _names(theirs)
    if len(ours.used) == len(theirs.used) == 1 == len(named) + len(true_named):
        return dict(zip(ours.used, theirs.used, strict=True)), set()  # one class, named on one side
    numbers, guessed = {}, set()
    colours = {label: colour for label, colour in theirs.colours.items() if label}
    spare = sorted(set(range(1, 255)) - theirs.used - ours.used, reverse=True) or [254]
    for label in sorted(ours.used):
        name = ours.category(label).name
        place = find_colour(ours.colours.get(label), list(colours.values()), ALIKE // 3)
        if name in theirs.names.values():
            numbers[label] = theirs.label_of_name(name)
        elif name in named and true_named:
            numbers[label] = spare.pop() if len(spare) > 1 else spare[0]
        elif by_colour and place is not None:
            numbers[label] = list(colours)[place]
        else:
            numbers[label] = label
            guessed |= {label} if named or true_named or by_colour else set()
    return numbers, guessed


def _renumbered(reading: Reading, numbers: dict[int, int]) -> Reading:
    """Give each class its number in `numbers`, or else 1."""
    items = (
        replace(item, category=Category.numbered(numbers.get(item.category.number, 1)))
        for item in reading.objects
    )
    return replace(reading, objects=Objects.of(reading.objects.shape, items))


def _overlaps(predicted: Objects, true: Objects) -> Counter[tuple[int, int]]:
    """Count the pixels of each pair of classes. A class with 0 stands for its whole area."""
    counts: Counter[tuple[int, int]] = Counter()
    for item in predicted:
        counts[item.category.number, 0] += item.area
        for other in true:
            counts[item.category.number, other.category.number] += (item & other).area
    for other in true:
        counts[0, other.category.number] += other.area
    return counts


def _check_guess(
    overlaps: Counter[tuple[int, int]],
    numbers: dict[int, int],
    guessed: set[int],
    ours: Legend,
    theirs: Legend,
) -> None:
    """Refuse to match by number if, over all photos, a class is mostly the same as another."""
    for (label, other), both in overlaps.items():
        union = overlaps[label, 0] + overlaps[0, other] - both
        if label in guessed and other not in (0, numbers[label]) and 2 * both > union:
            raise InputError(
                f"the predicted {ours.category(label).name!r} (number {label}) lies where the "
                f"truth has {theirs.category(other).name!r} (number {other}); put a "
                "class_names.txt beside the masks that have no names, so that names can be matched"
            )


def _check_names(ours: Legend, theirs: Legend) -> list[str]:
    named, true_named = _names(ours), _names(theirs)
    lone = [name for name, label in named.items() if label in ours.used and name not in true_named]
    if not (lone and true_named):
        return []
    if not named.keys() & true_named.keys():
        raise InputError(
            f"no class has the same name on both sides, as {lone[0]!r} and "
            f"{next(iter(true_named))!r} show; name them alike"
        )
    return [f"Predicted classes that the truth lacks: {len(lone)}, such as {lone[0]!r}."]
