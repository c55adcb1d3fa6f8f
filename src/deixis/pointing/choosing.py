"""Words and gesture weighed together: a candidate's probability is the product of what the two say."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from deixis.geometry import Box, Floats, pairwise_inside, pairwise_iou
from deixis.grounding.things import PRESENT
from deixis.perception import Candidates
from deixis.pointing.gesture.arms import POINTING
from deixis.pointing.gesture.rays import heat_map, odds, reach
from deixis.pointing.words import Said
from deixis.results import Gesture, Match, Parse, Pointed

_SUREST = 0.99  # that an arm is pointing
_WITH_WORDS = 5.0  # how many times better the odds of that are when a thing is named
_LEAST_SHARE, _MOST_MATCHES = 0.5, 5  # a runner-up is listed if it has half of the best one's probability


def gesture_odds(gesture: Gesture, boxes: Floats, size: tuple[int, int]) -> Floats:
    return np.where(is_own(gesture, boxes), 1e-4, odds(gesture, boxes, size))


def is_own(gesture: Gesture, boxes: Floats) -> NDArray[np.bool_]:
    """Which boxes are the one who points, or the hand that they point with."""
    x, y, hand = *gesture.fingertip, 0.3 * reach(gesture)
    back = np.subtract(gesture.rays[-1].origin, gesture.fingertip)
    x, y = (x, y) + back / max(float(np.linalg.norm(back)), 1) * hand / 2
    own = pairwise_inside(boxes, Box(x - hand / 2, y - hand / 2, x + hand / 2, y + hand / 2))[:, 0] > 0.7
    if gesture.person:
        own |= pairwise_iou(boxes, gesture.person)[:, 0] > 0.6
        holds_hand = ((boxes[:, :2] < (x, y)) & (boxes[:, 2:] > (x, y))).all(1)
        own |= holds_hand & (
            pairwise_inside(boxes, gesture.person)[:, 0] > 0.95
        )  # a sleeve, or what is under it
    return own


def choose(
    candidates: Candidates,
    said: Said,
    gestures: Sequence[Gesture],
    each_odds: Sequence[Floats],
    parse: Parse,
    size: tuple[int, int],
    best: bool,
) -> Pointed:
    """`each_odds` has `gesture_odds` for each gesture."""
    words = said.weights
    scores = np.minimum([gesture.score for gesture in gestures], _SUREST)
    # At most one arm is the pointing one, so each weighs as its odds do. Row 0 is the case that none is.
    priors = np.concatenate([[1], scores / (1 - scores) * (_WITH_WORDS if parse.description else 1)])
    joint = priors[:, None] / priors.sum() * np.vstack([np.ones_like(words), *each_odds]) * words
    probabilities = joint.sum(0) / (joint.sum() + PRESENT)  # the rest: what is meant was not detected
    order = np.argsort(-probabilities)

    by_arm = joint[1:, order[0]]
    gesture = gestures[int(by_arm.argmax())] if len(gestures) else None
    # An arm that is barely raised points all the same if it aims at what the words name.
    confirmed = parse.description is not None and by_arm.max(initial=0) > 3 * joint[0, order[0]]
    if gesture is None or not (gesture.score >= POINTING or confirmed):
        gesture = max(
            (each for each in gestures if each.score >= POINTING), key=lambda each: each.score, default=None
        )

    usable_words = said.holds and (
        parse.description is not None or any(each.target for each in parse.spatial)
    )
    rows = [order[0]] if best else []
    if not best and (gesture is not None or usable_words):
        least = max(0.1, _LEAST_SHARE * probabilities[order[0]])
        rows = [
            row
            for row in order[:_MOST_MATCHES]
            if probabilities[row] >= least and candidates.scores[row] >= PRESENT
        ]
    matches = tuple(Match(candidates.boxes[row], float(probabilities[row])) for row in rows)
    return Pointed(matches, gesture, heat_map(gesture, size) if gesture else None)
