"""Every arm in a picture that may be pointing: those of whole people, and those that only reach in.

The body network gives each person's frame. The detector is surer of hands and faces, so where it finds
them they correct the wrists and say who has a head in view.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import Image

from deixis.anatomy import HEAD
from deixis.geometry import Box, pairwise_inside, suppress
from deixis.models.compact.body import Body, Reading
from deixis.models.compact.crops import DETAILED, MEDIUM
from deixis.models.compact.people import Survey
from deixis.models.compact.pointing.hands import fingertip_of, lone_gesture, with_hands
from deixis.models.compact.pointing.things import chances_of
from deixis.models.compact.queries import Queries
from deixis.pointing.arms import read_gestures
from deixis.pointing.results import Gesture

_PERSON, _HAND, _FACE, _ARM = 0.4, 0.08, 0.1, 0.005  # the least scores at which each is believed
_MOST_PEOPLE, _MOST_LONE_HANDS = 12, 3
_AT_EDGE = 0.02  # of the picture's side


@dataclass(frozen=True)
class Cast:
    """The detector's boxes for everything that a gesture is read from."""

    people: Sequence[Box]
    hands: Sequence[Box]
    faces: Sequence[Box]
    arms: Sequence[Box]


@dataclass(frozen=True)
class Gestures:
    people: Sequence[Reading]
    gestures: Sequence[Gesture]


class GestureReader:
    def __init__(self, body: Body, queries: Queries) -> None:
        self._body, self._queries = body, queries

    def cast(self, survey: Survey, most_people: int = _MOST_PEOPLE) -> Cast:
        """Of a crowd, only the largest people."""
        people = [box for box, chance in zip(survey.boxes, survey.chances, strict=True) if chance >= _PERSON]
        return Cast(
            sorted(people, key=lambda box: -box.area)[:most_people],
            self._found(survey, "a human hand", _HAND),
            self._found(survey, "a human face", _FACE),
            self._found(survey, "an arm", _ARM),
        )

    def read(self, picture: Image.Image, cast: Cast, *, quick: bool = False) -> Gestures:
        """`quick` costs a third as much, for frames of a clip, whose errors average out."""
        people = self._body.read(picture, cast.people, MEDIUM if quick else DETAILED, mirror=not quick)
        headed = [person for person in people if _has_head(person, cast.faces)]
        gestures: list[Gesture] = []
        loose = [hand for hand in cast.hands if not any(_holds(person.box, hand) for person in headed)]
        lone = {
            hand: arm
            for hand in loose[:_MOST_LONE_HANDS]
            if (arm := _reaching_in(hand, cast.arms, picture.size))
        }
        gestures += filter(None, (lone_gesture(picture, hand, arm) for hand, arm in lone.items()))
        # With no head to go by, the joints of someone who is little more than an arm are guesses.
        read = [
            person
            for person in people
            if person in headed or not any(_holds(person.box, hand) for hand in lone)
        ]
        for person, (pose, hands) in zip(read, with_hands(read, cast.hands), strict=True):
            gestures += read_gestures(pose, person.box, partial(fingertip_of, reading=person, hands=hands))
        return Gestures(people, gestures)

    def _found(self, survey: Survey, text: str, least: float) -> list[Box]:
        chances = chances_of(text, survey.regions, self._queries)
        boxes = survey.regions.boxes.numpy()
        likely = np.flatnonzero((chances >= least) & (boxes[:, 2:] - boxes[:, :2] >= 2).all(1))
        return [Box(*boxes[likely[row]].tolist()) for row in suppress(boxes[likely], chances[likely], 0.3)]


def _holds(outer: Box, inner: Box) -> bool:
    return bool(pairwise_inside(inner, outer.grown(1.1))[0, 0] > 0.6)


def _has_head(person: Reading, faces: Sequence[Box]) -> bool:
    return any(_holds(person.box, face) for face in faces) or np.sort(person.pose.confidence[HEAD])[-2] > 0.7


def _reaching_in(hand: Box, arms: Sequence[Box], size: tuple[int, int]) -> Box | None:
    """The box of the hand with its arm, if that comes in over the picture's edge."""
    for arm in (*(arm for arm in arms if _holds(arm, hand) and arm.area < 8 * hand.area), hand):
        box = Box.around([arm, hand])
        if min(box.x1, box.y1, size[0] - box.x2, size[1] - box.y2) < _AT_EDGE * max(size):
            return box
    return None
