"""One followed object: where it is expected next, and what is remembered of it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from maskwright.models.sam import Memory
from maskwright.objects import Box, Object
from maskwright.tracking.carry import MarkedView
from maskwright.tracking.parameters import TrackParameters


def centre_of(item: Object) -> np.ndarray:
    """Return the x and y of an object's centre of mass."""
    moments = cv2.moments(item.mask.view(np.uint8), binaryImage=True)
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5 + item.box[:2]


@dataclass(frozen=True)
class Sighting:
    """A memory of an object, with the crop that it spans and the object's centre then."""

    memory: Memory
    box: Box
    centre: np.ndarray

    def seen_from(self, box: Box, centre: np.ndarray) -> Memory:
        """Return the memory as if the object had stood at `centre`, in the crop `box`."""
        return self.memory.moved(self.box.shifted(*np.rint(centre - self.centre).astype(int)), box)


class Track:
    """An object that moves at a steady velocity, unless a frame shows otherwise.

    Args:
        item: The object as it was marked.
        mark: The memory of that.
    """

    def __init__(self, item: Object, mark: Sighting, parameters: TrackParameters):
        self.mark, self.parameters = mark, parameters
        self.view: MarkedView | None = None  # the marked frame, as long as the frames are near it
        self.recent: list[Sighting] = []  # the latest first
        self.unseen = 0  # frames since it was last seen
        self.put(item)

    def put(self, item: Object) -> None:
        """Start again from a mask, with no knowledge of its motion."""
        self.centre, self.velocity = centre_of(item), np.zeros(2)
        self._whole, self._whole_centre = item, self.centre  # as last seen clear of other objects
        self._size = np.array(item.box.shape[::-1], float)
        self._drift = np.zeros(2)  # the velocity over a longer time
        self._surprise = np.zeros(2)  # how far from its expected place it was last seen
        self.steadiness = 0.0  # how much of it lay where it was expected, at the least, of late
        self.in_view = 1.0  # its last mask's area, as a share of the area when it was clear
        self._moves = self._since = self.unseen = 0

    def advance(self) -> None:
        self.centre = self.centre + self.velocity
        self._since += 1

    @property
    def expected(self) -> Object:
        """The object's mask, moved to where it should be now. It may lie outside the frame."""
        x, y = np.rint(self.centre - self._whole_centre).astype(int).tolist()
        return replace(self._whole, box=self._whole.box.shifted(x, y))

    @property
    def reach(self) -> Box:
        """The box in which all of the object should lie, also if part of it was hidden lately."""
        box = self.expected.box
        slack = self._size - box.shape[::-1] + self._surprise
        x, y = np.rint(slack.clip(0)).astype(int).tolist()
        return Box(box.left - x, box.top - y, box.right + x, box.bottom + y)

    def memories(self, box: Box) -> list[tuple[int, Memory]]:
        """Return the memories for a crop, with their ages, each moved to the expected place."""
        sightings = enumerate([self.mark, *self.recent])
        return [(age, one.seen_from(box, self.centre)) for age, one in sightings]

    def is_as_large_as(self, other: "Track") -> bool:
        """Tell whether two objects could be mistaken for each other, by their sizes."""
        smaller, larger = sorted((self._whole.area, other._whole.area))
        return larger < self.parameters.twin_ratio * smaller

    def crosses(self, other: "Track") -> bool:
        """Tell whether two objects overlap much, or touch and are on course to do so.

        By then the one behind has lost a part, and its mask would seem to slow down.
        """
        p, ours, theirs = self.parameters, self.expected, other.expected
        if not (ours & theirs).area:
            return False
        shifts = np.rint(np.outer(range(p.look_ahead), self._drift - other._drift)).astype(int)
        ahead = (replace(ours, box=ours.box.shifted(x, y)) for x, y in shifts.tolist())
        return any((one & theirs).area > p.crossing * max(ours.area, theirs.area) for one in ahead)

    def move_to(self, item: Object) -> None:
        """Take note of where the object is, when no other is in the way."""
        p, centre = self.parameters, centre_of(item)
        self._moves += 1
        self._surprise = np.abs(centre - self.centre)
        as_expected = (item & self.expected).area / item.area
        ceiling = 1 if self._moves < 3 else self.steadiness + p.settling  # a velocity takes a frame
        self.steadiness, self.in_view = min(as_expected, ceiling), 1.0
        moved = (centre - self._whole_centre) / self._since
        self.velocity += max(1 - p.inertia, 1 / self._moves) * (moved - self.velocity)
        self._drift += max(1 - p.crossing_inertia, 1 / self._moves) * (moved - self._drift)
        self._size = np.maximum(item.box.shape[::-1], p.shrinking * self._size)
        self._whole, self._whole_centre, self.centre, self._since = item, centre, centre, 0

    def pass_by(self, item: Object | None) -> None:
        """Keep on course while crossing another object.

        The mask may now lack a part, or hold one of the other object. So it only pulls a little,
        and only if it has about the object's size.
        """
        self.velocity = self._drift.copy()
        self.in_view = 0 if item is None else item.area / self._whole.area
        if item is not None and 0.8 < self.in_view < 1.2:
            error = centre_of(item) - self.centre
            self.centre = self.centre + self.parameters.crossing_pull * error
            self._drift += self.parameters.crossing_pull**2 / 3 * error

    def remember(self, memory: Memory, box: Box) -> None:
        """Add a memory. The one before it forgets its background, which may hold a missed part."""
        older = self.recent[: self.parameters.memories - 1]
        if older:
            last = older[0].memory
            older[0] = replace(older[0], memory=last.part(last.covers > 0.1))
        self.recent = [Sighting(memory, box, self.centre), *older]
