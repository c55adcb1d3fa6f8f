import numpy as np

from deixis.pointing.candidates import Candidates, _distinctness, _grouped
from deixis.pointing.pointer import _averaged

LAMP, SHADE = [0, 0, 170, 460], [0, 140, 160, 300]


def test_a_whole_is_preferred_to_a_part_that_scores_a_little_higher():
    lamp, shade = _distinctness(np.array([LAMP, SHADE], float), np.array([0.6, 0.8]))
    assert lamp == 1 > shade


def test_a_part_does_not_take_the_score_of_its_whole_in_other_frames():
    here = Candidates(np.array([LAMP, SHADE], float), np.array([0.8, 0.15]))
    later = Candidates(np.array([[0, 10, 165, 320]], float), np.array([0.9]))
    np.testing.assert_allclose(_averaged(here, [later]).scores, [0.85, 0.15])


def test_a_plural_joins_things_that_stand_together_and_no_others():
    cups = np.array([[0, 0, 40, 40], [45, 0, 70, 40], [120, 0, 160, 40]], float)
    assert _grouped(cups, np.full(3, 0.5)).corners.tolist() == [[0, 0, 70, 40], [120, 0, 160, 40]]
