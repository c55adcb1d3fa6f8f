"""From a score for each frame to the stretches in which a gesture is held."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from PIL import Image

from deixis.geometry import Box
from deixis.pointing.gesture.rays import reach
from deixis.pointing.video.watching import FRAME_RATE, Phrases, Verdict, Watcher
from deixis.results import Gesture, Moment

Observed = TypeVar("Observed")

HELD = 0.5
"""The score from which a frame is canonical."""

_LAPSE = 1.5 / FRAME_RATE  # seconds: one doubtful frame does not end a hold
_BREAK = 1.5  # seconds with no frame at all, which do
_MOST_KEPT = 8  # frames of one hold
# In eye-to-fingertip lengths. An arm is raised through about one length in under a second, and a held
# one sways by a few hundredths from frame to frame.
_MOVING = 0.6  # a second
_NEW_AIM, _SAME_PLACE = 0.35, 0.2
_UNMISTAKABLE = 0.8  # the score from which an arm is pointing already in the first frame
_AT_REST = 0.4  # scales the score of a hand that is where it began


@dataclass
class Hold(Generic[Observed]):
    start: float
    end: float
    frames: list[tuple[float, Observed]] = field(default_factory=list)
    """At most eight, evenly spread, with their times."""
    count: int = 0
    _stride: int = 1

    def add(self, time: float, observation: Observed) -> None:
        if self.count % self._stride == 0:
            self.frames.append((time, observation))
        if len(self.frames) > _MOST_KEPT:
            self.frames, self._stride = self.frames[::2], 2 * self._stride
        self.end, self.count = time, self.count + 1

    @property
    def middle(self) -> tuple[float, Observed]:
        return self.frames[len(self.frames) // 2]


class Holds(Generic[Observed]):
    """Gathers canonical frames into holds. One frame alone is a passing pose, not a hold."""

    def __init__(self) -> None:
        self.open: Hold[Observed] | None = None

    def add(self, time: float, observation: Observed) -> list[Hold[Observed]]:
        """Take a canonical frame. Like the other methods, it hands back any hold that has ended."""
        ended = self.close() if self.open and time - self.open.end > _BREAK else []
        self.open = self.open or Hold(time, time)
        self.open.add(time, observation)
        return ended

    def idle(self, time: float) -> list[Hold[Observed]]:
        """Take a frame that is not canonical. A hold outlasts it only if it began with two in a row."""
        return self.close() if self.open and (self.open.count < 2 or time - self.open.end > _LAPSE) else []

    def close(self) -> list[Hold[Observed]]:
        ended, self.open = self.open, None
        return [ended] if ended and ended.count > 1 else []


@dataclass(frozen=True)
class _Frame(Generic[Observed]):
    time: float
    gestures: Sequence[Gesture]
    observation: Observed


class GestureWatcher(Watcher, Generic[Observed]):
    """Calls a frame canonical when an arm in it points and is still. It runs one frame behind."""

    def __init__(self, phrases: Phrases, best: bool) -> None:
        super().__init__(phrases, best)
        self._holds: Holds[tuple[Gesture, Observed]] = Holds()
        self._before: _Frame[Observed] | None = None
        self._now: _Frame[Observed] | None = None
        self._resting: list[Gesture] = []

    def finish(self) -> list[Moment]:
        ended = self._judge(None) + self._holds.close()
        self._before = self._now = None
        return [self._moment(hold) for hold in ended]

    @abstractmethod
    def _read(self, time: float, picture: Image.Image) -> tuple[Sequence[Gesture], Observed]:
        """Every arm that might be pointing, and whatever `_moment` will need of this frame."""

    @abstractmethod
    def _moment(self, hold: Hold[tuple[Gesture, Observed]]) -> Moment: ...

    def _box(self, observation: Observed) -> Box | None:
        return None

    def _see(self, time: float, picture: Image.Image) -> list[Moment]:
        return [self._moment(hold) for hold in self._judge(_Frame(time, *self._read(time, picture)))]

    def _novelty(self, gesture: Gesture) -> float:
        return _AT_REST if any(_shift(place, gesture) < _SAME_PLACE for place in self._resting) else 1.0

    def _judge(self, after: _Frame[Observed] | None) -> list[Hold[tuple[Gesture, Observed]]]:
        before, now = self._before, self._now
        self._before, self._now = now, after
        if now is None:
            return []
        if before is None:
            # People begin at rest, wherever that leaves their hands: on a desk, or on the arm of a chair.
            self._resting = [each for each in now.gestures if each.score < _UNMISTAKABLE]
        neighbours = [frame for frame in (before, after) if frame is not None]
        scores = [
            each.score * _stillness(each, now.time, neighbours) * self._novelty(each) for each in now.gestures
        ]
        held = max(scores, default=0.0)
        self.on_verdict(Verdict(now.time, held, self._box(now.observation)))
        if held < HELD:
            return self._holds.idle(now.time)
        holding = [each for each, score in zip(now.gestures, scores, strict=True) if score >= HELD]
        gesture, ended = now.gestures[scores.index(held)], []
        if self._holds.open is not None:
            aim = self._holds.open.frames[-1][1][0]
            nearest = min(holding, key=lambda each: _shift(aim, each))
            if _shift(aim, nearest) < _NEW_AIM:
                gesture = nearest
            else:
                ended = self._holds.close()
        return ended + self._holds.add(now.time, (gesture, now.observation))


def _stillness(gesture: Gesture, time: float, neighbours: Sequence[_Frame[Observed]]) -> float:
    """1 at rest and a half at `_MOVING`. The slower side counts, so a hold keeps its end frames."""
    speeds = [
        _shift(gesture, other) / abs(frame.time - time) for frame in neighbours for other in frame.gestures
    ]
    return 1 / (1 + (min(speeds) / _MOVING) ** 4) if speeds else 0.0


def _shift(first: Gesture, second: Gesture) -> float:
    """How far the fingertip has moved, in reaches. What the eye moved too is the camera's doing."""
    moved = complex(*second.fingertip) - complex(*first.fingertip)
    carried = complex(*second.origin) - complex(*first.origin)
    same_head = first.rays[0].kind == second.rays[0].kind == "eye" and abs(carried) < reach(first) / 2
    return min(abs(moved), abs(moved - carried) if same_head else math.inf) / reach(first)
