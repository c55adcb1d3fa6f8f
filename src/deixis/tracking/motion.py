"""Where someone is expected next."""

import math
from dataclasses import dataclass, field

import numpy as np

from deixis.geometry import Box, Floats
from deixis.media.video import Frame
from deixis.tracking.camera import STILL
from deixis.tracking.trail import FlowPoints

_INERTIA = 0.25  # seconds over which velocity is averaged
_COASTING = 1.5  # seconds for which an unseen person is taken to keep it
_SPRINT = 3.0  # body sizes a second
_SLACK, _WANDER = 0.15, 0.6  # how far off a prediction may be, in body sizes: at once, and more each second


def common_shift(moves: Floats) -> Floats:
    """(2,) from the (4,) moves of a box's edges: as far as opposite ones agree.

    One edge alone moves when an arm swings, or when someone passes in front.
    """
    return np.asarray(np.median([moves[:2], moves[2:], np.zeros(2)], 0))


@dataclass
class Motion:
    """Time may run backwards, as long as it keeps to one direction."""

    box: Box
    time: float
    velocity: Floats = field(default_factory=lambda: np.zeros(2))
    """Of the box's centre, in pixels a second."""
    observations: int = 1
    trail: FlowPoints | None = None
    """While it lasts, it moves the box in every frame, even if nothing else looks at them."""
    observed_at: float = field(init=False)

    def __post_init__(self) -> None:
        self.observed_at = self.time

    @property
    def size(self) -> float:
        return max(self.box.width, self.box.height)

    def expected(self, time: float) -> Box:
        return self.box.moved(self.velocity * np.clip(time - self.time, -_COASTING, _COASTING))

    def gating_distance(self, box: Box, time: float) -> float:
        """How far a box is from the one expected, in place and size; up to about 1 is usual."""
        expected, unseen = self.expected(time), abs(time - self.observed_at)
        wander = _WANDER * (1 if self.observations > 1 else 2)
        apart = (
            np.linalg.norm(np.subtract(box.centre, expected.centre)) / self.size / (_SLACK + wander * unseen)
        )
        resized = np.log(max(box.width, box.height) / self.size) / (0.3 + 0.2 * unseen)
        return float(np.hypot(apart, resized))

    def can_reach(self, box: Box, time: float) -> bool:
        """Whether they could have run or fallen to there."""
        return math.dist(box.centre, self.box.centre) < self.size * (1 + _SPRINT * abs(time - self.time))

    def advance(self, frame: Frame, warp: Floats) -> None:
        """Into the next frame: with the camera, so that the velocity stays their own, and along the trail."""
        start = np.array(self.box.centre)
        if warp is not STILL:
            self.box = self.box.moved(warp @ (*start, 1) - start).grown(float(np.hypot(*warp[:, 0])))
        if self.trail:
            expected = self.expected(frame.time)
            if (shift := self.trail.carry(frame.picture, expected.centre - start)) is not None:
                self._go_to(expected.moved(start + shift - expected.centre), frame.time)

    def update(self, box: Box, time: float) -> None:
        self._go_to(box, time)
        self.observed_at, self.observations = time, self.observations + 1

    def _go_to(self, box: Box, time: float) -> None:
        if elapsed := time - self.time:
            surprise = common_shift(np.subtract(box, self.expected(time))) / elapsed
            weight = max(1 - np.exp(-abs(elapsed) / _INERTIA), 1 / self.observations)
            self.velocity = self.velocity + weight * surprise
        self.box, self.time = box, time
