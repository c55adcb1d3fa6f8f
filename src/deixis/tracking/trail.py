"""Spots on someone's own clothes, carried from frame to frame by optical flow.

A spot is dropped for good once anything covers it. So those that are left say which body is theirs, where
looks cannot: of two teammates who overlap, the one in front keeps their spots, whichever way they then go.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from deixis.geometry import Box, Floats
from deixis.perception import Body
from deixis.perception.crops import crop, to_picture

_WINDOW, _SIDE = 1.4, 192  # body sizes across the square that is watched, and its pixels
_MOST, _FEWEST = 60, 10  # spots
_PATCH, _SPACING = 11, 4  # pixels of that square: across a spot, and between two
_LEVELS = 3  # of Lucas-Kanade's pyramid, above the square itself
_ROUND_TRIP = 1.0  # pixels by which a spot may miss its start, when it is carried back
_IN_STEP = 3.0  # pixels by which the moves of two spots on one trunk may differ
_OFF_PACE = 6.0  # pixels by which a first move may differ from the guess
_UNCHANGED = 0.7  # the least correlation of a spot with its first look


class FlowPoints:
    def __init__(self, picture: Image.Image, body: Body, *, knows_pace: bool = False) -> None:
        """If their pace is known, spots must first keep to it: some may be on a passer-by whom nobody saw."""
        self._leeway = _OFF_PACE if knows_pace else math.inf
        reach = _WINDOW * max(body.box.width, body.box.height) / 2
        self._window = Box.around(np.add(body.box.centre, [[-reach], [reach]]))
        self._grey = _grey(picture, self._window)
        # A spot on their outline would be partly background, and could stay behind with it.
        inner = cv2.erode(body.parts.own_in(self._window, (_SIDE, _SIDE)).view(np.uint8), np.ones((7, 7)))
        self._spots = _best_spots(self._grey, inner)
        self._looks = _looks(self._grey, self._spots)

    def __bool__(self) -> bool:
        return len(self._spots) >= _FEWEST

    def carry(self, picture: Image.Image, guess: Floats) -> Floats | None:
        """Their (2,) shift into the next frame, from a guess at it. None once too few spots are left."""
        if not self:
            return None
        before, points = self._grey, self._points
        self._window = self._window.moved(guess)
        self._grey = _grey(picture, self._window)
        moved = _flowed(before, self._grey, self._spots)
        kept = np.linalg.norm(_flowed(self._grey, before, moved) - self._spots, axis=1) < _ROUND_TRIP
        kept &= (_looks(self._grey, moved) * self._looks).sum(1) >= _UNCHANGED
        kept &= np.linalg.norm(moved - self._spots, axis=1) < self._leeway
        kept[kept] = _in_step((moved - self._spots)[kept])
        self._spots, self._looks, self._leeway = moved[kept], self._looks[kept], math.inf
        return np.median(self._points - points[kept], 0) if self else None

    def share_on(self, body: Body) -> float:
        """Of the spots, those that lie on this body's own pixels."""
        return float(body.parts.holds(self._points).mean()) if self else 0.0

    @property
    def _points(self) -> Floats:
        return to_picture((self._spots + 0.5) / _SIDE, self._window)


def _grey(picture: Image.Image, window: Box) -> np.ndarray:
    return cv2.cvtColor(crop(picture, window, (_SIDE, _SIDE)), cv2.COLOR_RGB2GRAY)


def _best_spots(grey: np.ndarray, within: np.ndarray) -> np.ndarray:
    """(spots, 2): the most textured of a grid. Plain or distant clothes have too few true corners."""
    texture = (cv2.cornerMinEigenVal(grey, _PATCH - 2) * within)[::_SPACING, ::_SPACING]
    rows, columns = np.nonzero(texture > 0)
    best = np.argsort(-texture[rows, columns])[:_MOST]
    return np.column_stack([columns, rows])[best].astype(np.float32) * _SPACING


def _flowed(before: np.ndarray, after: np.ndarray, spots: np.ndarray) -> np.ndarray:
    moved, _, _ = cv2.calcOpticalFlowPyrLK(
        before, after, spots, spots.copy(), winSize=(_PATCH, _PATCH), maxLevel=_LEVELS
    )
    return np.asarray(moved).clip(0, _SIDE - 1)  # one that was lost may be anywhere


def _in_step(moves: Floats) -> NDArray[np.bool_]:
    """The largest group that moves alike. The rest are on a limb, or have jumped to someone else."""
    alike = np.linalg.norm(moves[:, None] - moves, axis=2) < _IN_STEP
    return np.asarray(max(alike, key=np.count_nonzero, default=np.zeros(0, bool)))


def _looks(grey: np.ndarray, spots: np.ndarray) -> Floats:
    """(spots, pixels): unit vectors, so that a dot product is a correlation."""
    patches = np.reshape(
        [cv2.getRectSubPix(grey, (_PATCH, _PATCH), spot, patchType=cv2.CV_32F) for spot in spots.tolist()],
        (len(spots), _PATCH**2),
    )
    patches = patches - patches.mean(1, keepdims=True)
    return np.asarray(patches / np.linalg.norm(patches, axis=1, keepdims=True).clip(min=1e-6))
