"""The things that a description could mean."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from deixis.geometry import Box, Floats, pairwise_inside, pairwise_iou
from deixis.grounding.things import named_things
from deixis.language.tree import Referent
from deixis.perception import Candidates, Detections, Perception

_NESTED = 0.2  # what is left of a score that is marked down
_WHOLE = 0.5  # the share of a part's score that will do for the whole
_TOGETHER = 1.5  # so grown, a box reaches whatever is within a quarter of its size


def find_candidates(perception: Perception, regions: Detections, referent: Referent) -> Candidates:
    things = named_things(perception, regions, referent.description, 0.45)
    if referent.several and referent.description.noun:
        return _grouped(things.corners, things.scores)
    return things.rescored(things.scores * _distinctness(things.corners, things.scores))


def _distinctness(boxes: Floats, scores: Floats) -> Floats:
    """Marks down one of two nested boxes: a lamp's shade within the lamp, or a box around two cups.

    The detector is often a little surer of a part than of the whole, so the whole gets the benefit of that.
    """
    inside = pairwise_inside(boxes, boxes)
    is_part = (inside > 0.8) & (inside.T > 0.15) & (inside > inside.T)  # the row, of the column
    rivals = is_part & (scores[:, None] > _WHOLE * scores.max(initial=0))
    whole_wins = (scores >= _WHOLE * scores[:, None]) & ((rivals.sum(0) < 2) | (scores > scores[:, None]))
    return np.where((is_part & whole_wins).any(1) | (is_part & ~whole_wins).any(0), _NESTED, 1.0)


def _grouped(boxes: Floats, scores: Floats) -> Candidates:
    """For a plural: likely things that stand together become one box."""
    likely = scores > scores.max(initial=0) / 3
    rest = Candidates(boxes[~likely], scores[~likely])
    boxes, scores = boxes[likely], scores[likely]
    near = pairwise_iou([Box(*box).grown(_TOGETHER) for box in boxes], boxes) > 0
    count, labels = connected_components(near)
    groups = [labels == label for label in range(count)]
    unions = [Box.around(boxes[group]) for group in groups]
    return Candidates(
        np.vstack([np.reshape(unions, (-1, 4)), rest.corners]),
        np.concatenate([[scores[group].max() for group in groups], rest.scores]),
    )
