import numpy as np
import pytest
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from maskwright.metrics import instance_scores, match_instances
from maskwright.objects import Objects


def bars(*spans, classes=None, scores=None):
    masks = np.zeros((len(spans), 3, 100), bool)
    for mask, (start, end) in zip(masks, spans, strict=True):
        mask[:, start:end] = True
    return Objects(masks, classes, scores)


def test_hand_worked_f1_and_ap():
    truth = bars((0, 10), (20, 30), (40, 50))
    found = bars(
        (0, 10), (0, 9), (20, 30), (40, 50), classes=[1, 1, 1, 2], scores=[0.9, 0.8, 0.7, 1]
    )
    scores = instance_scores(match_instances(found, truth))
    assert scores["f1"] == 2 * 2 / (4 + 3)
    assert scores["ap"] == pytest.approx((34 + 33 * 2 / 3) / 101)


def test_nothing_found_where_nothing_is_scores_one():
    assert set(instance_scores(match_instances(bars(), bars())).values()) == {1}
    assert set(instance_scores(match_instances(bars((0, 5)), bars())).values()) == {0}


def annotations(objects, image, crowds=()):
    return [
        {
            "image_id": image,
            "category_id": item.category.number,
            "segmentation": rle.encode(np.asfortranarray(mask, np.uint8)),
            "area": item.area,
            "score": item.score,
            "iscrowd": int(item.id in crowds),
        }
        for item, mask in zip(objects, objects.masks, strict=True)
    ]


@pytest.mark.parametrize("seed", range(8))
def test_ap_equals_pycocotools(seed):
    random, matches, true, results = np.random.default_rng(seed), [], [], []
    for image in range(4):
        spans = random.integers(5, 60, (6, 1)) + random.integers((0, 12), (1, 35), (6, 2))
        classes, picks = (
            random.integers(1, 4, 6),
            random.integers(0, 6, 330 if image == seed else 9),
        )
        truth, crowds = bars(*spans, classes=classes), {1} if image % 2 else set()
        moved = spans[picks] + random.integers(-4, 5, (len(picks), 2))
        found = bars(*moved, classes=classes[picks], scores=random.random(len(picks)).round(1))
        matches += match_instances(found, truth, crowds)
        true += annotations(truth, image, crowds)
        results += annotations(found, image)
    data_set = COCO()
    data_set.dataset = {
        "info": {},
        "images": [{"id": id, "height": 3, "width": 100} for id in range(4)],
        "categories": [{"id": id} for id in range(1, 5)],
        "annotations": [entry | {"id": id} for id, entry in enumerate(true, 1)],
    }
    data_set.createIndex()
    peer = COCOeval(data_set, data_set.loadRes(results), "segm")
    peer.evaluate(), peer.accumulate(), peer.summarize()
    ours = instance_scores(matches)
    assert [ours["ap"], ours["ap50"], ours["ap75"]] == pytest.approx(peer.stats[:3])
