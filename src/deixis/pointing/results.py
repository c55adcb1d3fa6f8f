"""What `point` and `watch` answer with: frozen values, in pixels of the upright picture and in seconds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from PIL import Image

from deixis.geometry import Box, Floats
from deixis.results import Answer, Match

Point = tuple[float, float]


class Relation(NamedTuple):
    """`("on", "table")`, `("larger", "cup")`, or with no target `("left", None)` and `("largest", None)`."""

    relation: str
    target: str | None = None


@dataclass(frozen=True)
class Parse:
    """A phrase in the four parts that YouRefIt labels."""

    target: str | None = None
    """The words that name the thing; None for "that one"."""
    attributes: tuple[str, ...] = ()
    spatial: tuple[Relation, ...] = ()
    comparative: Relation | None = None

    @property
    def description(self) -> str | None:
        """What the thing itself looks like, as in "red bottle"; None if the phrase does not say."""
        if not self.target and not self.attributes:
            return None
        before = [words for words in self.attributes if " " not in words]
        after = [words for words in self.attributes if " " in words]
        return " ".join([*before, self.target or "object", *after])

    def to_dict(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "attributes": list(self.attributes),
            "spatial": [relation._asdict() for relation in self.spatial],
            "comparative": self.comparative and self.comparative._asdict(),
        }

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        comparative = fields.get("comparative")
        return cls(
            fields.get("target"),
            tuple(fields.get("attributes", ())),
            tuple(Relation(**relation) for relation in fields.get("spatial", ())),
            Relation(**comparative) if comparative else None,
        )


class Ray(NamedTuple):
    """A line from `origin` on through the fingertip."""

    kind: str
    """`eye`, `forearm`, or `hand` where no more than a hand is in view."""
    origin: Point
    spread: float
    """In degrees: the scale of the angle by which the ray misses the centre of its target."""


@dataclass(frozen=True)
class Gesture:
    """One arm that may be pointing."""

    fingertip: Point
    rays: tuple[Ray, ...]
    """The most trusted first."""
    score: float
    """From 0 to 1: how much the arm looks like a pointing one."""
    arm: str | None = None
    """The person's own `left` or `right`; None where too little of them is in view to tell."""
    person: Box | None = None

    @property
    def origin(self) -> Point:
        return self.rays[0].origin

    def to_dict(self) -> dict[str, Any]:
        return {
            "origin": _rounded(self.origin),
            "fingertip": _rounded(self.fingertip),
            "score": round(self.score, 4),
            "arm": self.arm,
            "person": self.person and _rounded(self.person),
            "rays": [
                {"kind": ray.kind, "origin": _rounded(ray.origin), "spread": round(ray.spread, 2)}
                for ray in self.rays
            ],
        }

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        rays = tuple(Ray(ray["kind"], tuple(ray["origin"]), ray["spread"]) for ray in fields["rays"])
        person = Box(*fields["person"]) if fields.get("person") else None
        return cls(tuple(fields["fingertip"]), rays, fields["score"], fields.get("arm"), person)


@dataclass(frozen=True)
class Referent:
    """What a model makes of one act of pointing."""

    matches: tuple[Match, ...] = ()
    gesture: Gesture | None = None
    heat: Floats | None = field(default=None, repr=False, compare=False)
    """A coarse map of the whole picture, from 0 to 1: where the gesture alone puts the target."""


@dataclass(frozen=True, kw_only=True)
class PointAnswer(Answer):
    """What someone in a picture points at. With no `gesture`, nobody points and the words decided alone."""

    gesture: Gesture | None = None
    parse: Parse = Parse()
    heat: Floats | None = field(default=None, repr=False, compare=False)

    def draw(self) -> Image.Image:
        """A copy of the picture with the heat map, the rays and the matches drawn on it."""
        from deixis.pointing.drawing import draw_pointing  # which itself needs these types

        return draw_pointing(self, self.require_picture())

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | _gesture_and_parse(self.gesture, self.parse)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**vars(Answer.from_dict(fields)), **_read_gesture_and_parse(fields))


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
    parse: Parse = Parse()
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


def _rounded(values: tuple[float, ...]) -> list[float]:
    return [round(value, 2) for value in values]
