"""Every arm in a picture that may be pointing: those of whole people, and those that only reach in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from deixis.geometry import Box, pairwise_inside, suppress
from deixis.models.compact.body import Body, Reading
from deixis.models.compact.people import Survey
from deixis.models.compact.pointing.hands import fingertip_of, lone_gesture
from deixis.models.compact.pointing.things import chances_of
from deixis.models.compact.queries import Queries
from deixis.pointing.arms import read_gestures, shows_upper_body
from deixis.pointing.results import Gesture

_PERSON, _HAND = 0.4, 0.08  # the least chances at which one is read
_MOST_PEOPLE, _MOST_LONE_HANDS = 12, 3
_AT_EDGE = 0.02  # of the picture's side


@dataclass(frozen=True)
class LoneArm:
    hand: Box
    arm: Box


@dataclass(frozen=True)
class Gestures:
    people: Sequence[Reading]
    lone_arms: Sequence[LoneArm]
    gestures: Sequence[Gesture]


class GestureReader:
    def __init__(self, body: Body, queries: Queries) -> None:
        self._body, self._queries = body, queries

    def read(self, picture: Image.Image, survey: Survey, most_people: int = _MOST_PEOPLE) -> Gestures:
        """In a crowd, only the largest people are read."""
        boxes = [box for box, chance in zip(survey.boxes, survey.chances, strict=True) if chance >= _PERSON]
        people = self._body.read(picture, sorted(boxes, key=lambda box: -box.area)[:most_people])
        hands = self._found(survey, "a human hand", _HAND)
        whole = [person.box.grown(1.1) for person in people if shows_upper_body(person.pose)]
        loose = [hand for hand in hands if not (pairwise_inside(hand, whole) > 0.5).any()]
        arms = self._found(survey, "an arm", 0.005) if loose else []
        lone = [arm for hand in loose[:_MOST_LONE_HANDS] if (arm := _lone_arm(hand, arms, picture.size))]
        return self._gestures(picture, people, lone, hands)

    def follow(self, picture: Image.Image, people: Sequence[Box], lone_arms: Sequence[LoneArm]) -> Gestures:
        """The same without the detector, from where everyone was a moment ago."""
        return self._gestures(picture, self._body.read(picture, people, mirror=False), lone_arms, [])

    def _gestures(
        self,
        picture: Image.Image,
        people: Sequence[Reading],
        lone_arms: Sequence[LoneArm],
        hands: Sequence[Box],
    ) -> Gestures:
        gestures = [
            gesture
            for person in people
            for gesture in read_gestures(
                person.pose, person.box, partial(fingertip_of, reading=person, hands=hands)
            )
        ]
        gestures += filter(None, (lone_gesture(picture, each.hand, each.arm) for each in lone_arms))
        return Gestures(people, lone_arms, gestures)

    def _found(self, survey: Survey, text: str, least: float) -> list[Box]:
        chances = chances_of(text, survey.regions, self._queries)
        boxes = survey.regions.boxes.numpy()
        likely = np.flatnonzero((chances >= least) & (boxes[:, 2:] > boxes[:, :2]).all(1))
        return [Box(*boxes[likely[row]].tolist()) for row in suppress(boxes[likely], chances[likely], 0.3)]


def _lone_arm(hand: Box, arms: Sequence[Box], size: tuple[int, int]) -> LoneArm | None:
    """The hand with its arm, if that comes in over the picture's edge."""
    holding = [arm for arm in arms if pairwise_inside(hand, arm)[0, 0] > 0.7 and arm.area < 8 * hand.area]
    for arm in (*holding, hand):
        box = Box(*np.minimum(arm, hand)[:2].tolist(), *np.maximum(arm, hand)[2:].tolist())
        if min(box.x1, box.y1, size[0] - box.x2, size[1] - box.y2) < _AT_EDGE * max(size):
            return LoneArm(hand, box)
    return None
