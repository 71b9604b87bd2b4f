import io

import numpy as np
import pytest
from PIL import Image

from maskwright import InputError
from maskwright.metrics.saliency import plot_pr_curve, pr_curve, score_map, summarise


def test_a_hand_worked_map():
    score = score_map(np.uint8([[0, 0, 0], [0, 102, 255]]), np.array([[0, 0, 1], [0, 1, 1]]))
    assert score.precision[[0, 1, 103]] == pytest.approx([1 / 2, 1, 1])
    assert score.recall[[0, 1, 103]] == pytest.approx([1, 2 / 3, 1 / 3])
    figures = summarise([score])
    assert figures["max_f"] == pytest.approx(1.3 * (2 / 3) / (0.3 + 2 / 3))
    assert figures["adaptive_f"] == pytest.approx(1.3 * (1 / 3) / (0.3 + 1 / 3))
    assert figures["mae"] == pytest.approx(1.6 / 6)


@pytest.mark.filterwarnings("ignore:This class will be removed")
def test_every_figure_agrees_with_pysodmetrics():
    peer = pytest.importorskip("py_sod_metrics")
    random = np.random.default_rng(0)
    pairs = []
    for low, high in [(0, 255), (20, 200), (3, 17), (0, 90), (100, 255)]:
        truth = random.random((23, 41)) < random.uniform(0.1, 0.6)
        noisy = 0.4 * truth + 0.6 * random.random(truth.shape) ** 2
        pairs.append(((low + (high - low) * noisy).astype(np.uint8), truth))
    saliency, truth = pairs[0]
    pairs += [(saliency, truth & False), (saliency, truth | True), (saliency * 0, truth)]
    pairs += [(saliency * 0 + 77, truth)]
    f_measure, mae = peer.Fmeasure(), peer.MAE()
    for saliency, truth in pairs:
        for metric in f_measure, mae:
            metric.step(saliency, truth * np.uint8(255))
    theirs = f_measure.get_results()
    precision, recall = theirs["pr"]["p"][::-1], theirs["pr"]["r"][::-1]

    scores = [score_map(*pair) for pair in pairs]
    assert np.array(pr_curve(scores)) == pytest.approx(np.array([precision, recall]))
    assert summarise(scores) == pytest.approx(
        {
            "max_f": (1.3 * precision * recall / (0.3 * precision + recall)).max(),
            "max_mean_f": theirs["fm"]["curve"].max(),
            "adaptive_f": theirs["fm"]["adp"],
            "mae": mae.get_results()["mae"],
        }
    )


def test_floats_score_like_the_saved_map():
    saliency = np.random.default_rng(0).random((9, 14))
    saved = np.rint(saliency * 255).astype(np.uint8)
    truth = saliency.T.reshape(9, 14) > 0.5
    assert summarise([score_map(saliency, truth)]) == summarise([score_map(saved, truth)])


def test_another_size_is_refused():
    with pytest.raises(InputError, match=r"\(2, 3\).*\(3, 2\)"):
        score_map(np.zeros((2, 3)), np.zeros((3, 2)))


def test_the_plot_is_a_png_that_follows_the_scores():
    truth = np.eye(4, 6)
    good, bad = (plot_pr_curve([score_map(one, truth)]) for one in (truth, 1 - truth))
    assert Image.open(io.BytesIO(good)).format == "PNG"
    assert good != bad
