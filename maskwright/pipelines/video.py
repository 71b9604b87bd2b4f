"""The main job on a video: from marked frames to the same objects in every frame."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence, Set
from typing import TYPE_CHECKING

import numpy as np

from maskwright.objects import Object, Objects
from maskwright.pipelines.follow import Follower
from maskwright.pipelines.legs import legs, lenders, with_distinct_ids

if TYPE_CHECKING:
    from maskwright.pipelines.segment import Segmenter

# Yields the readable ones of some frames, each with its index.
Read = Callable[[Sequence[int]], Iterator[tuple[int, np.ndarray]]]


def track_video(
    segmenter: "Segmenter",
    marks: Mapping[int, Objects],
    wanted: Set[int],
    done: Mapping[int, Objects],
    read: Read,
    cuts: Collection[int],
) -> Iterator[tuple[int, Objects, float]]:
    """Yield at least the `wanted` frames, each with its objects and the confidence in them.

    A leg begins at its mark, or else at the last of the frames in `done` that precede its work.
    """
    marks = with_distinct_ids(marks)
    ids = {index: {item.id for item in mark} for index, mark in marks.items()}
    work = [
        (mark, [leg for leg in both if not wanted.isdisjoint(leg)])
        for mark, *both in legs(marks, len(segmenter.photos), cuts)
        if any(not wanted.isdisjoint(leg) for leg in [[mark], *both])
    ]
    lent = {mark: lenders(ids, mark) for mark, _ in work}
    lacking = {mark: lent[mark] for mark in lent if ids[mark]}
    carried = _carried(segmenter, marks, lacking, read, cuts)
    for mark, its_legs in work:
        objects = marks[mark].joined(carried[mark])
        yield mark, objects, 1.0
        # A carried object that lies on a marked one is that object, under another id.
        twice = {item.id for item in carried[mark]} - {item.id for item in objects}
        followed = {mark: marks[mark]}
        for lender in sorted(set(lent[mark].values())):
            own = [i for i in marks[lender] if lent[mark].get(i.id) == lender and i.id not in twice]
            if own:  # an empty mark would say that the objects are absent
                followed[lender] = Objects.of(marks[lender].shape, own)
        for leg in its_legs:
            places = [place for place, index in enumerate(leg) if index in wanted]
            first = next((at for at in range(places[0], 0, -1) if leg[at - 1] in done), 0)
            start = (leg[first - 1], done[leg[first - 1]]) if first else (mark, objects)
            follower = Follower(segmenter, followed, *start, cuts)
            for index, frame in read(leg[first : places[-1] + 1]):
                yield index, *follower.step(index, frame)


def _carried(
    segmenter: "Segmenter",
    marks: Mapping[int, Objects],
    lent: Mapping[int, Mapping[int, int]],
    read: Read,
    cuts: Collection[int],
) -> dict[int, list[Object]]:
    """Follow the objects that marks lack to those marks' frames, in one pass from each lender."""
    targets = defaultdict(set)
    for mark, by_id in lent.items():
        for lender in by_id.values():
            targets[lender, 1 if mark > lender else -1].add(mark)
    carried: dict[int, list[Object]] = defaultdict(list)
    for (lender, step), stops in sorted(targets.items()):
        follower = Follower(segmenter, {lender: marks[lender]}, lender, marks[lender], cuts)
        end = max(stops, key=lambda stop: step * stop)
        for index, frame in read(range(lender + step, end + step, step)):
            objects, _ = follower.step(index, frame)
            if index in stops:
                carried[index] += [item for item in objects if lent[index].get(item.id) == lender]
    return carried
