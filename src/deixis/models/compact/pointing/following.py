"""Where the detector's boxes have gone by the next frame, found by matching their pixels."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from deixis.geometry import Box
from deixis.models.compact.pointing.gestures import Cast

_SIDE, _SEARCH = 20, 14  # cells across a box, and how many it may have moved each way
_ALIKE = 0.6  # the least correlation


def follow(cast: Cast, before: Image.Image, after: Image.Image) -> Cast:
    """A hand that has moved far or changed much is dropped. People's boxes grow to hold their hands."""
    moves = [(hand, moved) for hand in cast.hands if (moved := find_again(hand, before, after))]
    people = []
    for person in cast.people:
        own = [moved for hand, moved in moves if hand.iou(person) > 0]
        people.append(Box.around([find_again(person, before, after) or person, *own]))
    return replace(cast, people=people, hands=[moved for _, moved in moves])


def find_again(box: Box, before: Image.Image, after: Image.Image) -> Box | None:
    """The box moved to where its pixels correlate best, or None if they are nowhere near."""
    wanted = _patch(before, box, _SIDE)
    places = sliding_window_view(
        _patch(after, box.grown(1 + 2 * _SEARCH / _SIDE), _SIDE + 2 * _SEARCH), wanted.shape
    )[:, :, 0]
    wanted, places = (each - each.mean((-3, -2), keepdims=True) for each in (wanted, places))
    lengths = np.sqrt(np.einsum("ijhwc,ijhwc->ij", places, places) * np.square(wanted).sum())
    likeness = np.einsum("ijhwc,hwc->ij", places, wanted) / (lengths + 1e-6)
    if likeness.max() < _ALIKE:
        return None
    row, column = divmod(int(likeness.argmax()), likeness.shape[1])
    across, down = (column - _SEARCH) * box.width / _SIDE, (row - _SEARCH) * box.height / _SIDE
    moved = Box(box.x1 + across, box.y1 + down, box.x2 + across, box.y2 + down).clipped(*after.size)
    return moved if moved.area > box.area / 2 else None


def _patch(picture: Image.Image, box: Box, side: int) -> np.ndarray:
    """(side, side, 3). What lies beyond the picture is black."""
    left, top, *_ = pixels = box.pixels()
    inner = (box.x1 - left, box.y1 - top, box.x2 - left, box.y2 - top)
    return np.asarray(picture.crop(pixels).resize((side, side), Image.Resampling.BOX, inner), np.float32)
