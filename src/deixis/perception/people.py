"""The one table of people. A column is worked out when first asked for, and only for the rows asked."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from deixis.anatomy import JOINTS
from deixis.errors import InputError
from deixis.geometry import Box, Floats
from deixis.perception.appearance import Lettering
from deixis.perception.bodies import Body, Quality
from deixis.perception.detections import Candidates, Detections
from deixis.perception.outlines import window_around
from deixis.results import Parts, Pose

WORTH_READING = 0.25
"""The score from which someone's body is read when choosing. Those below it can be chosen all the same."""

_AROUND = 0.25  # of a person's size: how far beyond their box a thing of theirs may reach


class Source(Protocol):
    """Works out what is known of one picture, and keeps it. A `Perception` is one."""

    picture: Image.Image

    def bodies(self, boxes: Sequence[Box], quality: Quality) -> list[Body]: ...

    def poses(self, boxes: Sequence[Box], quality: Quality) -> list[Pose]: ...

    def parts(self, body: Body) -> Parts: ...

    def embed_people(self, boxes: Sequence[Box]) -> Floats: ...

    def writing(self, box: Box) -> list[Lettering]: ...

    def detections(self, window: Box) -> Detections: ...


@dataclass(frozen=True, eq=False)
class People(Candidates):
    """Those who could be meant, likeliest first. A score is the probability of being one whole person."""

    tiles: tuple[Box, ...] = ()
    """Closer windows that were needed to find them. Things are looked for in those too."""
    source: Source | None = field(default=None, repr=False)
    """A detector leaves it out; `Perception.people` has it."""

    @classmethod
    def of(cls, boxes: ArrayLike, scores: ArrayLike, tiles: Sequence[Box] = ()) -> Self:
        """From (n, 4) corners in pixels of the whole picture, and (n,) probabilities, in any order."""
        corners, values = np.asarray(boxes, float).reshape(-1, 4), np.asarray(scores, float).ravel()
        if len(corners) != len(values) or not ((values >= 0) & (values <= 1)).all():
            raise InputError(f"{len(corners)} people need {len(corners)} scores, each from 0 to 1")
        checked = np.reshape([Box.of(each) for each in corners.tolist()], (-1, 4))
        return cls(checked, values, tuple(tiles))[np.argsort(-values, kind="stable")]

    def bodies(self, quality: Quality = Quality.DETAILED) -> list[Body]:
        return self._source.bodies(self.boxes, quality)

    def poses(self, quality: Quality = Quality.DETAILED) -> list[Pose]:
        return self._source.poses(self.boxes, quality)

    def joints(self) -> Floats:
        """(people, 17, 3), coarsely: x, y, and 1 if the joint is seen. A doubtful person has zeros."""
        joints, read = np.zeros((len(self), len(JOINTS), 3)), np.flatnonzero(self.scores >= WORTH_READING)
        for row, pose in zip(read, self[read].poses(Quality.COARSE), strict=True):
            joints[row] = np.column_stack([pose.xy, pose.seen])
        return joints

    def parts(self) -> list[Parts]:
        return [self._source.parts(body) for body in self.bodies()]

    def embeddings(self) -> Floats:
        """(people, 2, width): each in their context, and singled out from it."""
        return self._source.embed_people(self.boxes)

    def writing(self) -> list[list[Lettering]]:
        return [self._source.writing(box) for box in self]

    def nearby(self) -> list[Detections]:
        """The regions in a window around each."""
        return [
            self._source.detections(window_around(box, _AROUND, self._source.picture.size)) for box in self
        ]

    @property
    def _source(self) -> Source:
        if self.source is None:
            raise InputError("these people belong to no picture; take them from a perception's `people`")
        return self.source
