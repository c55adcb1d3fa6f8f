"""What is pointed at in one picture, or over the held frames of one gesture."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from deixis.geometry import Box, Floats, pairwise_iou
from deixis.models.compact.body import Body
from deixis.models.compact.detector import Detector, Regions
from deixis.models.compact.people import Survey, Surveyor
from deixis.models.compact.pointing.choosing import choose, gesture_odds, is_own
from deixis.models.compact.pointing.gestures import GestureReader, Gestures
from deixis.models.compact.pointing.words import Candidates, find_candidates, fit_phrase, means_person
from deixis.models.compact.queries import Queries
from deixis.pointing.arms import facing_camera
from deixis.pointing.results import Gesture, Parse, Referent

_SMALL = 1 / 24  # of the picture's side: one of the detector's patches
_SURE = 0.5
_CLOSER = 0.45  # a closer window's side, as a share of the picture's longer one
_MOST_WINDOWS = 2


@dataclass(eq=False)
class Sight:
    """One picture with its costly work done. Closer looks are added as questions call for them."""

    picture: Image.Image
    survey: Survey
    arms: Gestures
    closer: dict[Box, Regions] = field(default_factory=dict)


class Pointer:
    def __init__(self, detector: Detector, surveyor: Surveyor, body: Body, queries: Queries) -> None:
        self._detector, self.surveyor, self._queries = detector, surveyor, queries
        self.reader = GestureReader(body, queries)

    def see(self, picture: Image.Image, survey: Survey) -> Sight:
        return Sight(picture, survey, self.reader.read(picture, self.reader.cast(survey)))

    def point(self, sight: Sight, parse: Parse, best: bool) -> Referent:
        return self.resolve(sight, [[gesture] for gesture in sight.arms.gestures], [], parse, best)

    def resolve(
        self,
        sight: Sight,
        tracks: Sequence[Sequence[Gesture]],
        others: Sequence[Survey],
        parse: Parse,
        best: bool,
    ) -> Referent:
        """Choose among the things in `sight`, and look closer along the ray while the choice is doubtful.

        Each of `tracks` is one arm: its gesture in this picture, then in any other held frames. `others`
        is what the detector saw in such frames.
        """
        windows: list[Box] = []
        referent = self._weigh(sight, windows, tracks, others, parse, best)
        if referent.gesture is not None and not means_person(parse):
            for window in windows_along(referent.gesture, sight.picture.size):
                if _settled(referent, sight.picture.size, looked_closer=bool(windows)):
                    break
                windows.append(window)
                referent = self._weigh(sight, windows, tracks, others, parse, best)
        return referent

    def proposals(self, sight: Sight, gesture: Gesture | None) -> Floats:
        """(n, 4) boxes of things of any kind, likeliest first, without the one who makes the gesture."""
        boxes = find_candidates(sight.survey.regions, Parse(), self._queries).boxes
        return boxes if gesture is None else boxes[~is_own(gesture, boxes)]

    def _weigh(
        self,
        sight: Sight,
        windows: Sequence[Box],
        tracks: Sequence[Sequence[Gesture]],
        others: Sequence[Survey],
        parse: Parse,
        best: bool,
    ) -> Referent:
        size = sight.picture.size
        regions = Regions.join([sight.survey.regions, *(self._closer(sight, window) for window in windows)])
        candidates = find_candidates(
            sight.survey.people if means_person(parse) else regions, parse, self._queries
        )
        if not len(candidates.boxes):
            return Referent()
        if others:
            candidates = _averaged(
                candidates, [find_candidates(other.regions, parse, self._queries) for other in others]
            )
        gestures = [track[0] for track in tracks]
        fit = fit_phrase(candidates, parse, regions, self._queries, sight.picture, _facing(sight, gestures))
        # Frames of one hold share their errors, so their logarithms are averaged, not added.
        each_odds = [
            np.exp(np.log([gesture_odds(each, candidates.boxes, size) for each in track]).mean(0))
            for track in tracks
        ]
        return choose(candidates, fit, gestures, each_odds, parse, size, best)

    def _closer(self, sight: Sight, window: Box) -> Regions:
        """The regions of a window, without those that its edges cut through."""
        if window not in sight.closer:
            regions = self._detector.look(sight.picture, window)
            sight.closer[window] = regions[regions.whole_in(window, Box(0, 0, *sight.picture.size))]
        return sight.closer[window]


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


def _settled(referent: Referent, size: tuple[int, int], *, looked_closer: bool) -> bool:
    """Whether the best match is sure, lies where the gesture puts it, and was large enough to see well."""
    if not referent.matches or referent.gesture is None:
        return False
    match = referent.matches[0]
    on_ray = gesture_odds(referent.gesture, np.array([match.box]), size)[0] > 1
    large = match.box.area > _SMALL**2 * math.prod(size)
    return bool(match.score >= _SURE and on_ray and (large or looked_closer))


def _averaged(candidates: Candidates, others: Sequence[Candidates]) -> Candidates:
    """Each candidate's probability, averaged with that of the same thing in other frames."""
    looks = [candidates.looks]
    for other in others:
        overlap = pairwise_iou(candidates.boxes, other.boxes)
        # A thing with no counterpart may have been seen only by a closer look, so it is not marked down.
        looks.append(np.where(overlap.max(1) > 0.4, other.looks[overlap.argmax(1)], candidates.looks))
    return Candidates(candidates.boxes, np.mean(looks, 0))


def _facing(sight: Sight, gestures: Sequence[Gesture]) -> float:
    """The chance that the speaker, taken to be whoever points most clearly, faces the camera."""
    speaker = max(gestures, key=lambda gesture: gesture.score, default=None)
    poses = [person.pose for person in sight.arms.people if speaker and person.box == speaker.person]
    return facing_camera(poses[0]) if poses else 0.0
