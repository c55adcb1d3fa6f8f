"""What a phrase's logic says of three cups in a row, where the detector is as sure of each."""

from types import SimpleNamespace

import numpy as np
import pytest

from deixis.language.phrases import parse
from deixis.perception import Candidates, Detections
from deixis.pointing.words import weigh_words

ROW = np.array([(50, 200, 90, 240), (250, 170, 320, 240), (450, 210, 480, 260)], float)


def said(text, table=None, facing=0.0):
    """`table` is the box of the one landmark that the detector sees."""
    perception = SimpleNamespace(
        picture=SimpleNamespace(size=(600, 400)),
        log_odds_of=lambda *_: np.array([3.0 if table else -9.0]),
        embed_boxes=lambda boxes: np.array([[1 - box.x1 / 600] for box in boxes]) / 10,  # darker to the left
        embed_texts=lambda texts: np.array([["dark" in text] for text in texts], float),
    )
    regions = Detections(np.array([table or (0, 0, 9, 9)], float), np.zeros((1, 1)))
    return weigh_words(perception, regions, Candidates(ROW, np.full(3, 0.5)), parse(text).tree, facing)


@pytest.mark.parametrize(
    ("text", "table", "winner"),
    [
        ("the largest cup", None, 1),
        ("the smallest cup", None, 2),
        ("the leftmost cup", None, 0),
        ("the second cup from the left", None, 1),
        ("the nearest cup", None, 2),
        ("the darkest cup", None, 0),
        ("the cup nearest to the table", (0, 100, 30, 300), 0),
        ("the tallest cup", None, 1),
        ("the cup on the table", (230, 235, 340, 380), 1),
        ("the cup in the box", (430, 190, 520, 280), 2),
        ("the cup under the table", (30, 120, 110, 180), 0),
        ("the cup to the left of the table", (120, 200, 160, 240), 0),
        ("the cup to the right of the table", (380, 200, 420, 240), 2),
        ("the cup next to the table", (330, 200, 360, 240), 1),
    ],
)
def test_comparatives_and_relations(text, table, winner):
    weights, holds = said(text, table)
    assert (weights.argmax(), holds) == (winner, True)


def test_words_about_a_landmark_that_is_not_there_choose_nothing():
    assert not said("the cup next to the table").holds


def test_left_and_right_may_be_the_speakers_own():
    assert said("the cup on my left", facing=1).weights.argmax() == 2
    assert said("the cup on your left", facing=1).weights.argmax() == 0
    assert said("the cup on my left", facing=0).weights.argmax() == 0
    left, middle, right = said("the cup on the left", facing=1).weights
    assert left == pytest.approx(right, abs=0.01)
    assert left > 5 * middle
