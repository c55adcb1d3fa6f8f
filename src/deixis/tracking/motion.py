"""Where someone is expected next, and when that says nothing because the video has cut."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from deixis.geometry import Box, Floats

_INERTIA = 0.25  # seconds over which velocity is averaged
_COASTING = 1.5  # seconds for which an unseen person is taken to keep it
_SLACK, _WANDER = 0.15, 0.6  # how far off a prediction may be, in body sizes: at once, and more each second
_CUT = 0.55  # the least correlation between two frames of one shot


@dataclass
class Motion:
    """Time may run backwards, as long as it keeps to one direction."""

    box: Box
    time: float
    velocity: Floats = field(default_factory=lambda: np.zeros(2))
    """Of the box's centre, in pixels a second."""
    observations: int = 1

    @property
    def size(self) -> float:
        return max(self.box.width, self.box.height)

    def expected(self, time: float) -> Box:
        shift = self.velocity * np.clip(time - self.time, -_COASTING, _COASTING)
        return Box(*(self.box + np.tile(shift, 2)).tolist())

    def gating_distance(self, box: Box, time: float) -> float:
        """How far a box is from the one expected, in place and size; up to about 1 is usual."""
        expected, unseen = self.expected(time), abs(time - self.time)
        wander = _WANDER * (1 if self.observations > 1 else 2)
        apart = (
            np.linalg.norm(np.subtract(box.centre, expected.centre)) / self.size / (_SLACK + wander * unseen)
        )
        resized = np.log(max(box.width, box.height) / self.size) / (0.3 + 0.2 * unseen)
        return float(np.hypot(apart, resized))

    def update(self, box: Box, time: float) -> None:
        if elapsed := time - self.time:
            measured = np.subtract(box.centre, self.box.centre) / elapsed
            weight = max(1 - np.exp(-abs(elapsed) / _INERTIA), 1 / self.observations)
            self.velocity = self.velocity + weight * (measured - self.velocity)
        self.box, self.time, self.observations = box, time, self.observations + 1


def thumbprint(picture: Image.Image) -> Floats:
    """So coarse that a pan or a run barely changes it."""
    small = np.asarray(picture.resize((12, 8), Image.Resampling.BOX, reducing_gap=2), np.float32)
    return np.asarray(small - small.mean())


def is_cut(before: Floats, after: Floats) -> bool:
    flat = 100.0 * before.size  # keeps two plain frames alike, whatever their noise
    shared, own, other = (
        (first * second).sum() + flat for first, second in ((before, after), (before, before), (after, after))
    )
    return bool(shared / np.sqrt(own * other) < _CUT)
