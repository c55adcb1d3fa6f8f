"""Pointing in a clip. The detector runs on every third frame, and people are followed in between."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from PIL import Image

from deixis.anatomy import JOINT
from deixis.geometry import Box
from deixis.grounding.grounder import Grounder
from deixis.language.phrases import parse
from deixis.perception import Body, Networks, Perception, Quality
from deixis.pointing.gesture.arms import POINTING, SIDES
from deixis.pointing.gesture.reading import BodyBoxes, Gestures, find_gestures
from deixis.pointing.pointer import Act
from deixis.pointing.video.holds import GestureWatcher, Hold
from deixis.pointing.video.watching import FRAME_RATE, Phrases
from deixis.results import SEEN, Gesture, Moment
from deixis.tracking.following import follow

_DETECT_EVERY = 2.5 / FRAME_RATE  # seconds: every third frame
_MOST_PEOPLE = 4
_WRISTS = [JOINT[f"{side}_wrist"] for side in SIDES]


@dataclass(frozen=True)
class _Frame:
    perception: Perception
    boxes: BodyBoxes
    found: Gestures
    detected: bool
    """Whether the boxes are the detector's, and not followed from the frame before."""


class PointingWatcher(GestureWatcher[_Frame]):
    def __init__(self, networks: Networks, grounder: Grounder, phrases: Phrases, best: bool) -> None:
        super().__init__(phrases, best)
        self._networks, self._grounder = networks, grounder
        self._last: _Frame | None = None
        self._next_detection = 0.0

    def finish(self) -> list[Moment]:
        self._last = None
        return super().finish()

    def _read(self, time: float, picture: Image.Image) -> tuple[Sequence[Gesture], _Frame]:
        perception = Perception(self._networks, picture, thorough=False)
        followed = _followed(self._last, perception) if self._last and time < self._next_detection else None
        if followed is None:
            self._next_detection = time + _DETECT_EVERY
        boxes = followed or BodyBoxes.detect(perception, _MOST_PEOPLE)
        self._last = _Frame(
            perception, boxes, find_gestures(perception, boxes, Quality.VIDEO), followed is None
        )
        return self._last.found.gestures, self._last

    def _moment(self, hold: Hold[tuple[Gesture, _Frame]]) -> Moment:
        held = [(time, gesture, frame) for time, (gesture, frame) in hold.frames]
        held.sort(key=lambda each: (not each[2].detected, abs(each[0] - hold.middle[0])))
        (time, _, chosen), *rest = held
        text = self._phrases(hold.start, hold.end)
        phrase, arm = parse(text), [gesture for _, gesture, _ in held]
        others = [frame.perception for _, _, frame in rest if frame.detected]
        referent = Act(chosen.perception, self._grounder, chosen.found.people, [arm], phrase, others).resolve(
            self._best
        )
        return Moment(
            start=hold.start,
            end=hold.end,
            time=time,
            text=text,
            parse=phrase.parse,
            picture=chosen.perception.picture,
            matches=referent.matches,
            gesture=referent.gesture,
            heat=referent.heat,
        )


def _followed(last: _Frame, perception: Perception) -> BodyBoxes | None:
    """The last frame's boxes in this one. None if a lone arm points, which only the detector can find."""
    if any(each.arm is None and each.score >= POINTING for each in last.found.gestures):
        return None
    pairs = [(body, box) for body, box in follow(last.perception, last.boxes.people) if box]
    before, now = [body for body, _ in pairs], perception.bodies([box for _, box in pairs], Quality.VIDEO)
    hands = [moved for hand in last.boxes.hands if (moved := _carried(hand, before, now))]
    hands = [hand for hand in hands if hand.clipped(*perception.picture.size).area > hand.area / 2]
    return replace(last.boxes, people=[body.box for body in now], hands=hands)


def _carried(hand: Box, before: Sequence[Body], now: Sequence[Body]) -> Box | None:
    """A hand moves with the wrist that it is on. One on no wrist that stays in view is dropped."""
    wrists = [
        (old.pose.xy[joint], new.pose.xy[joint])
        for old, new in zip(before, now, strict=True)
        for joint in _WRISTS
        if min(old.pose.confidence[joint], new.pose.confidence[joint]) >= SEEN
        and math.dist(old.pose.xy[joint], hand.centre) < max(hand.width, hand.height)
    ]
    if not wrists:
        return None
    old_place, new_place = min(wrists, key=lambda wrist: math.dist(wrist[0], hand.centre))
    return hand.moved(new_place - old_place)
