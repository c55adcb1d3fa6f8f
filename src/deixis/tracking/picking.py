"""Settling whom to follow: one person, by a phrase that keeps fitting them or by a box, or all who fit."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace

from deixis.errors import InputError
from deixis.geometry import Box
from deixis.media.video import Frame
from deixis.perception import LIKELY
from deixis.tracking.motion import Motion
from deixis.tracking.observer import Observation, Observer, Search
from deixis.tracking.track import Track

_FITS = 3  # looks in a row
_WHILE_FITTING, _WHILE_WAITING = 0.15, 0.5  # seconds between looks
_SURE = 0.8  # a score that admits someone at one look
_MAX_CHECKS, _NEARER = 4, 1.5  # looks that each newcomer gets; and how much larger they must grow for more


@dataclass(frozen=True)
class Pick:
    number: int
    """Of the frame."""
    time: float
    person: Observation
    others: list[Observation]
    score: float = 1.0
    """That they are who is meant."""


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
        return replace(self.first, score=sum(self.scores) / len(self.scores))


class PhrasePicker(Picker):
    """Where several fit, the one who fits best over the streak is picked."""

    def __init__(self, observer: Observer, phrase: str) -> None:
        self._observer, self._phrase = observer, phrase
        self._streaks: list[_Streak] = []
        self._next, self._passes = -math.inf, 0

    def see(self, frame: Frame) -> Pick | None:
        if frame.time < self._next:
            return None
        people, fits = self._observer.search(frame.picture, None)
        fitting = {person: score for person, score in zip(people, fits(self._phrase), strict=True) if score}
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
                others = [other for other in people if other is not person and other.score >= LIKELY]
                streak = _Streak(
                    Pick(frame.number, frame.time, person, others), Motion(person.box, frame.time), []
                )
            streak.scores.append(fitting[person])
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
        people = self._observer.search(frame.picture, None).people
        same = [each for each in people if each.box.iou(box) >= 0.5]
        (person,) = self._observer.follow(frame.picture, [box])
        person = replace(person, box=box, number=same[0].number if same else None)
        others = [other for other in people if other.box.iou(box) < 0.3 and other.score >= LIKELY]
        return Pick(frame.number, frame.time, person, others)


class Admission:
    """Gives an id to each person whom a plural phrase fits, whenever they come."""

    def __init__(self, phrase: str, most: int | None) -> None:
        """`most` is how many the phrase means, if it says."""
        self._phrase, self._most, self._admitted = phrase, most or math.inf, 0

    @property
    def is_open(self) -> bool:
        return self._admitted < self._most

    def consider(self, detected: Mapping[Track, Observation], search: Search, *, is_first: bool) -> None:
        """It takes two looks, but for a sure fit, or in a shot's first frame, which may be its only look."""
        for track, observation in detected.items():
            if observation.box.height > _NEARER * track.judged_at_size:
                track.fits, track.judged_at_size = [], observation.box.height
        undecided = [track for track in detected if not track.id and len(track.fits) < _MAX_CHECKS]
        if not (undecided and self.is_open):
            return
        scores = dict(zip(search.people, search.fits(self._phrase), strict=True))
        for track in sorted(undecided, key=lambda track: detected[track].box.centre):
            track.fits.append(scores[detected[track]])
            fits = [score for score in track.fits if score]
            if self.is_open and fits and (len(fits) > 1 or fits[0] >= (LIKELY if is_first else _SURE)):
                self._admitted += 1
                track.id, track.score = self._admitted, sum(fits) / len(fits)
