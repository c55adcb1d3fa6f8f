import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deixis import Box, InputError
from deixis.geometry import nms, pairwise_gap, pairwise_inside, pairwise_iou

boxes = st.builds(
    lambda x, y, width, height: Box(x, y, x + width, y + height),
    *[st.integers(0, 30)] * 2,
    *[st.integers(1, 30)] * 2,
)


def painted(box):
    canvas = np.zeros((60, 60), bool)
    canvas[box.y1 : box.y2, box.x1 : box.x2] = True
    return canvas


@given(boxes, boxes)
def test_overlaps_agree_with_counting_pixels(first, second):
    a, b = painted(first), painted(second)
    assert first.iou(second) == pytest.approx((a & b).sum() / (a | b).sum())
    assert pairwise_inside(first, second)[0, 0] == pytest.approx((a & b).sum() / a.sum())


@given(boxes, boxes)
def test_the_gap_is_that_of_the_nearest_two_points(first, second):
    a, b = (np.mgrid[box.x1 : box.x2 + 1, box.y1 : box.y2 + 1].reshape(2, -1) for box in (first, second))
    assert pairwise_gap(first, second)[0, 0] == pytest.approx(np.hypot(*(a[:, None] - b[..., None])).min())


@given(st.lists(boxes, min_size=1, max_size=4))
def test_the_box_around_others_is_the_extent_of_their_pixels(inner):
    rows, columns = np.any([painted(box) for box in inner], 0).nonzero()
    assert Box.around(inner) == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)


@given(boxes)
def test_clipping_keeps_exactly_what_is_inside(box):
    assert box.clipped(25, 40).area == painted(box)[:40, :25].sum()


@given(st.lists(boxes, min_size=1, max_size=12), st.randoms())
def test_suppression_drops_only_boxes_that_a_better_one_overlaps(candidates, random):
    scores = np.array([random.random() for _ in candidates])
    kept = nms(candidates, scores, 0.3)
    overlap = pairwise_iou(candidates, candidates)
    assert (np.triu(overlap[np.ix_(kept, kept)], 1) <= 0.3).all()
    for dropped in set(range(len(candidates))) - set(kept):
        assert any(overlap[dropped, other] > 0.3 and scores[other] >= scores[dropped] for other in kept)


@pytest.mark.parametrize(
    "corners",
    [
        (1, 2, 3),
        (5, 0, 5, 9),
        (9, 9, 1, 1),
        (0, 0, float("nan"), 4),
        (0, 0, float("inf"), 4),
        "1234",
        None,
        (0, 0, "a", 1),
    ],
)
def test_a_bad_box_is_refused(corners):
    with pytest.raises(InputError, match="X1,Y1,X2,Y2"):
        Box.of(corners)
