"""From where someone was expected in a frame to where they are, without a detector."""

from collections.abc import Sequence

import cv2
import numpy as np

from deixis.geometry import Box
from deixis.perception import Body, Perception, Quality
from deixis.perception.crops import to_picture
from deixis.results import SURE

_SPECK = 0.15  # of the largest piece of a person


def follow(perception: Perception, boxes: Sequence[Box]) -> list[tuple[Body, Box | None]]:
    """Whoever is in about each box, and the box that they really fill; None if nobody is there."""
    return [(body, _filled_box(perception, body)) for body in perception.bodies(boxes, Quality.VIDEO)]


def _filled_box(perception: Perception, body: Body) -> Box | None:
    """Around the person's own pixels and joints, without stray specks."""
    pieces = cv2.connectedComponentsWithStats(body.parts.own.view(np.uint8))[2][
        1:
    ]  # x, y, width, height, area
    if not len(pieces):
        return None
    pieces = pieces[pieces[:, 4] >= _SPECK * pieces[:, 4].max()]
    corners = np.vstack([pieces[:, :2], pieces[:, :2] + pieces[:, 2:4]]) / body.parts.size
    points = np.vstack([to_picture(corners, body.parts.bounds), body.pose.xy[body.pose.confidence >= SURE]])
    box = Box.around(points).clipped(*perception.picture.size)
    return box if min(box.width, box.height) >= 2 else None
