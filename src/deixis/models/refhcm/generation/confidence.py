"""Scores from token probabilities.

A coordinate is one of 1,000 bins, so even a sure model gives the chosen bin little probability: its
neighbours share it. What counts is the probability of all the bins that would have been as good an answer.
"""

import math
from collections.abc import Sequence

import numpy as np

from deixis.anatomy import JOINT_SIGMAS, JOINTS
from deixis.geometry import Floats
from deixis.models.refhcm.generation.search import Hypothesis
from deixis.models.refhcm.tokens.coordinates import LAST_BIN, KeypointPlaces, Size, bins_at, dispense_box
from deixis.models.refhcm.tokens.vocabulary import BINS

_EDGE_SLACK = (1 - math.sqrt(0.5)) / 2
"""The share of a side by which all four edges can move, with IoU staying at 0.5 or more."""

_JOINT_SLACK = math.sqrt(8 * math.log(2))
"""The distance at which keypoint similarity falls to 0.5, in units of sigma times the person's size."""


def box_score(found: Hypothesis, places: Sequence[int | None]) -> float:
    """The probability that each edge is about where the model put it."""
    x1, y1, x2, y2 = bins_at(found.tokens, places)
    slacks = [_EDGE_SLACK * side for side in (x2 - x1, y2 - y1) * 2]
    return math.prod(_near(found, place, slack) for place, slack in zip(places, slacks, strict=True))


def joint_scores(found: Hypothesis, places: KeypointPlaces, size: Size) -> Floats:
    """(17,): the probability of naming each joint and placing it about there; 0 if it is not named."""
    person = math.sqrt(dispense_box(bins_at(found.tokens, places.box), size).area)
    scores = np.zeros(len(JOINTS))
    for joint, name in places.names.items():
        pixels = _JOINT_SLACK * JOINT_SIGMAS[joint] * person
        axes = zip(places.points[joint], size, strict=True)
        placed = math.prod(_near(found, place, pixels / side * LAST_BIN) for place, side in axes)
        scores[joint] = placed * math.prod(min(found.choices[place].probability, 1) for place in name)
    return scores


def _near(found: Hypothesis, place: int | None, slack: float) -> float:
    """The probability of the bins within `slack` of the one that stands at `place`."""
    if place is None or found.tokens[place] not in BINS:
        return 0.0
    choice = found.choices[place]
    if choice.bins is None:
        return choice.probability
    chosen, reach = found.tokens[place] - BINS.start, max(round(slack), 0)
    return min(float(choice.bins[max(chosen - reach, 0) : chosen + reach + 1].sum()), 1.0)
