import numpy as np
import pytest

from maskwright.app import edits
from maskwright.files.drawing import Drawing, Stroke
from maskwright.objects import Box, Category, Object, Objects

SHAPE = (12, 19)


def random_step(rng):
    """Return a stroke, its region, and the id that the region's pixels then have."""
    id = int(rng.integers(0, 4))
    top, left = rng.integers(0, 9, 2)
    mask = np.zeros(SHAPE, bool)
    mask[top : top + 6, left : left + 11] = True
    region = Object.from_mask(id, Category.numbered(1 + id % 2), mask & (rng.random(SHAPE) < 0.8))
    return Stroke("object" if id else "background", region, is_exact=True), region, id


@pytest.mark.parametrize("seed", range(20))
def test_strokes_paint_like_pixels_and_erasing_one_is_as_if_it_never_was(seed):
    rng = np.random.default_rng(seed)
    start = rng.integers(0, 3, SHAPE)
    steps = [random_step(rng) for _ in range(6)]
    drawing = Drawing(Objects.from_labels(start))
    for stroke, region, _ in steps:
        drawing = edits.painted(drawing, stroke, region)
    for gone in (None, *range(6)):
        expected = start.copy()
        for place, (_, region, id) in enumerate(steps):
            if place != gone:
                expected[region.mask_in(Box.whole(SHAPE))] = id
        left = drawing if gone is None else edits.erased(drawing, [drawing.strokes[gone]])
        assert np.array_equal(left.objects.id_map(), expected)
        assert sum(item.area for item in left.objects) == np.count_nonzero(expected)


def test_merging_reclassing_and_deleting():
    ids = np.arange(4).repeat(3)[None]
    drawing = Drawing(Objects.from_labels(ids))
    merged = edits.merged(drawing, [2, 3])
    assert np.array_equal(merged.objects.id_map(), ids.clip(0, 2)) and merged.absent == {3}
    renamed = edits.reclassed(merged, [1], Category(3, "fig"))
    assert renamed.objects.classes == ["fig", "object 2"] and renamed.absent == {1}
    gone = edits.deleted(renamed, [1, 2])
    assert gone.is_checked and not gone.mark.objects and not gone.awaits_object
    assert edits.kept(drawing, [1, 7]).mark.absent == {7}
