"""Where to look closer. A tile costs as much as the whole picture, so only where someone may be missed."""

import math

import numpy as np

from deixis.backends.owlvit.network import GRID, SIDE
from deixis.geometry import Box, Floats, pairwise_inside

_SMALL = 3.12 / GRID  # of a view's side
_CROWD = 14  # people in one view; beyond that, neighbours begin to share patches
_OVERLAP = 0.2
_STRIP, _STRIP_OVERLAP = 2.5, 0.5  # in a strip, a person can be as wide as a tile is high


def tiles_of(view: Box) -> list[Box]:
    """Overlapping, roughly square tiles: four of an ordinary picture, or a row along a panorama."""
    side = max(min(view.width, view.height, math.sqrt(view.area) / 2), max(view.width, view.height) / 8)

    overlap = _STRIP_OVERLAP if _stretch(view) > _STRIP else _OVERLAP

    def spans(start: float, length: float) -> list[tuple[float, float]]:
        count = max(1, round(length / side))
        size = length / (count - (count - 1) * overlap)
        return [
            (low, min(low + size, start + length)) for low in np.linspace(start, start + length - size, count)
        ]

    return [
        Box(float(x1), float(y1), float(x2), float(y2))
        for y1, y2 in spans(view.y1, view.height)
        for x1, x2 in spans(view.x1, view.width)
    ]


def tiles_worth_a_pass(boxes: Floats, scores: Floats, view: Box, *, first: bool) -> list[Box]:
    """Given the people found in a view, which is the `first` unless it is itself a tile."""
    sizes = ((boxes[:, 2:] - boxes[:, :2]) / (view.width, view.height)).max(1)
    has_detail_to_spare = max(view.width, view.height) > 1.3 * SIDE
    squeezed = _stretch(view) > (_STRIP if has_detail_to_spare else 1.6 * _STRIP)
    if first and (squeezed or (has_detail_to_spare and not ((scores > 0.5) & (sizes > _SMALL)).any())):
        return tiles_of(view)
    if (has_detail_to_spare or first) and (scores > 0.3).sum() >= _CROWD:
        hints = boxes[scores > 0.3]
    elif has_detail_to_spare:
        hints = boxes[(sizes < _SMALL) & (scores > 0.04)]
    else:
        return []
    tiles = tiles_of(view)
    return [tiles[index] for index in np.unique(pairwise_inside(hints, tiles).argmax(1))]


def _stretch(view: Box) -> float:
    return max(view.width / view.height, view.height / view.width)
