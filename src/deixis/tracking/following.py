"""From where someone was expected in a frame to where they are, without a detector."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from deixis.geometry import Box
from deixis.perception import Body, Perception, Quality
from deixis.perception.crops import to_picture

_SPECK = 0.15  # of the largest piece of a person


def follow(seen: Perception, boxes: Sequence[Box]) -> list[tuple[Body, Box | None]]:
    """Whoever is in about each box, and the box that they really fill; None if nobody is there."""
    return [(body, _filled_box(seen, body)) for body in seen.bodies(boxes, Quality.VIDEO)]


def _filled_box(seen: Perception, body: Body) -> Box | None:
    """Around the person's own pixels, without stray specks."""
    pieces, count = ndimage.label(body.parts.own)
    if not count:
        return None
    sizes = np.bincount(pieces.ravel())[1:]
    rows, columns = np.nonzero(np.isin(pieces, 1 + np.flatnonzero(sizes >= _SPECK * sizes.max())))
    corners = np.array([(columns.min(), rows.min()), (columns.max() + 1, rows.max() + 1)]) / body.parts.size
    box = Box.around(to_picture(corners, body.parts.bounds)).clipped(*seen.picture.size)
    return box if min(box.width, box.height) >= 2 else None
