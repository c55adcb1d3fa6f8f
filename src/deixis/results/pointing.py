"""What `point` and `watch` answer with: frozen values, in pixels of the upright picture and in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from PIL import Image

from deixis.geometry import Floats
from deixis.results.answers import Answer
from deixis.results.drawing import draw_gesture, draw_matches
from deixis.results.gestures import Gesture
from deixis.results.matches import Match
from deixis.results.parses import Parse


@dataclass(frozen=True)
class Pointed:
    """What a model makes of one act of pointing."""

    matches: tuple[Match, ...] = ()
    gesture: Gesture | None = None
    heat: Floats | None = field(default=None, repr=False, compare=False)
    """A coarse map of the whole picture, from 0 to 1: where the gesture alone puts the target."""
    other_gestures: tuple[Gesture, ...] = ()
    understood: str | None = None


@dataclass(frozen=True, kw_only=True)
class PointAnswer(Answer):
    """What someone in a picture points at. With no `gesture`, nobody points and the words decided alone."""

    gesture: Gesture | None = None
    parse: Parse = field(default_factory=Parse)
    heat: Floats | None = field(default=None, repr=False, compare=False)
    other_gestures: tuple[Gesture, ...] = ()
    """Those of anyone else who points."""

    def draw(self) -> Image.Image:
        """A copy of the picture with the heat map, the rays and the matches drawn on it."""
        canvas = draw_gesture(self.require_picture(), self.gesture, self.heat)
        for gesture in self.other_gestures:
            canvas = draw_gesture(canvas, gesture, None)
        return draw_matches(canvas, self.matches)

    def to_dict(self) -> dict[str, Any]:
        others = {"other_gestures": [each.to_dict() for each in self.other_gestures]}
        return (
            super().to_dict()
            | _gesture_and_parse(self.gesture, self.parse)
            | (others if self.other_gestures else {})
        )

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        others = tuple(map(Gesture.from_dict, fields.get("other_gestures", ())))
        return cls(**vars(Answer.from_dict(fields)), **_read_gesture_and_parse(fields), other_gestures=others)


@dataclass(frozen=True, kw_only=True)
class Moment:
    """One gesture in a clip, from its first held (canonical) frame to its last."""

    start: float
    end: float
    time: float
    """Of the held frame that the boxes and the gesture belong to."""
    matches: tuple[Match, ...]
    gesture: Gesture | None = None
    text: str | None = None
    """The typed phrase, or the words spoken with this gesture."""
    parse: Parse = field(default_factory=Parse)
    picture: Image.Image | None = field(default=None, repr=False, compare=False)
    heat: Floats | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "start": round(self.start, 3),
            "end": round(self.end, 3),
            "time": round(self.time, 3),
            "text": self.text,
            "matches": [match.to_dict() for match in self.matches],
        } | _gesture_and_parse(self.gesture, self.parse)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any], size: tuple[int, int]) -> Self:
        start, end = float(fields["start"]), float(fields["end"])
        return cls(
            start=start,
            end=end,
            time=float(fields.get("time", (start + end) / 2)),
            matches=tuple(Match.from_dict(match, size) for match in fields["matches"]),
            text=fields.get("text"),
            **_read_gesture_and_parse(fields),
        )


@dataclass(frozen=True, kw_only=True)
class ClipAnswer(PointAnswer):
    """Every gesture in a clip. The matches, gesture, parse and picture are the best moment's."""

    moments: tuple[Moment, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"moments": [moment.to_dict() for moment in self.moments]}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        size = fields["width"], fields["height"]
        moments = tuple(Moment.from_dict(moment, size) for moment in fields["moments"])
        return cls(**vars(PointAnswer.from_dict(fields)), moments=moments)


def _gesture_and_parse(gesture: Gesture | None, parse: Parse) -> dict[str, Any]:
    return {"gesture": gesture and gesture.to_dict(), "parse": parse.to_dict()}


def _read_gesture_and_parse(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "gesture": Gesture.from_dict(fields["gesture"]) if fields.get("gesture") else None,
        "parse": Parse.from_dict(fields.get("parse") or {}),
    }
