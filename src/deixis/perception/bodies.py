"""One person's pose and parts, and the kinds of network that give them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from deixis.anatomy import PART
from deixis.geometry import Box, Floats, cell_shares
from deixis.perception.crops import Size, crop, marked_at, to_picture
from deixis.results import Parts, Pose


class Quality(Enum):
    """How much an estimate is worth spending on. A model with one setting may ignore it."""

    COARSE = auto()
    """Enough to tell who wears what, among many people."""
    VIDEO = auto()
    """For one of many frames, whose errors average out."""
    DETAILED = auto()
    """For an answer."""


@dataclass(frozen=True, eq=False)
class PartMap:
    """One person's parts, as probabilities on a grid of any size."""

    bounds: Box
    """What the grid spans. It may reach beyond the picture."""
    probabilities: Floats
    """(20, rows, columns) in the order of `anatomy.PARTS`. Channel 0 is that the cell is not this person's.
    The others sum to 1: which part, if it is."""

    @property
    def size(self) -> Size:
        return self.probabilities.shape[2], self.probabilities.shape[1]

    @property
    def own(self) -> NDArray[np.bool_]:
        """(rows, columns): the cells that are this person's."""
        return np.asarray(self.probabilities[0] < 0.5)

    @property
    def points(self) -> Floats:
        """(rows, columns, 2): where each cell lies in the picture."""
        return to_picture(cell_shares(*self.size[::-1]), self.bounds)

    def own_in(self, bounds: Box, size: Size) -> NDArray[np.bool_]:
        """The same as `own` on another grid."""
        return self._sampled(1 - self.probabilities[0], bounds, size) > 0.5

    def holds(self, points: Floats) -> NDArray[np.bool_]:
        """(n,): which of these (n, 2) points of the picture are this person's."""
        return marked_at(self.own, self.bounds, points)

    def resampled(self, bounds: Box, size: Size) -> "PartMap":
        """The same on another grid. Beyond this one's bounds, nothing is theirs."""
        parts = [self._sampled(channel, bounds, size) + 1e-9 for channel in self.probabilities[1:]]
        return PartMap(bounds, np.stack([1 - self._sampled(1 - self.probabilities[0], bounds, size), *parts]))

    def _sampled(self, values: Floats, bounds: Box, size: Size) -> Floats:
        corners = (np.reshape(bounds, (2, 2)) - self.bounds[:2]) / (self.bounds.width, self.bounds.height)
        extent, grid = (corners * self.size).ravel().tolist(), Image.fromarray(values.astype(np.float32))
        return np.asarray(grid.transform(size, Image.Transform.EXTENT, extent, Image.Resampling.BILINEAR))

    def colours(self, picture: Image.Image) -> NDArray[np.uint8]:
        """(rows, columns, 3): the picture at each cell."""
        return crop(picture, self.bounds, self.size)

    def probability_of(self, *parts: str) -> Floats:
        """(rows, columns): that a cell is this person's, and is one of these parts."""
        named = self.probabilities[[PART[part] for part in parts]].sum(0)
        return np.asarray((1 - self.probabilities[0]) * named)


@dataclass(frozen=True, eq=False)
class Body:
    """An estimate of the person in a box."""

    box: Box
    pose: Pose
    parts: PartMap
    features: Floats | None = None
    """(width, rows, columns) over the part map's bounds: how each place looks, to tell people apart."""


class BodyModel(Protocol):
    def estimate(self, picture: Image.Image, boxes: Sequence[Box], quality: Quality) -> Sequence[Body]:
        """One estimate for each box, in their order."""


class PoseModel(Protocol):
    def estimate_poses(self, picture: Image.Image, boxes: Sequence[Box], quality: Quality) -> Sequence[Pose]:
        """One pose for each box, in their order. It takes the place of the body model's."""


class Segmenter(Protocol):
    def segment(self, picture: Image.Image, body: Body) -> Parts:
        """The body's part map at the picture's own resolution."""
