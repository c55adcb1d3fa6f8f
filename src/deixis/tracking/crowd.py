"""Everyone in a shot, from frame to frame.

The body model follows those who are wanted in every frame. The detector looks only now and then: it corrects
their boxes, finds those who were lost, and keeps up with everyone else.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from deixis.geometry import Box, Floats, pairwise_gap, pairwise_inside
from deixis.media.video import ROUNDING, Frame
from deixis.tracking.association import MIN_SIMILARITY_RETURNING, associate, confirmed, has_strayed
from deixis.tracking.camera import CameraFrame
from deixis.tracking.observer import Observation, Observer
from deixis.tracking.picking import Admission, Pick
from deixis.tracking.track import Track

_MEMORY = 3.0  # seconds for which place is evidence of someone unseen
_CHECK_SECONDS, _CHECK_FRAMES = 1.5, 24  # between searches while all is well: whichever is longer
_SOONEST, _SLOWEST = 0.2, 1.0  # seconds between searches for someone who is lost
_WATCHFUL = 0.55  # seconds between searches while newcomers are wanted
_CLOSING_SPEED = 1.5  # body sizes a second, at which two people may approach each other
_NEIGHBOURHOOD = 12  # body sizes across the view that the detector is given for one person
_NEWCOMER, _APART = 0.5, 0.25  # the least score; and the most of either's box that two who are apart share
_NEW_VIEW = 0.78  # a similarity below which a view is to be checked, and then learned
_MOST_MISSES = 3
_MOST_GONE = 64  # of those who have left, how many are remembered


@dataclass
class Step:
    """What is known of one frame."""

    frame: Frame
    warp: Floats | None
    """The camera's, from the frame before. None if this one begins a shot."""
    observations: dict[Track, Observation] = field(default_factory=dict)


class TrackSet:
    def __init__(self, observer: Observer, admission: Admission | None = None) -> None:
        """With an `admission`, it chooses who is wanted. Otherwise one person is, who is given to `place`."""
        self._observer, self._admission = observer, admission
        self.tracks: list[Track] = []
        self._picked: Track
        self._glimpse: CameraFrame | None = None
        self._searched = (-math.inf, 0)
        """The time and number of the last frame that the detector saw."""

    def introduce(self, pick: Pick) -> Track:
        """Learn how the picked person and those around them look, but not yet where they are."""
        self.tracks = [Track(each, pick.time) for each in (pick.person, *pick.others)]
        _note_apart(dict(zip(self.tracks, (pick.person, *pick.others), strict=True)))
        self._picked = self.tracks[0]
        self._picked.id, self._picked.score = 1, pick.score
        self._forget_places(self.tracks)
        return self._picked

    def place(self, frame: Frame, pick: Pick) -> Step:
        """Take the frame of the pick, in which they are known."""
        step = Step(frame, self._look_at(frame))
        self._picked.motion = None
        self._picked.detected(pick.person, frame.time)
        rest = [track for track in self.tracks if track is not self._picked]
        for track in rest:  # those of `introduce` are known by their looks alone
            track.motion = None
        step.observations = {
            self._picked: pick.person,
            **{Track(each, frame.time): each for each in pick.others},
        }
        self.tracks = [*rest, *step.observations]
        self._learn(frame, step.observations)
        self._searched = frame.time, frame.number
        return step

    def step(self, frame: Frame, *, may_search: bool = True) -> Step:
        step = Step(frame, self._look_at(frame))
        in_sight = [track for track in self.tracks if track.id and track.in_sight]
        is_due = may_search and (step.warp is None or self._is_search_due(frame))
        if is_due:
            self._search(step)
        waiting = [track for track in in_sight if track.in_sight and track not in step.observations]
        found = follow(self._observer, frame, waiting, self.tracks, step.observations)
        for track in waiting:
            track.in_sight = track in found and track.misses < _MOST_MISSES
            if track.in_sight:
                track.followed(found[track], frame.time)
                step.observations[track] = found[track]
        spent = {
            track: step.observations[track] for track in waiting if track.in_sight and not track.has_trail
        }
        for track in self._in_the_clear(spent, frame.time):
            track.mark(frame.picture, spent[track])
        has_lost_one = not all(track.in_sight for track in waiting)
        if (
            may_search
            and not is_due
            and has_lost_one
            and frame.time - self._searched[0] > _SOONEST - ROUNDING
        ):
            self._search(step)
        return step

    def finish(self, last: Step) -> None:
        """The video has ended. Look once more for whoever has come since the last search."""
        is_anyone_missing = any(track.id and track not in last.observations for track in self.tracks)
        if (is_anyone_missing or (self._admission and self._admission.is_open)) and self._searched[
            1
        ] != last.frame.number:
            self._search(last)

    def _look_at(self, frame: Frame) -> Floats | None:
        before, self._glimpse = self._glimpse, CameraFrame.of(frame.picture)
        motions = [track.motion for track in self.tracks if track.motion]
        warp = before.warp_to(self._glimpse, [each.box for each in motions]) if before else None
        if warp is None:
            self._forget_places(self.tracks)
        else:
            for motion in motions:
                motion.advance(frame, warp)
        return warp

    @staticmethod
    def _forget_places(tracks: Sequence[Track]) -> None:
        for track in tracks:
            track.motion, track.in_sight = None, False

    def _is_search_due(self, frame: Frame) -> bool:
        seconds, frames = frame.time - self._searched[0] + ROUNDING, frame.number - self._searched[1]
        waits = [_WATCHFUL] if self._admission and self._admission.is_open else []
        for track in self.tracks:
            if track.id and not track.in_sight:  # the longer they are gone, the less often it pays
                waits.append(
                    min(
                        max(abs(frame.time - track.seen_at) / 2, 2 * _SOONEST if waits else _SOONEST),
                        _SLOWEST,
                    )
                )
            elif track.id and track.gallery.similarity(track.latest) < _NEW_VIEW:
                waits.append(2 * _SOONEST)
            elif track.id and track.motion:
                # Looks tell the others apart in any frame, but a look-alike's path must be known beforehand.
                waits += [
                    max(
                        pairwise_gap(track.motion.box, other.motion.box).item()
                        / track.motion.size
                        / _CLOSING_SPEED,
                        2 * _SOONEST,
                    )
                    for other in track.others
                    if other.motion
                    and not other.id
                    and track.gallery.similarity(other.latest) >= MIN_SIMILARITY_RETURNING
                ]
        return seconds >= min(waits, default=math.inf) or (
            seconds >= _CHECK_SECONDS and frames >= _CHECK_FRAMES
        )

    def _search(self, step: Step) -> None:
        frame, time = step.frame, step.frame.time
        self._searched = time, frame.number
        for track in self.tracks:
            was_a_glimpse = track.motion and track.motion.observations == 1 and track.misses > 1
            if was_a_glimpse or time - track.seen_at > _MEMORY:
                track.motion, track.in_sight = None, False
        search = self._observer.search(frame.picture, self._view(frame))
        for track in self.tracks:
            if has_strayed(track, search.people, time):
                # A bystander's track has then got onto them, and would be a rival for their place.
                self._forget_places([track, *(other for other in track.others if not other.id)])
            track.checks = max(0, track.checks - 1)
        found = associate(self.tracks, search.people, time, frame.picture.size)
        detected = {track: observation for track, observation in found.items() if observation}
        for track in self.tracks:
            if track in detected:
                track.detected(detected[track], time)
            else:
                track.misses += track not in found
                is_in_doubt = track in found and not track.has_trail
                track.in_sight &= track.id is not None and not is_in_doubt
        # Someone who is unclaimed may be one of those in doubt, or a second box on a person who is known.
        claimed = [each.box for each in (*detected.values(), *step.observations.values())]
        claimed += [
            track.motion.expected(time)
            for track in self.tracks
            if track.motion and track not in detected and (track in found or track.in_sight)
        ]
        for person in search.people:
            if person.score >= _NEWCOMER and all(person.box.iou(box) < 0.4 for box in claimed):
                detected[newcomer := Track(person, time)] = person
                self.tracks.append(newcomer)
        step.observations |= detected
        self._learn(frame, detected)
        if self._admission:
            self._admission.consider(detected, search, is_first=step.warp is None)
        self._forget_the_oldest()

    def _learn(self, frame: Frame, observations: Mapping[Track, Observation]) -> None:
        _note_apart(observations)
        clear = set(self._in_the_clear(observations, frame.time))
        for track in self.tracks:
            if track in clear:
                track.remember(observations[track])
                track.mark(frame.picture, observations[track])
            else:
                track.doubt()

    def _in_the_clear(self, observations: Mapping[Track, Observation], time: float) -> Iterator[Track]:
        """Those who overlap nobody else, whether seen or hidden, and so have none of their pixels."""
        boxes = {track: track.motion.expected(time) for track in self.tracks if track.motion}
        for track, own in observations.items():
            others = [
                boxes[each] for each in boxes.keys() - {track} if each in observations or track.is_not(each)
            ]
            if pairwise_inside(own.box, others).max(initial=0) < _APART:
                yield track

    def _forget_the_oldest(self) -> None:
        gone = [track for track in self.tracks if track.motion is None]
        gone.sort(key=lambda track: (track.id is not None, track.seen_at), reverse=True)
        forgotten = set(gone[_MOST_GONE:])
        self.tracks = [track for track in self.tracks if track not in forgotten]

    def _view(self, frame: Frame) -> Box | None:
        """One person's neighbourhood, which the detector sees better than the whole, and in one pass."""
        if self._admission or (motion := self._picked.motion) is None:
            return None
        size = np.array(frame.picture.size)
        sides = np.minimum(_NEIGHBOURHOOD * motion.size, size)
        corner = np.clip(motion.expected(frame.time).centre - sides / 2, 0, size - sides)
        return Box.around([corner, corner + sides]).clipped(*frame.picture.size)


def _note_apart(observations: Mapping[Track, Observation]) -> None:
    """Two who overlap may yet be one person."""
    tracks, boxes = list(observations), [each.box for each in observations.values()]
    shared = pairwise_inside(boxes, boxes)
    for first, second in combinations(range(len(tracks)), 2):
        if max(shared[first, second], shared[second, first]) < _APART:
            tracks[first].others.add(tracks[second])
            tracks[second].others.add(tracks[first])


def follow(
    observer: Observer,
    frame: Frame,
    tracks: Sequence[Track],
    everyone: Sequence[Track],
    known: Mapping[Track, Observation],
) -> dict[Track, Observation]:
    """Look for each where they should be. `known` are those whose place in this frame is settled."""
    size, boxes = frame.picture.size, {}
    for track in tracks:
        if track.motion and (box := track.motion.expected(frame.time)).clipped(*size).area > box.area / 4:
            boxes[track] = box.clipped(*size)
    observations = dict(zip(boxes, observer.follow(frame.picture, list(boxes.values())), strict=True))
    # Whoever was partly outside what was read is read again.
    astray = {
        track: each.box
        for track, each in observations.items()
        if each.score and each.box.iou(boxes[track]) < 0.5
    }
    observations |= zip(astray, observer.follow(frame.picture, list(astray.values())), strict=True)
    steady = {track: track.steadied(each, frame.time, size) for track, each in observations.items()}
    return confirmed(steady, known, everyone, frame.time)
