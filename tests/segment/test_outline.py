from dataclasses import replace

import cv2
import numpy as np
import pytest

from maskwright.metrics import iou
from maskwright.models.sam import Sam
from maskwright.objects import Objects
from maskwright.pipelines.segment import Segmenter
from maskwright.resampling import resize
from maskwright.tracking.crops import detail
from maskwright.tracking.parameters import CarryParameters

CAT = 3


def outlined(photos, mark, cover, **settings):
    """Outline the second photo, as if the matcher had found the boolean `cover` in it."""
    segmenter = Segmenter(photos, quality="fast")
    predictor = segmenter.predictor([segmenter.views(0).whole])
    outliner, views = predictor.outliner, segmenter.views(1)
    outliner.parameters = replace(outliner.parameters, **settings)
    predictor.add_mark(segmenter.views(0), Objects.from_labels(mark))
    found = predictor.matcher.find(views)
    patches = resize(found.box.of(cover).astype(np.float32), *found.view.grid)
    matches = {kind: replace(match, cover=patches) for kind, match in found.matches.items()}
    finding = replace(found, matches=matches)
    assert finding.covers
    return outliner.outline(photos[1], finding).class_map() > 0


def test_a_crop_is_extended_over_the_part_that_the_matcher_missed(scene):
    (first, mark), (second, truth) = scene((CAT, 80, 100)), scene((CAT, 200, 100))
    left_part = (truth > 0) & (np.arange(320) < 212)
    assert iou(outlined([first, second], mark, left_part), truth > 0) > 0.95
    assert iou(outlined([first, second], mark, left_part, extensions=0), truth > 0) < 0.9


def test_a_piece_that_only_the_matcher_found_is_added(scene):
    first, mark = scene((CAT, 80, 100))
    second, truth = scene((CAT, 70, 60))
    second[110:180, 170:300], truth[110:180, 170:300] = (40, 60, 200), CAT
    mask = outlined([first, second], mark, truth > 0)
    assert iou(mask, truth > 0) > 0.95
    assert cv2.connectedComponents(mask.view(np.uint8))[0] == 3
    alone = {"sure_presence": -99, "sure_iou": -1, "least_agreement": -1, "missed_cover": 2}
    assert iou(outlined([first, second], mark, truth > 0, **alone), truth > 0) < 0.8


def test_a_second_run_encodes_nothing_again(scene, monkeypatch):
    photos, marks = zip(scene((CAT, 80, 100)), scene((CAT, 200, 90)), strict=True)
    segmenter = Segmenter(photos, quality="fast")
    first = [result.mask for result in segmenter.run({0: marks[0]})]
    monkeypatch.setattr(Sam, "encode", lambda *_: pytest.fail("encoded"))
    assert np.array_equal(first, [result.mask for result in segmenter.run({0: marks[0]})])


def test_an_object_with_a_long_outline_gets_more_cells():
    disc = cv2.circle(np.zeros((300, 400), np.uint8), (200, 150), 140, 1, -1) > 0
    assert detail(disc, 11, 2) == 1
    assert detail(disc & (np.arange(400) % 40 < 20), 11, 2) == 2


def test_wires_that_the_network_cannot_see_are_carried_over_to_a_near_view(scene):
    def with_wires(x):
        photo, labels = scene((CAT, x, 200), shape=(400, 640), radius=90)
        for angle in np.linspace(0, 6, 14):
            end = int(x + 150 * np.cos(angle)), int(200 + 150 * np.sin(angle))
            wire = (cv2.line(np.zeros_like(labels), (x, 200), end, 1, 2) > 0) & (labels == 0)
            photo[wire], labels[wire] = (70, 90, 60), CAT
        return photo, labels

    (first, mark), (second, truth) = with_wires(280), with_wires(330)
    carried = outlined([first, second], mark, truth > 0)
    alone = outlined([first, second], mark, truth > 0, carry=CarryParameters(intricate=99))
    assert iou(carried, truth > 0) > 0.97 > iou(alone, truth > 0)
