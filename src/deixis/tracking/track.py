"""Holding on to one person from frame to frame. In doubt, it gives nobody rather than a bystander."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deixis.geometry import Box, pairwise_gap, pairwise_inside
from deixis.media.video import Frame
from deixis.tracking.appearance import Appearance, Gallery
from deixis.tracking.motion import Motion, is_cut, thumbprint
from deixis.tracking.observer import Observation, Observer

# Similarities: enough for someone who is where they should be; and for someone who could be anywhere.
_STILL_THEM, _THEM_AGAIN = 0.7, 0.82
_CLEARLY = 0.04  # a difference in similarity that tells two people apart
_APPEARANCE_WEIGHT = 12  # turns a want of similarity into the units of `Motion.gating_distance`
_FAR = 2.0  # a gating_distance beyond which place is no evidence
_MARGIN = 0.5  # in those units: how much better the chosen matching must be than any other

_PRESENT = 0.3  # the least score that someone is in a followed box
_MEMORY = 3.0  # seconds for which place is evidence of someone unseen
_CHECK_SECONDS, _CHECK_FRAMES = 1.5, 24  # between detections while all is well: whichever is longer
_SOONEST, _SLOWEST_SEARCH = 0.2, 1.0  # seconds
_CLOSING_SPEED = 1.5  # body sizes a second, at which two people may approach each other
_NEIGHBOURHOOD = 6  # body sizes across the view that the detector is given


class Identity:
    """All that is known of how the person looks, and of how others do who are known not to be them."""

    def __init__(self, appearance: Appearance, others: Sequence[Appearance] = ()) -> None:
        self.gallery = Gallery(appearance, 24)
        self._others: deque[Appearance] = deque(maxlen=48)
        for other in others:
            self.note_other(other)

    def note_other(self, appearance: Appearance) -> None:
        # Only those who could be taken for them matter, and such a one must not be crowded out.
        if (
            self.gallery.similarity(appearance) >= _STILL_THEM
            and self._similarity_to_others(appearance) < 0.97
        ):
            self._others.append(appearance)

    def is_unmistakable(self, appearance: Appearance) -> bool:
        return self.gallery.similarity(appearance) >= max(
            _THEM_AGAIN, self._similarity_to_others(appearance) + _CLEARLY
        )

    def _similarity_to_others(self, appearance: Appearance) -> float:
        return max((other.similarity(appearance) for other in self._others), default=0)


@dataclass
class _Bystander:
    motion: Motion
    appearance: Appearance


class Track:
    """Takes frames in order, forwards or backwards."""

    def __init__(self, observer: Observer, identity: Identity) -> None:
        self._observer, self._identity = observer, identity
        self._motion: Motion | None = None
        self._bystanders: list[_Bystander] = []
        self._previous: tuple[tuple[int, int], np.ndarray] | None = None
        self._in_sight = False
        self._checked = (-math.inf, 0)
        """The time and number of the last frame that the detector saw."""
        self._lost_at: float | None = None
        self.has_cut = False
        """Whether the latest frame began a new shot."""

    def place(self, frame: Frame, box: Box, others: Sequence[Observation] = ()) -> None:
        """Say where they are."""
        self._motion, self._in_sight, self._lost_at = Motion(box, frame.time), True, None
        self._bystanders = [_Bystander(Motion(other.box, frame.time), other.appearance) for other in others]
        self._checked, self._previous = (
            (frame.time, frame.number),
            (frame.picture.size, thumbprint(frame.picture)),
        )

    def reversed(self, frame: Frame) -> "Track":
        """A track that goes back from this frame, in which they have just been seen."""
        assert self._motion is not None
        back = Track(self._observer, self._identity)
        back.place(frame, self._motion.box)
        back._bystanders = [
            _Bystander(Motion(each.motion.expected(frame.time), frame.time), each.appearance)
            for each in self._bystanders
        ]
        return back

    def step(self, frame: Frame, *, may_search: bool = True) -> Observation | None:
        self._notice_cut(frame)
        found = self._follow(frame) if self._in_sight else None
        if may_search and (self.has_cut or (self._in_sight and found is None) or self._is_check_due(frame)):
            found = self._check(frame, found)
        if found and self._motion:
            self._motion.update(found.box, frame.time)
        elif found:
            self._motion = Motion(found.box, frame.time)
        self._in_sight = found is not None
        self._lost_at = None if found else frame.time if self._lost_at is None else self._lost_at
        return found

    def _notice_cut(self, frame: Frame) -> None:
        now, before = (frame.picture.size, thumbprint(frame.picture)), self._previous
        self.has_cut, self._previous = (
            before is not None and (before[0] != now[0] or is_cut(before[1], now[1])),
            now,
        )
        if self.has_cut:
            self._motion, self._bystanders, self._in_sight, self._lost_at = None, [], False, None

    def _follow(self, frame: Frame) -> Observation | None:
        """The cheap way: look where they should be, and see whether that is still them."""
        assert self._motion is not None
        expected = self._motion.expected(frame.time)
        box = expected.clipped(*frame.picture.size)
        if box.area < 0.25 * expected.area:
            return None
        seen = self._observer.follow(frame.picture, box)
        if seen.score >= _PRESENT and seen.box.iou(box) < 0.6:  # they were partly outside what was read
            seen = self._observer.follow(frame.picture, seen.box)
        is_them = (
            seen.score >= _PRESENT
            and self._motion.gating_distance(seen.box, frame.time) < _FAR
            and self._identity.gallery.similarity(seen.appearance) >= _STILL_THEM
            and not any(self._could_be(each, seen, frame.time) for each in self._bystanders)
        )
        return seen if is_them else None

    def _could_be(self, bystander: _Bystander, seen: Observation, time: float) -> bool:
        """Whether the bystander would be about there, and looks much like that."""
        return (
            bystander.motion.expected(time).iou(seen.box) > 0.3
            and bystander.appearance.similarity(seen.appearance)
            > self._identity.gallery.similarity(seen.appearance) - _CLEARLY
        )

    def _is_check_due(self, frame: Frame) -> bool:
        seconds, frames = abs(frame.time - self._checked[0]), abs(frame.number - self._checked[1])
        if not self._in_sight or self._motion is None:  # the longer they are gone, the less often it pays
            gone = 0 if self._lost_at is None else abs(frame.time - self._lost_at)
            return seconds >= min(max(gone / 2, _SOONEST), _SLOWEST_SEARCH) - 1e-3
        # Looks tell the others apart at every frame, but a look-alike's path must be known before they meet.
        meetings = [
            pairwise_gap(self._motion.box, each.motion.box).item() / self._motion.size / _CLOSING_SPEED
            for each in self._bystanders
            if self._identity.gallery.similarity(each.appearance) >= _THEM_AGAIN
        ]
        if seconds >= max(min(meetings, default=math.inf), 2 * _SOONEST) - 1e-3:
            return True
        return seconds >= _CHECK_SECONDS and frames >= _CHECK_FRAMES

    def _check(self, frame: Frame, followed: Observation | None) -> Observation | None:
        """The costly way: detect everyone near, and work out who is who."""
        self._checked, time = (frame.time, frame.number), frame.time
        if self._motion and abs(time - self._motion.time) > _MEMORY:
            self._motion = None
        self._bystanders = [each for each in self._bystanders if abs(time - each.motion.time) <= _MEMORY]
        people = self._observer.search(frame.picture, self._view(frame))
        them, matched = self._match(people, time, followed)
        found = followed
        if them is not None:
            found = self._observer.follow(frame.picture, people[them].box)
            found = found if found.box.iou(people[them].box) >= 0.5 else people[them]
        self._remember(people, them, matched, found, time)
        return found

    def _match(
        self, people: Sequence[Observation], time: float, followed: Observation | None
    ) -> tuple[int | None, dict[int, _Bystander]]:
        """Which of `people` is them, if that is clear, and which are known bystanders."""
        costs = np.array(
            [
                [self._cost_of_them(person, time, followed) for person in people],
                *(
                    [
                        _cost(
                            each.motion.gating_distance(person.box, time),
                            each.appearance.similarity(person.appearance),
                        )
                        for person in people
                    ]
                    for each in self._bystanders
                ),
            ]
        )
        total, pairs = _cheapest(costs)
        them = pairs.pop(0, None)
        if them is not None:
            costs[0, them] = math.inf
            if _cheapest(costs)[0] - total < _MARGIN:
                them = None
        return them, {person: self._bystanders[row - 1] for row, person in pairs.items()}

    def _cost_of_them(self, person: Observation, time: float, followed: Observation | None) -> float:
        similarity = self._identity.gallery.similarity(person.appearance)
        if followed:  # the detector then only corrects the box
            return _cost(0, similarity) if followed.box.iou(person.box) >= 0.4 else math.inf
        gating_distance = self._motion.gating_distance(person.box, time) if self._motion else math.inf
        if self._identity.is_unmistakable(person.appearance):
            return _cost(min(gating_distance, _FAR / 2), similarity)
        # The longer they have been unseen, the more people could have walked into their place.
        unseen = abs(time - self._motion.time) if self._motion else math.inf
        return (
            _cost(gating_distance, similarity)
            if similarity >= (_STILL_THEM if unseen < 2 * _SOONEST else _THEM_AGAIN)
            else math.inf
        )

    def _remember(
        self,
        people: Sequence[Observation],
        them: int | None,
        matched: dict[int, _Bystander],
        found: Observation | None,
        time: float,
    ) -> None:
        boxes = [person.box for person in people]
        for index, person in enumerate(people):
            # Where two overlap, each has some of the other's pixels, and part of the other's box.
            others = boxes[:index] + boxes[index + 1 :]
            is_alone = pairwise_inside(person.box, others).max(initial=0) < 0.25
            is_apart = (
                found is not None
                and max(
                    pairwise_inside(person.box, found.box).max(), pairwise_inside(found.box, person.box).max()
                )
                < 0.25
            )
            if index == them:
                if is_alone and found:
                    self._identity.gallery.add(found.appearance)
                continue
            if is_apart and is_alone:
                self._identity.note_other(person.appearance)
            if known := matched.get(index):
                if is_apart or not self._is_near(person.box, time):
                    known.motion.update(person.box, time)
                    known.appearance = person.appearance if is_alone else known.appearance
            elif is_apart or self._identity.gallery.similarity(person.appearance) < _STILL_THEM:
                self._bystanders.append(_Bystander(Motion(person.box, time), person.appearance))

    def _is_near(self, box: Box, time: float) -> bool:
        return self._motion is not None and self._motion.expected(time).iou(box) > 0.2

    def _view(self, frame: Frame) -> Box | None:
        """Their neighbourhood, which the detector sees better than the whole; None if that is unknown."""
        if self._motion is None:
            return None
        (width, height), side = frame.picture.size, _NEIGHBOURHOOD * self._motion.size
        across, down = min(side, width), min(side, height)
        x, y = self._motion.expected(frame.time).centre
        left, top = (
            float(np.clip(x - across / 2, 0, width - across)),
            float(np.clip(y - down / 2, 0, height - down)),
        )
        return Box(left, top, left + across, top + down).clipped(width, height)


def _cost(gating_distance: float, similarity: float) -> float:
    return gating_distance + _APPEARANCE_WEIGHT * (1 - similarity) if gating_distance < _FAR else math.inf


def _cheapest(costs: np.ndarray) -> tuple[float, dict[int, int]]:
    """The best matching of rows to columns, and its cost. Any row may be left out, at a price."""
    from scipy.optimize import linear_sum_assignment  # which would double the time to import deixis

    unmatched = np.where(np.eye(len(costs)), _FAR + _APPEARANCE_WEIGHT * (1 - _STILL_THEM), math.inf)
    both = np.hstack([costs, unmatched])
    rows, columns = linear_sum_assignment(both)
    pairs = {
        int(row): int(column) for row, column in zip(rows, columns, strict=True) if column < costs.shape[1]
    }
    return float(both[rows, columns].sum()), pairs
