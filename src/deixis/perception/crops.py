"""A rectangle of a picture, resampled to a grid. The rectangle may reach beyond the picture's edge."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from deixis.geometry import Box, Floats
from deixis.runtime.imagenet import PADDING

Size = tuple[int, int]
"""Width and height."""


def crop(picture: Image.Image, bounds: Box, size: Size) -> NDArray[np.uint8]:
    """(height, width, 3) pixels of an RGB picture."""
    # An affine warp does not average, so a large region is first shrunk, or fine stripes would alias.
    shrink = round(bounds.height / size[1])
    region = bounds.clipped(*picture.size)
    if shrink > 1 and region.area:
        left, top, *_ = pixels = region.pixels()
        picture = picture.reduce(shrink, pixels)
        bounds = Box(*(np.subtract(bounds, (left, top, left, top)) / shrink).tolist())
    steps = (bounds.width / size[0], 0, bounds.x1, 0, bounds.height / size[1], bounds.y1)
    return np.array(
        picture.transform(size, Image.Transform.AFFINE, steps, Image.Resampling.BILINEAR, fillcolor=PADDING)
    )


def crop_box(box: Box, bounds: Box, size: Size) -> NDArray[np.bool_]:
    """(height, width): the pixels of a crop whose centres lie in `box`."""
    x = bounds.x1 + (np.arange(size[0]) + 0.5) * bounds.width / size[0]
    y = bounds.y1 + (np.arange(size[1])[:, None] + 0.5) * bounds.height / size[1]
    return np.asarray((x >= box.x1) & (x <= box.x2) & (y >= box.y1) & (y <= box.y2))


def to_picture(shares: Floats, bounds: Box) -> Floats:
    """(..., 2) points that run from 0 to 1 across and down a crop, in the picture's pixels."""
    return np.asarray(bounds[:2] + shares * (bounds.width, bounds.height))


def marked_at(mask: NDArray[np.bool_], bounds: Box, points: Floats) -> NDArray[np.bool_]:
    """(n,): a mask over `bounds`, read at (n, 2) points of the picture. Beyond it, nothing is marked."""
    size = mask.shape[::-1]
    columns, rows = np.floor((points - bounds[:2]) / bounds.xywh[2:] * size).clip(-1, size).astype(int).T
    return np.asarray(np.pad(mask, 1)[rows + 1, columns + 1])
