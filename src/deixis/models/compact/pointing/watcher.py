"""The default model on a clip. The detector runs now and then; the body network follows people between."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from deixis.geometry import Box
from deixis.models.compact.body import Reading
from deixis.models.compact.people import Survey
from deixis.models.compact.pointing.gestures import Gestures
from deixis.models.compact.pointing.pointer import Pointer, Sight
from deixis.pointing.holds import GestureWatcher, Hold
from deixis.pointing.parsing import parse_phrase
from deixis.pointing.results import Gesture, Moment
from deixis.pointing.watching import Phrases

_SURVEY_EVERY = 1.5  # seconds
_MOST_PEOPLE = 4
_MARGIN = 0.03  # of a box's longer side, around a joint or a fingertip


@dataclass(frozen=True)
class _Seen:
    picture: Image.Image
    arms: Gestures
    survey: Survey | None


class CompactWatcher(GestureWatcher[_Seen]):
    def __init__(self, pointer: Pointer, phrases: Phrases, best: bool) -> None:
        super().__init__(phrases, best)
        self._pointer = pointer
        self._surveyed: tuple[float, Gestures] | None = None
        self._boxes: list[Box] = []

    def finish(self) -> list[Moment]:
        self._surveyed = None
        return super().finish()

    def _read(self, time: float, picture: Image.Image) -> tuple[Sequence[Gesture], _Seen]:
        survey = None
        if self._surveyed is None or time - self._surveyed[0] >= _SURVEY_EVERY:
            survey = self._pointer.surveyor.survey(picture, closer=False)
            arms = self._pointer.reader.read(picture, survey, _MOST_PEOPLE)
            self._surveyed = time, arms
        else:
            arms = self._pointer.reader.follow(picture, self._boxes, self._surveyed[1].lone_arms)
        self._boxes = [
            _followed(detected, person, arms.gestures)
            for detected, person in zip(self._surveyed[1].people, arms.people, strict=True)
        ]
        return arms.gestures, _Seen(picture, arms, survey)

    def _moment(self, hold: Hold[tuple[Gesture, _Seen]]) -> Moment:
        middle = hold.middle[0]
        frames = sorted(hold.frames, key=lambda frame: (frame[1][1].survey is None, abs(frame[0] - middle)))
        time, (_, seen) = frames[0]
        survey = seen.survey or self._pointer.surveyor.survey(seen.picture, closer=False)
        others = [other.survey for _, (_, other) in frames[1:] if other.survey]
        text = self._phrases(hold.start, hold.end)
        parse, track = parse_phrase(text), [each for _, (each, _) in frames]
        referent = self._pointer.resolve(
            Sight(seen.picture, survey, seen.arms), [track], others, parse, self._best
        )
        return Moment(
            start=hold.start,
            end=hold.end,
            time=time,
            text=text,
            parse=parse,
            picture=seen.picture,
            **vars(referent),
        )


def _followed(detected: Reading, person: Reading, gestures: Sequence[Gesture]) -> Box:
    """The detected box, moved as the person has moved since, and widened to hold an arm that has risen."""
    steady = detected.pose.seen & person.pose.seen
    shift = np.median((person.pose.xy - detected.pose.xy)[steady], 0) if steady.any() else np.zeros(2)
    tips = [gesture.fingertip for gesture in gestures if gesture.person == person.box]
    points = np.vstack([person.pose.xy[person.pose.seen], np.reshape(tips, (-1, 2))])
    margin = _MARGIN * max(detected.box.width, detected.box.height)
    corners = np.vstack([np.reshape(detected.box, (2, 2)) + shift, points - margin, points + margin])
    box = Box(*corners.min(0).tolist(), *corners.max(0).tolist()).clipped(*person.picture.size)
    return box if box.area else detected.box
