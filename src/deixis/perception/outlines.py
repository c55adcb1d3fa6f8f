"""Masks from prompts: a box, points, or a rough mask."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image

from deixis.geometry import Box, Floats
from deixis.results import Mask, Point


@dataclass(frozen=True, eq=False)
class Prompt:
    """In pixels of the picture."""

    box: Box | None = None
    points: Sequence[Point] = ()
    """On what is meant."""
    rough: Floats | None = None
    """Logits on a grid of any size over the window."""


class Outline(NamedTuple):
    window: Box
    logits: Floats
    """(rows, columns) over the window; positive inside."""
    quality: float
    """Its own estimate of its IoU."""

    def resized(self, size: tuple[int, int]) -> Floats:
        return np.asarray(Image.fromarray(self.logits).resize(size, Image.Resampling.BICUBIC))

    def mask(self, size: tuple[int, int]) -> Mask:
        """For a picture of this size."""
        left, top, right, bottom = self.window.pixels()
        return Mask((self.resized((right - left, bottom - top)) > 0).view(np.uint8), (left, top), size)


class Outlining(Protocol):
    def __call__(self, prompt: Prompt) -> Sequence[Outline]:
        """One outline or, for a lone point, one for each scale at which it could be meant."""


class Outliner(Protocol):
    def prepare(self, picture: Image.Image, window: Box) -> Outlining:
        """Do the costly work on a window of whole pixels, once for all the prompts in it."""


def window_around(box: Box, margin: float, size: tuple[int, int]) -> Box:
    """`margin` is a share of the box's longer side, on each of its sides."""
    reach = max(margin * max(box.width, box.height), 8)
    return Box(*Box(*(box + reach * np.array([-1, -1, 1, 1])).tolist()).clipped(*size).pixels())
