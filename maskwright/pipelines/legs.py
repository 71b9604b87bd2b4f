"""Which marks each frame of a video is tracked from.

A frame belongs to the nearest marked frame. So a video falls into legs, which run outwards from
the marks, and a new mark changes only the frames that are nearer to it than to any other.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import count as count_from
from itertools import pairwise

from maskwright.objects import Objects

Ids = Mapping[int, Collection[int]]  # the ids of the objects in each marked frame


def with_distinct_ids(marks: Mapping[int, Objects]) -> dict[int, Objects]:
    """Give a free id to each object whose id belongs to another class in an earlier frame.

    Files with no track ids count each frame's objects from 1, so one id may be a cat and a cup.
    """
    keys = [(item.id, item.category.number) for at in sorted(marks) for item in marks[at]]
    free = count_from(1 + max((id for id, _ in keys), default=0))
    ids: dict[tuple[int, int], int] = {}
    for id, kind in dict.fromkeys(keys):
        ids[id, kind] = next(free) if id in ids.values() else id
    return {
        at: Objects.of(mark.shape, (replace(o, id=ids[o.id, o.category.number]) for o in mark))
        for at, mark in marks.items()
    }


def legs(
    marks: Collection[int], count: int, cuts: Collection[int] = ()
) -> Iterator[tuple[int, range, range]]:
    """Yield each marked frame, and its frames forwards and backwards, in the order of tracking.

    Two legs meet halfway, or else at one of the `cuts`, the frames that are known to begin a shot.
    """
    order = sorted(marks)
    ends = [
        max((cut - 1 for cut in cuts if one < cut <= other), default=(one + other) // 2)
        for one, other in pairwise(order)
    ]
    for mark, before, last in zip(order, [-1, *ends], [*ends, count - 1], strict=True):
        yield mark, range(mark + 1, last + 1), range(mark - 1, before, -1)


def lenders(marks: Ids, mark: int) -> dict[int, int]:
    """For each object that a mark lacks, return the nearest frame in which it is marked."""
    farthest_first = sorted(marks, key=lambda other: (-abs(other - mark), -other))
    nearest = {id: other for other in farthest_first for id in marks[other]}
    return {id: other for id, other in sorted(nearest.items()) if other != mark}


def sources(marks: Ids, count: int, cuts: Collection[int] = ()) -> list[tuple[int, ...]]:
    """Return, for each of `count` frames, the marked frames on which its mask depends."""
    found: list[tuple[int, ...]] = [()] * count
    for mark, forwards, backwards in legs(marks, count, cuts) if marks else ():
        used = tuple(sorted({mark, *lenders(marks, mark).values()}))
        for frame in (mark, *forwards, *backwards):
            found[frame] = used
    return found
