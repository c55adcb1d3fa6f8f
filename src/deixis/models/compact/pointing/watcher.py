"""The default model on a clip. The detector runs on every third frame, the body network on all."""

from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image

from deixis.models.compact.people import Survey
from deixis.models.compact.pointing.following import follow
from deixis.models.compact.pointing.gestures import Cast, Gestures
from deixis.models.compact.pointing.pointer import Pointer, Sight
from deixis.pointing.holds import GestureWatcher, Hold
from deixis.pointing.parsing import parse_phrase
from deixis.pointing.results import Gesture, Moment
from deixis.pointing.watching import FRAME_RATE, Phrases

_SURVEY_EVERY = 2.5 / FRAME_RATE  # seconds: every third frame
_MOST_PEOPLE = 4


@dataclass(frozen=True)
class _Seen:
    picture: Image.Image
    arms: Gestures
    survey: Survey | None


class CompactWatcher(GestureWatcher[_Seen]):
    def __init__(self, pointer: Pointer, phrases: Phrases, best: bool) -> None:
        super().__init__(phrases, best)
        self._pointer = pointer
        self._cast: tuple[Cast, Image.Image] | None = None
        self._next_survey = 0.0

    def finish(self) -> list[Moment]:
        self._cast = None
        return super().finish()

    def _read(self, time: float, picture: Image.Image) -> tuple[Sequence[Gesture], _Seen]:
        if self._cast is None or time >= self._next_survey:
            survey = self._pointer.surveyor.survey(picture, closer=False)
            cast = self._pointer.reader.cast(survey, _MOST_PEOPLE)
            self._next_survey = time + _SURVEY_EVERY
        else:
            survey, cast = None, follow(*self._cast, picture)
        self._cast = cast, picture
        arms = self._pointer.reader.read(picture, cast, quick=True)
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
