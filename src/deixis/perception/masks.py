"""The mask of a thing in a box; and a mask with a piece added or taken away, at a click."""

import numpy as np

from deixis.geometry import Box
from deixis.perception.cache import Perception
from deixis.perception.outlines import Prompt, window_around
from deixis.results import Mask, Point

_MARGIN, _LOOSER = 0.16, 1.08  # of a box's size
_WHOLE = 1600  # pixels along a picture; a larger one is outlined in windows of this size
_LARGEST_PIECE = 0.5  # of the mask; a click at one spot means a piece, and not the whole person or wall


def mask_of(perception: Perception, box: Box) -> Mask:
    """What fills a detector's box. That often clips a little, so a looser box has half of the say."""

    def outline() -> Mask:
        outlining = perception.outlining(window_around(box, _MARGIN, perception.picture.size))
        tight, loose = (outlining(Prompt(each))[0] for each in (box, box.grown(_LOOSER)))
        return tight._replace(logits=(tight.logits + loose.logits) / 2).mask(perception.picture.size)

    return perception.cached((Mask, box), outline)


def retouched(perception: Perception, mask: Mask, point: Point, *, add: bool) -> Mask:
    size, pixels = perception.picture.size, mask.array
    pieces = [
        (each.quality, each.mask(size).array)
        for each in perception.outlining(_window_at(point, size))(Prompt(points=[point]))
    ]
    changes = [(quality, piece & (~pixels if add else pixels)) for quality, piece in pieces]
    modest = [each for each in changes if 0 < each[1].sum() <= _LARGEST_PIECE * (pixels.sum() or pixels.size)]
    _, change = (
        max(modest, key=lambda each: each[0]) if modest else min(changes, key=lambda each: each[1].sum())
    )
    return Mask.from_labels((pixels ^ change).view(np.uint8))


def _window_at(point: Point, size: tuple[int, int]) -> Box:
    """From a coarse lattice, so that clicks near one another share it."""
    corner = np.clip(
        (np.round(np.divide(point, _WHOLE / 2)) - 1) * _WHOLE / 2, 0, np.maximum(np.subtract(size, _WHOLE), 0)
    )
    return Box.around([corner, np.minimum(corner + _WHOLE, size)])
