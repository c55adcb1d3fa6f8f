"""The window around a person that the body network sees."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from deixis.geometry import Box, Floats
from deixis.runtime.imagenet import PADDING

Size = tuple[int, int]

DETAILED: Size = (210, 280)
"""Width and height of the crop behind an answer's pose and parts."""
MEDIUM: Size = (168, 224)
"""Most of training, and each frame of a clip."""
GLANCE: Size = (126, 168)
"""A third of the work: enough to tell who wears what when choosing among many people."""

_MARGIN = 1.25


@dataclass(frozen=True)
class Window:
    """A 3:4 rectangle in the picture. Its own coordinates run from 0 to 1 across and down."""

    x: float
    y: float
    """The centre."""
    height: float
    turn: float = 0.0
    """In radians."""
    mirrored: bool = False

    @classmethod
    def around(cls, box: Box) -> Self:
        return cls(*box.centre, _MARGIN * max(box.height, box.width * 4 / 3))

    @property
    def bounds(self) -> Box:
        return Box.around(self.to_picture(np.array([(0, 0), (1, 0), (0, 1), (1, 1)], float)))

    def to_picture(self, points: Floats) -> Floats:
        """(..., 2) points from the window's coordinates to the picture's."""
        return (points - 0.5) @ self._axes() + (self.x, self.y)

    def from_picture(self, points: Floats) -> Floats:
        return np.asarray((points - (self.x, self.y)) @ np.linalg.inv(self._axes()) + 0.5)

    def cut(self, picture: Image.Image, size: Size) -> NDArray[np.uint8]:
        """(height, width, 3) pixels of an RGB picture."""
        # An affine warp does not average, so a large person is first shrunk, or fine stripes would alias.
        shrink = round(self.height / size[1])
        region = self.bounds.clipped(*picture.size)
        window = self
        if shrink > 1 and region.area:
            left, top, *_ = pixels = region.pixels()
            picture = picture.reduce(shrink, pixels)
            x, y, height = (self.x - left) / shrink, (self.y - top) / shrink, self.height / shrink
            window = Window(x, y, height, self.turn, self.mirrored)
        return window._warp(picture, size, Image.Resampling.BILINEAR, PADDING)

    def cut_labels(self, labels: Image.Image, size: Size) -> NDArray[np.uint8]:
        """(height, width) values of an 8-bit label map; 0 beyond its edge."""
        return self._warp(labels, size, Image.Resampling.NEAREST, 0)

    def covered_by(self, box: Box, size: Size) -> NDArray[np.bool_]:
        """(height, width): the pixels of a cut whose centres lie in `box`."""
        (a, b, c, d, e, f), (width, height) = self._coefficients(size), size
        across = np.arange(width, dtype=np.float32) + 0.5
        down = np.arange(height, dtype=np.float32)[:, None] + 0.5
        x, y = a * across + (b * down + c), d * across + (e * down + f)
        return np.asarray((x >= box.x1) & (x <= box.x2) & (y >= box.y1) & (y <= box.y2))

    def _axes(self) -> Floats:
        """Rows: the window's top edge and its left edge, as vectors in the picture."""
        cos, sin = math.cos(self.turn), math.sin(self.turn)
        width = self.height * 3 / 4 * (-1 if self.mirrored else 1)
        return np.array([(width * cos, width * sin), (-self.height * sin, self.height * cos)])

    def _coefficients(self, size: Size) -> list[float]:
        """Pillow's affine form: from a cut's pixels to the picture's."""
        steps = self._axes() / np.array(size)[:, None]
        return [float(value) for value in np.vstack([steps, self.to_picture(np.zeros(2))]).T.flat]

    def _warp(
        self, source: Image.Image, size: Size, resample: Image.Resampling, fill: int | tuple[int, ...]
    ) -> NDArray[np.uint8]:
        return np.array(
            source.transform(size, Image.Transform.AFFINE, self._coefficients(size), resample, fillcolor=fill)
        )


def body_input(picture: Image.Image, box: Box, window: Window, size: Size) -> NDArray[np.uint8]:
    """(height, width, 4): RGB, and a fourth channel that marks the box, to say which person is meant."""
    return np.dstack([window.cut(picture, size), window.covered_by(box, size) * np.uint8(255)])
