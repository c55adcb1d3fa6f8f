"""Boxes, in pixels of the upright picture. Pixel (0, 0) covers the square from (0, 0) to (1, 1)."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from deixis.errors import InputError

Floats = NDArray[np.floating]


class Box(NamedTuple):
    """Left, top, right and bottom edges."""

    x1: float
    y1: float
    x2: float
    y2: float

    @classmethod
    def of(cls, corners: Iterable[float]) -> Self:
        """Check four numbers from outside and make a box of them."""
        try:
            if isinstance(corners, str):
                raise TypeError
            box = cls(*(float(value) for value in corners))
        except (TypeError, ValueError, OverflowError):
            raise InputError(f"a box is four numbers X1,Y1,X2,Y2, not {corners!r:.80}") from None
        if not all(map(math.isfinite, box)) or box.width <= 0 or box.height <= 0:
            raise InputError(f"the box {box} has no area: give its corners as X1,Y1,X2,Y2 with X1<X2, Y1<Y2")
        return box

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            corners = [float(number) for number in text.split(",")]
        except ValueError:
            raise InputError(f"a box is four numbers X1,Y1,X2,Y2, not {text!r:.80}") from None
        return cls.of(corners)

    @classmethod
    def from_xywh(cls, xywh: Iterable[float]) -> Self:
        x, y, width, height = map(float, xywh)
        return cls(x, y, x + width, y + height)

    @classmethod
    def around(cls, points: ArrayLike) -> Self:
        """The smallest box that holds these (n, 2) points, or these (n, 4) boxes."""
        corners = np.reshape(points, (-1, 2))
        return cls(*corners.min(0).tolist(), *corners.max(0).tolist())

    def __str__(self) -> str:
        return ",".join(f"{value:g}" for value in self)

    @property
    def width(self) -> float:
        return self.x2 - self.x1

    @property
    def height(self) -> float:
        return self.y2 - self.y1

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x1 + self.x2) / 2, (self.y1 + self.y2) / 2

    @property
    def xywh(self) -> tuple[float, float, float, float]:
        return self.x1, self.y1, self.width, self.height

    def clipped(self, width: float, height: float) -> "Box":
        """The part inside a picture of this size; it has no area if the box lies outside."""
        limits = (width, height, width, height)
        return Box(*(float(min(max(value, 0), limit)) for value, limit in zip(self, limits, strict=True)))

    def within(self, width: int, height: int) -> "Box":
        """A user's box, clipped to the picture; an error if none of it is inside."""
        inside = self.clipped(width, height)
        if inside.area == 0:
            raise InputError(f"the box {self} lies wholly outside the {width} x {height} picture")
        return inside

    def grown(self, factor: float) -> "Box":
        """The box scaled about its centre."""
        x, y = self.centre
        across, down = self.width * factor / 2, self.height * factor / 2
        return Box(x - across, y - down, x + across, y + down)

    def moved(self, shift: ArrayLike) -> "Box":
        """The box shifted by (x, y)."""
        return Box(*np.add(self, np.tile(shift, 2)).tolist())

    def scaled(self, across: float, down: float) -> "Box":
        """The same in a copy of the picture that is so many times as wide, and as high."""
        return Box(*np.multiply(self, (across, down) * 2).tolist())

    def pixels(self) -> tuple[int, int, int, int]:
        """The smallest box of whole pixels that holds this one."""
        return math.floor(self.x1), math.floor(self.y1), math.ceil(self.x2), math.ceil(self.y2)

    def iou(self, other: "Box") -> float:
        return float(pairwise_iou(self, other)[0, 0])


def areas(boxes: ArrayLike) -> Floats:
    """(n, 4) corner boxes to (n,) areas."""
    corners = _rows(boxes)
    return (corners[:, 2] - corners[:, 0]) * (corners[:, 3] - corners[:, 1])


def pairwise_intersection(first: ArrayLike, second: ArrayLike) -> Floats:
    """(n, 4) and (m, 4) corner boxes to the (n, m) areas that they share."""
    sides = _shared_sides(first, second).clip(min=0)
    return np.asarray(sides[..., 0] * sides[..., 1])


def pairwise_iou(first: ArrayLike, second: ArrayLike) -> Floats:
    """(n, m) intersection over union; 0 for boxes with no area."""
    shared = pairwise_intersection(first, second)
    return shared / np.maximum(areas(first)[:, None] + areas(second)[None] - shared, 1e-12)


def pairwise_inside(inner: ArrayLike, outer: ArrayLike) -> Floats:
    """(n, m): the share of each of `inner` that lies in each of `outer`."""
    return pairwise_intersection(inner, outer) / np.maximum(areas(inner)[:, None], 1e-12)


def pairwise_gap(first: ArrayLike, second: ArrayLike) -> Floats:
    """(n, m) pixels between the boxes' nearest edges; 0 where they touch or overlap."""
    return np.asarray(np.linalg.norm(_shared_sides(first, second).clip(max=0), axis=2))


def nms(boxes: ArrayLike, scores: ArrayLike, iou: float) -> list[int]:
    """Non-maximum suppression: indices of the boxes that overlap no better one by over `iou`, best first."""
    corners = _rows(boxes)
    waiting = np.argsort(-np.asarray(scores), kind="stable")
    kept = []
    while len(waiting):
        best, rest = waiting[0], waiting[1:]
        kept.append(int(best))
        waiting = rest[pairwise_iou(corners[best], corners[rest])[0] <= iou]
    return kept


def sigmoid(values: ArrayLike) -> Floats:
    """A soft step from 0 to 1, which cannot overflow. SciPy has one, but takes long to import."""
    return np.asarray((1 + np.tanh(np.asarray(values) / 2)) / 2)


def cell_shares(rows: int, columns: int) -> Floats:
    """(rows, columns, 2): x and y of the centre of each cell of a grid, from 0 to 1."""
    return np.stack(np.meshgrid((np.arange(columns) + 0.5) / columns, (np.arange(rows) + 0.5) / rows), 2)


def _shared_sides(first: ArrayLike, second: ArrayLike) -> Floats:
    """(n, m, 2): the width and height of each overlap, which are negative along an axis with a gap."""
    a, b = _rows(first)[:, None], _rows(second)[None]
    return np.asarray(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]))


def _rows(boxes: ArrayLike) -> Floats:
    return np.asarray(boxes, dtype=np.float64).reshape(-1, 4)
