"""Overlapping windows, for a closer look at a picture."""

import math

import numpy as np

from deixis.geometry import Box

STRIP = 2.5
"""A view's length, in units of its breadth, from which it is a strip."""

_OVERLAP, _STRIP_OVERLAP = 0.2, 0.5  # in a strip, a person can be as wide as a tile is high


def tiles_of(view: Box) -> list[Box]:
    """Overlapping, roughly square tiles: four of an ordinary picture, or a row along a panorama."""
    side = max(min(view.width, view.height, math.sqrt(view.area) / 2), max(view.width, view.height) / 8)

    overlap = _STRIP_OVERLAP if stretch_of(view) > STRIP else _OVERLAP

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


def stretch_of(view: Box) -> float:
    return max(view.width / view.height, view.height / view.width)
