"""A picture and its people as the network's inputs. One `View` places both, so they cannot drift apart."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from deixis.anatomy import BONES
from deixis.geometry import Box, Floats
from deixis.results import SEEN
from deixis.runtime.imagenet import PADDING

AFFINITY_CHANNELS = 4


@dataclass(frozen=True, eq=False)
class View:
    """A picture of `size` fitted into the middle of a square, and then maybe warped for training."""

    size: tuple[int, int]
    side: int
    warp: Floats | None = field(default=None, repr=False)
    """A 3 x 3 affine map of the square onto itself."""

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        """The picture's place in the square, before any warp. An odd spare pixel goes below or right."""
        width, height = (max(1, round(length * self.side / max(self.size))) for length in self.size)
        left, top = (self.side - width) // 2, (self.side - height) // 2
        return left, top, left + width, top + height

    def pixels(self, picture: Image.Image) -> NDArray[np.uint8]:
        """(side, side, 3)."""
        left, top, right, bottom = self.bounds
        resample = Image.Resampling.BOX if max(self.size) > self.side else Image.Resampling.BILINEAR
        square = Image.new("RGB", (self.side, self.side), PADDING)
        square.paste(picture.resize((right - left, bottom - top), resample), (left, top))
        if self.warp is not None:
            inverse = np.linalg.inv(self.warp)[:2].ravel().tolist()
            square = square.transform(
                square.size, Image.Transform.AFFINE, inverse, Image.Resampling.BILINEAR, fillcolor=PADDING
            )
        return np.array(square)

    def affinity(self, poses: Floats) -> NDArray[np.uint8]:
        """(side / 2, side / 2, 4) part-affinity fields of (people, 17, 3) poses.

        On each limb lies its unit vector, from the body outward, times its confidence. The channels are
        the rightward, downward, leftward and upward shares, so that max-pooling keeps the direction.
        """
        # Limbs are drawn by number: to Pillow a fourth channel is opacity, and 0 there is nothing to draw.
        limbs, values = Image.new("I", (self.side // 2, self.side // 2)), [[0] * AFFINITY_CHANNELS]
        pen, thickness = ImageDraw.Draw(limbs), max(2, self.side // 128)
        for points, confidence in zip(
            self.to_square(poses[..., :2]) / 2, poses[..., 2].tolist(), strict=True
        ):
            joints = points.tolist()
            for start, end in BONES:
                (x1, y1), (x2, y2) = joints[start], joints[end]
                strength, length = min(confidence[start], confidence[end]), abs(complex(x2 - x1, y2 - y1))
                if strength >= SEEN and length:
                    shares = (x2 - x1, y2 - y1, x1 - x2, y1 - y2)
                    pen.line((x1, y1, x2, y2), len(values), thickness)
                    values.append([round(255 * strength * max(share, 0) / length) for share in shares])
        return np.array(values, np.uint8).take(np.asarray(limbs), 0)

    def to_square(self, points: Floats) -> Floats:
        """(..., 2) points of the picture, in the square."""
        place = Box(*self.bounds)
        fitted = points * (place.width / self.size[0], place.height / self.size[1]) + place[:2]
        return np.asarray(fitted if self.warp is None else fitted @ self.warp[:2, :2].T + self.warp[:2, 2])

    def box_to_square(self, box: Box) -> Box:
        return Box.around(self.to_square(np.array([(x, y) for x in box[::2] for y in box[1::2]])))

    def boxes_to_picture(self, boxes: Floats) -> Floats:
        """(n, 4) corners in an unwarped square, clipped to the picture."""
        place = Box(*self.bounds)
        shares = (boxes - place[:2] * 2) / ((place.width, place.height) * 2)
        return np.asarray(shares.clip(0, 1) * (self.size * 2))
