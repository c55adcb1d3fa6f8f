"""Counting along a line when it is not sure who is in it."""

import numpy as np

from deixis.geometry import Floats, pairwise_iou, sigmoid


def places_in_line(
    values: Floats, boxes: Floats, members: Floats, count: int, blur: float = 0.02, same: float = 0.7
) -> Floats:
    """(count, n): the probability that exactly 0, 1, 2... members have more of the value than each box does.

    Each box is a member with its own probability, so this is a Poisson binomial. A difference of `blur` can
    just be seen, and a box that overlaps another by an IoU of `same` is not ahead of it.
    """
    ahead = sigmoid((values - values[:, None]) / blur) * members * (pairwise_iou(boxes, boxes) < same)
    counts = np.zeros((min(count, len(boxes)), len(boxes)))
    counts[:1] = 1
    for probability in ahead.T:
        counts = counts * (1 - probability) + np.pad(counts[:-1], ((1, 0), (0, 0))) * probability
    return counts


def at_place(
    values: Floats, boxes: Floats, members: Floats, rank: int, blur: float = 0.02, same: float = 0.7
) -> Floats:
    """(n,): the probability that each is the member at `rank`, from 1. A negative one counts from the end."""
    counts = places_in_line(values * np.sign(rank), boxes, members, abs(rank), blur, same)
    return counts[abs(rank) - 1] if abs(rank) <= len(counts) else np.zeros(len(boxes))
