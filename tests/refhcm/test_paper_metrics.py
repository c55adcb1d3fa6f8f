import math

import numpy as np
import pytest

from deixis.errors import InputError
from deixis.evaluation.metrics import paper as metrics
from deixis.geometry import Box

TRUTH = Box(0, 0, 100, 100)


@pytest.mark.parametrize(
    ("box", "hit"),
    [(Box(0, 0, 50, 100), True), (Box(0, 0, 49.9, 100), False), (Box(100, 100, 0, 0), False)],
)
def test_a_box_hits_from_half_overlap(box, hit):
    assert metrics.box_hit(box, TRUTH) is hit


def test_keypoint_similarity_counts_labelled_joints_and_scales_by_the_box():
    truth, predicted = np.zeros((17, 2)), np.full((17, 2), 50.0)
    truth[0], truth[11] = (50, 50), (50, 70)
    expected = (1 + math.exp(-(20**2) / (8 * 0.107**2 * 100**2))) / 2
    assert metrics.keypoint_similarity(predicted, truth, TRUTH) == pytest.approx(expected)


def test_mean_iou_includes_the_background_and_skips_absent_classes():
    truth, predicted = np.zeros((2, 512, 512), np.uint8)
    truth[:256], predicted[:128] = 5, 5
    assert metrics.mean_iou(metrics.confusion(predicted, truth)) == pytest.approx((1 / 2 + 2 / 3) / 2)


def test_cider_ignores_punctuation_but_not_case():
    references = [["a man in a red hat"], ["Two dogs run on grass"]]
    assert metrics.cider_d(["a man, in a red hat!", "TWO DOGS"], references) == pytest.approx([10, 0])


def test_nothing_to_score_is_an_error():
    with pytest.raises(InputError):
        metrics.mean_iou(np.zeros((20, 20), int))
