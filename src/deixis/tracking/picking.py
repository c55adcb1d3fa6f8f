"""Settling whom to follow: by a phrase that keeps fitting the same person, or by a box at a given time."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from deixis.errors import InputError
from deixis.geometry import Box
from deixis.media.video import Frame
from deixis.tracking.motion import Motion
from deixis.tracking.observer import Observation, Observer

_FITS = 3  # looks in a row
_WHILE_FITTING, _WHILE_WAITING = 0.15, 0.5  # seconds between looks


@dataclass(frozen=True)
class Pick:
    number: int
    """Of the frame."""
    time: float
    person: Observation
    others: list[Observation]


class Picker(ABC):
    @abstractmethod
    def see(self, frame: Frame) -> Pick | None:
        """The pick, once it is settled. It may be of an earlier frame."""

    @abstractmethod
    def finish(self) -> Pick | None:
        """The video has ended with none settled."""


@dataclass
class _Streak:
    first: Pick
    motion: Motion
    scores: list[float]

    def settled(self) -> Pick:
        return replace(
            self.first, person=replace(self.first.person, score=sum(self.scores) / len(self.scores))
        )


class PhrasePicker(Picker):
    """Where several fit, the one who fits best over the streak is picked."""

    def __init__(self, observer: Observer, phrase: str) -> None:
        self._observer, self._phrase = observer, phrase
        self._streaks: list[_Streak] = []
        self._next, self._passes = -math.inf, 0

    def see(self, frame: Frame) -> Pick | None:
        if frame.time < self._next:
            return None
        fitting, rest = self._observer.choose(frame.picture, self._phrase)
        earlier, self._streaks = self._streaks, []
        for person in fitting:
            same = [
                streak
                for streak in earlier
                if streak.motion.gating_distance(person.box, frame.time) < 1.5
                and streak.first.person.appearance.similarity(person.appearance) > 0.7
            ]
            if same:
                streak = min(same, key=lambda streak: streak.motion.gating_distance(person.box, frame.time))
                earlier.remove(streak)
                streak.motion.update(person.box, frame.time)
            else:
                others = [other for other in fitting + rest if other is not person]
                streak = _Streak(
                    Pick(frame.number, frame.time, person, others), Motion(person.box, frame.time), []
                )
            streak.scores.append(person.score)
            self._streaks.append(streak)
        self._next, self._passes = (
            frame.time + (_WHILE_FITTING if fitting else _WHILE_WAITING),
            self._passes + 1,
        )
        return self._best(_FITS)

    def finish(self) -> Pick | None:
        """A clip too short for several looks needs only that all of them agreed."""
        return self._best(min(_FITS, self._passes))

    def _best(self, length: int) -> Pick | None:
        long = [streak for streak in self._streaks if len(streak.scores) >= length]
        return max(long, key=lambda streak: sum(streak.scores)).settled() if long else None


class BoxPicker(Picker):
    """The box is trusted. It is in the frame that a player shows at that time."""

    def __init__(self, observer: Observer, box: Box, at: float) -> None:
        self._observer, self._box, self._at = observer, box, at
        self._shown: Frame | None = None
        self._step = 0.0

    def see(self, frame: Frame) -> Pick | None:
        if frame.time > self._at + 1e-3:
            return self._pick(self._shown or frame)
        self._shown, self._step = frame, frame.time - (self._shown or frame).time
        return None

    def finish(self) -> Pick | None:
        if self._shown and self._at > self._shown.time + self._step + 1e-3:
            raise InputError(f"there is no frame at {self._at:g} s: the last is at {self._shown.time:.2f} s")
        return self._pick(self._shown) if self._shown else None

    def _pick(self, frame: Frame) -> Pick:
        box = self._box.within(*frame.picture.size)
        person = replace(self._observer.follow(frame.picture, box), box=box, score=1.0)
        others = [other for other in self._observer.search(frame.picture, None) if other.box.iou(box) < 0.3]
        return Pick(frame.number, frame.time, person, others)
