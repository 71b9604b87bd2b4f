from dataclasses import replace

import numpy as np
import pytest

from maskwright.edges.sharpen import DEFAULTS, colour_ratio, sharpen


@pytest.fixture
def block():
    """A red block on green, with its logits at a quarter of the size."""
    photo, logits = np.zeros((120, 200, 3), np.uint8), np.full((30, 50), -5, np.float32)
    photo[:] = 20, 160, 40
    photo[20:100, 20:120], logits[5:25, 5:30] = (200, 30, 30), 5
    return photo, logits


def test_a_doubted_gap_opens_only_if_it_has_the_colour_of_the_background(block):
    photo, logits = block
    logits[9:21, 9:16] = logits[9:21, 19:26] = 0.9
    photo[36:84, 36:64] = photo[0, 0]
    mask = sharpen(logits, photo) > 0
    assert not mask[10:20, 10:15].any() and mask[10:20, 20:25].all()


def test_a_faint_line_comes_back_and_a_faint_area_does_not(block):
    photo, logits = block
    logits[15, 30:45] = logits[:10, 38:] = -0.8
    mask = sharpen(logits, photo, replace(DEFAULTS, colour=0)) > 0
    assert mask[15, 34:44].all() and not mask[:5, 44:].any()


def test_colour_says_nothing_where_the_sides_look_alike_or_one_is_missing(block):
    photo, logits = block
    assert np.allclose(colour_ratio(logits, photo * 0, DEFAULTS), 0)
    assert not colour_ratio(np.abs(logits), photo, DEFAULTS).any()
