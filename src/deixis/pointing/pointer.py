"""What is pointed at in one picture, or over the held frames of one gesture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deixis.geometry import Box, Floats, pairwise_iou
from deixis.perception import Body, Detections, Perception
from deixis.perception.detections import whole_in
from deixis.pointing.candidates import Candidates, find_candidates, fit_phrase, means_person
from deixis.pointing.choosing import choose, gesture_odds, is_own
from deixis.pointing.gesture.arms import facing_camera
from deixis.pointing.gesture.reading import gestures_in
from deixis.results import Gesture, Parse, Referent

_SURE = 0.5
_CLOSER = 0.45  # a closer window's side, as a share of the picture's longer one
_MOST_WINDOWS = 2


def point(seen: Perception, parse: Parse, best: bool) -> Referent:
    """What is pointed at in a still picture."""
    found = gestures_in(seen)
    return Act(seen, found.people, [[gesture] for gesture in found.gestures], parse).resolve(best)


def proposals(seen: Perception, gesture: Gesture | None) -> Floats:
    """(n, 4) boxes of things of any kind, likeliest first, without the one who makes the gesture."""
    boxes = find_candidates(seen, seen.regions(), Parse()).boxes
    return boxes if gesture is None else boxes[~is_own(gesture, boxes)]


@dataclass(frozen=True)
class Act:
    """One act of pointing."""

    seen: Perception
    """The picture in which the answer is wanted."""
    people: Sequence[Body]
    arms: Sequence[Sequence[Gesture]]
    """Each arm's gesture in that picture, then in any other held frames."""
    parse: Parse
    others: Sequence[Perception] = ()
    """Other held frames, whose detections are averaged in."""

    def resolve(self, best: bool) -> Referent:
        """Choose among the things seen, and look closer along the ray while the choice is doubtful."""
        windows: list[Box] = []
        referent = self._weigh(windows, best)
        if referent.gesture is not None and not means_person(self.parse):
            for window in windows_along(referent.gesture, self.seen.picture.size):
                if _settled(referent, self.seen, looked_closer=bool(windows)):
                    break
                windows.append(window)
                referent = self._weigh(windows, best)
        return referent

    def _weigh(self, windows: Sequence[Box], best: bool) -> Referent:
        seen, parse, size = self.seen, self.parse, self.seen.picture.size
        regions = Detections.join([seen.regions(), *(_closer(seen, window) for window in windows)])
        own = pairwise_iou(seen.people.boxes, regions.boxes).argmax(1)
        candidates = find_candidates(seen, regions[own] if means_person(parse) else regions, parse)
        if not len(candidates.boxes):
            return Referent()
        if self.others:
            candidates = _averaged(
                candidates, [find_candidates(each, each.regions(), parse) for each in self.others]
            )
        gestures = [arm[0] for arm in self.arms]
        fit = fit_phrase(candidates, parse, seen, regions, _facing(self.people, gestures))
        # Frames of one hold share their errors, so their logarithms are averaged, not added.
        each_odds = [
            np.exp(np.log([gesture_odds(each, candidates.boxes, size) for each in arm]).mean(0))
            for arm in self.arms
        ]
        return choose(candidates, fit, gestures, each_odds, parse, size, best)


def _closer(seen: Perception, window: Box) -> Detections:
    """The regions of a window, without those that its edges cut through."""
    regions = seen.detections(window)
    return regions[whole_in(regions.boxes, window, seen.view)]


def windows_along(gesture: Gesture, size: tuple[int, int]) -> list[Box]:
    """Overlapping squares that follow the ray from the fingertip towards the picture's edge."""
    side = min(_CLOSER * max(size), *size)
    heading = np.subtract(gesture.fingertip, gesture.origin) / max(
        math.dist(gesture.fingertip, gesture.origin), 1
    )
    windows: list[Box] = []
    for step in range(_MOST_WINDOWS):
        centre = gesture.fingertip + heading * side * (0.35 + 0.75 * step)
        left, top = np.clip(centre - side / 2, 0, np.subtract(size, side)).tolist()
        window = Box(left, top, min(left + side, size[0]), min(top + side, size[1]))
        if not windows or window.iou(windows[-1]) < 0.6:
            windows.append(window)
    return windows


def _settled(referent: Referent, seen: Perception, *, looked_closer: bool) -> bool:
    """Whether the best match is sure, lies where the gesture puts it, and was large enough to see well."""
    if not referent.matches or referent.gesture is None:
        return False
    match, size = referent.matches[0], seen.picture.size
    on_ray = gesture_odds(referent.gesture, np.array([match.box]), size)[0] > 1
    large = match.box.area > seen.smallest**2 * math.prod(size)
    return bool(match.score >= _SURE and on_ray and (large or looked_closer))


def _averaged(candidates: Candidates, others: Sequence[Candidates]) -> Candidates:
    """Each candidate's probability, averaged with that of the same thing in other frames."""
    scores = [candidates.scores]
    for other in others:
        overlap = pairwise_iou(candidates.boxes, other.boxes)
        # A thing with no counterpart may have been seen only by a closer look, so it is not marked down.
        scores.append(np.where(overlap.max(1) > 0.4, other.scores[overlap.argmax(1)], candidates.scores))
    return Candidates(candidates.boxes, np.mean(scores, 0))


def _facing(people: Sequence[Body], gestures: Sequence[Gesture]) -> float:
    """The probability that the speaker, taken to be whoever points most clearly, faces the camera."""
    speaker = max(gestures, key=lambda gesture: gesture.score, default=None)
    poses = [person.pose for person in people if speaker and person.box == speaker.person]
    return facing_camera(poses[0]) if poses else 0.0
