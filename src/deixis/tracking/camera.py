"""How the camera has moved since the last frame, or that the video has cut."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np
from PIL import Image

from deixis.geometry import Box, Floats

STILL: Floats = np.eye(2, 3)

_SIDE = 320  # pixels; it is worked out at about this size
_CORNERS, _FEWEST = 120, 10
_CUT, _CUT_WITH_CORNERS_LOST = 0.55, 0.8  # the least correlation between two frames of one shot


class CameraFrame(NamedTuple):
    """A frame, small and grey."""

    grey: np.ndarray
    thumbprint: Floats
    """So coarse that a pan or a run barely changes it."""
    size: tuple[int, int]
    shrink: int

    @classmethod
    def of(cls, picture: Image.Image) -> Self:
        small = picture.reduce(shrink := max(1, round(max(picture.size) / _SIDE)))
        coarse = np.asarray(small.resize((12, 8), Image.Resampling.BOX), np.float32)
        return cls(np.asarray(small.convert("L")), coarse - coarse.mean(), picture.size, shrink)

    def warp_to(self, after: "CameraFrame", people: Sequence[Box]) -> Floats | None:
        """(2, 3): the background's shift, turn and zoom from this frame to that. None at a cut."""
        if self.size != after.size:
            return None
        corners = self._corners_outside(people)
        if len(corners) >= _FEWEST and (warp := self._fitted_warp(corners, after)) is not None:
            return warp
        flat = 100.0 * self.thumbprint.size  # keeps two plain frames alike, whatever their noise
        pair = np.stack([self.thumbprint.ravel(), after.thumbprint.ravel()])
        products = np.einsum("ai,bi->ab", pair, pair) + flat
        least = _CUT if len(corners) < _FEWEST else _CUT_WITH_CORNERS_LOST
        return STILL if products[0, 1] >= least * np.sqrt(products[0, 0] * products[1, 1]) else None

    def _corners_outside(self, people: Sequence[Box]) -> np.ndarray:
        background = np.ones_like(self.grey)
        for box in people:
            left, top, right, bottom = (
                box.grown(1.2).clipped(*self.size).scaled(*[1 / self.shrink] * 2).pixels()
            )
            background[top:bottom, left:right] = 0
        corners = cv2.goodFeaturesToTrack(self.grey, _CORNERS, 0.02, 10, mask=background)
        return np.zeros(0) if corners is None else corners

    def _fitted_warp(self, corners: np.ndarray, after: "CameraFrame") -> Floats | None:
        moved, found, _ = cv2.calcOpticalFlowPyrLK(self.grey, after.grey, corners, corners.copy())
        if (kept := found.ravel() > 0).sum() < _FEWEST:
            return None
        warp, agreeing = cv2.estimateAffinePartial2D(corners[kept], moved[kept], ransacReprojThreshold=1.5)
        if warp is None or agreeing.sum() < max(_FEWEST, len(corners) / 3):
            return None
        return np.asarray(warp * (1, 1, self.shrink))
