"""The crop around a person that the body network sees."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from deixis.geometry import Box
from deixis.perception.crops import Size, crop, crop_box

PATCH = 14

SMALL: Size = (126, 168)
MEDIUM: Size = (168, 224)
LARGE: Size = (210, 280)
SIZES = (SMALL, MEDIUM, LARGE)

ASPECT = 3 / 4
MARGIN = 1.25


def bounds_around(box: Box) -> Box:
    (x, y), height = box.centre, MARGIN * max(box.height, box.width / ASPECT)
    return Box(x - ASPECT * height / 2, y - height / 2, x + ASPECT * height / 2, y + height / 2)


def body_input(picture: Image.Image, box: Box, size: Size) -> NDArray[np.uint8]:
    """(height, width, 4): RGB, and a fourth channel that marks the box, to say which person is meant."""
    bounds = bounds_around(box)
    return np.dstack([crop(picture, bounds, size), crop_box(box, bounds, size) * np.uint8(255)])
