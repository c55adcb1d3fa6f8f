"""Boxes that a detector proposes: regions that can be scored for any words, and candidates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from deixis.geometry import Box, Floats

LIKELY = 0.5
"""The probability from which something is taken to be so."""

Rows = NDArray[np.integer] | NDArray[np.bool_] | list[int] | slice

_AT_EDGE = 0.015  # of a window's side


@dataclass(frozen=True, eq=False)
class Detections:
    """Regions that can be scored for any words, by the detector that proposed them."""

    boxes: Floats
    """(n, 4) corners in pixels of the whole picture."""
    features: Floats
    """(n, any): whatever that detector needs in order to score each. Nothing else reads them."""

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Rows) -> "Detections":
        return Detections(self.boxes[rows], self.features[rows])

    @classmethod
    def join(cls, groups: Sequence["Detections"]) -> Self:
        return cls(np.vstack([each.boxes for each in groups]), np.vstack([each.features for each in groups]))


class Detector(Protocol):
    """An open-vocabulary detector: one pass over a picture serves every later text."""

    smallest: float
    """The share of a window's side below which a thing is seen poorly, and is worth a closer window."""

    def detect(self, picture: Image.Image, window: Box) -> Detections:
        """The regions in a window of the picture."""

    def score(self, detections: Detections, texts: Sequence[str]) -> Floats:
        """(regions, texts): the calibrated log-odds that each region is what each text names."""

    def objectness(self, detections: Detections) -> Floats:
        """(regions,): the same for being an object of any kind."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """A table of people or things, with a row for each. A slice of it is a table too."""

    corners: Floats
    """(n, 4), in pixels of the whole picture."""
    scores: Floats
    """(n,): the probability that each is what was looked for."""

    @cached_property
    def boxes(self) -> tuple[Box, ...]:
        return tuple(Box(*corners) for corners in self.corners.tolist())

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Box]:
        return iter(self.boxes)

    def __getitem__(self, rows: Rows) -> Self:
        return replace(self, corners=self.corners[rows], scores=self.scores[rows])

    def items(self) -> Iterator[tuple[Box, float]]:
        return zip(self.boxes, self.scores.tolist(), strict=True)

    def above(self, score: float) -> Self:
        """Those with at least this score."""
        return self[self.scores >= score]

    def rescored(self, scores: ArrayLike) -> Self:
        return replace(self, scores=np.asarray(scores, float))


def whole_in(boxes: Floats, window: Box, view: Box) -> NDArray[np.bool_]:
    """(n,): which boxes are not cut through by an edge of `window` that lies inside the wider `view`."""
    reach = _AT_EDGE * np.array((window.width, window.height) * 2)
    return np.asarray(~((np.abs(boxes - window) < reach) & np.not_equal(window, view)).any(1))
