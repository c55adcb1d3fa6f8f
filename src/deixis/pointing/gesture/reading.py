"""Every arm in a picture that may be pointing: those of whole people, and those that only reach in.

The body network gives each person's frame. The detector is surer of hands and faces, so where it finds
them they correct the wrists and say who has a head in view.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from PIL import Image
from scipy.special import expit

from deixis.anatomy import HEAD
from deixis.geometry import Box, Floats, nms, pairwise_inside
from deixis.perception import Body, Perception, Quality
from deixis.pointing.gesture.arms import read_gestures, torso_length
from deixis.pointing.gesture.hands import fingertip_of, lone_gesture, with_hands
from deixis.pointing.gesture.judge import judged
from deixis.results import Gesture

_PERSON, _HAND, _FACE, _ARM = 0.4, 0.39, 0.5, 0.0025  # the least probabilities at which each is believed
_MOST_PEOPLE, _MOST_LONE_HANDS = 12, 3
_AT_EDGE = 0.02  # of the picture's side


@dataclass(frozen=True)
class BodyBoxes:
    """The detector's boxes for everything that a gesture is read from."""

    people: Sequence[Box]
    hands: Sequence[Box]
    faces: Sequence[Box]
    arms: Sequence[Box]

    @classmethod
    def detect(cls, perception: Perception, most_people: int = _MOST_PEOPLE) -> Self:
        """Of a crowd, only the largest people."""
        regions = perception.regions()
        regions = regions[np.flatnonzero((regions.boxes[:, 2:] - regions.boxes[:, :2] >= 2).all(1))]

        def found(text: str, least: float) -> list[Box]:
            scores = expit(perception.score(regions, [text])[:, 0])
            boxes, scores = regions.boxes[scores >= least], scores[scores >= least]
            return [Box(*boxes[row].tolist()) for row in nms(boxes, scores, 0.3)]

        people = sorted(perception.people.above(_PERSON), key=lambda box: -box.area)[:most_people]
        return cls(people, found("a human hand", _HAND), found("a human face", _FACE), found("an arm", _ARM))


@dataclass(frozen=True)
class Gestures:
    people: Sequence[Body]
    gestures: Sequence[Gesture]


def gestures_in(perception: Perception) -> Gestures:
    """Those of a still picture."""
    return perception.cached(
        Gestures, lambda: find_gestures(perception, BodyBoxes.detect(perception), Quality.DETAILED)
    )


def find_gestures(perception: Perception, boxes: BodyBoxes, quality: Quality) -> Gestures:
    people = perception.bodies(boxes.people, quality)
    return Gestures(people, [judged(perception, *arm) for arm in arms_in(perception.picture, people, boxes)])


def arms_in(picture: Image.Image, people: Sequence[Body], boxes: BodyBoxes) -> Iterator[tuple[Gesture, Box]]:
    """Each arm as a gesture that is yet to be judged, with a square around its hand."""
    headed = [person for person in people if _has_head(person, boxes.faces)]
    loose = [hand for hand in boxes.hands if not any(_holds(person.box, hand) for person in headed)]
    lone = {
        hand: arm
        for hand in loose[:_MOST_LONE_HANDS]
        if (arm := _reaching_in(hand, boxes.arms, picture.size))
    }
    for gesture in filter(None, (lone_gesture(picture, hand, arm) for hand, arm in lone.items())):
        palm, tip = np.array([gesture.rays[-1].origin, gesture.fingertip])
        yield gesture, _square((2 * palm + tip) / 3, 2 * math.dist(palm, tip))
    # With no head to go by, the joints of someone who is little more than an arm are guesses.
    read = [
        person for person in people if person in headed or not any(_holds(person.box, hand) for hand in lone)
    ]
    for person, (pose, hands) in zip(read, with_hands(read, boxes.hands), strict=True):
        for gesture in read_gestures(
            pose, person.box, partial(fingertip_of, picture=picture, body=person, hands=hands)
        ):
            wrist, tip = np.array([pose[f"{gesture.arm}_wrist"][:2], gesture.fingertip])
            yield (
                gesture,
                _square((wrist + tip) / 2, max(0.4 * torso_length(pose), 0.9 * math.dist(wrist, tip))),
            )


def _square(centre: Floats, reach: float) -> Box:
    return Box.around([centre - max(reach, 1), centre + max(reach, 1)])


def _holds(outer: Box, inner: Box) -> bool:
    return bool(pairwise_inside(inner, outer.grown(1.1))[0, 0] > 0.6)


def _has_head(person: Body, faces: Sequence[Box]) -> bool:
    return any(_holds(person.box, face) for face in faces) or np.sort(person.pose.confidence[HEAD])[-2] > 0.7


def _reaching_in(hand: Box, arms: Sequence[Box], size: tuple[int, int]) -> Box | None:
    """The box of the hand with its arm, if that comes in over the picture's edge."""
    for arm in (*(arm for arm in arms if _holds(arm, hand) and arm.area < 8 * hand.area), hand):
        box = Box.around([arm, hand])
        if min(box.x1, box.y1, size[0] - box.x2, size[1] - box.y2) < _AT_EDGE * max(size):
            return box
    return None
